"""Writing results so that users' text stays text."""

import re
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import pandas as pd

from nearkin.io.cells import is_numeric
from nearkin.io.files import FilePath, replacing
from nearkin.io.header import PLAIN_NUMBER

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|\t")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that a terminal does not obey them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def write_csv(frames: Iterable[Any], path: FilePath | None) -> None:
    """Write blocks of one table as UTF-8, to a file or to standard output."""
    to_terminal = path is None and sys.stdout.isatty()

    def harmless(value: object) -> str:
        # The writer would not quote a bare CR, and a spreadsheet starts a new row at one.
        text = printable(value) if to_terminal else re.sub("\r\n?", "\n", str(value))
        return f"'{text}" if _FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text) else text

    def harmless_column(column: Any) -> Any:
        if is_numeric(column):
            return column
        return column.astype("category").map(harmless, na_action="ignore")

    with nullcontext(sys.stdout.buffer) if path is None else replacing(path) as file:
        for number, frame in enumerate(frames):
            safe = pd.concat([harmless_column(column) for _, column in frame.items()], axis=1)
            header = number == 0 and [harmless(name) for name in frame.columns]
            file.write(safe.to_csv(index=False, header=header, lineterminator="\n").encode())
        file.flush()
