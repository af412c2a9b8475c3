"""How far two partitions of the same rows agree. Labels count from 0, with none unused."""

import numpy as np
from scipy import special

from nearkin.numerics.arrays import Array


def normalised_mutual_information(a: Array, b: Array) -> float:
    """2 I(a, b) / (H(a) + H(b)), or 0 if both have one cluster."""
    both, first, second = (
        special.entr(counts / len(a)).sum()
        for counts in (_overlaps(a, b)[2], *map(np.bincount, (a, b)))
    )
    return float(2 * (1 - both / (first + second))) if first + second else 0.0


def best_jaccard(a: Array, b: Array) -> Array:
    """For each cluster of a, its largest Jaccard index with a cluster of b (Hennig 2007)."""
    own, other, shared = _overlaps(a, b)
    best = np.zeros(a.max() + 1)
    np.maximum.at(best, own, shared / (np.bincount(a)[own] + np.bincount(b)[other] - shared))
    return best


def _overlaps(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """The pairs of clusters that share rows, and how many."""
    width = int(b.max()) + 1
    keys, counts = np.unique(a.astype(np.int64) * width + b, return_counts=True)
    return keys // width, keys % width, counts
