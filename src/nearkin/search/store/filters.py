"""Which cells of a column meet a condition of `where=`."""

import datetime
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.tables.encode.categories import truths_in
from nearkin.tables.encode.cells import Cells
from nearkin.tables.parse.labels import label_of

_DATES = datetime.date, np.datetime64


def meets(cells: Any, condition: Any) -> Array:
    """Flag the cells of a Series that meet a value, a list of values, a slice or a function.

    A cell and a value need not have one type: the text "7" is the number 7, and "yes" is True.
    """
    if callable(condition):
        flags = pd.Series(condition(cells))
        if len(flags) != len(cells) or flags.dtype.kind != "b":
            raise ValueError("A function in where= must return True or False for each cell.")
        return np.asarray(flags.to_numpy(bool, na_value=False))
    if isinstance(condition, slice):
        return _within(cells, condition)
    values = list(condition) if pd.api.types.is_list_like(condition) else [condition]
    known = [value for value in values if not (pd.isna(value) or value == "")]
    flags = _among(cells, known)
    return flags if len(known) == len(values) else flags | _is_missing(cells)


def _among(cells: Any, values: list[Any]) -> Array:
    if cells.dtype.kind == "M" or any(isinstance(value, _DATES) for value in values):
        cells, values = _days(cells), list(_days(pd.Series(values, dtype=object)))
    elif cells.dtype.kind == "b" or any(isinstance(value, bool | np.bool_) for value in values):
        cells, values = _truths(cells), list(_truths(pd.Series(values, dtype=object)))
    elif cells.dtype.kind in "iuf":
        values = [pd.to_numeric(value, errors="coerce") for value in values]
    elif cells.dtype.kind != "m":
        if values and all(isinstance(v, Real) and abs(float(v)) < 2**53 for v in values):
            return _among(_numbers(cells), values)
        values = list(map(label_of, values))
        cells = cells.str.normalize("NFC") if not all(map(str.isascii, values)) else cells
    return np.asarray(cells.isin([value for value in values if not pd.isna(value)]), bool)


def _within(cells: Any, ends: slice) -> Array:
    """Both ends are included, as in `DataFrame.loc`."""
    given = pd.Series([end for end in (ends.start, ends.stop) if end is not None], dtype=object)
    if ends.step is not None or not len(given):
        raise ValueError(f"A range in where= is slice(low, high); got {ends}.")
    is_numeric = cells.dtype.kind in "iuf" or all(isinstance(end, Real) for end in given)
    read = _numbers if is_numeric else _days
    values, limits = read(cells), read(given).to_numpy()
    if np.isnan(limits).any():
        raise ValueError(f"The ends of a range must be numbers or dates; got {ends}.")
    low = -np.inf if ends.start is None else limits[0]
    return np.asarray(values.between(low, np.inf if ends.stop is None else limits[-1]))


def _is_missing(cells: Any) -> Array:
    return np.asarray((cells.isna() | cells.isin([""])).to_numpy(bool))


def _numbers(cells: Any) -> Any:
    return pd.Series(Cells(cells.to_frame("cells"), None, None).numbers("cells").values)


def _days(cells: Any) -> Any:
    dates = Cells(cells.to_frame("cells"), None, None).dates("cells")
    if dates.unclear:
        raise ValueError("These dates could be day first or month first. Write them as 2024-01-31.")
    return pd.Series(dates.values)


def _truths(cells: Any) -> Any:
    codes, distinct = pd.factorize(cells)
    return pd.Series(truths_in([*map(label_of, distinct), ""])[codes])
