"""The l1 and l2 that suit a kernel."""

import numpy as np

from nearkin.numerics.arrays import Array, evenly_spaced
from nearkin.numerics.linalg.spd import add_ridge

_NEIGHBOURS = 10
_L1_SHARE = 0.02
_L2_FACTOR = 10


def natural_penalties(values: Array, diagonal: Array, lists: Array) -> tuple[float, float]:
    """l1 and l2 in the kernel's own units, from each row's `values` with the rows in its list.

    l1 is 2% of a low value of a row's best similarity, so that few rows lose all their links. l2
    is ten times the mean of |x - y|^2 / 2 in feature space over the ten nearest, which spreads the
    weight over a neighbourhood. Barred entries are -inf.
    """
    rows = evenly_spaced(np.arange(len(values)), 2000)
    k, size = min(_NEIGHBOURS, values.shape[1]), float(abs(diagonal).mean())
    indices = np.argpartition(-values[rows], k - 1, axis=1)[:, :k]
    best = np.take_along_axis(values[rows], indices, 1)
    real = np.isfinite(best)
    if not real.any():
        return 0.0, size
    gaps = (diagonal[rows, None] + diagonal[np.take_along_axis(lists[rows], indices, 1)]) / 2 - best
    size = size or float(abs(best[real]).mean())
    l1 = _L1_SHARE * np.quantile(np.maximum(best.max(axis=1), 0), 0.05)
    return max(float(l1), 1e-9 * size), max(_L2_FACTOR * float(abs(gaps[real]).mean()), 1e-3 * size)


def matrix_penalties(K: Array) -> tuple[float, float]:
    """`natural_penalties` of a whole kernel matrix."""
    values = K.copy()
    np.fill_diagonal(values, -np.inf)
    return natural_penalties(values, K.diagonal(), np.broadcast_to(np.arange(len(K)), K.shape))


def convex_ridge(K: Array, l2: float) -> float:
    """l2, raised if need be so that an indefinite K gives a problem with one minimum."""
    try:
        np.linalg.cholesky(add_ridge(K, l2 / 2))
    except np.linalg.LinAlgError:
        return l2 - float(np.linalg.eigvalsh(K)[0])
    return l2
