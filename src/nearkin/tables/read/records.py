"""JSON, ARFF and LIBSVM files, each read whole by the loader of its own ecosystem."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nearkin.runtime.memory import STREAM_BLOCK, require_memory
from nearkin.runtime.threads import blocks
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
    """A record on each line, or one list of records. Text that looks like a number stays text."""
    is_lines = not "".join(file.first_lines(9)).lstrip().startswith("[")
    exactly = {"dtype": False, "convert_axes": False, "convert_dates": False, "precise_float": True}
    with file.open_text() as text:
        frame = pd.read_json(text, orient="records", lines=is_lines, **exactly)
    require_within(frame.shape[1], MOST_COLUMNS, "columns")
    yield frame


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
