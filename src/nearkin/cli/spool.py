"""Fitting on a table that may be larger than memory: a sample first, then its numbers on disk."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from nearkin.cli.inputs import Table, note_unlabelled, split_target
from nearkin.cli.models import id_columns
from nearkin.io.encoder import TableEncoder
from nearkin.numerics.arrays import Array
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks

CELLS_IN_MEMORY = 10_000_000


@dataclass(frozen=True)
class EncodedRows:
    """Features, and each row's number in the file, ids and label."""

    X: Array
    numbers: Any
    ids: Any
    labels: Any


def sample_of(table: Table) -> tuple[Any, bool]:
    """Random rows from all over the table, in its order, and whether they are all of it."""
    rng, kept, keys, cut = np.random.default_rng(0), [], [], 1.0
    for frame in track(table.blocks(), "Reading"):
        draws, room = rng.random(len(frame)), max(CELLS_IN_MEMORY // frame.shape[1], 2)
        kept.append(frame[draws < cut])
        keys.append(draws[draws < cut])
        if len(drawn := np.concatenate(keys)) > room:
            cut = np.partition(drawn, room)[room]
            kept, keys = [pd.concat(kept)[drawn < cut]], [drawn[drawn < cut]]
    return pd.concat(kept), cut == 1


@contextmanager
def encoded(
    frames: Iterable[Any], encoder: TableEncoder, target: str | None
) -> Iterator[EncodedRows]:
    """The rows that have a label, with their features mapped from a temporary file."""
    width = len(encoder.get_feature_names_out())
    ids, labels, skipped = [], [], []
    with TemporaryFile() as file:
        for frame in track(frames, "Preparing rows"):
            if target is not None:
                all_rows = frame.index
                frame, column = split_target(frame, target)
                labels.append(column)
                skipped += all_rows.difference(frame.index).tolist()
            ids.append(id_columns(frame, encoder))
            for rows in blocks(len(frame), STREAM_BLOCK // width):
                file.write(encoder.transform(frame.iloc[rows]).tobytes())
        if not file.tell():
            raise ValueError(f"Column {target!r} is empty.")
        file.flush()
        X = np.memmap(file, float, "r")
        table, y = pd.concat(ids), None
        if labels:
            y = pd.Series(union_categoricals(labels), name=labels[0].name)
            note_unlabelled(skipped, y.name)
        yield EncodedRows(X.reshape(-1, width), table.index, table, y)
