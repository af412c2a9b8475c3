"""Writing results so that users' text stays text."""

import re
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nearkin.runtime.files import FilePath, naming, replacing
from nearkin.runtime.text import printable
from nearkin.runtime.threads import blocks
from nearkin.tables.parse.numbers import PLAIN_NUMBER

_CELLS_AT_A_TIME = 1 << 20
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|\t")


def write_csv(frames: Iterable[Any], path: FilePath | None) -> None:
    """Write blocks of one table as UTF-8, to a file or to standard output."""
    to_terminal = path is None and sys.stdout.isatty()

    def harmless(value: object) -> str:
        # A spreadsheet may start a new row at a bare CR.
        text = printable(value) if to_terminal else re.sub("\r\n?", "\n", str(value))
        return f"'{text}" if _FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text) else text

    def as_arrow(column: Any) -> Any:
        if column.dtype.kind in "iuf":
            return _plain_numbers(pa.array(column))
        codes, distinct = pd.factorize(column)
        texts = pa.array([harmless(value) for value in distinct], pa.large_string())
        return texts.take(pa.array(codes, mask=codes < 0))

    with nullcontext(sys.stdout.buffer) if path is None else replacing(path) as file:

        def write(columns: list[Any]) -> None:
            text = memoryview(_as_csv(columns))
            with naming(path or "standard output"):
                while text:  # an unbuffered stream may take only a part
                    text = text[file.write(text) :]
                file.flush()

        for number, frame in enumerate(frames):
            if number == 0:
                write([pa.array([harmless(name)]) for name in frame.columns])
            for rows in blocks(len(frame), _CELLS_AT_A_TIME // frame.shape[1]):
                write([as_arrow(column) for _, column in frame.iloc[rows].items()])


def _plain_numbers(numbers: Any) -> Any:
    """Whole floats as integers, or Arrow would write a long id with an exponent."""
    try:
        return numbers.cast(pa.int64())
    except pa.ArrowInvalid:
        return numbers


def _as_csv(columns: list[Any]) -> Any:
    """Arrow quotes all text or none, so it is all only where some cell needs it."""
    texts = [column for column in columns if column.type in (pa.string(), pa.large_string())]
    needs_quotes = any(pc.any(pc.match_substring_regex(t, '[",\n]')).as_py() for t in texts)
    style, sink = "needed" if needs_quotes else "none", pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=style)
    pyarrow.csv.write_csv(pa.table(columns, [""] * len(columns)), sink, options)
    return sink.getvalue()
