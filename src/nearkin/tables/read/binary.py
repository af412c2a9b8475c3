"""Parquet and NumPy files, whose columns have types."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from nearkin.inputs.arrow import from_arrow
from nearkin.numerics.arrays import Array
from nearkin.runtime.memory import STREAM_BLOCK, require_memory
from nearkin.runtime.threads import blocks
from nearkin.tables.limits import MOST_COLUMNS, most_unpacked, require_within
from nearkin.tables.names import column_names, listed

_MOST_ROWS_IN_A_BLOCK = 1 << 20


def parquet_frames(path: Path) -> Iterator[Any]:
    with pq.ParquetFile(path) as file:
        n, width = file.metadata.num_rows, file.metadata.num_columns
        require_within(width, MOST_COLUMNS, "columns")
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        n_cells = sum(group.column(i).num_values for group in groups for i in range(width))
        require_within(n_cells, most_unpacked(path.stat().st_size), "cells once unpacked")
        counters, done = _named_counters(file.schema_arrow, n), 0
        size = np.clip(STREAM_BLOCK * n // max(n_cells, 1), 1, _MOST_ROWS_IN_A_BLOCK)
        for batch in file.iter_batches(int(size)):
            frame = from_arrow(batch)
            for name, counter in counters.items():
                frame.insert(0, name, counter[done : done + len(frame)])
            frame.columns, frame.index = column_names(frame.columns), frame.index + done + 1
            done += len(frame)
            yield frame


def _named_counters(schema: Any, n: int) -> dict[str, range]:
    """pandas saves an index of consecutive numbers as its ends alone."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    counters = {
        str(each["name"]): range(each["start"], each["stop"], each["step"])
        for each in indexes
        if isinstance(each, dict) and each["name"] not in (None, *schema.names)
    }
    return {name: counter for name, counter in counters.items() if len(counter) == n}


def arrays_in(path: Path) -> dict[str, Array]:
    """The arrays of an .npz file, or none if it is some other archive."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
    if not all(part.filename.endswith(".npy") for part in parts):
        return {}
    size = sum(part.file_size for part in parts)
    require_within(size, most_unpacked(path.stat().st_size), "bytes once unpacked")
    require_memory(size / 8, "Reading this .npz file", "Save the rows as .npy.")
    with np.load(path) as file:
        return dict(file)


def array_frames(arrays: dict[str, Array]) -> Iterator[Any]:
    """A vector is one column under its own name, and matrix X gives X_0, X_1 and so on."""
    shapes = [array.shape for array in arrays.values()]
    if any(len(shape) not in (1, 2) or shape[0] != shapes[0][0] for shape in shapes):
        raise ValueError(f"Arrays must be vectors or matrices of one length; got {listed(shapes)}.")
    width = sum(int(np.prod(shape[1:])) for shape in shapes)
    require_within(width, MOST_COLUMNS, "columns")

    def part(name: str, array: Array) -> Any:
        if array.ndim == 2:
            return pd.DataFrame(array).add_prefix(f"{name}_")
        return pd.DataFrame(array if array.dtype.names else {name: array})

    for rows in blocks(shapes[0][0], STREAM_BLOCK // max(width, 8)):
        frame = pd.concat([part(name, array[rows]) for name, array in arrays.items()], axis=1)
        yield frame.set_axis(frame.index + rows.start + 1)
