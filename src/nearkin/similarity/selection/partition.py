"""Spectral clustering of a graph that may have stray rows, or more components than clusters."""

from itertools import cycle, islice

import numpy as np

from nearkin.numerics.arrays import (
    Array,
    Rows,
    Sparse,
    indicators,
    scale_rows,
    unit_rows,
)
from nearkin.numerics.graph.cuts import explained_squares, k_means, normalised_cut
from nearkin.numerics.graph.spectral import Spectrum, affinity, component_labels
from nearkin.numerics.neighbors.approximate import search
from nearkin.similarity.selection.eigengap import (
    CLEAR_GAP,
    broad_spectrum,
    jumps_after,
)
from nearkin.similarity.selection.outliers import core_rows, remote_groups

_JUDGE_LINKS = 50
_INERTIA_POWER = 0.15
_STARTS = 10


def partition(
    weights: Sparse, n_links: int, X: Rows, counts: Array, n_clusters: int, seed: int
) -> Array:
    """Exactly `n_clusters` clusters of distinct rows X, each of which stands for `counts` copies.

    Stray rows join the cluster of their nearest row in X. A remote group of them takes a cluster
    that the graph has no clear use for, if it is certain or the clusters become tighter by that.
    """
    W = affinity(weights, n_links)
    core = core_rows(W, n_clusters)
    if len(core) < max(n_clusters, X.shape[0] // 2):  # the graph says too little
        return k_means(X, n_clusters, seed, counts)
    W = W[core][:, core]
    component = component_labels(W)
    n_components = component.max() + 1
    if n_components >= n_clusters:
        members = indicators(component, n_components).T.tocsr()
        centres = scale_rows(members @ X[core], 1 / members.sum(axis=1))
        return extended(k_means(centres, n_clusters, seed, members.sum(axis=1))[component], core, X)

    judge = affinity(weights, max(n_links, _JUDGE_LINKS))[core][:, core]
    found = broad_spectrum(W, 2 * n_clusters)
    labels = extended(_cut(found, judge, n_clusters, seed), core, X)
    groups = [] if jumps_after(found, n_clusters) else remote_groups(X, core, counts)
    if not (groups := groups[: n_clusters - n_components]):
        return labels
    k = n_clusters - len(groups)
    other = extended(component if k == n_components else _cut(found, judge, k, seed), core, X)
    for number, group in enumerate(groups):
        other[group.rows] = k + number
    if all(group.is_certain and len(group.rows) > 1 for group in groups):
        return other
    X = X - X[0] if isinstance(X, np.ndarray) else X  # or a far origin would drown the differences
    return max(labels, other, key=lambda choice: explained_squares(X, counts, choice))


def count_remote(W: Sparse, X: Rows, counts: Array) -> int:
    """The remote groups that are certain, which the graph's spectrum does not show."""
    return sum(group.is_certain for group in remote_groups(X, core_rows(W, None), counts))


def extended(core_labels: Array, core: Array, X: Rows) -> Array:
    """The rows outside the core join their nearest row in it."""
    labels = np.full(X.shape[0], -1)
    labels[core] = core_labels
    if len(outliers := np.flatnonzero(labels < 0)):
        labels[outliers] = core_labels[search(X[outliers], X[core], 1)[1][:, 0]]
    return labels


def _cut(found: Spectrum, judge: Sparse, k: int, seed: int) -> Array:
    """k-means on the eigenvectors, with rows of length 1.

    After a clear gap, the first k eigenvectors are all that counts. Without one, the next ones
    hold as much about the clusters, so all are kept and fade as in a diffusion. k-means then has
    many optima of nearly one inertia, and their cut in the denser graph `judge` tells them apart.
    """
    if k >= len(found.values) or found.relative_gap(k) > CLEAR_GAP:
        return k_means(unit_rows(found.vectors[:, :k]), k, seed)
    fading = np.exp(-found.values / found.values[k])
    embeddings = unit_rows(found.vectors * fading), unit_rows(found.vectors * np.sqrt(fading))

    def badness(labels: Array) -> float:
        inertia = abs(len(labels) - explained_squares(embeddings[0], np.ones(len(labels)), labels))
        return float(normalised_cut(judge, labels) * inertia**_INERTIA_POWER)

    starts = islice(cycle(embeddings), _STARTS)
    return min((k_means(E, k, seed + i, n_starts=1) for i, E in enumerate(starts)), key=badness)
