"""Turning votes and distances into probabilities and decisions, fitted on held-out rows."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from nearkin.numerics.arrays import Array

_PULL = 0.05
_GAIN_BY_CHANCE = 4.0  # in the log likelihood of all subjects


def fit_softmax(
    evidence: Array,
    codes: Array,
    row_weights: Array | None = None,
    guess: Array | None = None,
    least: Sequence[float] = (),
) -> Array:
    """The weights w of least log loss for softmax(evidence @ w). evidence is (n, c, f).

    They are not below `least` or else 0, and are drawn slightly towards a `guess`. As in Platt
    scaling, the targets stop short of 0 and 1, so that n rows without a mistake do not justify more
    certainty than about 1 - 1/n.
    """
    n, c, f = evidence.shape
    targets = np.full((n, c), 1 / ((n + 1) * c))
    targets[np.arange(n), codes] += n / (n + 1)
    shares = (np.full(n, 1 / n) if row_weights is None else row_weights / row_weights.sum())[
        :, None
    ]
    start, pull, flat = (
        np.ones(f) if guess is None else guess,
        _PULL * (guess is not None) / n,
        evidence.reshape(-1, f),
    )

    def loss(weights: Array) -> tuple[float, Array]:
        log_p, away = special.log_softmax((flat @ weights).reshape(n, c), axis=1), weights - start
        slope = (shares * (np.exp(log_p) - targets)).ravel() @ flat
        return pull * away @ away - (shares * targets * log_p).sum(), slope + 2 * pull * away

    bounds = [(low, 1e3) for low in least or [0] * f]
    return np.asarray(optimize.minimize(loss, start, jac=True, bounds=bounds).x)


def trust_in(logits: Array, guessing: Array, codes: Array, weights: Array | None, n: int) -> float:
    """From 1/4 to 1, how far to go from `guessing` to `logits`, which n subjects speak for.

    The settings behind them were chosen on the same rows, and so gain a little even on noise. On a
    handful of rows, any gain is as good as can be had.
    """
    gains = special.log_softmax(logits, axis=1) - special.log_softmax(guessing, axis=1)
    gain = n * np.average(gains[np.arange(len(codes)), codes], weights=weights)
    by_chance = min(_GAIN_BY_CHANCE, n / 20)
    return float(1 - by_chance / max(gain, by_chance / 0.75))


def best_threshold(distances: Array, similar: Array) -> float:
    """The distance up to which calling pairs similar is most often right.

    It lies midway between two observed distances, and is the middle one of equally good cuts.
    """
    values, position = np.unique(distances, return_inverse=True)
    gains = np.cumsum(np.r_[0, np.bincount(position, np.where(similar, 1, -1))])
    cuts = np.r_[np.nextafter(values[0], -np.inf), (values[1:] + values[:-1]) / 2, values[-1]]
    best = np.flatnonzero(gains == gains.max())
    return float(cuts[best[len(best) // 2]])


def fit_slope(margins: Array, similar: Array) -> float:
    """The s > 0 of least log loss for the chance 1 / (1 + exp(-s margin)) of being similar."""
    unit = float(abs(margins).mean()) or 1.0
    evidence = np.stack([np.zeros_like(margins), margins / unit], axis=1)[:, :, None]
    return max(float(fit_softmax(evidence, similar.astype(np.intp))[0]), 1e-6) / unit
