"""Which columns a fitted model depends on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array, evenly_spaced
from nearkin.runtime.progress import track

_ROWS = 200


def column_importance(function: Callable[[Array], Any], X: Array, groups: Sequence[slice]) -> Array:
    """For each group of columns, how far shuffling it moves `function`'s output, as a share."""
    X = evenly_spaced(X, _ROWS)
    before, order, moves = function(X), np.random.default_rng(0).permutation(len(X)), []
    for group in track(groups, "Weighing columns"):
        shuffled = X.copy()
        shuffled[:, group] = X[order, group]
        moves.append(((function(shuffled) - before) ** 2).sum())
    return np.asarray(np.divide(moves, sum(moves) or 1))
