"""Columns that name subjects, such as patients. One subject's rows would give each other away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nearkin.inputs.validation import group_numbers
from nearkin.numerics.arrays import Array
from nearkin.numerics.repeats import is_coarser, label_agreement, likeness
from nearkin.numerics.sampling import joined_groups
from nearkin.runtime.messages import logger
from nearkin.tables.encode.cells import Cells
from nearkin.tables.encode.column import (
    ASKED,
    CATEGORY,
    DATE,
    EMPTY,
    NUMBER,
    VECTOR,
    Column,
)
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.encode.roles import is_whole, role_of_type
from nearkin.tables.names import find_columns
from nearkin.tables.parse.labels import as_labels

FEWEST_SUBJECTS = 10

_AGREEMENT = 0.9
_ALIKE, _NEARLY_EQUAL = 0.25, 0.7
_COMPARED_ROWS = 10_000
_NOTE = "may name subjects, as each value has one label and rows that are alike"
_ONE_IN = 3


@dataclass(frozen=True)
class Subjects:
    """A number for each row's subject, by `all` columns of subjects and by the `ids` among them.

    The other columns, called `features`, are only guessed to name subjects. New rows may hold their
    known values, as a bank statement has known payees, or new ones, as a study has new patients.
    """

    all: Array | None
    ids: Array | None
    features: tuple[str, ...]

    @property
    def for_fitting(self) -> Array | None:
        """Groups under which a model learns, and is calibrated, for known and for new values.

        One guessed subject in three is held out whole. The others' rows are held out one by one.
        """
        if self.all is None or not self.features:
            return self.all
        own = self.all.max() + 1 + np.arange(len(self.all))
        groups = group_numbers(np.where(self.all % _ONE_IN, own, self.all))
        return joined_groups(groups, self.ids)


def find_subjects(
    columns: Sequence[Column], cells: Cells, table: ParsedTable, y: Array
) -> dict[str, Column]:
    """Those of `columns` whose values each have one label `y`, and rows that are alike.

    None is dropped for that. Numbers that were given out in turn become a category, since their
    order could give the label away. What only describes known subjects, as an age does, names none.
    """
    pure, labels = {}, pd.factorize(y, use_na_sentinel=False)[0]
    is_amounts = y.dtype.kind == "f" and labels.max() >= 2 * FEWEST_SUBJECTS
    classes = np.zeros_like(labels) if is_amounts else labels
    for column in (column for column in columns if not column.names_subjects):
        codes = _codes(column, cells)
        if codes is not None and _has_one_label_each(codes, labels):
            pure[column.name] = column, codes
    evidence = table.without([*pure, *(c.name for c in columns if c.names_subjects)])
    if not (pure and evidence.columns):
        return {}
    known = [cells.labels(column.name).codes for column in columns if column.names_subjects]
    known = [codes for codes in known if codes.max() + 1 < len(codes)]
    found = {}
    for column, codes in sorted(pure.values(), key=lambda item: -item[1].max()):
        if any(is_coarser(codes + 1, groups) for groups in known):
            continue
        if (share := _likeness(evidence, codes, classes)) > _ALIKE:
            known.append(codes + 1)
            if share > _NEARLY_EQUAL and _is_numbering(column, cells):
                column = Column(column.name, CATEGORY)
            note = "; ".join(filter(None, [_NOTE, column.note]))
            found[column.name] = replace(column, note=note, names_subjects=True)
    return found


def subjects_of(frame: Any, columns: Sequence[Column]) -> Subjects:
    """The subjects that have two rows or more. Ids that were asked for come alone."""
    found: dict[Column, Array] = {}
    for column in (column for column in columns if column.names_subjects):
        codes, texts = as_labels(frame[find_columns([column.name], frame.columns)[0]])
        codes = group_numbers(np.array(texts, object)[codes])
        if FEWEST_SUBJECTS <= codes.max() + 1 < len(codes):
            found[replace(column, encoder=None, distribution=None)] = codes
    found = {c: codes for c, codes in found.items() if c.exclusion == ASKED} or found
    joined = joined_groups(*found.values())
    if joined is not None and np.bincount(joined).max() > len(joined) / 2:
        # The groups have run together, as when every patient sees several doctors.
        finest = max(found, key=lambda column: found[column].max())
        found, joined = {finest: found[finest]}, found[finest]
    ids = {column.name: codes for column, codes in found.items() if column.exclusion}
    if names := " or ".join(map(repr, ids)):
        logger.info(
            f"Rows with the same {names} stay in one fold, so the results are for new ones."
        )
    features = tuple(column.name for column in found if not column.exclusion)
    return Subjects(joined, joined_groups(*ids.values()), features)


def _codes(column: Column, cells: Cells) -> Array | None:
    """Each row's rank among the column's values, or -1, if those could name subjects."""
    if column.role == NUMBER:
        values = cells.numbers(column.name, column.unit).values
        return pd.factorize(values, sort=True)[0] if is_whole(values) else None
    own = cells.frame[column.name]
    if (
        column.exclusion == EMPTY
        or role_of_type(own) not in (None, CATEGORY)
        or column.role in (DATE, VECTOR)
        or own.is_unique
    ):
        return None
    codes, texts = cells.labels(column.name)
    return np.asarray(codes - (texts[0] == ""))


def _has_one_label_each(codes: Array, y: Array) -> bool:
    sizes = np.bincount(codes + 1)[1:]
    if (sizes > 1).sum() < FEWEST_SUBJECTS or sizes.max() > sizes.sum() / 4:
        return False
    rows = np.flatnonzero((codes >= 0) & (sizes[codes] > 1))
    return label_agreement(codes[rows], y[rows]) > _AGREEMENT


def _likeness(table: ParsedTable, codes: Array, y: Array) -> float:
    """On some of the values that repeat, and 0 if too few of them share a label."""
    sizes = np.bincount(codes + 1)[1:]
    values = np.flatnonzero(sizes > 1)
    values = values[:: -(-sizes[values].sum() // _COMPARED_ROWS)]
    rows = np.flatnonzero(np.isin(codes, values))
    X = table.take(rows).features()
    share, n_pairs = likeness(X, table.spans, values.searchsorted(codes[rows]), y[rows])
    return share if 2 * n_pairs >= FEWEST_SUBJECTS else 0.0


def _is_numbering(column: Column, cells: Cells) -> bool:
    """Whether a column's numbers have steps of one, as those given out in turn do."""
    if column.role != NUMBER:
        return False
    values = cells.numbers(column.name, column.unit).values
    return bool(np.mean(np.diff(np.unique(values[np.isfinite(values)])) == 1) >= 0.9)
