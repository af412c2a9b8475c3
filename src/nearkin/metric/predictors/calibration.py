"""Turning votes and distances into probabilities and decisions, fitted on held-out rows."""

import numpy as np
from scipy import optimize, special

from nearkin.numerics.arrays import Array


def count_votes(neighbor_codes: Array, n_classes: int) -> Array:
    """(n, n_classes) counts, from the (n, k) classes of each row's neighbours."""
    n = len(neighbor_codes)
    cells = neighbor_codes + n_classes * np.arange(n)[:, None]
    return np.bincount(cells.ravel(), minlength=n * n_classes).reshape(n, n_classes)


def brier_score(shares: Array, codes: Array) -> float:
    """The mean squared distance between predicted shares and the true class's indicator."""
    return float(((shares**2).sum(axis=1) - 2 * shares[np.arange(len(codes)), codes] + 1).mean())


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
