"""Columns that only tell rows apart. In a file sorted by class, they would give the class away."""

import re

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.numerics.outliers import is_extreme
from nearkin.tables.encode.column import GUESSED, ID, NAMED, Column
from nearkin.tables.names import loose

MANY_IDS = 20
"""From this many values on, a column named as an id holds subjects, and not a few kinds."""

_INDEX_NAME = re.compile(
    r"id|index|idx|row|row ?(id|num|number|no|names?)|unnamed: 0(\.\d+)?|index level \d+|#"
)
_ID_WORD = re.compile(r"\b(id|uuid|guid|key)\b")
_SERIAL_WORD = re.compile(
    r"\b(no|nr|num|number|code|serial)$|^(account|case|client|customer|patient|subject|user)$"
)
_TIME_WORD = re.compile(
    r"\b(date|year|quarter|month|week|day|hour|minute|second|time|period|age)s?\b"
)
_POSTAL_NAME = re.compile(r"(\w+ )?(zip( ?code)?|post(al)? ?code|plz)")


def is_named_as_code(name: str) -> bool:
    """Whether the name says that whole numbers are labels, which no values could show."""
    return bool(_POSTAL_NAME.fullmatch(_words(name)) or _ID_WORD.search(_words(name)))


def is_named_as_index(name: str) -> bool:
    """Whether the name is that of a table's own numbering, and not of a key such as a tax id."""
    return bool(_INDEX_NAME.fullmatch(loose(name)))


def named_id(name: str, distinct: int, n: int, is_whole: bool) -> Column | None:
    """The id that a column of n whole numbers or texts is by its name, if it has values enough."""
    words = _words(name)
    is_id, is_index = bool(_ID_WORD.search(words)), is_named_as_index(name)
    if (
        (is_index and (is_whole or distinct > n / 2))
        or (is_id and (distinct > n / 2 or distinct >= MANY_IDS))
        or (is_whole and _SERIAL_WORD.search(words) and distinct > 0.9 * n and n >= 8)
    ):
        return Column(name, ID, "by its name", NAMED, names_subjects=is_id)
    return None


def counted_id(name: str, values: Array, distinct: int) -> Column | None:
    """The id that whole numbers are by their values. Only a counter depends on the rows' order.

    Numbers that start again, as hours do, are none. Nor are the years or days of a time series.
    """
    if distinct < 0.9 * len(values) or _TIME_WORD.search(_words(name)):
        return None
    steps = np.diff(values)
    if len(values) >= 5 and max(np.mean(steps == 1), np.mean(steps == -1)) >= 0.9:
        return Column(name, ID, "a row number", GUESSED)
    if is_serial(len(values), distinct, float(np.ptp(values[~is_extreme(values)])) + 1):
        return Column(name, ID, "whole numbers that do not repeat where amounts would", GUESSED)
    return None


def is_serial(n: int, distinct: int, width: float) -> bool:
    """Whether n numbers in a range of this width repeat far less than random ones must.

    Even ones repeat least. Where six repeats are expected, none come 1 time in 400.
    """
    expected = n + width * np.expm1(-n / width)
    return bool(10 * (n - distinct) + 6 <= expected)


def _words(name: str) -> str:
    return loose(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
