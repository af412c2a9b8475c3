"""A file of pairs: two rows and whether they are alike."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.cli.console import note
from nearkin.cli.inputs import opened
from nearkin.cli.options import Source
from nearkin.io.cells import as_labels
from nearkin.io.header import listed, loose
from nearkin.numerics.arrays import Array

_ALIKE = ("1", "+1", "1.0", "true", "yes", "y", "same", "similar")
_UNLIKE = ("0", "-1", "0.0", "-1.0", "false", "no", "n", "different", "dissimilar")
_MARK_COLUMNS = ("similar", "same", "alike", "match", "label")


@dataclass(frozen=True)
class Choices:
    """The texts that a column may hold, and what to call them."""

    texts: Any
    meaning: str
    any_case: bool = False

    def find(self, cells: Any) -> Array:
        """Each cell's place among the texts, or -1."""
        codes, texts = as_labels(cells)
        places = self.texts.get_indexer([t.lower() for t in texts] if self.any_case else texts)
        return np.asarray(places[codes])

    def fill_most_of(self, column: Any) -> bool:
        return bool(np.mean(self.find(column) >= 0) > 0.5)

    def require(self, column: Any) -> Array:
        places = self.find(column)
        for place in np.flatnonzero(places < 0)[:1]:
            row, text = column.index[place], str(column.iloc[place])
            raise ValueError(f"Row {row}, column {column.name!r}: {text!r} is not {self.meaning}.")
        return places


_MARKS = Choices(pd.Index(_ALIKE + _UNLIKE), "yes or no, true or false, or 1, 0 or -1", True)


def read_pairs(path: Path, encoding: str | None, ids: Any) -> tuple[Array, Array]:
    """Row numbers and marks. Pairs name rows by id or, if there is none, count them from 1."""
    rows = _row_names(ids)

    def is_pair(cells: Any) -> bool:
        return len(cells) > 2 and _MARKS.find(cells)[2] >= 0 and rows.find(cells)[:2].max() >= 0

    try:
        with opened(Source(path, encoding)) as file:
            table = file.whole(is_data=is_pair)
        *ends, mark = _roles(table, rows)
        pairs = np.column_stack([rows.require(table[name]) for name in ends])
        similar = _MARKS.require(table[mark]) < len(_ALIKE)
    except ValueError as error:
        raise ValueError(f"In {path}: {error}") from None
    note(f"{len(pairs):,} pairs, of which {mark!r} marks {similar.sum():,} as alike.")
    note(f"Each of {ends[0]!r} and {ends[1]!r} is {rows.meaning}.")
    return pairs, similar


def _row_names(ids: Any) -> Choices:
    if ids.columns.empty:
        meaning = f"a row number from 1 to {len(ids)}, with 1 the first row of data"
        return Choices(pd.RangeIndex(1, len(ids) + 1).astype(str), meaning)
    name = min(ids.columns, key=_is_unnamed)
    codes, texts = as_labels(ids[name])
    known, meaning = pd.Index(texts)[codes], f"in the id column {name!r}"
    if known.has_duplicates:
        raise ValueError(f"{known[known.duplicated()][0]!r} stands twice {meaning}. Pass --id.")
    return Choices(known, meaning)


def _roles(table: Any, rows: Choices) -> list[str]:
    """The columns of the two ends and of the mark. Any others, such as remarks, are ignored."""
    names = [name for name in table.columns if not _is_unnamed(name)]
    ends = [n for n in names if rows.fill_most_of(table[n]) and _MARKS.find(table[n]).min() < 0]
    marks = [name for name in names if name not in ends and _MARKS.fill_most_of(table[name])]
    if len(ends) == 2 and marks:
        return [*ends, min(marks, key=lambda name: loose(name) not in _MARK_COLUMNS)]
    if len(names) == 3:
        return sorted(names, key=lambda name: loose(name) in _MARK_COLUMNS)
    raise ValueError(f"Expected two columns of rows and one of marks. Found {listed(names)}.")


def _is_unnamed(name: str) -> bool:
    return name.startswith("Unnamed: ")
