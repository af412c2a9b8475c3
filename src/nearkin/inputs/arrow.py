"""Polars and Arrow tables as pandas ones, with their names and types."""

from typing import Any

import narwhals
import pandas as pd
import pyarrow as pa
from narwhals.dependencies import is_polars_dataframe, is_polars_lazyframe


def as_pandas(X: Any) -> Any:
    """Anything but a Polars or an Arrow table is returned as it is. A LazyFrame is collected."""
    if is_polars_lazyframe(X):
        X = X.collect()
    if is_polars_dataframe(X):
        X = narwhals.from_native(X, eager_only=True).to_arrow()
    return from_arrow(X) if isinstance(X, pa.Table | pa.RecordBatch) else X


def from_arrow(table: Any) -> Any:
    """Whole numbers with gaps stay whole, since floats would spoil ids and labels."""
    return table.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_WHOLE.get)


_WHOLE = {
    pa.type_for_alias(f"{sign}int{bits}"): pd.api.types.pandas_dtype(f"{sign.upper()}Int{bits}")
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}
