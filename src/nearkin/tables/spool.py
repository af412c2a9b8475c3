"""The features of a table that may be larger than memory, kept on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from nearkin.numerics.arrays import Array
from nearkin.runtime.files import scratch_file
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.messages import warn
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks
from nearkin.tables.encode.encoder import TableEncoder, id_columns
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.encode.subjects import subjects_of
from nearkin.tables.leaks import about_leaks, find_leaks
from nearkin.tables.read.source import TableFile
from nearkin.tables.target import NUMBERS, find_task, split_target, unlabelled_rows, warn_unlabelled


@dataclass(frozen=True)
class EncodedRows:
    """Features, and each row's ids by its number in the file, its group and its label.

    `whole` has all values, if the table fits in memory.
    """

    X: Array
    ids: Any
    groups: Array | None
    labels: Any
    whole: ParsedTable | None
    task: str | None


@contextmanager
def encoded(
    table: TableFile, encoder: TableEncoder, target: str | None, task: str | None
) -> Iterator[EncodedRows]:
    """The rows that have a label, with their features mapped from a temporary file.

    `encoder` is fitted here, on a sample of them.
    """
    sample, is_whole = table.sample()
    task = None if target is None else find_task(sample, target, task)

    def split(frame: Any) -> tuple[Any, Any]:
        return (
            (frame, None) if target is None or task is None else split_target(frame, target, task)
        )

    frame, column = split(sample)
    if not len(frame):
        raise ValueError(f"Column {target!r} is empty.")
    whole = encoder.fit_parse(frame, column)
    if column is not None:
        leaks = find_leaks(whole, np.asarray(column), subjects_of(frame, encoder.columns_).ids)
        if leaks:
            warn(about_leaks(list(leaks), column.name))
    width, named = whole.spans[-1].stop, [c.name for c in encoder.columns_ if c.names_subjects]
    ids, subjects, labels, skipped = [], [], [], []
    with scratch_file() as file:
        for block in track([sample] if is_whole else table.blocks(), "Preparing rows"):
            frame, column = split(block)
            if column is not None:
                labels.append(column)
                skipped += unlabelled_rows(block, column)
            ids.append(id_columns(frame, encoder))
            subjects.append(frame[named])
            if len(frame):
                _write(file, whole if is_whole else encoder.parse(frame))
        file.flush()
        X, y, known = np.memmap(file, float, "r").reshape(-1, width), None, pd.concat(ids)
        if labels:
            y = pd.Series(
                np.concatenate(labels) if task == NUMBERS else union_categoricals(labels),
                known.index,
                name=labels[0].name,
            )
            warn_unlabelled(skipped, y.name)
        groups = subjects_of(pd.concat(subjects), encoder.columns_).for_fitting
        yield EncodedRows(X, known, groups, y, whole if is_whole else None, task)


def _write(file: Any, table: ParsedTable) -> None:
    for rows in blocks(table.n_rows, STREAM_BLOCK // table.spans[-1].stop):
        file.write(table.take(np.arange(rows.start, rows.stop)).features().tobytes())
