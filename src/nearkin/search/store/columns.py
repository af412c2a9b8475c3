"""The columns of a table that an index keeps for its filters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nearkin.numerics.arrays import Array
from nearkin.tables.encode.column import VECTOR
from nearkin.tables.encode.roles import role_of_type
from nearkin.tables.parse.labels import all_as_text


@dataclass(frozen=True)
class StoredColumns:
    """Each column is a NumPy array of numbers, booleans or times, or else Arrow text."""

    n_rows: int
    columns: dict[str, Any]

    def __post_init__(self) -> None:
        if any(len(cells) != self.n_rows for cells in self.columns.values()):
            raise ValueError("The columns do not match the rows.")

    @classmethod
    def of(cls, frame: Any) -> "StoredColumns":
        """A copy of all columns but those of lists or records."""
        kept = {name: cells for name, cells in frame.items() if role_of_type(cells) != VECTOR}
        return cls(len(frame), {name: _plain(cells) for name, cells in kept.items()})

    @classmethod
    def empty(cls, n_rows: int) -> "StoredColumns":
        return cls(n_rows, {})

    @classmethod
    def stacked(cls, parts: Sequence["StoredColumns"]) -> "StoredColumns":
        """A column that some parts lack is missing in their rows."""
        names = dict.fromkeys(name for part in parts for name in part.columns)
        columns = {name: _joined([part.cells(name) for part in parts]) for name in names}
        return cls(sum(map(len, parts)), columns)

    def __len__(self) -> int:
        return self.n_rows

    def take(self, rows: Array) -> "StoredColumns":
        return StoredColumns(
            len(rows), {name: cells.take(rows) for name, cells in self.columns.items()}
        )

    def cells(self, name: str) -> Any:
        """One column as a Series, in which a missing text is ""."""
        cells = self.columns.get(name)
        if cells is None:
            return pd.Series(np.full(self.n_rows, np.nan))
        return pd.Series(cells if isinstance(cells, np.ndarray) else _TEXT.__from_arrow__(cells))


_TEXT = pd.StringDtype("pyarrow")


def as_text(cells: Any) -> Any:
    """A Series as one Arrow array of text."""
    text = all_as_text(cells)
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _plain(cells: Any) -> Any:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biufMm":
        return cells.to_numpy(copy=True)
    if cells.dtype.kind == "M":  # as everywhere, times are read on the clock that they show
        return pd.DatetimeIndex(cells).tz_localize(None).to_numpy()
    if (kind := pd.api.types.infer_dtype(cells)) in ("integer", "floating", "mixed-integer-float"):
        numbers = cells.to_numpy(float, na_value=np.nan)
        if not (abs(numbers) > 2**53).any():  # floats would round longer whole numbers
            return numbers.astype(np.int64) if kind == "integer" and not cells.hasnans else numbers
    return as_text(cells)


def _joined(parts: list[Any]) -> Any:
    is_one_type = len({part.dtype for part in parts}) == 1
    return _plain(pd.concat(parts if is_one_type else [part.astype(object) for part in parts]))
