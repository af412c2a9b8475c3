"""A file of pairs: two rows and, unless all are alike, whether these are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.runtime.files import FilePath
from nearkin.runtime.messages import InputError, Parameter, logger
from nearkin.tables.names import listed, loose
from nearkin.tables.parse.labels import as_labels
from nearkin.tables.parse.numbers import PLAIN_NUMBER, NumberReader, numbers_in
from nearkin.tables.read.source import in_file, open_table

_ALIKE = ("1", "+1", "1.0", "true", "yes", "y", "same", "similar")
_UNLIKE = ("0", "-1", "0.0", "-1.0", "false", "no", "n", "different", "dissimilar")
_NEARLY_ALL = 0.95
_MARK_MEANING = "yes or no, true or false, or 1, 0 or -1. If all pairs are alike, give two columns"
_MARK_COLUMNS = ("similar", "same", "alike", "match", "label")
_GRADE_COLUMNS = ("score", "similarity", "grade", "rating", "relevance", "distance")
_OWN_COLUMNS = "first", "second", "same"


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
        for position in np.flatnonzero(indices < 0):
            if (text := texts[position]).startswith("'"):  # as we write what looks like a formula
                indices[position] = self.texts.get_indexer([text[1:]])[0]
            elif text.isdigit():
                indices[position] = self._without_zeros.get(text, -1)
        return np.asarray(indices[codes])

    @cached_property
    def _without_zeros(self) -> dict[str, int]:
        """The index of "007" under "7", as a spreadsheet saves it, unless "07" is a text too."""
        padded = pd.Series(self.texts, dtype=object).str.extract(r"^0+(\d+)$")[0].dropna()
        return {text: index for index, text in padded.drop_duplicates(keep=False).items()}

    def fill_most_of(self, column: Any) -> bool:
        return bool(np.mean(self.find(column) >= 0) > 0.5)

    def require(self, column: Any) -> Array:
        indices = self.find(column)
        for position in np.flatnonzero(indices < 0)[:1]:
            row, text = column.index[position], str(column.iloc[position])
            raise ValueError(f"Row {row}, column {column.name!r}: {text!r} is not {self.meaning}.")
        return indices


_MARKS = Vocabulary(pd.Index(_ALIKE + _UNLIKE), _MARK_MEANING, True)


def read_marks(marks: Array) -> Array:
    """Whether each mark says that its pair is alike."""
    found = _MARKS.find(pd.Series(marks))
    for odd in marks[found < 0][:1].tolist():
        raise ValueError(f"A mark is yes or no, True or False, or 1, 0 or -1; got {odd!r}.")
    return np.asarray(found < len(_ALIKE))


def read_pairs(path: FilePath, ids: Any, **options: Any) -> tuple[Array, Array | None]:
    """Read a table of two rows and a mark, such as yes or no, as `fit_pairs` takes them.

    In a table of two columns, all pairs are alike. In place of the marks there may be graded
    scores, which are higher for more similar pairs. Those in a column called "distance" are
    negated.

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
    rows = row_names(ids)
    return _read(path, rows, rows, False, options)[:2]


def read_links(
    path: FilePath, *rows: Vocabulary, **options: Any
) -> tuple[Array, Array | None, Any]:
    """`read_pairs` within one table, or from one to a second, and the file's rows of those pairs.

    Rows without a mark are skipped.
    """
    return _read(path, rows[0], rows[-1], True, options)


def _read(
    path: FilePath, first: Vocabulary, second: Vocabulary, is_sheet: bool, options: Any
) -> tuple[Array, Array | None, Any]:
    """A sheet for the record matcher may have blank marks, and has no graded scores."""
    either = Vocabulary(first.texts.append(second.texts).unique(), first.meaning)

    def is_pair(cells: Any) -> bool:
        is_marked = len(cells) > 2 and (_MARKS.find(cells)[2] >= 0 or _is_number(cells.iloc[2]))
        return bool((is_marked or (cells[2:] == "").all()) and either.find(cells)[:2].max() >= 0)

    with in_file(path):
        with open_table(path, **options) as file:
            table = file.whole(is_data=is_pair)
        ends, mark = _roles(table, either)
        if not first.fill_most_of(table[ends[0]]) and first.fill_most_of(table[ends[1]]):
            ends.reverse()
        if is_sheet and mark is not None:
            table = _marked_rows(table, mark)
        pairs = np.column_stack([first.require(table[ends[0]]), second.require(table[ends[1]])])
        similar = None if mark is None or is_sheet else _grades(table, mark)
        if similar is None and mark is not None:
            similar = _MARKS.require(table[mark]) < len(_ALIKE)
    if similar is None:
        logger.info(f"{len(pairs):,} pairs. With no column of marks, all are taken to be alike.")
    elif similar.dtype.kind == "f":
        side = "lower" if loose(str(mark)) == "distance" else "higher"
        logger.info(f"{len(pairs):,} pairs, which are more alike the {side} {mark!r} is.")
    else:
        logger.info(f"{len(pairs):,} pairs, of which {mark!r} marks {similar.sum():,} as alike.")
    if first.meaning == second.meaning:
        logger.info("Each of %r and %r is %s.", *ends, first.meaning)
    else:
        logger.info("%r is %s, and %r is %s.", ends[0], first.meaning, ends[1], second.meaning)
    return pairs, similar, table


def _is_number(cell: Any) -> bool:
    return bool(PLAIN_NUMBER.fullmatch(str(cell).replace(",", ".")))


def _grades(table: Any, name: str) -> Array | None:
    """The column's scores, if it is more than marks with a few slips among them."""
    is_mark, numbers = _MARKS.find(table[name]) >= 0, numbers_in(table, name).values
    n_values = len(np.unique(numbers[np.isfinite(numbers)]))
    if is_mark.mean() > _NEARLY_ALL or n_values < 3 or np.isfinite(numbers).mean() < 0.5:
        return None
    scores = NumberReader(table).strictly([name])[name]
    for position in np.flatnonzero(np.isnan(scores))[:1]:
        raise ValueError(f"Row {table.index[position]}, column {name!r}: the score is missing.")
    return np.asarray(-scores if loose(name) == "distance" else scores, float)


def _marked_rows(table: Any, mark: str) -> Any:
    codes, texts = as_labels(table[mark])
    if texts == [""]:
        raise ValueError(f"Column {mark!r} is empty. Mark some pairs with yes or no.")
    return table[codes > 0] if texts[0] == "" else table


def row_names_in(ids: Any) -> Any:
    """The `ids` of `read_pairs`, from a table's id columns, of which there may be none."""
    return len(ids) if ids.columns.empty else ids[min(ids.columns, key=_is_unnamed)]


def row_names(ids: Any) -> Vocabulary:
    """The texts by which a file may name the rows, from the `ids` of `read_pairs`."""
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
    by_name = {loose(name): name for name in names}
    if all(name in by_name for name in _OWN_COLUMNS):
        return [by_name["first"], by_name["second"]], by_name["same"]
    if "probability" in by_name and not by_name.keys() & _MARK_COLUMNS:
        raise ValueError("These are probabilities. Add a column 'same' with yes or no.")
    if len(names) == 2:
        return names, None
    if graded := [name for name in names if loose(name) in _GRADE_COLUMNS]:
        ends = [n for n in names if n != graded[0] and rows.fill_most_of(table[n])]
        if len(ends) == 2 and not by_name.keys() & _MARK_COLUMNS:
            return ends, graded[0]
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
