"""The pairs of records that are worth comparing. A pair is two record numbers, the lower first."""

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Sparse
from nearkin.numerics.graph.spectral import component_labels
from nearkin.numerics.neighbors.postings import largest_products
from nearkin.search.records.tokens import GRAMS, KINDS, WORDS

_NEAREST = 8
_LARGEST_COMPLETED = 100


def plain_importance(n_columns: int) -> Array:
    """For `Records.vectors`, where nothing is learned: the whole record's n-grams and words."""
    importance = np.zeros((n_columns + 1, len(KINDS)))
    importance[-1, [GRAMS, WORDS]] = 0.5
    return importance.ravel()


def near_pairs(vectors: Sparse, n_left: int | None, asked: Array | None = None) -> Array:
    """Each record, or each one `asked`, with its nearest.

    If the first `n_left` records are a table of their own, the nearest are in the other table.
    """
    n = vectors.shape[0]
    sides = [(0, n, 0, n)] if n_left is None else [(0, n_left, n_left, n), (n_left, n, 0, n_left)]
    pairs = []
    for start, stop, first, last in sides:
        own = np.arange(start, stop) if asked is None else asked[(start <= asked) & (asked < stop)]
        X = vectors if len(own) == n else vectors[own]
        Y = vectors if last - first == n else vectors[first:last]
        found = largest_products(X, Y, _NEAREST + (n_left is None), "Finding candidates")
        pairs.append(
            np.column_stack([own.repeat(found.shape[1]), first + found.ravel()])[found.ravel() >= 0]
        )
    return distinct_pairs(np.vstack(pairs))


def random_pairs(n: int, n_left: int | None, count: int, rng: np.random.Generator) -> Array:
    low, high = ((0, 0), (n, n)) if n_left is None else ((0, n_left), (n_left, n))
    return distinct_pairs(rng.integers(low, high, (count, 2)))


def groups_of(matches: Array, n: int) -> Array:
    """A number for each of n records, which those share that matches join, directly or not."""
    return component_labels(
        sparse.csr_array((np.ones(len(matches), bool), tuple(matches.T)), (n, n))
    )


def pairs_in_groups(groups: Array) -> Array:
    """All pairs within each group of up to 100 records."""
    sizes = np.bincount(groups)
    members = np.flatnonzero((sizes[groups] > 2) & (sizes[groups] <= _LARGEST_COMPLETED))
    members = members[np.argsort(groups[members], kind="stable")]
    pairs, own = [np.empty((0, 2), int)], groups[members]
    for gap in range(1, sizes[own].max(initial=0)):
        pairs.append(np.column_stack([members[:-gap], members[gap:]])[own[:-gap] == own[gap:]])
    return np.vstack(pairs)


def distinct_pairs(pairs: Array) -> Array:
    """Each pair of two different records once, in order."""
    keys = np.sort(pair_keys(pairs[pairs[:, 0] != pairs[:, 1]]))
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], 1 << 32))


def pairs_besides(pairs: Array, others: Array) -> Array:
    return np.asarray(pairs[~np.isin(pair_keys(pairs), pair_keys(others))])


def pair_keys(pairs: Array) -> Array:
    """One number for a pair in either order."""
    first, second = pairs.T.astype(np.int64)
    return np.asarray(np.minimum(first, second) << 32 | np.maximum(first, second))
