"""A target fitted beside its square root, which suits amounts whose misses grow with their size."""

import numpy as np
from scipy import optimize

from nearkin.numerics.arrays import Array, capped

_PRIOR_ROWS = 3  # that speak for the plain mean of the two


def with_roots(Y: Array, weights: Array | None) -> Array:
    """(n, 2t): the targets, and then the square root of each one's excess over its least value."""
    least = (Y if weights is None else Y[weights > 0]).min(axis=0)
    return np.hstack([Y, np.sqrt(np.maximum(Y - least, 0))])


def fit_mixtures(scores: Array, Y: Array, weights: Array | None) -> Array:
    """(3, t): for each target a constant and the shares of its two estimates, by least squares."""
    w = np.ones(len(Y)) if weights is None else capped(weights)
    w = w / w.mean()
    mixtures = []
    for estimates, y in zip(_estimates(scores).T, Y.T, strict=True):
        centre, level, size = estimates @ w / len(w), y @ w / len(w), y.std() or 1.0
        A = np.vstack(
            [
                ((estimates.T - centre) * np.sqrt(w)[:, None]) / size,
                np.sqrt(_PRIOR_ROWS) * np.eye(2),
            ]
        )
        b = np.r_[(y - level) * np.sqrt(w) / size, np.sqrt(_PRIOR_ROWS) * np.full(2, 0.5)]
        shares = optimize.nnls(A, b)[0]
        mixtures.append([level - shares @ centre, *shares])
    return np.transpose(mixtures)


def mixed(scores: Array, mixtures: Array) -> Array:
    """(n, t) predictions, from (n, 2t) scores for `with_roots`."""
    return np.asarray(mixtures[0] + np.einsum("nkt,kt->nt", _estimates(scores), mixtures[1:]))


def _estimates(scores: Array) -> Array:
    plain, roots = np.split(scores, 2, axis=1)
    return np.stack([plain, np.maximum(roots, 0) ** 2], axis=1)
