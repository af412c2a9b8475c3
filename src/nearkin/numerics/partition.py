"""Spectral clustering of a graph that may have stray rows, or more pieces than clusters."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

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
from nearkin.numerics.neighbors import nearest
from nearkin.numerics.spectral import CLEAR_GAP, Spectrum, affinity, pieces_of, spectrum
from nearkin.runtime.threads import serial_openmp

MOST_AUTO_CLUSTERS = 50
_CLEAR_JUMP = 6
_JUDGE_LINKS = 50
_INERTIA_POWER = 0.15
_PROPOSED_LABELS = 1_000_000  # rows times clusters times starts; small graphs get more starts
_SPARE_VECTORS = 5
_KMEANS_ROWS = 20_000


def core_rows(W: Sparse, n_clusters: int | None) -> Array:
    """The rows outside the pieces that are too small to be a cluster.

    Those have under 3 rows, or under 20 and under a tenth of a usual cluster's.
    """
    piece = pieces_of(W)
    sizes = np.bincount(piece)
    usual = len(piece) / n_clusters if n_clusters else np.median(sizes[piece])
    least = np.clip(usual / 10, 3, 20)
    return np.flatnonzero(sizes[piece] >= least)


@dataclass(frozen=True)
class Split:
    """A number of clusters, and two measures of the eigengap after it.

    `is_clear` says that the relative gap is beyond doubt. `margin` is by how much the next
    eigenvalue exceeds three times the last, and what mere chains of rows would give.
    """

    n_clusters: int
    is_clear: bool = False
    margin: float = 0.0


def best_split(W: Sparse, n_clusters: int | None) -> Split:
    """The split into `n_clusters`, or the finest clear one, or that of largest relative gap."""
    core = core_rows(W, n_clusters)
    if len(core) <= max(n_clusters or 2, W.shape[0] // 2):
        return Split(n_clusters or 2)
    W = W[core][:, core]
    fewest = max(pieces_of(W).max() + 1, 2)
    most = n_clusters or max(min(MOST_AUTO_CLUSTERS, len(core) // 5), fewest)
    found = broad_spectrum(W, most + 1)
    if len(found.values) <= most:
        return Split(n_clusters or int(fewest))
    if (k := n_clusters) is None:
        counts = range(fewest, most + 1)
        jumps = [k for k in counts if found.values[k] > _CLEAR_JUMP * (found.values[k - 1] + 1e-6)]
        k = max(jumps, default=max(counts, key=found.relative_gap))
    of_chains = (np.pi * k * W.nnz / len(core) ** 2) ** 2 / 12
    margin = found.values[k] - 3 * found.values[k - 1] - of_chains
    return Split(int(k), found.relative_gap(k) > CLEAR_GAP, float(margin))


def broad_spectrum(W: Sparse, k: int) -> Spectrum:
    """The first k eigenpairs, less those that only single out a few loosely attached rows."""
    found = spectrum(W, k + _SPARE_VECTORS, tol=1e-4)
    rows_involved = 1 / (found.vectors**4).sum(axis=0)
    is_stray = (rows_involved < min(4, W.shape[0] / (2 * k))) & (found.values > 0)
    kept = np.sort(np.argsort(is_stray, kind="stable")[:k])
    return Spectrum(found.values[kept], found.vectors[:, kept])


def partition(weights: Sparse, n_links: int, X: Rows, n_clusters: int, seed: int) -> Array:
    """Exactly `n_clusters` clusters of distinct rows X.

    Stray rows join the cluster of their nearest row in X.
    """
    W = affinity(weights, n_links)
    core = core_rows(W, n_clusters)
    if len(core) < max(n_clusters, X.shape[0] // 2):  # the graph says too little
        return k_means(X, n_clusters, seed)
    W = W[core][:, core]
    piece = pieces_of(W)
    if piece.max() + 1 >= n_clusters:
        members = indicators(piece, piece.max() + 1).T.tocsr()
        centres = scale_rows(members @ X[core], 1 / members.sum(axis=1))
        found = k_means(centres, n_clusters, seed, members.sum(axis=1))[piece]
    else:
        judge = affinity(weights, max(n_links, _JUDGE_LINKS))[core][:, core]
        found = _cut(broad_spectrum(W, 2 * n_clusters), judge, n_clusters, seed)
    labels = np.full(X.shape[0], -1)
    labels[core] = found
    if len(strays := np.flatnonzero(labels < 0)):
        labels[strays] = found[nearest(X[strays], X[core], 1)[1][:, 0]]
    return labels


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
        sums = indicators(labels, k).T @ embeddings[0]
        inertia = abs(len(labels) - float(squared_norms(sums) @ (1 / np.bincount(labels))))
        return float(normalised_cut(judge, labels) * inertia**_INERTIA_POWER)

    n_starts = int(np.clip(_PROPOSED_LABELS // (k * len(found.vectors)), 10, 60))
    return min(
        (k_means(embeddings[i % 2], k, seed + i, n_starts=1) for i in range(n_starts)), key=badness
    )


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
