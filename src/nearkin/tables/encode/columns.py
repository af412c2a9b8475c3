"""Deciding what each column of a table is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array, evenly_spaced
from nearkin.runtime.messages import Parameter
from nearkin.tables.cells import (
    FEW_CODES,
    NumberReader,
    as_labels,
    count_kinds,
    has_padded_codes,
    share_of_dates,
    unit_of,
)
from nearkin.tables.limits import MOST_CATEGORIES, require_within
from nearkin.tables.names import loose

NUMBER, CATEGORY, ID, LEFT_OUT = "number", "category", "id", "left out"
_AS_CATEGORY = ", or pass the column to ", Parameter("categories"), " or ", Parameter("drop")
ASKED, EMPTY, GUESSED = "asked", "empty", "guessed"
MANY_IDS = 20
"""From this many values on, a column named as an id holds subjects, and not a few kinds."""

_KEPT_CATEGORIES = 256
_MEDIAN_ROWS = 100_000
_INDEX_NAME = re.compile(
    r"id|index|idx|row|row ?(id|num|number|no|names?)|unnamed: 0(\.\d+)?|index level \d+|#"
)
_ID_WORD = re.compile(r"\b(id|uuid|guid|key)\b")
_POSTAL_NAME = re.compile(r"(\w+ )?(zip( ?code)?|post(al)? ?code|plz)")
_YES, _NO = ("true", "yes", "y", "1", "1.0"), ("false", "no", "n", "0", "0.0")
_SERIAL_WORD = re.compile(
    r"\b(no|nr|num|number|code|serial)$|^(account|case|client|customer|patient|subject|user)$"
)


@dataclass(frozen=True)
class Column:
    """A column's role, and what the training rows say of its values.

    `note` is for people to read. `exclusion` says why a column gives no features: it was "asked"
    for, it is "empty", or it was "guessed" to be of no use.
    """

    name: str
    role: str
    note: str = ""
    fill: float = 0.0
    categories: tuple[str, ...] = ()
    span: tuple[float, float] = (-np.inf, np.inf)
    unit: str = ""
    exclusion: str | None = None

    @property
    def names_subjects(self) -> bool:
        """Whether an id that repeats means one subject, as a saved index does not."""
        return self.role == ID and (
            self.exclusion == ASKED or bool(_ID_WORD.search(_words(self.name)))
        )

    @property
    def feature_names(self) -> list[str]:
        if self.role == NUMBER:
            return [self.name]
        return [f"{self.name}={category}" for category in self.categories]

    def indices_of(self, texts: list[str]) -> Array:
        """Each text's category, or -1. An unseen text may be a known one in another spelling."""
        exact = {category: index for index, category in enumerate(self.categories)}
        alike: dict[str, int] = {}
        for category, index in exact.items():
            alike[loose(category)] = -1 if loose(category) in alike else index
        if set(alike) <= {"", *_YES, *_NO}:
            for words in (_YES, _NO):
                if len(indices := {alike[word] for word in words if word in alike}) == 1:
                    alike |= dict.fromkeys(words, indices.pop())
        return np.array([exact.get(text, alike.get(loose(text), -1)) for text in texts], np.intp)


def examine(name: str, column: Any, reader: NumberReader, keep: bool) -> Column:
    """The role that a column's name and cells suggest. With `keep`, it is a feature regardless."""
    is_text = _is_text(column)
    unit = unit_of(column) if is_text and column.iloc[:1000].nunique() > FEW_CODES else ""
    is_code = not keep and (_POSTAL_NAME.fullmatch(_words(name)) or has_padded_codes(column))
    if (is_text and not unit) or is_code:
        return _text_column(name, column, keep)
    if not keep and _INDEX_NAME.fullmatch(loose(name)):
        values = reader.read(name, unit).values
        if np.isfinite(values).any() and not (values[np.isfinite(values)] % 1).any():
            return Column(name, ID, "by its name", exclusion=GUESSED)
    values = reader.strictly(name, unit, _AS_CATEGORY)
    known = values[~np.isnan(values)]
    if not len(known):
        return Column(name, LEFT_OUT, "empty", exclusion=EMPTY)
    if not keep and not (known[:100] % 1).any() and not (known % 1).any():
        if reason := _why_an_id(name, known):
            return Column(name, ID, reason, exclusion=GUESSED)
        if _ID_WORD.search(_words(name)):
            return _text_column(name, column, keep)
    fill, gaps = float(np.median(evenly_spaced(known, _MEDIAN_ROWS))), len(values) - len(known)
    notes = [f"in {unit}"] * bool(unit) + [f"{gaps:,} missing, filled with {fill:g}"] * bool(gaps)
    span = float(known.min()), float(known.max())
    return Column(name, NUMBER, "; ".join(notes), fill, span=span, unit=unit)


def category_column(name: str, counts: Any) -> Column:
    """One feature for each of the commonest values, from a column's `value_counts`."""
    counts = counts[counts > 0]
    codes, texts = as_categories(counts.index.to_series())
    require_within(len(texts), MOST_CATEGORIES, f"categories in column {name!r}")
    kept = np.sort(np.argsort(-np.bincount(codes, counts), kind="stable")[:_KEPT_CATEGORIES])
    note = f"{len(texts):,} values"
    if len(kept) < len(texts):
        note += f", the commonest {len(kept)} used"
    if alike := look_alikes(texts):
        note += f"; {alike[0]!r} and {alike[1]!r} count as different"
    return Column(name, CATEGORY, note, categories=tuple(texts[i] for i in kept))


def look_alikes(texts: Iterable[str]) -> tuple[str, str] | None:
    """Two texts that differ only in case, spacing or a final stop, and so may be a typing slip."""
    seen: dict[str, str] = {}
    for text in texts:
        first = seen.setdefault(loose(text).rstrip("."), text)
        if first != text and any(map(str.isalpha, text)):
            return first, text
    return None


def as_categories(column: Any) -> tuple[Array, list[str]]:
    """`as_labels`, with true and false in one case, since spreadsheets rewrite them."""
    codes, texts = as_labels(column)
    folded = [text.lower() if text.lower() in ("true", "false") else text for text in texts]
    if folded == texts:
        return codes, texts
    names, merged = np.unique(np.array(folded, object), return_inverse=True)
    return merged[codes], names.tolist()


def _is_text(column: Any) -> bool:
    """Mostly words, or a few codes of which many are words, such as 1, 2 and "3+"."""
    if column.dtype.kind in "mM":
        return True
    numbers, words = count_kinds(column)
    return words > numbers or (words >= max(5, numbers / 4) and column.nunique() <= FEW_CODES)


def _text_column(name: str, column: Any, keep: bool) -> Column:
    counts = column.value_counts(dropna=False)
    if not keep:
        if share_of_dates(column) > 0.5:
            return Column(name, LEFT_OUT, "dates", exclusion=GUESSED)
        n, distinct = len(column), int(counts.index.notna().sum())
        is_named = _INDEX_NAME.fullmatch(loose(name)) or _ID_WORD.search(_words(name))
        if (is_named and distinct > n / 2) or distinct == n >= 8:
            return Column(name, ID, "text that tells the rows apart", exclusion=GUESSED)
        if _ID_WORD.search(_words(name)) and distinct >= MANY_IDS:
            return Column(name, ID, "by its name", exclusion=GUESSED)
        if distinct > max(n / 2, 20):
            return Column(name, LEFT_OUT, "free text", exclusion=GUESSED)
        if distinct > _KEPT_CATEGORIES and counts.iloc[:_KEPT_CATEGORIES].sum() < n / 4:
            return Column(
                name, LEFT_OUT, f"{distinct:,} values, all of them rare", exclusion=GUESSED
            )
    return category_column(name, counts)


def _why_an_id(name: str, values: Array) -> str | None:
    """Why whole numbers look like ids, which in a file sorted by class would give it away."""
    n, words = len(values), _words(name)
    is_id, is_serial = _ID_WORD.search(words), _SERIAL_WORD.search(words)
    if not (is_id or is_serial) and len(np.unique(values[:1000])) < min(n, 1000):
        return None
    distinct, steps = len(np.unique(values)), np.diff(values)
    if (is_id and distinct > 0.5 * n) or (is_serial and distinct > 0.9 * n and n >= 8):
        return "by its name"
    if n >= 5 and (steps == 1).all():
        return "a row number"
    if n >= 20 and ((steps > 0).all() or (steps < 0).all()):
        return "whole numbers in strict order"
    # Measurements in so narrow a range would repeat, 399 times in 400.
    if distinct == n and n * n >= 12 * (np.ptp(values) + 1):
        return "whole numbers that never repeat"
    return None


def _words(name: str) -> str:
    return loose(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
