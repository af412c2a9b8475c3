"""Partitions of rows and of graphs, and their scores."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from nearkin.numerics.arrays import (
    Array,
    Rows,
    Sparse,
    compact,
    dense,
    evenly_spaced,
    indicators,
    reciprocal,
    scale_rows,
    squared_norms,
)
from nearkin.runtime.threads import serial_openmp

_KMEANS_ROWS = 20_000


def k_means(X: Rows, k: int, seed: int, weights: Array | None = None, n_starts: int = 10) -> Array:
    """k clusters, none of them empty."""
    n = X.shape[0]
    if n == k:
        return np.arange(n)
    X = X if isinstance(X, np.ndarray) else compact(X)
    weights = np.ones(n) if weights is None else weights
    rows = evenly_spaced(np.arange(n), max(_KMEANS_ROWS, 20 * k))
    with serial_openmp(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # of empty clusters, filled below
        model = KMeans(k, n_init=n_starts, random_state=seed).fit(
            X[rows], sample_weight=weights[rows]
        )
        labels: Array = model.predict(X)
    for empty in np.setdiff1d(np.arange(k), labels):
        labels[np.flatnonzero(labels == np.bincount(labels).argmax())[-1]] = empty
    return labels


def explained_squares(X: Rows, counts: Array, labels: Array) -> float:
    """What k-means maximises, which is the rows' squared lengths less the inertia."""
    members = scale_rows(indicators(labels, labels.max() + 1), counts).T.tocsr()
    return float(squared_norms(members @ X) @ (1 / members.sum(axis=1)))


def merged_and_split(X: Rows, labels: Array, others: Sequence[Array]) -> Array:
    """Merge two clusters and split a third, while that lowers the inertia, which k-means cannot.

    A split takes from a cluster the rows that it shares with one cluster of the `others`.
    """
    labels, k = labels.copy(), labels.max() + 1
    for _ in range(k if k > 2 else 0):
        sizes, sums = _sizes_and_sums(X, labels)
        centres = sums / sizes[:, None]
        costs = cdist(centres, centres, "sqeuclidean") / np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        best, leaving = costs[a, b], None
        for other in others:
            keys, parts = np.unique(labels * k + other, return_inverse=True)
            (counts, totals), owners = _sizes_and_sums(X, parts), keys // k
            rest = sizes[owners] - counts
            shifts = squared_norms(totals / counts[:, None] - centres[owners])
            gains = shifts * counts * sizes[owners] * reciprocal(rest) * ~np.isin(owners, (a, b))
            if gains.max() > best:
                best, leaving = gains.max(), parts == gains.argmax()
        if leaving is None:
            break
        labels[labels == b], labels[leaving] = a, b
    return labels


def _sizes_and_sums(X: Rows, labels: Array) -> tuple[Array, Array]:
    return np.bincount(labels), dense(indicators(labels, labels.max() + 1).T @ X)


def flows(W: Sparse, labels: Array) -> Sparse:
    """The weight of the links between each two clusters, as a graph of the clusters."""
    members = indicators(labels, labels.max() + 1)
    return (members.T @ W @ members).tocsr()


def normalised_cut(W: Sparse, labels: Array) -> float:
    """The sum over the clusters of the share of their links' weight that leaves them."""
    F = flows(W, labels)
    return float((1 - F.diagonal() * reciprocal(F.sum(axis=1))).sum())
