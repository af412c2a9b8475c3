"""A file of pairs: two rows and, unless all are alike, whether these are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.runtime.files import FilePath
from nearkin.runtime.messages import InputError, Parameter, logger, parts_of
from nearkin.tables.names import listed, loose
from nearkin.tables.parse.labels import as_labels
from nearkin.tables.read.source import open_table

_ALIKE = ("1", "+1", "1.0", "true", "yes", "y", "same", "similar")
_UNLIKE = ("0", "-1", "0.0", "-1.0", "false", "no", "n", "different", "dissimilar")
_MARK_MEANING = "yes or no, true or false, or 1, 0 or -1. If all pairs are alike, give two columns"
_MARK_COLUMNS = ("similar", "same", "alike", "match", "label")


@dataclass(frozen=True)
class Vocabulary:
    """The texts that a column may hold, and what to call them."""

    texts: Any
    meaning: str
    any_case: bool = False

    def find(self, cells: Any) -> Array:
        """Each cell's index among the texts, or -1."""
        codes, texts = as_labels(cells)
        indices = self.texts.get_indexer([t.lower() for t in texts] if self.any_case else texts)
        return np.asarray(indices[codes])

    def fill_most_of(self, column: Any) -> bool:
        return bool(np.mean(self.find(column) >= 0) > 0.5)

    def require(self, column: Any) -> Array:
        indices = self.find(column)
        for position in np.flatnonzero(indices < 0)[:1]:
            row, text = column.index[position], str(column.iloc[position])
            raise ValueError(f"Row {row}, column {column.name!r}: {text!r} is not {self.meaning}.")
        return indices


_MARKS = Vocabulary(pd.Index(_ALIKE + _UNLIKE), _MARK_MEANING, True)


def read_pairs(path: FilePath, ids: Any, **options: Any) -> tuple[Array, Array | None]:
    """Read a table of two rows and a mark, such as yes or no, as `fit_pairs` takes them.

    In a table of two columns, all pairs are alike.

    Parameters
    ----------
    path : path
    ids : Series, sequence or int
        Each row's name. With the number of rows instead, the file counts them from 1.
    **options
        As in `read_table`.

    Returns
    -------
    pairs : array of shape (m, 2)
        Row numbers, from 0.
    similar : array of shape (m,), or None for two columns
    """
    rows = _row_names(ids)

    def is_pair(cells: Any) -> bool:
        is_marked = len(cells) > 2 and _MARKS.find(cells)[2] >= 0
        return bool((is_marked or (cells[2:] == "").all()) and rows.find(cells)[:2].max() >= 0)

    try:
        with open_table(path, **options) as file:
            table = file.whole(is_data=is_pair)
        ends, mark = _roles(table, rows)
        pairs = np.column_stack([rows.require(table[name]) for name in ends])
        similar = None if mark is None else _MARKS.require(table[mark]) < len(_ALIKE)
    except ValueError as error:
        raise InputError(f"In {path}: ", *parts_of(error)) from None
    if similar is None:
        logger.info(f"{len(pairs):,} pairs. With no column of marks, all are taken to be alike.")
    else:
        logger.info(f"{len(pairs):,} pairs, of which {mark!r} marks {similar.sum():,} as alike.")
    logger.info("Each of %r and %r is %s.", *ends, rows.meaning)
    return pairs, similar


def row_names_in(ids: Any) -> Any:
    """The `ids` of `read_pairs`, from a table's id columns, of which there may be none."""
    return len(ids) if ids.columns.empty else ids[min(ids.columns, key=_is_unnamed)]


def _row_names(ids: Any) -> Vocabulary:
    if isinstance(ids, int | np.integer):
        meaning = f"a row number from 1 to {ids}, with 1 the first row of data"
        return Vocabulary(pd.RangeIndex(1, ids + 1).astype(str), meaning)
    ids = pd.Series(ids)
    codes, texts = as_labels(ids)
    known = pd.Index(texts)[codes]
    meaning = "among the ids" if ids.name is None else f"in the id column {ids.name!r}"
    if known.has_duplicates:
        twice = f"{known[known.duplicated()][0]!r} stands twice {meaning}."
        raise InputError(twice, " Name another column with ", Parameter("ids"), ".")
    return Vocabulary(known, meaning)


def _roles(table: Any, rows: Vocabulary) -> tuple[list[str], str | None]:
    """The columns of the two ends and of the mark. Beside a mark, any others are ignored."""
    names = [  # a first column without a name is a saved index, even if it counts 0, 1
        name
        for position, name in enumerate(table.columns)
        if not _is_unnamed(name) or (position > 0 and _MARKS.fill_most_of(table[name]))
    ]
    if len(names) == 2:
        return names, None
    ends = [n for n in names if rows.fill_most_of(table[n]) and _MARKS.find(table[n]).min() < 0]
    marks = [name for name in names if name not in ends and _MARKS.fill_most_of(table[name])]
    if len(ends) == 2 and marks:
        return ends, min(marks, key=lambda name: loose(name) not in _MARK_COLUMNS)
    if len(names) == 3:
        *ends, mark = sorted(names, key=lambda name: loose(name) in _MARK_COLUMNS)
        return ends, mark
    raise ValueError(
        "Expected two columns of rows, and either one of marks or, if all pairs are alike, no "
        f"other. Found {listed(names)}."
    )


def _is_unnamed(name: str) -> bool:
    return name.startswith("Unnamed: ")
