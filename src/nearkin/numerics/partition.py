"""Spectral clustering of a graph that may have stray rows, or more pieces than clusters."""

import warnings
from itertools import cycle, islice

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from nearkin.numerics.approximate import search
from nearkin.numerics.arrays import (
    Array,
    Rows,
    Sparse,
    compact,
    indicators,
    reciprocal,
    scale_rows,
    squared_norms,
    thinned,
    unit_rows,
)
from nearkin.numerics.eigengap import CLEAR_GAP, best_split, broad_spectrum, jumps_after
from nearkin.numerics.spectral import Spectrum, affinity, pieces_of
from nearkin.numerics.strays import core_rows, remote_groups
from nearkin.runtime.threads import serial_openmp

_JUDGE_LINKS = 50
_INERTIA_POWER = 0.15
_PROPOSED_LABELS = 1_000_000  # rows times clusters times starts; small graphs get more starts
_KMEANS_ROWS = 20_000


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
    piece = pieces_of(W)
    n_pieces = piece.max() + 1
    if n_pieces >= n_clusters:
        members = indicators(piece, n_pieces).T.tocsr()
        centres = scale_rows(members @ X[core], 1 / members.sum(axis=1))
        return _extended(k_means(centres, n_clusters, seed, members.sum(axis=1))[piece], core, X)

    judge = affinity(weights, max(n_links, _JUDGE_LINKS))[core][:, core]
    found = broad_spectrum(W, 2 * n_clusters)
    labels = _extended(_cut(found, judge, n_clusters, seed), core, X)
    groups = [] if jumps_after(found, n_clusters) else remote_groups(X, core, counts)
    if not (groups := groups[: n_clusters - n_pieces]):
        return labels
    k = n_clusters - len(groups)
    other = _extended(piece if k == n_pieces else _cut(found, judge, k, seed), core, X)
    for number, group in enumerate(groups):
        other[group.rows] = k + number
    if all(group.is_certain and len(group.rows) > 1 for group in groups):
        return other
    X = X - X[0] if isinstance(X, np.ndarray) else X  # or a far origin would drown the differences
    return max(labels, other, key=lambda choice: _explained(X, counts, choice))


def count_clusters(W: Sparse, X: Rows, counts: Array) -> int:
    """The clusters that the eigengaps show, and one for each remote group that is certain."""
    groups = remote_groups(X, core_rows(W, None), counts)
    certain = sum(group.is_certain for group in groups)
    return int(min(best_split(W, None).n_clusters + certain, X.shape[0]))


def _extended(core_labels: Array, core: Array, X: Rows) -> Array:
    labels = np.full(X.shape[0], -1)
    labels[core] = core_labels
    if len(strays := np.flatnonzero(labels < 0)):
        labels[strays] = core_labels[search(X[strays], X[core], 1)[1][:, 0]]
    return labels


def _explained(X: Rows, counts: Array, labels: Array) -> float:
    """What k-means maximises, which is the rows' squared lengths less the inertia."""
    members = scale_rows(indicators(labels, labels.max() + 1), counts).T.tocsr()
    return float(squared_norms(members @ X) @ (1 / members.sum(axis=1)))


def normalised_cut(W: Sparse, labels: Array) -> float:
    """The sum over the clusters of the share of their links' weight that leaves them."""
    members = indicators(labels, labels.max() + 1)
    flows = (members.T @ W @ members).tocsr()
    return float((1 - flows.diagonal() * reciprocal(flows.sum(axis=1))).sum())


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
        inertia = abs(len(labels) - _explained(embeddings[0], np.ones(len(labels)), labels))
        return float(normalised_cut(judge, labels) * inertia**_INERTIA_POWER)

    n_starts = int(np.clip(_PROPOSED_LABELS // (k * len(found.vectors)), 10, 60))
    starts = islice(cycle(embeddings), n_starts)
    return min((k_means(E, k, seed + i, n_starts=1) for i, E in enumerate(starts)), key=badness)


def k_means(X: Rows, k: int, seed: int, weights: Array | None = None, n_starts: int = 10) -> Array:
    """k clusters, none of them empty."""
    n = X.shape[0]
    if n == k:
        return np.arange(n)
    X = X if isinstance(X, np.ndarray) else compact(X)
    weights = np.ones(n) if weights is None else weights
    rows = thinned(np.arange(n), max(_KMEANS_ROWS, 20 * k))
    with serial_openmp(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # of empty clusters, filled below
        model = KMeans(k, n_init=n_starts, random_state=seed).fit(
            X[rows], sample_weight=weights[rows]
        )
        labels: Array = model.predict(X)
    for empty in np.setdiff1d(np.arange(k), labels):
        labels[np.flatnonzero(labels == np.bincount(labels).argmax())[-1]] = empty
    return labels
