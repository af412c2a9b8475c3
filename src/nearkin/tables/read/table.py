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

from nearkin.numerics.arrays import Array
from nearkin.runtime.files import FilePath
from nearkin.runtime.memory import require_memory
from nearkin.runtime.messages import InputError, Parameter
from nearkin.tables.parse.dates import DATE_ORDERS
from nearkin.tables.parse.labels import is_empty, stripped
from nearkin.tables.read.binary import (
    PARQUET_START,
    array_frames,
    arrays_in,
    parquet_folder_frames,
    parquet_frames,
)
from nearkin.tables.read.delimited import DelimitedFile, delimiter_of
from nearkin.tables.read.header import HEAD_ROWS
from nearkin.tables.read.records import record_frames
from nearkin.tables.read.separated import SPACES, separated_blocks, separator_of
from nearkin.tables.read.text_file import TextFile
from nearkin.tables.read.totals import without_totals
from nearkin.tables.read.workbook import read_sheet

_WIDE = 1000
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class ReadOptions:
    """What settles an ambiguous file. `read_table` describes each."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter == "":
            raise ValueError("The delimiter is empty.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'The decimal mark must be "." or ","; got {self.decimal!r}.')
        if self.date_order not in (None, *DATE_ORDERS):
            raise ValueError(f'The order of dates must be "dmy" or "mdy"; got {self.date_order!r}.')


def read_table(path: FilePath, **options: Any) -> Any:
    """Read delimited text, a workbook, Parquet, JSON, ARFF, LIBSVM, .npy or .npz.

    A cell keeps the type that its file gives it. Those of delimited text stay text, so that "007"
    and "NA" are as typed, and an empty one is "". `TableEncoder` decides what each column is. The
    DataFrame's index holds each row's number in the file. Empty rows and last rows of totals are
    left out. Extra header rows are skipped or joined to the names, with a warning.

    Parameters
    ----------
    path : path, or "-" for standard input
        A folder of Parquet files is read as one table.
    encoding : str, optional
    delimiter : str, optional
        " " stands for any run of spaces and tabs.
    decimal : "." or ",", optional
    header_row : int, optional
        The header's first row, counted from 1. 0 means that there is no header.
    sheet : str, optional
    date_order : "dmy" or "mdy", optional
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
    """A file or folder that can be read more than once: `path`, or a private copy of a pipe."""
    source = Path(path)
    if str(path) != "-" and (source.is_file() or source.is_dir()):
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
    has_rows = False
    try:
        for frame in _frames(path, options):
            if len(frame):
                has_rows = True
                frame.attrs |= {"decimal": options.decimal, "date_order": options.date_order}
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
    if path.is_dir():
        return parquet_folder_frames(path)
    with path.open("rb") as file:
        start = file.read(6)
    if start.startswith(PARQUET_START):
        return parquet_frames(path)
    if start == b"\x93NUMPY":
        return array_frames({"x": np.load(path, mmap_mode="r")})
    if start.startswith(_ZIP) and (arrays := arrays_in(path)):
        return array_frames(arrays)
    if start.startswith((_ZIP, _XLS)):
        return iter([read_sheet(path, options.sheet, options.header_row)])
    return _text_frames(TextFile(path, options.encoding), options)


def _text_frames(file: TextFile, options: ReadOptions) -> Iterator[Any]:
    lines, delimiter = file.first_lines(HEAD_ROWS + (options.header_row or 0)), options.delimiter
    if delimiter is None:
        if (records := record_frames(file, lines)) is not None:
            return records
        usual = delimiter_of(lines)
        delimiter = separator_of(lines, usual) or usual or ","
    if delimiter == SPACES or len(delimiter) > 1 or not delimiter.isascii():
        cells = separated_blocks(file, lines, delimiter, options.header_row)
    else:
        cells = DelimitedFile(file, lines, delimiter, options.header_row).blocks()
    return without_totals(_text_frame(*block, delimiter) for block in cells)


def _text_frame(table: Any, numbers: Array, delimiter: str) -> Any:
    """The rows that are not empty. The delimiter is a clue to the decimal mark."""
    if table.num_columns > max(len(table), _WIDE):  # as one block, since each column has a cost
        cells = stripped(
            pa.concat_arrays([chunk for each in table.columns for chunk in each.chunks])
        )
        grid = cells.to_numpy(zero_copy_only=False).reshape(table.num_columns, -1).T
        frame, empty = (
            pd.DataFrame(grid, columns=table.column_names, dtype=object),
            (grid == "").all(axis=1),
        )
    else:
        columns, empty = list(map(stripped, table.columns)), np.ones(len(table), bool)
        for column in columns:
            if empty.any():
                empty &= is_empty(column)
        frame = pa.table(columns, table.column_names).to_pandas()
    frame.index, frame.attrs = numbers, {"delimiter": delimiter}
    return frame[~empty] if empty.any() else frame
