"""Parquet and NumPy files, whose columns have types."""

import errno
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from nearkin.inputs.arrow import from_arrow
from nearkin.numerics.arrays import Array
from nearkin.runtime.memory import STREAM_BLOCK, require_memory
from nearkin.runtime.threads import blocks
from nearkin.tables.limits import MOST_COLUMNS, most_unpacked, require_within
from nearkin.tables.names import column_names, listed

PARQUET_START = b"PAR1"

_MOST_ROWS_IN_A_BLOCK = 1 << 20
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_UNNAMED_DASK_INDEX = "__null_dask_index__"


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


def parquet_folder_frames(folder: Path) -> Iterator[Any]:
    """All Parquet files in a folder as one table, whose rows are numbered from 1.

    A subfolder such as year=2024, which is a Hive partition, gives its rows a column of text.
    """
    parts, done = _parquet_parts(folder), 0
    names, first = None, None
    for part in parts:
        path = part.relative_to(folder)
        partitions = _partitions(path)
        for frame in parquet_frames(part):
            frame = frame.drop(columns=_UNNAMED_DASK_INDEX, errors="ignore")
            for name, value in partitions.items():
                if name not in frame.columns:  # Polars also keeps the column in the files.
                    frame[name] = value
            if names is None:
                names, first = frame.columns, path
            if different := sorted(set(names) ^ set(frame.columns)):
                raise ValueError(
                    f"The files {first} and {path} are not parts of one table: only one of them "
                    f"has {listed(different)}."
                )
            yield frame[names].set_axis(pd.RangeIndex(done + 1, done + 1 + len(frame)))
            done += len(frame)


def _parquet_parts(folder: Path) -> list[Path]:
    """The data files, with part.2 before part.10. Any other visible file is an error."""

    def refusal(reason: str) -> OSError:
        message = f"Is a directory, but not a table of Parquet files: {reason}. Name one file"
        return IsADirectoryError(errno.EISDIR, message, str(folder))

    if (folder / "_delta_log").exists() or (folder / ".hoodie").exists():
        raise refusal("a Delta Lake or Hudi table also holds the files of its old versions")
    parts = []
    for part in _visible_files(folder):
        with part.open("rb") as file:
            if file.read(len(PARQUET_START)) != PARQUET_START:
                raise refusal(f"it holds {part.relative_to(folder)}")
        parts.append(part)
    if not parts:
        raise refusal("it holds none")
    return parts


def _visible_files(folder: Path) -> Iterator[Path]:
    """Writers keep their own records under names such as _SUCCESS and .part-0.crc."""

    def natural_order(path: Path) -> list[str]:
        return [run.zfill(20) if run.isdecimal() else run for run in re.split(r"(\d+)", path.name)]

    for path in sorted(folder.iterdir(), key=natural_order):
        if path.name.startswith(".") or (path.name.startswith("_") and "=" not in path.name):
            continue
        if path.is_dir():
            yield from _visible_files(path)
        elif path.stat().st_size:
            yield path


def _partitions(path: Path) -> dict[str, str]:
    """The values in a path such as year=2024/town=New%20York/part-0.parquet."""
    pairs = (name.split("=", 1) for name in path.parent.parts if "=" in name)
    return {unquote(key): "" if value == _HIVE_NULL else unquote(value) for key, value in pairs}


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
