"""A model of wrong labels, fitted to what is said of each row without that row's label.

A row is of class k with the chance q_k = softmax(evidence @ weights), and gets the label j with
the chance (1 - sum(floors)) q_j + floors_j. So noise shows as mistakes that do not die out however
strong the evidence grows. An outcome that is merely uncertain has weak evidence instead.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from nearkin.numerics.arrays import Array
from nearkin.runtime.threads import serial_blas

SLIGHT = 0.03  # a share of wrong labels that is not worth a second fit
_MOST_RATE = 0.9  # the rate is the share of labels that were drawn anew, rightly or not
_CLEAR_GAIN = 2.0  # in the log likelihood, over a slight share
_RATE_PRIOR, _WEIGHT_PRIOR = 5.0, 1e-3
_LEAST_SLOPE = 0.1
_LEAST_TRUST = 1e-3


@dataclass(frozen=True)
class Noise:
    """`is_clear` says that the labels hold more than a slight noise, beyond chance."""

    weights: Array
    floors: Array
    is_clear: bool

    def doubts(self, evidence: Array, codes: Array) -> Array:
        """The chance that each label is wrong."""
        own = special.softmax(evidence @ self.weights, axis=1)[np.arange(len(codes)), codes]
        floors = self.floors[codes]
        return np.asarray(floors * (1 - own) / ((1 - self.floors.sum()) * own + floors + 1e-300))

    def sparing(self, doubts: Array, codes: Array, weights: Array | None) -> Array:
        """A class that is rare or scattered is not wrong as a whole.

        It loses at most twice what the noise would put into it, and a tenth of its rows.
        """
        sizes = np.bincount(codes, weights, len(self.floors))
        lost = np.bincount(codes, doubts if weights is None else doubts * weights, len(sizes))
        most = 2 * self.floors * sizes.sum() + sizes / 10
        return np.asarray(
            doubts * (most / np.maximum(lost, most + 1e-300)).astype(doubts.dtype)[codes]
        )


def _floor_shape(shares: Array) -> Array:
    """Floors at a rate of 1: wrong labels fall evenly, but on a rare class only by its share."""
    return np.asarray(np.minimum(shares, 1 / len(shares)))


def floors_for(wrong: float, shares: Array) -> Array:
    """The floors under which this share of the labels is wrong, if the classes have `shares`."""
    shape = _floor_shape(shares)
    return np.asarray(min(wrong / (shape @ (1 - shares)), _MOST_RATE) * shape)


def fit_noise(
    evidence: Array, codes: Array, shares: Array, weights: Array | None, groups: Array | None
) -> Noise:
    """The likeliest model for (n, c, f) evidence, where the labels have these `shares`.

    The last kind of evidence may count either way. Rows of one group tell no more than one row.
    """
    (n, c, f), shape = evidence.shape, _floor_shape(shares)
    w = np.ones(n) if weights is None else weights * weights.sum() / (weights @ weights)
    w = w if groups is None else w * len(np.unique(groups)) / n
    flat, own_cells, own_shape = evidence.reshape(-1, f), np.arange(n) * c + codes, shape[codes]

    def log_likelihood(slopes: Array, rate: float) -> tuple[float, Array]:
        q = special.softmax((flat @ slopes).reshape(n, c), axis=1)
        own = q.ravel()[own_cells]
        kept = (1 - rate * shape.sum()) * own
        chances = kept + rate * own_shape + 1e-300
        pulls = w * kept / chances
        by_slope = pulls @ flat[own_cells] - (q * pulls[:, None]).ravel() @ flat
        by_log_rate = rate * (w @ ((own_shape - shape.sum() * own) / chances))
        return float(w @ np.log(chances)), np.r_[by_slope, by_log_rate]

    def loss(point: Array) -> tuple[float, Array]:
        slopes, rate = point[:-1], np.exp(point[-1])
        value, gradient = log_likelihood(slopes, rate)
        value += point[-1] - _RATE_PRIOR * rate - _WEIGHT_PRIOR * slopes @ slopes
        gradient += np.r_[-2 * _WEIGHT_PRIOR * slopes, 1 - _RATE_PRIOR * rate]
        return -value / w.sum(), -gradient / w.sum()

    def likeliest(most: float) -> tuple[Array, float]:
        start = np.r_[np.full(f - 1, 5.0), 0, np.log(most / 8)]
        bounds = [*[(_LEAST_SLOPE, None)] * (f - 1), (None, None), (-20, np.log(most))]
        with serial_blas():
            point = optimize.minimize(loss, start, jac=True, bounds=bounds, tol=1e-8).x
        return point[:-1], float(np.exp(point[-1]))

    slopes, rate = likeliest(_MOST_RATE)
    slight = floors_for(SLIGHT, shares).sum() / shape.sum()
    is_clear = rate > slight and (
        log_likelihood(slopes, rate)[0] - log_likelihood(*likeliest(slight))[0] > _CLEAR_GAIN
    )
    return Noise(slopes, rate * shape, is_clear)


def trusted(weights: Array | None, doubts: Array) -> Array:
    """Each weight times the chance that its label is right. None falls quite to 0."""
    trust = np.maximum(1 - doubts.astype(np.float64), _LEAST_TRUST)
    return np.asarray(trust if weights is None else weights * trust)
