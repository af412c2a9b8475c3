"""Columns that name subjects, such as patients. One subject's rows would give each other away."""

from collections.abc import Sequence
from dataclasses import replace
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
    GUESSED,
    ID,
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
_NOTE = "names subjects, each with one label and rows that are alike"


def find_subjects(
    columns: Sequence[Column], cells: Cells, table: ParsedTable, y: Array
) -> dict[str, Column]:
    """Those of `columns` whose values each have one label `y`, and rows that are alike.

    Codes with nearly equal rows become ids. Any other such column stays a feature, since it may
    say something of new subjects. What only describes known subjects, as an age does, names none.
    """
    pure, labels = {}, pd.factorize(y, use_na_sentinel=False)[0]
    is_amounts = y.dtype.kind == "f" and labels.max() >= 2 * FEWEST_SUBJECTS
    classes = np.zeros_like(labels) if is_amounts else labels
    for column in (column for column in columns if not column.names_subjects):
        codes = _codes(column, cells)
        if codes is not None and _has_one_label_each(codes, labels):
            pure[column.name] = column, codes
    evidence = table.without(pure)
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
            is_id = column.exclusion or (share > _NEARLY_EQUAL and _is_code(column, cells))
            as_id = Column(column.name, ID, _NOTE, GUESSED)
            found[column.name] = replace(as_id if is_id else column, names_subjects=True)
    return found


def subject_numbers(frame: Any, columns: Sequence[Column]) -> Array | None:
    """A number that the rows of one subject share, or None if no subject has two.

    Ids that were asked for come alone.
    """
    found: dict[str, Array] = {}
    asked: dict[str, Array] = {}
    for column in (column for column in columns if column.names_subjects):
        codes, texts = as_labels(frame[find_columns([column.name], frame.columns)[0]])
        codes = group_numbers(np.array(texts, object)[codes])
        if FEWEST_SUBJECTS <= codes.max() + 1 < len(codes):
            (asked if column.exclusion == ASKED else found)[column.name] = codes
    found = asked or found
    joined = joined_groups(*found.values())
    if joined is None:
        return None
    if np.bincount(joined).max() > len(joined) / 2:  # as when every patient sees several doctors
        finest = max(found, key=lambda name: found[name].max())
        found, joined = {finest: found[finest]}, found[finest]
    names = " or ".join(map(repr, found))
    logger.info(f"Rows with the same {names} stay in one fold, so the results are for new ones.")
    return joined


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


def _is_code(column: Column, cells: Cells) -> bool:
    """Categories are, and so are numbers that fill their range, as those given out in turn do."""
    if column.role != NUMBER:
        return column.role == CATEGORY
    values = cells.numbers(column.name, column.unit).values
    distinct = np.unique(values[np.isfinite(values)])
    return bool(len(distinct) > 0.9 * np.ptp(distinct))
