"""Weka's ARFF format: a header that declares each attribute, and then rows of values.

SciPy's reader takes only ASCII categories and guesses the quotes from the first row. The csv module
knows one kind of quote at a time, and ARFF mixes two.
"""

import datetime
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nearkin.tables.limits import MOST_COLUMNS, require_within
from nearkin.tables.read.text_file import TextFile

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_VALUE = re.compile(rf"(?:^|[,\t])\s*({_QUOTED}|[^,\t]*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# From the patterns of Java's SimpleDateFormat to those of strptime.
_DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f",
    "a": "%p", "EEE": "%a", "Z": "%z", "XXX": "%z",
}  # fmt: skip


def arff_frames(file: TextFile) -> Iterator[Any]:
    """The whole table. A nominal attribute is a category, even if its values are numbers."""
    with file.open_text() as text:
        stripped = enumerate(map(str.strip, text), 1)
        lines = ((number, line) for number, line in stripped if line[:1] not in ("", "%"))
        attributes = _read_attributes(lines)
        rows = [_read_row(number, line, len(attributes)) for number, line in lines]
    if rows:
        columns = zip(attributes, zip(*rows, strict=True), strict=True)
        yield pd.concat([_column(*attribute, cells) for attribute, cells in columns], axis=1)


def _read_attributes(lines: Iterator[tuple[int, str]]) -> list[tuple[str, str]]:
    """Each attribute's name and type. This consumes the lines up to @data."""
    attributes: list[tuple[str, str]] = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            require_within(len(attributes), MOST_COLUMNS, "columns")
            return attributes
        if match := _ATTRIBUTE.fullmatch(line):
            if match[2].lower().startswith("relational"):
                raise ValueError(f"line {number}: relational attributes are not supported.")
            attributes.append((_unquoted(match[1]), match[2]))
        elif line.lower().startswith("@attribute"):
            raise ValueError(f"line {number} must give an attribute's name and type.")
    raise ValueError("it has no @data line.")


def _read_row(number: int, line: str, width: int) -> list[str]:
    if line.startswith("{"):
        raise ValueError(f"line {number} is a sparse row. Save the file with all its values.")
    values = _split(line.removesuffix(","))
    if len(values) != width:
        raise ValueError(f"line {number} has {len(values)} values, not {width}.")
    return values


def _split(line: str) -> list[str]:
    """The values between commas or tabs. A missing one, which is a bare "?", becomes ""."""
    is_plain = not any(character in line for character in "'\"\t")
    values = map(str.strip, line.split(",") if is_plain else _VALUE.findall(line))
    return ["" if value == "?" else value if is_plain else _unquoted(value) for value in values]


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text[1:-1])


def _column(name: str, declared: str, cells: Sequence[str]) -> Any:
    kind = declared.lower()
    try:
        if kind.startswith("{"):
            if unknown := set(cells) - {"", *_split(declared[1:].rpartition("}")[0].strip())}:
                raise ValueError(f"{min(unknown)!r} is not one of its declared values.")
            return pd.Series(cells, name=name, dtype="category")
        if kind.startswith(("numeric", "real", "int")):
            return pd.Series([float(cell) if cell else np.nan for cell in cells], name=name)
        if kind.startswith("date"):
            return pd.Series(_dates(cells, _unquoted(declared[len("date") :].strip())), name=name)
        if kind.startswith("string"):
            return pd.Series(cells, name=name)
        raise ValueError(f"there is no type {declared!r}.")
    except ValueError as error:
        raise ValueError(f"attribute {name!r}: {error}") from None


def _dates(cells: Sequence[str], java_pattern: str) -> Any:
    """Without a pattern, dates are in ISO 8601. Each is read on its own clock, without its zone."""
    pattern = re.sub(r"'([^']*)'|([A-Za-z])\2*", _date_field, java_pattern)

    def parse(cell: str) -> datetime.datetime:
        if pattern:
            return datetime.datetime.strptime(cell, pattern)
        return datetime.datetime.fromisoformat(cell)

    dates = [parse(cell).replace(tzinfo=None) if cell else None for cell in cells]
    return np.array(dates, "datetime64[us]")


def _date_field(match: re.Match[str]) -> str:
    """Text in quotes stands for itself, and so does a bare T between the date and the time."""
    if match[1] is not None or match[0] == "T":
        return match[0].strip("'")
    if match[0] not in _DATE_FIELDS:
        raise ValueError(f"{match[0]!r} is not supported in a date format.")
    return _DATE_FIELDS[match[0]]
