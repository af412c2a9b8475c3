"""Communities of a graph by modularity, and their merging into fewer."""

from dataclasses import dataclass

import graspologic_native
import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Sparse, indicators
from nearkin.numerics.graph.cuts import flows
from nearkin.numerics.neighbors.top_k import largest_in_rows

_SETTLING_STEPS = 5
_LOYALTY = 0.05  # the lead in the share of its links for which a row moves


def cut_and_chance(W: Sparse, labels: Array) -> tuple[float, float]:
    """The share of the weight between clusters, and the share within them if links were random."""
    links, total = W.tocoo(), W.sum() or 1
    cut = links.data[labels[links.row] != labels[links.col]].sum() / total
    return float(cut), float(((np.bincount(labels, W.sum(axis=1)) / total) ** 2).sum())


def renumbered(labels: Array) -> Array:
    """From 0, with no number unused."""
    return np.asarray(np.unique(labels, return_inverse=True)[1])


def leiden(W: Sparse, resolution: float, seed: int) -> Array:
    """Communities of high modularity (Traag et al. 2019). A higher resolution gives more."""
    labels = np.arange(W.shape[0])
    if W.nnz:
        parts = W.indptr.astype(np.int64), W.indices.astype(np.int32), W.data.astype(float)
        _, found = graspologic_native.leiden_csr(
            *parts, len(labels), resolution, iterations=2, seed=seed
        )
        labels[list(found)] = len(labels) + np.fromiter(found.values(), int)
    return renumbered(labels)


@dataclass(frozen=True)
class Dendrogram:
    """Each row's piece, and the `merges` (kept, gone) that join all pieces one by one.

    `cuts` and `chances` are those of `cut_and_chance` for 1, 2, ... clusters.
    """

    pieces: Array
    merges: Array
    cuts: Array
    chances: Array

    @classmethod
    def of(cls, W: Sparse, pieces: Array, gaps: Array | float = 0.0) -> "Dendrogram":
        """Average linkage on the links between pieces, over what chance would give them.

        Pieces that no link joins merge by their (m, m) `gaps`, which are at most 1.
        """
        F = flows(W, pieces).toarray() / (W.sum() or 1)
        sizes = F.sum(axis=1) + 1e-12
        S = F / np.outer(sizes, sizes) - 1e-9 * gaps
        np.fill_diagonal(S, -np.inf)
        every, best, merges = np.arange(len(F)), S.argmax(axis=1), []
        cuts, chances = [F.sum() - F.trace()], [sizes @ sizes]
        for _ in every[1:]:
            a = S[every, best].argmax()
            merges.append((a, b := best[a]))
            cuts.append(cuts[-1] - 2 * F[a, b])
            chances.append(chances[-1] + 2 * sizes[a] * sizes[b])
            F[a] = F[:, a] = F[a] + F[b]
            S[a] = S[:, a] = (sizes[a] * S[a] + sizes[b] * S[b]) / (sizes[a] + sizes[b])
            S[b] = S[:, b] = -np.inf
            sizes[a] += sizes[b]
            stale = (best == a) | (best == b)
            best[stale] = S[stale].argmax(axis=1)
        return cls(pieces, np.array(merges), np.maximum(cuts[::-1], 0), np.array(chances[::-1]))

    def __len__(self) -> int:
        return len(self.cuts)

    def at(self, k: int) -> Array:
        """Each row's cluster among k."""
        owner = np.arange(len(self))
        for kept, gone in self.merges[: len(self) - k][::-1]:
            owner[gone] = owner[kept]
        return renumbered(owner)[self.pieces]


def merged(W: Sparse, labels: Array, k: int) -> Array:
    """k clusters, by merging in turn the two whose union has the highest modularity."""
    F = flows(W, labels).toarray() / (W.sum() or 1)
    gains, owner = F - np.outer(F.sum(axis=1), F.sum(axis=1)), np.arange(len(F))
    np.fill_diagonal(gains, -np.inf)
    for _ in range(len(F) - k):
        a, b = np.unravel_index(gains.argmax(), gains.shape)
        gains[a] = gains[:, a] = gains[a] + gains[b]
        gains[b] = gains[:, b] = -np.inf
        owner[owner == b] = a
    return renumbered(owner[labels])


def settled(W: Sparse, labels: Array) -> Array:
    """Rows move to the cluster that most of their links lead to."""
    for _ in range(_SETTLING_STEPS):
        own = indicators(labels, labels.max() + 1)
        moved = largest_in_rows(support(W, labels) + _LOYALTY * own, 1)[0][:, 0].astype(np.intp)
        if len(np.unique(moved)) < own.shape[1] or (moved == labels).all():
            break
        labels = moved
    return labels


def support(W: Sparse, labels: Array) -> Sparse:
    """(n, clusters): the share of each row's links that lead to each cluster."""
    links = W @ indicators(labels, labels.max() + 1)
    return sparse.csr_array(sparse.diags_array(1 / np.maximum(W.sum(axis=1), 1e-300)) @ links)
