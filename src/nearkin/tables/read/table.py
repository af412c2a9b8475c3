"""Reading a table from any file that users have. Text stays as typed, less its outer spaces."""

import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nearkin.numerics.arrays import Array
from nearkin.runtime.files import FilePath
from nearkin.runtime.memory import STREAM_BLOCK, require_memory
from nearkin.runtime.messages import InputError, Parameter
from nearkin.runtime.threads import blocks
from nearkin.tables.cells import stripped
from nearkin.tables.limits import MOST_COLUMNS, most_unpacked, require_within
from nearkin.tables.names import column_names, listed
from nearkin.tables.read.delimited import DelimitedFile
from nearkin.tables.read.totals import without_total
from nearkin.tables.read.workbook import read_sheet

_MOST_ROWS_IN_A_BLOCK = 1 << 20


@dataclass(frozen=True)
class ReadOptions:
    """What settles an ambiguous file. `read_table` describes each."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | None = None


def read_table(path: FilePath, **options: Any) -> Any:
    """Read CSV or TSV (also gzipped), Parquet, xlsx, .npy or .npz into a DataFrame.

    Cells of text files and sheets stay text, so that "007" and "NA" are as typed, and an empty
    cell is "". `TableEncoder` decides what each column is. The index holds each row's number in
    the file, and empty rows and a last row of totals are left out.

    Parameters
    ----------
    path : path, or "-" for standard input
    encoding, delimiter : str, optional
    decimal : "." or ",", optional
    header_row : int, optional
        Counted from 1. 0 means that there is no header.
    sheet : str, optional
    """
    with seekable(path) as source:
        return join_blocks(read_blocks(source, ReadOptions(**options)))


def join_blocks(frames: Iterable[Any]) -> Any:
    """One DataFrame of all blocks, or a refusal before they fill the memory."""
    parts, size = [], 0
    for part in frames:
        parts.append(part)
        size += part.memory_usage().sum()
        require_memory(size / 8, "Working on this table", "Use a sample of its rows.")
    return pd.concat(parts)


@contextmanager
def seekable(path: FilePath) -> Iterator[Path]:
    """A file that can be read more than once: `path`, or a private copy of a pipe."""
    source = Path(path)
    if str(path) != "-" and source.is_file():
        yield source
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with (
            sys.stdin.buffer if str(path) == "-" else source.open("rb") as pipe,
            copy.open("wb") as file,
        ):
            shutil.copyfileobj(pipe, file)
        yield copy


def read_blocks(path: Path, options: ReadOptions) -> Iterator[Any]:
    """The table as DataFrames of bounded size. The file's first bytes tell its format."""
    if options.delimiter is not None and len(options.delimiter) != 1:
        raise ValueError(f"The delimiter must be one character; got {options.delimiter!r}.")
    if options.decimal not in (None, ".", ","):
        raise ValueError(f'The decimal mark must be "." or ","; got {options.decimal!r}.')
    has_rows = False
    try:
        for frame in _frames(path, options):
            if len(frame):
                has_rows = True
                yield frame
    except UnicodeError as error:
        raise InputError(
            f"The text cannot be decoded ({error}). Pass ", Parameter("encoding"), "."
        ) from None
    except (EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise ValueError(f"The file is cut short or damaged: {error}") from None
    except LookupError as error:
        if type(error) is not LookupError:  # codecs raise the base class itself
            raise
        raise ValueError(f"There is no encoding {options.encoding!r}.") from None
    if not has_rows:
        raise ValueError("The table has no rows below its header.")


def _frames(path: Path, options: ReadOptions) -> Iterator[Any]:
    with path.open("rb") as file:
        start = file.read(6)
    if start.startswith(b"PAR1"):
        yield from _parquet_frames(path)
    elif start == b"\x93NUMPY":
        yield from _array_frames({"x": np.load(path, mmap_mode="r")})
    elif start.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError("This is an .xls or a locked workbook. Save it as .xlsx or CSV.")
    elif not start.startswith(b"PK\x03\x04"):
        text = DelimitedFile(path, options.encoding, options.delimiter, options.header_row)
        facts = {"decimal": options.decimal, "delimiter": text.delimiter}
        yield from without_total(_text_frame(*block, facts) for block in text.blocks())
    elif arrays := _arrays_in(path):
        yield from _array_frames(arrays)
    else:
        sheet = read_sheet(path, options.sheet, options.header_row)
        yield from without_total([_text_frame(*sheet, {"decimal": options.decimal})])


def _text_frame(table: Any, numbers: Array, facts: dict[str, str | None]) -> Any:
    """The rows that are not empty, with what `NumberReader` needs to know of the file."""
    columns = [stripped(column) for column in table.columns]
    empty = np.ones(len(table), bool)
    for column in columns:
        if empty.any():
            empty &= pc.binary_length(column).to_numpy() == 0
    frame = pa.table(columns, table.column_names).to_pandas().set_axis(numbers[: len(table)])
    frame.attrs = facts
    return frame[~empty] if empty.any() else frame


def _parquet_frames(path: Path) -> Iterator[Any]:
    with pq.ParquetFile(path) as file:
        width = file.metadata.num_columns
        require_within(width, MOST_COLUMNS, "columns")
        limit = most_unpacked(path.stat().st_size)
        require_within(width * file.metadata.num_rows, limit, "cells once unpacked")
        done = 0
        for batch in file.iter_batches(min(STREAM_BLOCK // max(width, 1), _MOST_ROWS_IN_A_BLOCK)):
            frame = batch.to_pandas(ignore_metadata=True, types_mapper=_whole_number_type)
            frame.columns, frame.index = column_names(frame.columns), frame.index + done + 1
            done += len(frame)
            yield frame


def _whole_number_type(arrow_type: Any) -> Any:
    """Whole numbers with gaps would become floats, which spoils ids and labels."""
    return pd.ArrowDtype(arrow_type) if pa.types.is_integer(arrow_type) else None


def _arrays_in(path: Path) -> dict[str, Array]:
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


def _array_frames(arrays: dict[str, Array]) -> Iterator[Any]:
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
