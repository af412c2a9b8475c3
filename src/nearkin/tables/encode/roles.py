"""What each column is, judged on all of its cells."""

from collections import Counter
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.tables.encode.categories import TRUTHS
from nearkin.tables.encode.cells import Cells
from nearkin.tables.encode.column import (
    BOOLEAN,
    CATEGORY,
    DATE,
    EMPTY,
    GUESSED,
    ID,
    LEFT_OUT,
    NUMBER,
    TEXT,
    VECTOR,
    Column,
)
from nearkin.tables.encode.ids import counted_id, is_named_as_code, named_id
from nearkin.tables.encode.notes import UNCLEAR_DATES
from nearkin.tables.names import listed
from nearkin.tables.parse.dates import DATE_TYPES, looks_like_dates
from nearkin.tables.parse.durations import DURATION, count_units, looks_like_durations
from nearkin.tables.parse.labels import (
    GAPS,
    UNSPACED_LETTER,
    all_as_text,
    is_gap,
    label_of,
    least_byte,
    matches,
    text_and_typed,
)
from nearkin.tables.parse.numbers import ParsedNumbers
from nearkin.tables.parse.spellings import RANGE
from nearkin.tables.parse.vectors import NESTED_TYPES, looks_like_vectors

_FEW_CODES = 12
_NO_SLIP = 5  # a word that stands this often is meant
_MOST_GAP_WORDS = 3
_MANY_VALUES = 20
_WORDS_IN_PROSE = 2.5
_NEARLY_ALL = 0.9
_LONG_CODE = 9  # digits, which few amounts have
_CODE = r"^[[:alnum:]]*\d{4}[[:alnum:]]*$"
_WITH_UNIT = r"^[-+]?\d[\d.,]* ?(?P<unit>[\pL°][\pL/²³]{0,9})$"


def role_of_type(cells: Any) -> str | None:
    """The role that the cells' own type gives, if it is more than numbers or text."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return CATEGORY
    if cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype):
        return DATE
    if cells.dtype.kind == "b":
        return BOOLEAN
    if cells.dtype.kind in "iufm" or pd.api.types.infer_dtype(cells) == "string":
        return None
    types = Counter(type(cell) for cell in cells.dropna().tolist() if not _is_gap_text(cell))
    if any(issubclass(each, NESTED_TYPES) for each in types):
        return VECTOR
    for role, own in ((DATE, DATE_TYPES), (BOOLEAN, (bool, np.bool_))):
        if 2 * sum(count for each, count in types.items() if issubclass(each, own)) > types.total():
            return role
    return None


def _is_gap_text(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in GAPS


def examine(name: str, cells: Cells, typed_role: str | None, keep: bool) -> Column:
    """A column's role. With `keep`, it is a feature if it can be one."""
    if typed_role is not None:
        return _checked(name, cells, typed_role)
    numbers = cells.numbers(name)
    if not (numbers.bad.any() or np.any(numbers.bounded)):
        return _of_numbers(Column(name, NUMBER), numbers, cells, keep)

    counts = _Counts(cells.frame[name])
    if numbers.bad.any() and (role := _role_of_words(name, cells, counts)):
        return _checked(name, cells, role)
    column = Column(name, NUMBER)
    if unit := _unit(counts):
        note = "durations, in seconds" if unit == DURATION else f"in {unit}"
        column, numbers = Column(name, NUMBER, note, unit=unit), cells.numbers(name, unit)
    elif _are_codes(counts, int(numbers.bad.sum())):
        return _of_text(name, counts, keep)
    if (amounts := _as_amounts(column, numbers, cells)) is not None:
        return _of_numbers(amounts, numbers, cells, keep)
    return _of_text(name, counts, keep)


class _Counts:
    """A column's distinct texts that are no gaps, and how often each stands."""

    def __init__(self, cells: Any) -> None:
        texts, counts = pc.value_counts(all_as_text(cells)).flatten()
        is_filled = ~is_gap(texts)
        self.texts, self.counts = texts.filter(pa.array(is_filled)), np.asarray(counts)[is_filled]
        self.n_rows = len(cells)

    def mean(self, values: Any) -> float:
        """Over the filled cells, of a value for each text."""
        return float(np.average(np.asarray(values), weights=self.counts)) if len(self.counts) else 0


def _role_of_words(name: str, cells: Cells, counts: _Counts) -> str | None:
    texts = counts.texts
    if len(texts) <= _FEW_CODES and {text.lower() for text in texts.to_pylist()} <= TRUTHS.keys():
        return BOOLEAN
    if (alike := counts.mean(looks_like_dates(texts))) > 0.5:
        n_read = np.isfinite(cells.dates(name).values).sum()  # a season such as 2019-20 is none
        return DATE if n_read > 0.95 * alike * counts.counts.sum() else None
    return VECTOR if looks_like_vectors(texts).all() else None


def _checked(name: str, cells: Cells, role: str) -> Column:
    """A column in this role, unless its cells cannot be read so."""
    if role == VECTOR:
        try:
            is_vector = cells.vectors(name).size > 0
        except ValueError:
            is_vector = False
        if not is_vector:
            return Column(name, LEFT_OUT, "nested, but not lists of equally many numbers", GUESSED)
    if role == DATE:
        dates = cells.dates(name)
        if dates.unclear:
            return Column(name, LEFT_OUT, UNCLEAR_DATES, GUESSED)
        n_bad = int(dates.bad.sum())
        if not np.isfinite(dates.values).any():
            return Column(name, LEFT_OUT, "empty", EMPTY)
        return Column(
            name, DATE, f"{n_bad:,} cells are no dates" * bool(n_bad), date_order=dates.order
        )
    return Column(name, role)


def _unit(counts: _Counts) -> str:
    """The one unit that follows many different numbers, as in "13.2 g/dL", or `DURATION`."""
    are_durations = counts.mean(looks_like_durations(counts.texts)) >= _NEARLY_ALL
    if are_durations and count_units(counts.texts) > 1:
        return DURATION
    has_unit = matches(counts.texts, _WITH_UNIT)
    if len(counts.texts) <= _FEW_CODES or counts.mean(has_unit) <= 0.5:
        return ""
    units = (
        pc.extract_regex(counts.texts.filter(pa.array(has_unit)), _WITH_UNIT).field("unit").unique()
    )
    if len(units) == 1:
        return str(units[0].as_py())
    return DURATION if are_durations else ""  # such as "1 day" and "2 days"


def _are_codes(counts: _Counts, n_bad: int) -> bool:
    """Whether the cells are codes of one length, of which some have letters among their digits.

    A few such cells could be typing slips in amounts, unless they are too long for that. Phone
    numbers such as "555-0123" are codes too, and no ranges.
    """
    is_hyphenated = counts.mean(matches(counts.texts, r"^\d{3,}-\d{4,}$")) >= _NEARLY_ALL
    if not is_hyphenated and counts.mean(matches(counts.texts, _CODE)) < _NEARLY_ALL:
        return False
    by_length = np.bincount(pc.utf8_length(counts.texts), counts.counts)
    is_fixed = by_length.max() >= _NEARLY_ALL * by_length.sum()
    return bool(
        is_fixed and (is_hyphenated or n_bad >= _NO_SLIP or by_length.argmax() >= _LONG_CODE)
    )


def _as_amounts(column: Column, numbers: ParsedNumbers, cells: Cells) -> Column | None:
    """The column as numbers, unless its words are too many to be gaps and a few slips."""
    known, n_bad = numbers.values[np.isfinite(numbers.values)], int(numbers.bad.sum())
    if 4 * len(known) < n_bad:
        return None
    notes, words, own = [column.note], [], cells.frame[column.name]
    if np.any(numbers.bounded):
        bounds = sorted(set(own[numbers.bounded]))
        plain = np.unique(numbers.values[np.isfinite(numbers.values) & ~numbers.bounded])
        is_grades = (
            len(plain) <= _FEW_CODES and np.isin(numbers.values[numbers.bounded], plain).any()
        )
        is_bands = len(bounds) >= len(plain) and (len(bounds) <= _MANY_VALUES or n_bad)
        if is_grades or is_bands:  # such as "2" and "2+", or "18-29" and "30-44"
            return None
        is_range = matches(pa.array(bounds, pa.large_string()), RANGE)
        for cells_of_kind, way in ((~is_range, "without the sign"), (is_range, "as the midpoint")):
            if cells_of_kind.any():
                notes.append(f"{listed(list(compress(bounds, cells_of_kind)), 3)} read {way}")
    if n_bad:
        times = own[numbers.bad].map(label_of).value_counts()
        words = sorted(times.index[times >= _NO_SLIP])
        if words and len(np.unique(known)) <= _FEW_CODES:
            return None
        words = [word for word in words if len(words) <= _MOST_GAP_WORDS and not word[0].isdigit()]
        slips = n_bad - times[words].sum()
        if slips > len(known) or slips >= max(_NO_SLIP, len(known) / 4):
            return None
        notes.append(f"{listed(words)} read as missing" * bool(words))
    return replace(column, note="; ".join(filter(None, notes)), gap_words=tuple(words))


def _of_numbers(column: Column, numbers: ParsedNumbers, cells: Cells, keep: bool) -> Column:
    name, known = column.name, numbers.values[np.isfinite(numbers.values)]
    if not len(known) and not numbers.bad.any():
        return Column(name, LEFT_OUT, "empty", EMPTY)
    decimal, has_thousands = numbers.notation
    has_fractions = not is_whole(known)
    if has_fractions or has_thousands:
        column = replace(column, decimal=decimal or ".", has_thousands=has_thousands)
    if keep or not len(known) or has_fractions or column.unit == DURATION:
        return column
    distinct = len(pd.unique(known))
    if found := named_id(name, distinct, len(known), True) or counted_id(name, known, distinct):
        return found
    if is_named_as_code(name) or is_padded(cells.frame[name]):
        return _of_text(name, _Counts(cells.frame[name]), keep)
    return column


def is_whole(values: Array) -> bool:
    """The first few nearly always settle it."""
    return not ((values[:100] % 1 > 0).any() or (values % 1 > 0).any())


def is_padded(cells: Any) -> bool:
    """Whether the cells are long runs of digits, of which some start with 0."""
    if cells.dtype.kind in "iuf":
        return False
    text = text_and_typed(cells)[0]
    starts_with_0 = pc.any(pc.starts_with(text, "0")).as_py()
    return bool(starts_with_0 and matches(text, r"^(\d{5,})?$").all())


def _of_text(name: str, counts: _Counts, keep: bool) -> Column:
    n, distinct = int(counts.counts.sum()), len(counts.texts)
    if (
        distinct > min(_MANY_VALUES, n / 2)
        and counts.mean(_prose_words(counts.texts)) >= _WORDS_IN_PROSE
    ):
        return Column(name, TEXT)
    if not keep:
        if found := named_id(name, distinct, counts.n_rows, False):
            return found
        if distinct > _NEARLY_ALL * counts.n_rows and distinct >= 8:
            return Column(name, ID, "codes or names that tell the rows apart", GUESSED)
    return Column(name, CATEGORY)


def _prose_words(texts: Any) -> Array:
    """Each text's words. A Capitalised one counts half, as names are made of those."""

    def count(pattern: str) -> Array:
        return np.asarray(pc.count_substring_regex(pc.utf8_slice_codeunits(texts, 0, 200), pattern))

    if least_byte(texts, np.int8) > ord(" "):  # ASCII without spaces
        return np.ones(len(texts))
    unspaced = count(UNSPACED_LETTER)
    return np.asarray(count(r"\S*\pL\pL\S*") - count(r"\S*\p{Lu}\p{Ll}\S*") / 2 + unspaced / 3)
