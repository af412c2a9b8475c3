"""The ids of users and items, and their numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import warn
from nearkin.tables.parse.labels import label_of, whole_number

MATRIX_ROW = "For a row of a users x items matrix, pass the ids of the columns that are not 0."

_MOST_DIGITS = 18  # which fit in 64 bits


def column_of(frame: Any, name: Any, parameter: str) -> Any:
    if name not in frame.columns:
        raise ValueError(
            f"There is no column {name!r} among {list(frame.columns)[:12]}. "
            f"Name the right one with {parameter}=."
        )
    return frame[name]


def number_ids(column: Any) -> tuple[Array, Any]:
    """Each row's index among the sorted distinct ids, and those ids, with their type unchanged.

    Whole numbers go by size however they are spelled, so that random draws fall alike.
    """
    codes, ids = pd.factorize(column)
    if isinstance(ids.dtype, pd.CategoricalDtype):
        ids = ids.astype(ids.dtype.categories.dtype)
    missing = codes < 0
    if ids.dtype.kind == "O" and "" in ids:
        missing |= codes == ids.get_loc("")
    if missing.any():
        raise ValueError(
            f"Row {column.index[missing.argmax()]} has no id in column {column.name!r}."
        )
    if ids.dtype == object:  # which may mix text and numbers
        order = np.array(
            sorted(range(len(ids)), key=lambda i: (type(ids[i]).__name__, ids[i])), int
        )
    else:
        order = ids.argsort()
    if ids.dtype.kind not in "iuf" and all(numbers := _whole_numbers(ids)):
        order = order[np.array(numbers, float)[order].argsort(kind="stable")]
    return np.argsort(order).astype(np.int32)[codes], ids[order]


def warn_of_respellings(ids: Any, name: Any) -> None:
    """Of distinct ids that spell one number. They stay apart, as "7" and "007" may be two."""
    if ids.dtype.kind not in "iuf":
        numbers = pd.Index(_whole_numbers(ids), dtype=object)
        if (is_again := numbers.duplicated() & (numbers != "")).any():
            first, second = ids[numbers == numbers[is_again][0]].tolist()[:2]
            warn(
                f"In column {name!r}, {first!r} and {second!r} count as different ids. Second "
                f"spellings of a number: {is_again.sum():,}. If they mean one id, write them alike."
            )


def as_ids(values: Any) -> Any:
    """One id or several as an index. Large whole numbers do not pass through floats."""
    if sparse.issparse(values) or getattr(values, "ndim", 1) > 1:
        raise ValueError(f"Expected ids, and got a matrix. {MATRIX_ROW}")
    if isinstance(values, pd.Series | pd.Index | np.ndarray) and values.ndim:
        return pd.Index(values)
    values = values.to_pylist() if hasattr(values, "to_pylist") else values  # from Arrow
    is_single = isinstance(values, str | bytes) or not isinstance(values, Iterable)
    ids = pd.Index([values] if is_single else list(values), dtype=object, tupleize_cols=False)
    return ids if ids.inferred_type == "mixed-integer-float" else ids.infer_objects()


def indices_of(ids: Any, known: Any) -> Array:
    """Each id's index among the known ones, or -1.

    3, "3" and "3.0" are one id, unless that would join two known ones, as "7" and "007" may be.
    """
    if ids.dtype != known.dtype:  # compared as Python objects, which is exact for any whole number
        ids, known = ids.astype(object), known.astype(object)
    indices = np.asarray(known.get_indexer(ids))
    lost = np.flatnonzero(indices < 0)
    numbers = _whole_numbers(ids[lost])
    if any(numbers):
        spelled: dict[str, int] = {}
        for index, number in enumerate(_whole_numbers(known)):
            spelled[number] = -1 if not number or number in spelled else index
        indices[lost] = [spelled.get(number, -1) for number in numbers]
    return indices


def with_new_ids(known: Any, ids: Any) -> tuple[Array, Any]:
    """Each of the distinct `ids`' index, and the known ids followed by the new ones."""
    indices = indices_of(ids, known)
    new = ids[indices < 0]
    indices[indices < 0] = len(known) + np.arange(len(new))
    if new.dtype == known.dtype and new.inferred_type == known.inferred_type:
        return indices, known.append(new)
    if not len(new):
        return indices, known
    old, given = known.tolist(), new.tolist()  # which pandas might join as floats
    alike = as_ids([*old, *(_in_type_of(old[0], each) for each in given)])
    return indices, alike if alike.is_unique else as_ids([*old, *given])


def _in_type_of(example: Any, given: Any) -> Any:
    """A whole number as text, an int or a float like the `example`, if that loses no digit."""
    number, kind = whole_number(text := label_of(given)), type(example)
    if kind not in (str, int, float) or type(given) is kind or not 0 < len(number) <= _MOST_DIGITS:
        return given
    return kind(number) if label_of(kind(number)) == text.partition(".")[0] else given


def _whole_numbers(ids: Any) -> list[str]:
    return [whole_number(label_of(each)) for each in ids.tolist()]
