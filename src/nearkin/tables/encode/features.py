"""From what a user passes to an estimator that takes tables, to a matrix of features."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.inputs.arrow import as_pandas
from nearkin.numerics.arrays import Array, evenly_spaced
from nearkin.runtime.messages import warn
from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.frames import from_dicts
from nearkin.tables.names import listed

# The kernel compares levels by equality, so more indicator columns would only cost time.
_MAX_CATEGORIES = 64
_TEXT_FEATURES = 256
_TYPICAL_ROWS = 10_000
_MOST_MONITORED = 1000  # columns; a wider table is one measurement, and would take seconds


@dataclass(frozen=True)
class TableReader:
    """How a fit read its table: by an `encoder` or, if that held only numbers, as a matrix.

    In that case the `medians` fill any missing values in later rows, and the `monitor` is an
    encoder that only `find_drift` uses.
    """

    encoder: TableEncoder | None
    medians: Array | None
    monitor: TableEncoder | None = None

    @classmethod
    def fit(cls, table: Any, rare_tokens: bool = False) -> tuple["TableReader", Any]:
        """The reader of a pandas table, and the table's features."""
        if table.empty:
            return cls(None, None), table
        if _is_numeric(table) and not table.isna().any(axis=None):
            sample = table.iloc[evenly_spaced(np.arange(len(table)), _TYPICAL_ROWS)]
            return cls(None, np.median(sample.to_numpy(float), axis=0), _monitor(sample)), table
        encoder = TableEncoder(max_categories=_MAX_CATEGORIES, rare_tokens=rare_tokens)
        return cls(encoder, None), encoder.fit_parse(table, is_supervised=True).features()

    def __call__(self, X: Any, names: Any) -> Any:
        """The features of a table, or of rows as dicts. `names` are those of the fit."""
        if isinstance(X, ParsedTable):
            return X.features()
        if self.encoder is not None:
            return self.encoder.parse_new(X).features()
        rows = from_dicts(X)
        X = as_pandas(X) if rows is X else _in_order(rows, names)
        medians = np.asarray(self.medians)
        is_alike = isinstance(X, pd.DataFrame) and X.shape[1:] == medians.shape
        if is_alike and (is_missing := X.isna().to_numpy()).any():
            columns = listed([str(name) for name in X.columns[is_missing.any(axis=0)]])
            warn(f"Missing values in {columns} get the median, since the training rows had none.")
            filled = np.where(is_missing, medians, X.to_numpy(object))
            return pd.DataFrame(filled.astype(float), columns=X.columns)
        return X


def most_features(X: Any) -> int:
    """About the most columns that a matrix or a pandas table will have once it is encoded."""
    if not isinstance(X, pd.DataFrame):
        return int(X.shape[-1])
    return sum(1 if dtype.kind in "biuf" else _TEXT_FEATURES for dtype in X.dtypes)


def _monitor(numbers: Any) -> TableEncoder | None:
    """None also for a table that the estimator's own checks will refuse."""
    if numbers.shape[1] > _MOST_MONITORED:
        return None
    with suppress(ValueError):
        return TableEncoder(keep=list(map(str, numbers.columns))).fit(numbers)
    return None


def _is_numeric(table: Any) -> bool:
    """Python numbers in columns of objects count, as they do in scikit-learn."""
    return all(dtype.kind in "biuf" for dtype in table.infer_objects().dtypes)


def _in_order(rows: Any, names: Any) -> Any:
    """The order of a dict's keys means nothing, so the columns take that of the `names`."""
    if names is None:
        return rows.sort_index(axis=1)
    if absent := [name for name in names if name not in rows]:
        raise ValueError(f"The row has no {listed(absent)}. Give None for a missing value.")
    return rows[names]
