"""Columns that predict the target almost perfectly alone, as one filled in afterwards does."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from nearkin.numerics.arrays import Array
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
    fits no model, and finds a dependence of any shape. Each of the `groups` gives one row, or its
    rows would predict one another. A date or a vector counts only by being missing.
    """
    rng = np.random.default_rng(0)
    rows = np.arange(len(y)) if groups is None else np.unique(groups, return_index=True)[1]
    rows = rng.permutation(rows[sample_rows(len(rows), _MOST_ROWS, rng)])  # which breaks ties
    if len(table.columns) < 2 or len(rows) < _FEWEST_ROWS:
        return {}
    is_numbers = y.dtype.kind == "f"
    target = rankdata(y[rows]) if is_numbers else pd.factorize(y[rows])[0]
    by_chance = (
        2 * target.var() if is_numbers else 1 - np.sum((np.bincount(target) / len(rows)) ** 2)
    )
    found = {}
    for column, values in zip(table.columns, table.values, strict=True):
        keys = (values.codes if isinstance(values, Labels) else values)[rows]
        if column.role in (DATE, VECTOR):
            keys = np.isnan(keys).reshape(len(rows), -1).any(axis=1)
        order = np.argsort(keys, kind="stable")
        steps = np.diff(target[order])
        if isinstance(values, Labels):  # levels have no order, so only rows of one level are next
            steps = steps[np.diff(keys[order]) == 0]
        if by_chance and 2 * len(steps) >= len(rows):
            found[column.name] = 1 - np.mean(steps**2 if is_numbers else steps != 0) / by_chance
    ranked = sorted(found, key=found.__getitem__, reverse=True)
    return {name: float(found[name]) for name in ranked if found[name] >= _ALMOST_ALL}


def about_leaks(names: list[str], target: str) -> str:
    one = len(names) == 1
    return (
        f"{listed(names, 5)} {'predicts' if one else 'each predict'} {target!r} almost perfectly "
        f"alone. If {'it is' if one else 'they are'} filled in only after the outcome is known, "
        f"the model will fail on new rows: leave {'it' if one else 'them'} out."
    )
