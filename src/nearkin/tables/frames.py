"""Whatever a user passes for a table, as a DataFrame with text for its names."""

import datetime
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import pandas as pd
from narwhals.dependencies import is_polars_lazyframe
from sklearn.utils.validation import check_array

from nearkin.inputs.arrow import as_pandas
from nearkin.runtime.threads import thread_map
from nearkin.tables.names import column_names

Result = TypeVar("Result")

_LONG_COLUMN = 20_000
_TYPES = (
    ({int}, "Int64"),
    ({int, float}, "float64"),
    ({bool}, "boolean"),
    ({datetime.date, datetime.datetime}, "datetime64[us]"),
)


def is_table(X: Any) -> bool:
    """Whether X has columns with names and types, as a pandas, Polars or Arrow table does."""
    # A LazyFrame warns when it is asked for its columns.
    return is_polars_lazyframe(X) or hasattr(X, "columns")


def from_dicts(X: Any) -> Any:
    """One row as a dict, or a list of such rows, as a table. Anything else is returned as it is."""
    rows = [X] if isinstance(X, Mapping) else X
    is_rows = isinstance(rows, list) and rows and isinstance(rows[0], Mapping)
    return pd.DataFrame(rows) if is_rows else X


def as_frame(X: Any) -> Any:
    X = as_pandas(X)
    if not isinstance(X, pd.DataFrame):
        names = getattr(X, "columns", None)
        X = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False), columns=names)
    if not len(X):
        raise ValueError("The table has no rows.")
    names = column_names(labels := X.columns.tolist())
    return X if names == labels else X.set_axis(names, axis=1)


def beside(ids: Any, results: Any) -> Any:
    """Results after their rows' ids. An id column gives way if it has a result's name."""
    ids = ids.rename(columns=lambda name: f"input_{name}" if name in results.columns else name)
    return pd.concat([ids.reset_index(drop=True), results.reset_index(drop=True)], axis=1)


def each_column(function: Callable[[Any], Result], columns: Iterable[Any], n: int) -> list[Result]:
    """Apply `function` to each of some columns of n rows. Threads pay only on long ones."""
    return thread_map(function, columns) if n > _LONG_COLUMN else list(map(function, columns))


def with_types(frame: Any) -> Any:
    """A table of Python's values, with each column in its cells' one type. "" is a gap too."""
    return pd.DataFrame({name: _typed(column) for name, column in frame.items()}, frame.index)


def _typed(column: Any) -> Any:
    filled = column.where(column.notna() & (column != ""), None)
    types = set(map(type, filled.dropna()))
    for allowed, dtype in _TYPES:
        if types and types <= allowed:
            with suppress(OverflowError, TypeError):  # a whole number of over 64 bits
                return pd.array(filled.tolist(), dtype)
            return column
    return column.infer_objects()
