"""The mean of a row's kin, for numbers that change between the landmarks."""

from dataclasses import dataclass

import numpy as np

from nearkin.metric.predictors.places import Placed
from nearkin.metric.predictors.votes import is_clear_gain
from nearkin.metric.supervision.numbers import Numbers
from nearkin.metric.supervision.protocol import N_FOLDS
from nearkin.numerics.arrays import Array, capped, group_means, reciprocal, squared_norms
from nearkin.numerics.sampling import deal_folds, sample_rows

KIN_ROWS = 4000  # on which the kin are weighed against the scores
_COUNTS = (1, 3, 5, 9, 15)


@dataclass(frozen=True)
class KinMean:
    """Mapped training rows with their targets. The mean of `k` is a `share` of a prediction."""

    rows: Array
    targets: Array
    weights: Array | None
    k: int
    share: float

    def blended(self, scores: Array, found: Array) -> Array:
        means = mean_of(found, self.targets, self.weights)
        return np.asarray(scores + self.share * (means - scores))


def fit_kin_mean(
    placed: Placed, numbers: Numbers, scores: Array, rng: np.random.Generator
) -> tuple[KinMean, Array, Array] | None:
    """The mean, some rows and their held-out predictions, if those clearly beat the `scores`."""
    Y, weights = numbers.values, numbers.weights
    fold_of = deal_folds(np.zeros(len(Y), np.intp), N_FOLDS, rng, numbers.groups)
    if np.bincount(fold_of).max() > len(Y) - _COUNTS[-1]:
        return None
    held = sample_rows(len(Y), KIN_ROWS, rng)
    steps = np.empty((len(_COUNTS), len(held), Y.shape[1]))
    for fold in np.unique(fold_of[held]):
        is_own, others = fold_of[held] == fold, np.flatnonzero(fold_of != fold)
        own, known = held[is_own], numbers.subset(others)
        found = placed.kin_among(others, own, _COUNTS[-1])[1]
        targets = _pooled(known, placed.copies[others])
        means = [mean_of(found[:, :k], targets, known.weights) for k in _COUNTS]
        steps[:, is_own] = np.array(means) - scores[own]
    w, units = np.ones(len(held)) if weights is None else capped(weights[held]), Y.std(axis=0)
    misses = (Y[held] - scores[held]) * reciprocal(units)

    def tried(index: int) -> tuple[Array, int, float]:
        step = steps[index] * reciprocal(units)
        share = np.clip(w @ (step * misses).sum(axis=1) / (w @ squared_norms(step) or 1), 0, 1)
        return w * (squared_norms(misses) - squared_norms(misses - share * step)), index, share

    gains, index, share = max(map(tried, range(len(_COUNTS))), key=lambda result: result[0].sum())
    if not is_clear_gain(gains):
        return None
    targets = _pooled(numbers, placed.copies)
    kin = KinMean(placed.mapped, targets, weights, _COUNTS[index], float(share))
    return kin, held, scores[held] + share * steps[index]


def _pooled(numbers: Numbers, copies: Array) -> Array:
    """A few of a row's many copies would be an arbitrary sample of them, so all have their mean."""
    codes = np.unique(copies, return_inverse=True)[1]
    w = np.ones((len(codes), 1)) if numbers.weights is None else numbers.weights[:, None]
    return np.asarray(group_means(w * numbers.values, codes) / group_means(w, codes))[codes]


def mean_of(found: Array, Y: Array, weights: Array | None) -> Array:
    shares = np.ones(found.shape) if weights is None else weights[found]
    return np.asarray(np.einsum("nk,nkt->nt", shares, Y[found]) / shares.sum(axis=1)[:, None])
