"""Predictions for new rows that repeat a training row exactly.

Leave-one-out predictions leave out all duplicates of a row, and so hold for rows that have none.
A new row that has some also knows their targets. Its prediction is

    (the sum of its duplicates' targets + k * its leave-one-out prediction) / (their number + k),

the posterior mean of a hierarchical model. The prior's strength k is fitted by predicting each
duplicate from the others. It is near 0 if duplicates always agree, and large if they say nothing.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.metric.core.training_set import TrainingSet
from nearkin.numerics.arrays import (
    Array,
    Rows,
    capped,
    distinct_rows,
    group_means,
    indicators,
    row_hashes,
)

_STRENGTHS = np.geomspace(0.003, 1000, 45)
_USUAL_STRENGTH, _LOG_DEVIATION = 3.0, 2.0  # a wide prior, for tables with a handful of duplicates


@dataclass(frozen=True)
class Duplicates:
    """The ascending hashes of the distinct training rows, and a prediction for each."""

    hashes: Array
    predictions: Array

    def __post_init__(self) -> None:
        if not 0 < len(self.hashes) == len(self.predictions):
            raise ValueError("The rows and their predictions do not match.")

    def apply(self, X: Rows, predictions: Array) -> Array:
        """Overwrite the predictions of those rows that are duplicates, and return their flags."""
        hashes = row_hashes(X)
        places = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        is_duplicate = self.hashes[places] == hashes
        predictions[is_duplicate] = self.predictions[places[is_duplicate]]
        return np.asarray(is_duplicate)


class FittedDuplicates(NamedTuple):
    """With the training rows that have a duplicate, and their predictions from the others."""

    duplicates: Duplicates
    rows: Array
    left_out: Array


def fit_duplicates(
    data: TrainingSet, left_out: Array, sample_weight: Array | None
) -> FittedDuplicates | None:
    """From the training rows' (n, c) leave-one-out probabilities or numbers.

    None if no row has a duplicate, if the rows have groups, or if there are too many for all to
    have been left out.
    """
    if data.targets.groups is not None or len(left_out) < len(data.y):
        return None
    hashes, codes = np.unique(row_hashes(data.X), return_inverse=True)
    is_classes = data.classes is not None
    Y = data.targets.targets() if is_classes else data.y[:, : left_out.shape[1]]
    counts = _unpasted(_repeats(data, len(hashes), sample_weight), codes, Y)
    rows = np.flatnonzero(np.bincount(codes, counts)[codes] > 1.5)  # they may be fractions
    if not len(rows):
        return None

    w = np.ones(len(Y)) if data.targets.weights is None else data.targets.weights
    w = w * counts.sum() / w.sum()
    sums, totals = indicators(codes, len(hashes)).T @ (w[:, None] * Y), np.bincount(codes, w)
    own = (w / counts)[rows, None]  # the weight of the one copy that is left out
    of_others = np.maximum(totals[codes[rows], None] - own, 0), sums[codes[rows]] - own * Y[rows]
    row_weights = capped(w[rows])

    def predictions(strength: float) -> Array:
        return np.asarray((of_others[1] + strength * left_out[rows]) / (of_others[0] + strength))

    def loss(strength: float) -> float:
        found = predictions(strength)
        if is_classes:
            misfit = -row_weights @ np.log((found * Y[rows]).sum(axis=1).clip(1e-300))
        else:  # the likelihood of Gaussian errors whose size is unknown
            squares = row_weights @ (found - Y[rows]) ** 2
            misfit = row_weights.sum() / 2 * np.log(squares + 1e-300).mean()
        return float(misfit + (np.log(strength / _USUAL_STRENGTH) / _LOG_DEVIATION) ** 2 / 2)

    strength = min(_STRENGTHS, key=loss)
    table = (sums + strength * group_means(left_out, codes)) / (totals[:, None] + strength)
    return FittedDuplicates(Duplicates(hashes, table), rows, predictions(strength))


def _repeats(data: TrainingSet, n_distinct: int, sample_weight: Array | None) -> Array:
    """How many separate observations each training row stands for.

    Where all given rows differ, a whole-number weight is taken as a count, so that it equals
    repeating the row. Otherwise the real duplicates show how well duplicates agree, and a weight
    would only seem to agree with itself.
    """
    is_kept = data.position >= 0
    if sample_weight is not None and n_distinct == is_kept.sum() and not (sample_weight % 1).any():
        return np.bincount(data.position[is_kept], sample_weight[is_kept])
    return np.bincount(data.position[is_kept])


def _unpasted(counts: Array, codes: Array, Y: Array) -> Array:
    """The counts of a table that was pasted whole, as they were before.

    Such copies would seem to agree, and drown what its real duplicates show. If it has none, the
    copies are all that there is to go by, as in a table of cases that are each listed ten times.
    """
    cells = distinct_rows(np.column_stack([codes, Y]))[1]
    times = np.gcd.reduce(np.bincount(cells, counts).astype(np.int64))
    return np.asarray(counts / times) if np.bincount(codes, counts).max() > times else counts
