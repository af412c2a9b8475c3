"""Targets that are too far from all others to be true, as after a slip of three digits."""

from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.numerics.outliers import is_extreme
from nearkin.runtime.messages import warn
from nearkin.tables.names import listed

_MOST_ROWS = 0.005  # or two rows. More are a kind of row, which the columns may explain
_TAIL = 0.1
_CHANCE = 0.002  # with which the largest value of a heavy tail is taken for an error


def is_wild(y: Array) -> Array:
    """Flags a few extreme values, unless the others have a tail heavy enough to explain them.

    In a Pareto tail of index 1 / xi, the largest value is over r times the next with probability
    r^(-1 / xi). xi is estimated from the largest ordinary deviations (Hill 1975).
    """
    flags = is_extreme(y)
    if not 0 < flags.sum() <= max(_MOST_ROWS * len(y), 2):
        return np.zeros(len(y), bool)
    deviations = abs(y - np.median(y))
    usual = np.sort(deviations[~flags & (deviations > 0)])
    tail = usual[-max(int(_TAIL * len(usual)), 5) :]
    xi = np.log(tail[1:] / tail[0]).mean()
    return np.asarray(flags & (deviations * _CHANCE**xi > tail[-1]))


def without_wild_targets(Y: Array, weights: Array | None, index: Any) -> Array | None:
    """The weights, with 0 for each row that has a wild target. A warning gives its `index`."""
    kept = np.arange(len(Y)) if weights is None else np.flatnonzero(weights)
    rows = kept[np.any([is_wild(column) for column in Y[kept].T], axis=0)]
    if not len(rows):
        return weights
    names = np.asarray(index)[rows] if np.ndim(index) == 1 else rows
    values = ", ".join(f"{value:g}" for value in Y[rows[0]])
    warn(
        f"Left out, as its target ({values}) lies far beyond all others: "
        f"row{'s' * (len(rows) > 1)} {listed(names.tolist(), 5)}. Correct it if it is a slip."
    )
    weights = np.ones(len(Y)) if weights is None else weights.copy()
    weights[rows] = 0
    return weights
