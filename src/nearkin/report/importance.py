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


def column_contrast(X: Array, labels: Array, groups: Sequence[slice]) -> Array:
    """For each group of columns, the share of its variance that lies between the labels."""
    X = X - X.mean(axis=0)
    between = sum(X[labels == k].sum(axis=0) ** 2 / (labels == k).sum() for k in np.unique(labels))
    total, between = (X**2).sum(axis=0), np.asarray(between)
    return np.array([between[group].sum() / (total[group].sum() or 1) for group in groups])
