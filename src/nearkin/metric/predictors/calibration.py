"""Turning votes and distances into probabilities and decisions, fitted on held-out rows."""

import numpy as np
from scipy import optimize, special

from nearkin.numerics.arrays import Array


def fit_softmax(evidence: Array, codes: Array) -> Array:
    """Non-negative weights w of least log loss for softmax(evidence @ w). evidence is (n, c, f).

    As in Platt scaling, the targets stop short of 0 and 1, so that n rows without a mistake do not
    justify more certainty than about 1 - 1/n.
    """
    n, c, f = evidence.shape
    targets = np.full((n, c), 1 / ((n + 1) * c))
    targets[np.arange(n), codes] += n / (n + 1)

    def loss(weights: Array) -> tuple[float, Array]:
        log_p = special.log_softmax(evidence @ weights, axis=1)
        slope = np.einsum("ic,icf->f", np.exp(log_p) - targets, evidence)
        return -(targets * log_p).sum() / n, slope / n

    return np.asarray(optimize.minimize(loss, np.ones(f), jac=True, bounds=[(0, 1e3)] * f).x)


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
