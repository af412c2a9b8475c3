"""Recognising JSON, ARFF and LIBSVM files, each of which is read whole."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nearkin.runtime.memory import STREAM_BLOCK, require_memory
from nearkin.runtime.threads import blocks
from nearkin.tables.limits import MOST_COLUMNS, require_within
from nearkin.tables.names import column_names
from nearkin.tables.read.arff import arff_frames
from nearkin.tables.read.json_table import json_frames
from nearkin.tables.read.text_file import TextFile

_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_LIBSVM = re.compile(
    r"\s*(#.*\n\s*)*[-+\d.e]+([ \t]+qid:\d+)?([ \t]+\d+:[-+\d.e]+)+[ \t]*(#.*)?\r?(\n|$)",
    re.IGNORECASE,
)
_BYTES_FOR_A_BYTE = 12

Loader = Callable[[TextFile], Iterator[Any]]


def record_frames(file: TextFile, lines: list[str]) -> Iterator[Any] | None:
    """The blocks of a file whose first lines show one of these formats, and otherwise None."""
    start = "".join(lines)
    if _JSON.match(start):
        return _loaded("JSON", json_frames, file)
    with file.open_text() as text:
        first = next((line for line in text if line.strip()[:1] not in ("", "%")), "")
    if first.lower().split()[:1] == ["@relation"]:
        return _loaded("ARFF", arff_frames, file)
    return _loaded("LIBSVM", _libsvm, file) if _LIBSVM.match(start) else None


def _loaded(form: str, loader: Loader, file: TextFile) -> Iterator[Any]:
    require_memory(file.size * _BYTES_FOR_A_BYTE / 8, f"Reading {form}", "Save it as Parquet.")
    try:
        for frame in loader(file):
            yield frame.set_axis(column_names(frame.columns), axis=1).set_axis(frame.index + 1)
    except UnicodeError:
        raise
    except (ValueError, OSError) as error:
        raise ValueError(f"The file looks like {form}, but cannot be read: {error}") from None


def _libsvm(file: TextFile) -> Iterator[Any]:
    """The columns are `label`, and `x_3` for the index 3."""
    from sklearn.datasets import load_svmlight_file

    with file.open_bytes() as stream:
        X, labels = load_svmlight_file(stream, zero_based=True)
    used = np.unique(X.indices)
    require_within(len(used), MOST_COLUMNS, "columns")
    for rows in blocks(len(labels), STREAM_BLOCK // max(len(used), 1)):
        frame = pd.DataFrame(X[rows][:, used].toarray(), range(rows.start, rows.stop), used)
        frame = frame.add_prefix("x_")
        frame.insert(0, "label", labels[rows])
        frame.attrs["omits_zeros"] = True
        yield frame
