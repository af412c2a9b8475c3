"""The features of a table that may be larger than memory, kept on disk."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from nearkin.numerics.arrays import Array
from nearkin.runtime.files import scratch_file
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks
from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.encode.roles import id_columns
from nearkin.tables.target import split_target, unlabelled_rows, warn_unlabelled


@dataclass(frozen=True)
class EncodedRows:
    """Features, and each row's number in the file, ids and label."""

    X: Array
    numbers: Any
    ids: Any
    labels: Any


@contextmanager
def encoded(
    frames: Iterable[Any], encoder: TableEncoder, target: str | None
) -> Iterator[EncodedRows]:
    """The rows that have a label, with their features mapped from a temporary file."""
    width = len(encoder.get_feature_names_out())
    ids, labels, skipped = [], [], []
    with scratch_file() as file:
        for frame in track(frames, "Preparing rows"):
            if target is not None:
                labelled, column = split_target(frame, target)
                labels.append(column)
                skipped += unlabelled_rows(frame, column)
                frame = labelled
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
            warn_unlabelled(skipped, y.name)
        yield EncodedRows(X.reshape(-1, width), table.index, table, y)
