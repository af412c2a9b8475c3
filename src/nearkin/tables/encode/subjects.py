"""Columns that name subjects, such as patients. One subject's rows would give each other away."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.numerics.arrays import Array, indicators
from nearkin.numerics.sampling import joined_groups
from nearkin.runtime.messages import logger
from nearkin.tables.encode.cells import Cells
from nearkin.tables.encode.column import (
    ASKED,
    CATEGORY,
    DATE,
    GUESSED,
    ID,
    NUMBER,
    TEXT,
    VECTOR,
    Column,
)
from nearkin.tables.encode.ids import is_serial
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.encode.roles import is_whole, role_of_type
from nearkin.tables.names import find_columns
from nearkin.tables.parse.labels import as_labels

FEWEST_SUBJECTS = 10

_AGREEMENT = 0.9
_LIKENESS = 0.25
_COMPARED_ROWS = 10_000
_NOTE = "names subjects, each with one label and rows that are alike"


def find_subjects(
    columns: Sequence[Column], cells: Cells, table: ParsedTable, y: Array
) -> dict[str, Column]:
    """Those of `columns` whose values each have one label `y`, and rows that are alike.

    Codes become ids. An amount or a text stays a feature, since it says something of new subjects.
    """
    pure = {}
    for column in columns:
        codes = _codes(column, cells)
        if codes is not None and _has_one_label_each(codes, y):
            pure[column.name] = column, codes
    others = [i for i, column in enumerate(table.columns) if column.name not in pure]
    evidence = replace(
        table, columns=[table.columns[i] for i in others], values=[table.values[i] for i in others]
    )
    found = {}
    for name, (column, codes) in pure.items() if others else ():
        if _likeness(evidence, codes, y) > _LIKENESS:
            if column.role == TEXT or (
                column.role == NUMBER and not _is_count(cells.numbers(name).values)
            ):
                found[name] = replace(column, names_subjects=True)
            else:
                found[name] = Column(name, ID, _NOTE, GUESSED, names_subjects=True)
    return found


def subject_numbers(frame: Any, columns: Sequence[Column]) -> Array | None:
    """A number that the rows of one subject share, or None if no subject has two.

    Ids that were asked for come alone.
    """
    found, named = {}, [column for column in columns if column.names_subjects]
    for column, name in zip(
        named, find_columns([c.name for c in named], frame.columns), strict=True
    ):
        codes, texts = as_labels(frame[name])
        if texts[0] == "":
            codes = pd.factorize(np.where(codes == 0, -1 - np.arange(len(codes)), codes))[0]
        if FEWEST_SUBJECTS <= codes.max() + 1 < len(codes):
            found[column.name] = codes
    found = {
        c.name: found[c.name] for c in named if c.name in found and c.exclusion == ASKED
    } or found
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
    if role_of_type(own) not in (None, CATEGORY) or column.role in (DATE, VECTOR) or own.is_unique:
        return None
    codes, texts = cells.labels(column.name)
    return np.asarray(codes - (texts[0] == ""))


def _has_one_label_each(codes: Array, y: Array) -> bool:
    """Whether many values repeat, and rows with one value nearly always have one label."""
    codes, y = codes[codes >= 0], y[codes >= 0]
    sizes = np.bincount(codes)
    if (sizes > 1).sum() < FEWEST_SUBJECTS or sizes.max() > len(codes) / 4:
        return False
    codes, y = codes[sizes[codes] > 1], y[sizes[codes] > 1]
    together = sparse.csr_array((np.ones(len(y)), (codes, y))).tocoo()
    agreement = (together.data * (together.data - 1) / (sizes[together.row] - 1)).sum() / len(y)
    chance = ((np.bincount(y) / len(y)) ** 2).sum()
    return bool(agreement - chance > _AGREEMENT * (1 - chance))


def _likeness(table: ParsedTable, codes: Array, y: Array) -> float:
    """How much nearer a row is to those with its value than to those with the next value.

    That is a share of the spread within classes, averaged over the columns: about 1 for subjects.
    It is about 0 for a category that only decides the label, and for an amount that the other
    columns follow smoothly.
    """
    sizes = np.bincount(codes + 1)[1:]
    values = np.flatnonzero(sizes > 1)
    values = values[:: -(-sizes[values].sum() // _COMPARED_ROWS)]
    rows = np.flatnonzero(np.isin(codes, values))
    X, members = table.take(rows).features(), values.searchsorted(codes[rows])
    X, sizes, classes = (
        X - X.mean(axis=0),
        sizes[values, None],
        np.unique(y[rows], return_inverse=True)[1],
    )
    means = indicators(members, len(values)).T @ X / sizes
    variances = indicators(members, len(values)).T @ (X - means[members]) ** 2 / (sizes - 1)

    label = np.asarray(
        (indicators(members, len(values)).T @ indicators(classes, classes.max() + 1)).argmax(axis=1)
    )
    order = np.argsort(label, kind="stable")
    a, b = (side[np.diff(label[order]) == 0] for side in (order[:-1], order[1:]))
    if 2 * len(a) < FEWEST_SUBJECTS:
        return 0.0
    noise = variances / sizes
    between = ((means[a] - means[b]) ** 2 - noise[a] - noise[b]).mean(axis=0) / 2
    centres = indicators(classes, classes.max() + 1).T @ X / np.bincount(classes)[:, None]
    spread = ((X - centres[classes]) ** 2).mean(axis=0)
    total = (X**2).mean(axis=0)
    shares = [
        between[s].sum() / spread[s].sum()
        for s in table.spans
        if spread[s].sum() > 1e-9 * total[s].sum()
    ]
    return float(np.mean(shares)) if shares else 0.0


def _is_count(values: Array) -> bool:
    """Whether the distinct numbers fill their range, as those given out in turn do."""
    distinct = np.unique(values[np.isfinite(values)])
    return is_serial(len(distinct), len(distinct), float(np.ptp(distinct)) + 1)
