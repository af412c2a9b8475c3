"""Numbers, however they are spelled."""

import datetime
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import InputError, Parameter
from nearkin.runtime.threads import blocks
from nearkin.tables.frames import each_column
from nearkin.tables.parse.labels import distinct_text, is_empty, is_gap, matches, text_and_typed

PLAIN_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")

_CURRENCY = r"\p{Sc}Ł"  # the last is also how a pound sign reads in Windows-1250
_SIGNS = rf"[\pP\pS\pZ{_CURRENCY}]*"
_WITHOUT_WORDS = rf"^{_SIGNS}\pN[\pN\pZ.,'\x{{2019}}\x{{ff0c}}\x{{ff0e}}]*([eE][-+]?\d+)?{_SIGNS}$"
_BOUND = r"^[<>≤≥]=? ?|\+$"
# Each step turns one way of writing a number into a plainer one.
_PLAINER = (
    ("[\u2212\u2013]", "-"),
    (_BOUND, ""),
    (rf"\s*[{_CURRENCY}]\s*", ""),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
    ("(\\d)[ '\u2019](\\d{3})", r"\1\2"),
    ("(\\d)[ '\u2019](\\d{3})", r"\1\2"),
    (r"\s*%$", "e-2"),
    (r"^\+", ""),
)
_SPELLING = r"^-?((\d+|[1-9]\d?\d?(G\d\d\d?)*G\d\d\d)(D\d*)?|D\d+)([eE][-+]?\d+)?$"
_SHORT_COLUMN, _CELLS_TOGETHER = 1000, 100_000
_TELLING_ROWS, _TELLING_COLUMNS = 1000, 200
_MOST_NAMED = 8


@dataclass(frozen=True)
class ParsedNumbers:
    """A column read as numbers: NaN where a cell is missing or `bad`.

    `bounded` flags cells such as "5+" and "<0.5". `unclear` is the position of a cell such as
    "1,250", if nothing tells its decimal mark.
    """

    values: Array
    bad: Array
    bounded: Array | np.bool_ = np.False_
    unclear: int | None = None


class NumberReader:
    """Reads the columns of one table, whose cells together tell its decimal mark.

    `usual_mark` settles what the table itself leaves open. `mark` is the one that was given, or
    that some column had to take from the others.
    """

    def __init__(self, frame: Any, mark: str | None = None, usual_mark: str | None = None) -> None:
        self._frame, self._usual = frame, usual_mark
        self._given = mark or frame.attrs.get("decimal")
        self.mark: str | None = self._given

    def read(self, names: Sequence[str]) -> dict[str, ParsedNumbers]:
        """Short columns are read many at a time, since each call to Arrow has a cost of its own."""
        n, types = len(self._frame), dict(zip(self._frame.columns, self._frame.dtypes, strict=True))
        size = _CELLS_TOGETHER // n if n < _SHORT_COLUMN else 1
        typed = [name for name in names if types[name].kind in "biuf"]
        others = [name for name in names if types[name].kind not in "biuf"]
        values = self._frame[typed].to_numpy(np.float64, na_value=np.nan).T if typed else ()
        found = {name: ParsedNumbers(v, np.isinf(v)) for name, v in zip(typed, values, strict=True)}
        parts = [others[part] for part in blocks(len(others), size)]
        for part, read in zip(parts, each_column(self._read_together, parts, n), strict=True):
            found.update(zip(part, read, strict=True))
        return found

    def with_unit(self, name: str, unit: str) -> ParsedNumbers:
        """A column whose numbers may each be followed by `unit`."""
        return self._parse(self._frame[name], 1, unit)[0]

    def strictly(self, names: Sequence[str]) -> dict[str, Array]:
        """The columns' numbers, with NaN where one is missing. Any other cell is an error."""
        return self.checked(self.read(names))

    def checked(self, read: Mapping[str, ParsedNumbers], *remedy: object) -> dict[str, Array]:
        """The values, or one error that names every column with a cell that is no number."""
        for name, numbers in read.items():
            if numbers.unclear is not None:
                raise InputError(
                    f"Column {name!r}: {self._frame[name].iloc[numbers.unclear]!r} could hold a "
                    "decimal mark or a thousands separator. Give the decimal mark: ",
                    *(Parameter("decimal", "."), " or ", Parameter("decimal", ","), "."),
                )
        if spoilt := [name for name, numbers in read.items() if numbers.bad.any()]:
            slips = [self._slip(name, read[name].bad) for name in spoilt[:_MOST_NAMED]]
            if len(spoilt) > _MOST_NAMED:
                slips.append(f"{len(spoilt) - _MOST_NAMED:,} more columns have such cells.")
            raise InputError(" ".join(slips), " Mend or empty each such cell", *remedy, ".")
        return {name: numbers.values for name, numbers in read.items()}

    def _slip(self, name: str, bad: Array) -> str:
        row, cell = self._frame.index[bad.argmax()], str(self._frame[name].iloc[bad.argmax()])[:60]
        more = f", nor are {bad.sum() - 1:,} more" if bad.sum() > 1 else ""
        return f"Row {row}, column {name!r}: {cell!r} is not a finite number{more}."

    def _read_together(self, names: list[str]) -> list[ParsedNumbers]:
        cells = self._frame[names[0]] if len(names) == 1 else _end_to_end(self._frame[names])
        return self._parse(cells, len(names))

    def _parse(self, cells: Any, n_columns: int, unit: str = "") -> list[ParsedNumbers]:
        """`cells` holds one column after another."""
        text, typed = text_and_typed(cells)
        if unit:
            bare = pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(text, 0, -len(unit)))
            text = pc.if_else(pc.ends_with(text, unit), bare, text)
        values = _cast(text)
        if values is not None and (self._is_point_decimal or not matches(text, r"\.").any()):
            read = [ParsedNumbers(v, np.isinf(v)) for v in values.reshape(n_columns, -1)]
        else:
            codes, distinct = distinct_text(text)
            spelled = _Spellings.of(distinct)
            read = [self._choose(spelled, column) for column in codes.reshape(n_columns, -1)]
        if not len(typed):
            return read
        known = np.full(len(cells), np.nan)
        known[typed] = [_typed_number(cell) for cell in cells.iloc[typed].tolist()]
        return [
            replace(each, values=np.where(np.isnan(v), each.values, v), bad=each.bad | np.isinf(v))
            for each, v in zip(read, known.reshape(n_columns, -1), strict=True)
        ]

    def _choose(self, spelled: "_Spellings", codes: Array) -> ParsedNumbers:
        """A column's own cells tell its mark, and else those of the table."""
        mark, unclear = self._given or spelled.mark_shown(codes), None
        if mark is None and (two_ways := spelled.has_two_readings[codes]).any():
            self.mark = mark = self._table_mark
            if mark is None and (self._has_semicolons or spelled.has_comma[codes].any()):
                unclear = int(two_ways.argmax())
        values = spelled.readings[mark or "."][codes]
        bad = ~(np.isfinite(values) | spelled.is_gap[codes])
        return ParsedNumbers(values, bad, spelled.is_bound[codes] & ~bad, unclear)

    @property
    def _has_semicolons(self) -> bool:
        return bool(self._frame.attrs.get("delimiter") == ";")

    @property
    def _is_point_decimal(self) -> bool:
        return self._table_mark == "." or not (self._table_mark or self._has_semicolons)

    @cached_property
    def _table_mark(self) -> str | None:
        if self._given:
            return str(self._given)
        columns = [i for i, dtype in enumerate(self._frame.dtypes) if dtype.kind in "OU"]
        cells = _end_to_end(self._frame.iloc[:, columns[:_TELLING_COLUMNS]].iloc[:_TELLING_ROWS])
        codes, distinct = distinct_text(text_and_typed(cells)[0])
        spelled, by_column = _Spellings.of(distinct), min(len(self._frame), _TELLING_ROWS)
        shown = {spelled.mark_shown(column) for column in codes.reshape(-1, by_column)} - {None}
        return shown.pop() if len(shown) == 1 else self._usual


def numbers_in(frame: Any, name: str) -> ParsedNumbers:
    """One column, with a point for its decimal mark unless the table shows another."""
    return NumberReader(frame, usual_mark=".").read([name])[name]


@dataclass(frozen=True)
class _Spellings:
    """What each of some distinct texts means. `readings` has its value under each decimal mark."""

    readings: dict[str, Array]
    is_gap: Array
    is_bound: Array
    has_comma: Array

    @classmethod
    def of(cls, text: Any) -> "_Spellings":
        where = np.flatnonzero(~matches(text, "^[A-Za-z]"))
        where = where[matches(text.take(where), _WITHOUT_WORDS)]
        likely = text.take(where)
        plain, readings = _plain(likely), {mark: np.full(len(text), np.nan) for mark in ".,"}
        for mark, other in (".,", ",."):
            fits = matches(plain, _SPELLING.replace("G", f"[{other}]").replace("D", f"[{mark}]"))
            digits = pc.replace_substring(plain.filter(pa.array(fits)), other, "")
            readings[mark][where[fits]] = _cast(pc.replace_substring(digits, ",", "."))
        is_bound, has_comma = np.zeros((2, len(text)), bool)
        is_bound[where], has_comma[where] = matches(likely, _BOUND), matches(likely, ",")
        return cls(readings, is_gap(text), is_bound, has_comma)

    @cached_property
    def has_two_readings(self) -> Array:
        point, comma = self.readings["."], self.readings[","]
        return np.asarray((point < comma) | (point > comma))

    @cached_property
    def _lead(self) -> Array:
        return np.asarray(1 * np.isnan(self.readings[","]) - np.isnan(self.readings["."]))

    def mark_shown(self, codes: Array) -> str | None:
        """The mark under which more of these cells are numbers."""
        lead = self._lead[codes].sum() if self._lead.any() else 0
        return None if lead == 0 else "." if lead > 0 else ","


def _end_to_end(frame: Any) -> Any:
    return pd.Series(frame.to_numpy(object).ravel("F"), dtype=object)


def _typed_number(cell: Any) -> float:
    """A duration counts in seconds, and a cell of any other type is as bad as infinity."""
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    return float(cell) if isinstance(cell, Real | Decimal | np.bool_) else np.inf


def _cast(text: Any) -> Array | None:
    """The numbers, if every cell is a gap or a plain one."""

    def numbers(cells: Any, gaps: Any) -> Array:
        cells = pc.if_else(gaps, None, cells) if gaps.any() else cells
        return np.asarray(pc.cast(cells, "double").to_numpy(zero_copy_only=False))

    with suppress(pa.ArrowInvalid):
        first = text[:100]  # failing on a long column of words is slow
        numbers(first, is_gap(first))
        with suppress(pa.ArrowInvalid):
            numbers(first, is_empty(first))
            return numbers(text, is_empty(text))
        return numbers(text, is_gap(text))
    return None


def _plain(text: Any) -> Any:
    if matches(text, r"[^\d.,eE-]|.-$").any():
        text = pc.utf8_normalize(text, "NFKC")
        for pattern, replacement in _PLAINER:
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text
