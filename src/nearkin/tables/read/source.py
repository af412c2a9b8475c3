"""An open table, which can be read more than once: whole, in blocks or as a sample."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.runtime.files import FilePath
from nearkin.runtime.messages import InputError, parts_of
from nearkin.runtime.progress import track
from nearkin.tables.frames import as_frame
from nearkin.tables.read.header import numbered_columns
from nearkin.tables.read.table import ReadOptions, join_blocks, read_blocks, seekable

CELLS_IN_MEMORY = 10_000_000


@dataclass(frozen=True)
class TableFile:
    path: Path
    options: ReadOptions

    def blocks(self) -> Iterator[Any]:
        return read_blocks(self.path, self.options)

    def whole(self, is_data: Callable[[Any], bool] | None = None) -> Any:
        """All rows. There is no header if `is_data` says so of the first row's cells."""
        if is_data is None or self.options.header_row is not None:
            return join_blocks(self.blocks())
        bare = replace(self.options, header_row=0)
        try:
            first = next(read_blocks(self.path, bare)).iloc[0]
        except ValueError:  # as under a title, which has fewer cells than the rows
            first = None
        if first is not None and is_data(first):
            return join_blocks(read_blocks(self.path, bare))
        table = join_blocks(self.blocks())
        if not is_data(table.columns.to_series()):
            return table
        under_title = pd.DataFrame([table.columns], [table.index[0] - 1], table.columns)
        return pd.concat([under_title, table]).set_axis(numbered_columns(table.shape[1]), axis=1)

    def sample(self) -> tuple[Any, bool]:
        """Random rows from all over the table, in its order, and whether they are all of it."""
        rng, kept, keys, cut = np.random.default_rng(0), [], [], 1.0
        for frame in track(self.blocks(), "Reading"):
            draws, room = rng.random(len(frame)), max(CELLS_IN_MEMORY // _cells_in_a_row(frame), 2)
            kept.append(frame[draws < cut])
            keys.append(draws[draws < cut])
            if len(drawn := np.concatenate(keys)) > room:
                cut = np.partition(drawn, room)[room]
                kept, keys = [pd.concat(kept)[drawn < cut]], [drawn[drawn < cut]]
        return pd.concat(kept), cut == 1


def _cells_in_a_row(frame: Any) -> int:
    """Each number of a vector counts."""
    objects = (frame.iat[0, i] for i, dtype in enumerate(frame.dtypes) if dtype == np.dtype("O"))
    return int(frame.shape[1] + sum(cell.size for cell in objects if isinstance(cell, np.ndarray)))


@contextmanager
def open_table(path: FilePath, **options: Any) -> Iterator[TableFile]:
    """The arguments are those of `read_table`."""
    with seekable(path) as source:
        yield TableFile(source, ReadOptions(**options))


@contextmanager
def read_beside(path: FilePath, **options: Any) -> Iterator[Any]:
    """All of a second table. An error in reading it, or in the body, names its file."""
    with in_file(path), open_table(path, **options) as table:
        yield table.whole()


@contextmanager
def in_file(path: FilePath) -> Iterator[None]:
    """Say which file an error is about."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"In {path}: ", *parts_of(error)) from None


def given_table(table: Any, read: Callable[[TableFile], Any], **options: Any) -> Any:
    """A DataFrame with a unique index, from any kind of one or by `read` from a path."""
    if isinstance(table, str | os.PathLike):
        with open_table(table, **options) as file:
            table = read(file)
    elif options:
        raise TypeError(f"{next(iter(options))!r} is not a parameter, or is one for files only.")
    table = as_frame(table)
    return table if table.index.is_unique else table.reset_index(drop=True)
