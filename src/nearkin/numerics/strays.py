"""The rows that a graph leaves in tiny pieces, and the far-off groups among them."""

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Rows, Sparse, dense, squared_norms
from nearkin.numerics.neighbors import nearest
from nearkin.numerics.spectral import LINKS, pieces_of

LEAST_GROUP = 10
"""Fewer rows than this are outliers, however far off they lie."""


def core_rows(W: Sparse, n_clusters: int | None) -> Array:
    """The rows outside the pieces that are too small to be a cluster.

    Those have under 3 rows, or under 20 and under a tenth of a usual cluster's.
    """
    piece = pieces_of(W)
    sizes = np.bincount(piece)
    usual = len(piece) / n_clusters if n_clusters else np.median(sizes[piece])
    least = np.clip(usual / 10, 3, 20)
    return np.flatnonzero(sizes[piece] >= least)


def remote_groups(X: Rows, core: Array, counts: Array) -> list[Array]:
    """Groups of other rows that are narrower than their distance from the core, weightiest first.

    A kernel of one width breaks a small or sparse cluster into pieces, and a row that stands
    for `counts` copies is a single node. Either may still deserve a cluster.
    """
    strays = np.setdiff1d(np.arange(X.shape[0]), core)
    if counts[strays].sum() < LEAST_GROUP or len(core) < len(strays):
        return []
    X, counts, to_core = X[strays], counts[strays], nearest(X[strays], X[core], 1)[0]
    distances, found = nearest(X, X, min(LINKS + 1, len(strays)))
    is_near = distances < to_core / 2
    links = np.ones(is_near.sum()), (is_near.nonzero()[0], found[is_near])
    piece = pieces_of(sparse.csr_array(links, (len(strays),) * 2))
    groups = []
    for number in np.flatnonzero(np.bincount(piece, counts) >= LEAST_GROUP):
        rows = np.flatnonzero(piece == number)
        squared_gap = to_core[rows].min() ** 2
        if _variance(X[rows]) < squared_gap:
            groups.append((counts[rows].sum() * squared_gap, strays[rows]))
    return [rows for _, rows in sorted(groups, key=lambda group: -group[0])]


def _variance(X: Rows) -> float:
    if sparse.issparse(X):
        return float(squared_norms(X).mean() - (dense(X.mean(axis=0)) ** 2).sum())
    return float(X.var(axis=0).sum())
