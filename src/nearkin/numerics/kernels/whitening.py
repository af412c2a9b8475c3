"""Splitting the whitening of kernel values into a stage for each row and a stage for their sums.

Whitening a Gram matrix once, and not each row, halves the work of a pass. But it magnifies the
rounding error of the sums, which follows the variance of what was summed. Most of that variance
lies along the first few pivots of the landmarks, and taking those out of each row is cheap.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from nearkin.numerics.arrays import EPS, Array, Rows, evenly_spaced
from nearkin.numerics.kernels.features import FeatureMap

_ERROR_OVER_RIDGE = 1e-4  # distances then keep about seven digits
_SHARES_OF_PIVOTS = (1 / 64, 1 / 16, 1 / 4)
_SAMPLE = 256


def first_stage(space: FeatureMap, sample: Rows, ridge: float) -> FeatureMap:
    """The least part of `space` that each row needs, under a ridge relative to its trace."""
    W = space.weights
    if W is None or not space.triangular:
        return space
    plain = FeatureMap(space.scaler, space.kernel, space.landmarks)
    values = plain(evenly_spaced(sample, _SAMPLE))
    values -= values.mean(axis=0)
    allowed = _ERROR_OVER_RIDGE * ridge * 2 * ((values @ W) ** 2).sum()
    for r in (0, *(int(share * len(W)) for share in _SHARES_OF_PIVOTS)):
        rest = W[r:, r:]
        carried = linalg.solve_triangular(rest, W[:r, r:].T, trans="T", check_finite=False).T
        residuals = values[:, r:] + values[:, :r] @ carried
        if EPS * (residuals**2).sum(axis=0).mean() * np.linalg.norm(rest) ** 2 < allowed:
            weights = np.hstack([W[:r, :r], carried])
            return replace(plain, weights=weights, triangular=True) if r else plain
    return space


def second_stage(space: FeatureMap, first: FeatureMap) -> Array | None:
    """The upper triangular matrix that leads on from `first` to `space`, if any is needed."""
    r = first.n_weighed
    if space.weights is None or r == space.n_weighed:
        return None
    return np.asarray(linalg.block_diag(np.eye(r), space.weights[r:, r:]))
