"""JSON, ARFF and LIBSVM files, each read whole by the loader of its own ecosystem."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nearkin.runtime.memory import STREAM_BLOCK, require_memory
from nearkin.runtime.threads import blocks
from nearkin.tables.frames import with_types
from nearkin.tables.limits import MOST_COLUMNS, require_within
from nearkin.tables.names import column_names
from nearkin.tables.read.text_file import TextFile

_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_LIBSVM = re.compile(
    r"(#.*\n)*[-+\d.e]+( qid:\d+)?([ \t]+\d+:[-+\d.e]+)+[ \t]*(#.*)?\r?(\n|$)", re.IGNORECASE
)
_BYTES_FOR_A_BYTE = 12

Loader = Callable[[TextFile], Iterator[Any]]


def record_frames(file: TextFile, lines: list[str]) -> Iterator[Any] | None:
    """The blocks of a file whose first lines show one of these formats, and otherwise None."""
    start = "".join(lines)
    if _JSON.match(start):
        return _loaded("JSON", _json, file)
    with file.open_text() as text:
        first = next((line for line in text if line.strip()[:1] not in ("", "%")), "")
    if first.lower().split()[:1] == ["@relation"]:
        return _loaded("ARFF", _arff, file)
    return _loaded("LIBSVM", _libsvm, file) if _LIBSVM.match(start) else None


def _loaded(form: str, loader: Loader, file: TextFile) -> Iterator[Any]:
    require_memory(file.size * _BYTES_FOR_A_BYTE / 8, f"Reading {form}", "Save it as Parquet.")
    try:
        for frame in loader(file):
            yield frame.set_axis(column_names(frame.columns), axis=1).set_axis(frame.index + 1)
    except UnicodeError:
        raise
    except (ValueError, OSError, NotImplementedError, StopIteration, IndexError) as error:
        raise ValueError(f"The file looks like {form}, but cannot be read: {error}") from None


def _json(file: TextFile) -> Iterator[Any]:
    """A record on each line, or one list of records.

    pandas' reader turns long whole numbers beside a gap into floats, and Arrow's refuses a field
    that has two types.
    """
    is_list = "".join(file.first_lines(9)).lstrip().startswith("[")
    with file.open_text() as text:
        records = (
            json.load(text)
            if is_list
            else [_record(n, t) for n, t in enumerate(text, 1) if t.strip()]
        )
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("each record must be an object.")
    require_within(len(set().union(*records)), MOST_COLUMNS, "columns")
    yield with_types(pd.DataFrame(records, dtype=object))


def _record(number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {number} is not one whole record ({error.msg}).") from None


def _arff(file: TextFile) -> Iterator[Any]:
    """A nominal attribute is a category, even if its values are numbers."""
    from scipy.io.arff import loadarff

    with file.open_text() as text:
        rows, about = loadarff(text)
    frame = pd.DataFrame(rows)
    for name in (name for name in about.names() if about[name][0] == "nominal"):
        frame[name] = frame[name].str.decode("utf-8").replace("?", "").astype("category")
    yield frame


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
