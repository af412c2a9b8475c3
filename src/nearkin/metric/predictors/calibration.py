"""Turning votes and distances into probabilities and decisions, fitted on held-out rows."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from nearkin.numerics.arrays import Array

_PULL = 0.05
_TINY = 1e-300
_GAIN_BY_CHANCE = 4.0  # in the log likelihood of all subjects


def fit_softmax(
    evidence: Array,
    observed: Array,
    row_weights: Array | None = None,
    guess: Array | None = None,
    least: Sequence[float] = (),
) -> Array:
    """The weights w of least log loss for softmax(evidence @ w). evidence is (n, c, f).

    `observed` (n, c) is the chance of what is known of each row, were it of each class. The weights
    are not below `least` or else 0, and are drawn slightly towards a `guess`. As in Platt scaling,
    the targets stop short of 0 and 1, so that n rows without a mistake do not justify more
    certainty than about 1 - 1/n.
    """
    n, c, f = evidence.shape
    shares = np.full(n, 1 / n) if row_weights is None else row_weights / row_weights.sum()
    start = np.ones(f) if guess is None else guess
    pull, flat = _PULL * (guess is not None) / n, evidence.reshape(-1, f)

    def loss(weights: Array) -> tuple[float, Array]:
        log_p, away = special.log_softmax((flat @ weights).reshape(n, c), axis=1), weights - start
        p = np.exp(log_p)
        joint = (p + _TINY) * observed
        total = joint.sum(axis=1)
        targets = (n * joint / total[:, None] + 1 / c) / (n + 1)
        fit = shares @ (n * np.log(total) + log_p.mean(axis=1)) / (n + 1)
        slope = (shares[:, None] * (p - targets)).ravel() @ flat
        return pull * away @ away - fit, slope + 2 * pull * away

    bounds = [(low, 1e3) for low in least or [0] * f]
    return np.asarray(optimize.minimize(loss, start, jac=True, bounds=bounds).x)


def trust_in(
    logits: Array, guessing: Array, observed: Array, weights: Array | None, n: int
) -> float:
    """From 1/2 to 1, how far to go from `guessing` to `logits`, which n subjects speak for.

    The settings behind them were chosen on the same rows, and so gain a little even on noise. On a
    handful of rows, any gain is as good as can be had.
    """
    ours, guessed = (
        np.log((special.softmax(each, axis=1) * observed).sum(axis=1) + _TINY)
        for each in (logits, guessing)
    )
    gain = n * np.average(ours - guessed, weights=weights)
    return float(1 + special.expit(gain - min(_GAIN_BY_CHANCE, n / 20))) / 2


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
    return max(float(fit_softmax(evidence, np.column_stack([~similar, similar]))[0]), 1e-6) / unit
