"""Columns that predict the target almost perfectly alone, as one filled in afterwards does."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from nearkin.numerics.arrays import Array
from nearkin.numerics.repeats import copy_groups
from nearkin.numerics.sampling import sample_rows
from nearkin.tables.encode.column import DATE, VECTOR
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.names import listed
from nearkin.tables.parse.labels import Labels

_ALMOST_ALL = 0.95  # of the target's variance
_FEWEST_ROWS, _MOST_ROWS = 40, 5000


def find_leaks(table: ParsedTable, y: Array, groups: Array | None) -> dict[str, float]:
    """The share of the target that each such column explains, from the largest.

    The rows are sorted by the column, and each is predicted by the next (Chatterjee 2021). That
    fits no model, and finds a dependence of any shape. Each of the `groups` and each set of copies
    gives one row, or its rows would predict one another.
    """
    rng = np.random.default_rng(0)
    rows = _one_of_each(np.arange(len(y)), groups)
    rows = rng.permutation(rows[sample_rows(len(rows), _MOST_ROWS, rng)])  # which breaks ties
    sort_keys = _sort_keys(table.take(rows))
    kept = _one_of_each(np.arange(len(rows)), copy_groups(np.nan_to_num(sort_keys)))
    rows, sort_keys = rows[kept], sort_keys[kept]
    if len(table.columns) < 2 or len(rows) < _FEWEST_ROWS:
        return {}
    is_numbers = y.dtype.kind == "f"
    target = rankdata(y[rows]) if is_numbers else pd.factorize(y[rows])[0]
    by_chance = (
        2 * target.var() if is_numbers else 1 - np.sum((np.bincount(target) / len(rows)) ** 2)
    )
    found = {}
    for column, values, keys in zip(table.columns, table.values, sort_keys.T, strict=True):
        order = np.argsort(keys, kind="stable")
        steps = np.diff(target[order])
        if isinstance(values, Labels):  # levels have no order, so only rows of one level are next
            steps = steps[np.diff(keys[order]) == 0]
        if by_chance and 2 * len(steps) >= len(rows):
            found[column.name] = 1 - np.mean(steps**2 if is_numbers else steps != 0) / by_chance
    ranked = sorted(found, key=found.__getitem__, reverse=True)
    return {name: float(found[name]) for name in ranked if found[name] >= _ALMOST_ALL}


def _one_of_each(rows: Array, groups: Array | None) -> Array:
    return rows if groups is None else rows[np.sort(np.unique(groups, return_index=True)[1])]


def _sort_keys(table: ParsedTable) -> Array:
    """A number for each cell. A date or a vector counts only by being missing."""
    keys = np.empty((table.n_rows, len(table.columns)))
    for i, (column, values) in enumerate(zip(table.columns, table.values, strict=True)):
        if column.role in (DATE, VECTOR):
            keys[:, i] = np.isnan(values).reshape(table.n_rows, -1).any(axis=1)
        else:
            keys[:, i] = values.codes if isinstance(values, Labels) else values
    return keys


def about_leaks(names: list[str], target: str) -> str:
    one = len(names) == 1
    return (
        f"{listed(names, 5)} {'predicts' if one else 'each predict'} {target!r} almost perfectly "
        f"alone. If {'it is' if one else 'they are'} filled in only after the outcome is known, "
        f"the model will fail on new rows: leave {'it' if one else 'them'} out."
    )
