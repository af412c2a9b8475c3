"""The number that a text spells, under either decimal mark."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.tables.parse.labels import is_empty, is_gap, matches

OTHER_MARK = {".": ",", ",": "."}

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
_END = rf"[{_CURRENCY}]?(?:0|0?[.,]\d+|[1-9][\d.,]*)[%{_CURRENCY}]?"
RANGE = rf"^(?P<low>{_END}) ?(?:[-\x{{2013}}\x{{2014}}]|to) ?(?P<high>{_END})$"


@dataclass(frozen=True)
class Spellings:
    """What each of some distinct texts means. `readings` has its value under each decimal mark.

    A bound such as "5+" is read as its number, and a range such as "10 - 20" as its midpoint.
    """

    readings: dict[str, Array]
    is_gap: Array
    is_bound: Array
    has_comma: Array
    has_point: Array

    @classmethod
    def of(cls, text: Any) -> "Spellings":
        unlettered = np.flatnonzero(~matches(text, "^[A-Za-z]"))
        where = unlettered[matches(text.take(unlettered), _WITHOUT_WORDS)]
        likely = text.take(where)
        plain, readings = _plain(likely), {mark: np.full(len(text), np.nan) for mark in ".,"}
        for mark, other in (".,", ",."):
            fits = matches(plain, _SPELLING.replace("G", f"[{other}]").replace("D", f"[{mark}]"))
            digits = pc.replace_substring(plain.filter(pa.array(fits)), other, "")
            readings[mark][where[fits]] = plain_numbers(pc.replace_substring(digits, ",", "."))
        is_bound, has_comma, has_point = np.zeros((3, len(text)), bool)
        is_bound[where] = matches(likely, _BOUND)
        if len(ranges := unlettered[matches(text.take(unlettered), RANGE)]):
            low, high = map(cls.of, pc.extract_regex(text.take(ranges), RANGE).flatten())
            for mark, values in readings.items():
                ends = low.readings[mark], high.readings[mark]
                values[ranges] = np.where(ends[0] < ends[1], (ends[0] + ends[1]) / 2, np.nan)
            is_bound[ranges], where = True, np.r_[where, ranges]
        has_comma[where], has_point[where] = (matches(text.take(where), m) for m in (",", r"\."))
        return cls(readings, is_gap(text), is_bound, has_comma, has_point)

    def has_thousands(self, decimal: str, codes: Array) -> bool:
        """Whether any of these cells holds the mark that is not the `decimal` one."""
        return bool(self._has(OTHER_MARK[decimal])[codes].any())

    def is_settled_by(self, decimal: str | None, has_thousands: bool) -> Array:
        """Which texts have only separators that a column in this notation has too."""
        if decimal is None:
            return np.zeros(len(self.is_gap), bool)
        return np.asarray(has_thousands | ~self._has(OTHER_MARK[decimal]))

    def _has(self, mark: str) -> Array:
        return self.has_comma if mark == "," else self.has_point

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


def plain_numbers(text: Any) -> Array | None:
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
