"""Rows whose class is one of several, settled by what the other rows say of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import count_rows
from nearkin.metric.supervision.targets import check_weights
from nearkin.numerics.arrays import Array, dense, squared_norms

_ROUNDS = 8  # after four, the shares are still improving
_SHARPNESS = 4.0
_LEAST_WORTH = 0.01


@dataclass(frozen=True)
class Settled:
    """Each row's likeliest class, the chance of that, and the weight that the row should have.

    `flags` are the candidates among the sorted `classes`.
    """

    classes: Array
    flags: Array
    labels: Array
    chances: Array
    weights: Array

    def doubts(self, of_labels: Array | float) -> Array:
        """The chance that the class is wrong, if the candidates are with the chance `of_labels`."""
        return np.asarray(1 - self.chances * (1 - np.nan_to_num(of_labels)), np.float32)


def check_candidates(candidates: Any, n_rows: int) -> tuple[Array, Array]:
    """The sorted classes that are some row's candidate, and their (n, c) flags."""
    candidates = gathered(candidates)[0]
    flags = dense(candidates)
    if flags.ndim != 2 or len(flags) != n_rows:
        raise ValueError(f"candidates must have the shape ({n_rows}, classes); got {flags.shape}.")
    is_flag = ~pd.isna(flags)
    is_flag[is_flag] = (flags[is_flag] == 0) | (flags[is_flag] == 1)
    for row, column in np.argwhere(~is_flag)[:1]:
        found = flags[row].tolist()[column]
        raise ValueError(f"candidates must be booleans; row {row} has {found!r}.")
    flags = np.asarray(flags, bool)
    for row in np.flatnonzero(~flags.any(axis=1))[:1]:
        raise ValueError(f"Row {row} has no candidate. If its class is unknown, mark them all.")
    names = np.array(list(getattr(candidates, "columns", range(flags.shape[1]))))
    classes, columns = np.unique(names, return_index=True)
    if len(classes) < len(names):
        raise ValueError("Two columns of candidates have the same name.")
    is_used = flags[:, columns].any(axis=0)
    return classes[is_used], flags[:, columns[is_used]]


def settle(learner: Any, X: Any, candidates: Any, sample_weight: Any, groups: Any) -> Settled:
    """Share each row among its candidates, regress onto the shares, and share again by the scores.

    `learner` is a `KGMML` for numbers, whose leave-one-out predictions are the scores.

    A row whose candidates are just the classes that the scores hesitate between would only confirm
    them. So it counts by the share of that hesitation which its candidates remove.
    """
    n = count_rows(X)
    classes, flags = check_candidates(candidates, n)
    given = check_weights(sample_weight, n)
    weights = (np.ones(n) if given is None else given) * ~flags.all(axis=1)
    if len(np.unique(flags[weights > 0], axis=0)) < 2:
        raise ValueError("All rows have the same candidates, or all: there is nothing to learn.")
    shares, worth = flags / flags.sum(axis=1, keepdims=True), np.ones(n)
    for _ in range(0 if flags.sum() == n else _ROUNDS):
        logits = _SHARPNESS * _unseen_scores(learner, X, shares, weights, groups)
        shares = special.softmax(np.where(flags, logits, -np.inf), axis=1)
        before, after = (1 - squared_norms(p) for p in (special.softmax(logits, 1), shares))
        worth = (1 - after / np.maximum(before, 1e-12)).clip(_LEAST_WORTH, 1)
    codes = _likeliest(shares, weights > 0)
    return Settled(classes, flags, classes[codes], shares[np.arange(n), codes], weights * worth)


def _unseen_scores(learner: Any, X: Any, shares: Array, weights: Array, groups: Any) -> Array:
    data, regression = learner.fit_regression(X, shares, weights, groups)
    scores, idle = regression.fit.leave_one_out[data.position], np.flatnonzero(data.position < 0)
    if len(idle):
        scores[idle] = regression.fit.scores(data.given[idle])
    return np.asarray(scores * data.y.std(axis=0) + data.y.mean(axis=0))  # they were standardised


def _likeliest(shares: Array, is_counted: Array) -> Array:
    """A class that wins no row takes its likeliest one from a class that can spare it."""
    codes = shares.argmax(axis=1)
    for lost in np.setdiff1d(np.arange(shares.shape[1]), codes[is_counted]):
        can_go = is_counted & (np.bincount(codes, is_counted)[codes] > 1)
        if (chances := shares[:, lost] * can_go).any():
            codes[chances.argmax()] = lost
    return np.asarray(codes)
