"""The pairs of records that are worth comparing. A pair is two record numbers, the lower first."""

import numpy as np

from nearkin.numerics.arrays import Array, Sparse
from nearkin.numerics.neighbors.postings import largest_products
from nearkin.numerics.sampling import sample_rows
from nearkin.search.records.compare.comparisons import Records
from nearkin.tables.parse.tokens import GRAMS, KINDS, WORDS

_NEAREST = 8
_BUDGET = 4000  # entries of the inverted index that a record reads, so that the time stays linear
_LARGEST_COMPLETED = 100
_PARTNERS = 8  # for each record of a larger group, which it is compared with at random
_RANKS = 2 ** np.arange(10)
_RANKED_RECORDS = 2000


def plain_importance(n_columns: int) -> Array:
    """For `Records.vectors`, where nothing is learned: the whole record's n-grams and words."""
    importance = np.zeros((n_columns + 1, len(KINDS)))
    importance[-1, [GRAMS, WORDS]] = 0.5
    return importance.ravel()


def candidate_pairs(
    records: Records, importance: Array, n_left: int | None, asked: Array | None = None
) -> Array:
    """Each record, or each one `asked`, with its nearest.

    If the first `n_left` records are a table of their own, the nearest are in the other table.
    """
    ranks = np.arange(1, _NEAREST + 1)
    return _neighbors_of(records, importance, n_left, asked, ranks)


def pairs_over_ranks(
    records: Records, importance: Array, n_left: int | None, rng: np.random.Generator
) -> Array:
    """Random records with their neighbours of rank 1, 2, 4 and so on.

    That reaches from plain matches to near misses, whatever the sizes of the entities.
    """
    asked = sample_rows(len(records), _RANKED_RECORDS, rng)
    return _neighbors_of(records, importance, n_left, asked, _RANKS)


def pairs_between_groups(
    records: Records, importance: Array, groups: Array, rng: np.random.Generator
) -> Array:
    """One record of each large group, whose nearest are all its own, with the nearest of those."""
    order = rng.permutation(np.flatnonzero(np.bincount(groups)[groups] > _NEAREST // 2))
    chosen = np.sort(order[np.unique(groups[order], return_index=True)[1]])
    if len(chosen) < 2:
        return np.empty((0, 2), int)
    vectors = records.vectors(importance, np.isin(np.arange(len(records)), chosen))[chosen]
    return np.asarray(chosen[_ranked(vectors, None, None, np.arange(1, _NEAREST + 1))])


def _neighbors_of(
    records: Records, importance: Array, n_left: int | None, asked: Array | None, ranks: Array
) -> Array:
    """Within one table, a copy of an earlier record is paired with that record alone."""
    own = np.arange(len(records))
    originals = records.tokens.originals if n_left is None else own
    found = _ranked(records.vectors(importance, originals == own), n_left, asked, ranks)
    copies = np.column_stack([originals, own])[own if asked is None else asked]
    return distinct_pairs(np.vstack([found, copies[copies[:, 0] != copies[:, 1]]]))


def _ranked(vectors: Sparse, n_left: int | None, asked: Array | None, ranks: Array) -> Array:
    n = vectors.shape[0]
    sides = [(0, n, 0, n)] if n_left is None else [(0, n_left, n_left, n), (n_left, n, 0, n_left)]
    places = ranks - 1 if n_left is not None else np.r_[0, ranks]  # a record finds itself too
    pairs = []
    for start, stop, first, last in sides:
        own = np.arange(start, stop) if asked is None else asked[(start <= asked) & (asked < stop)]
        X = vectors if len(own) == n else vectors[own]
        Y = vectors if last - first == n else vectors[first:last]
        lists = largest_products(X, Y.T.tocsr(), places[-1] + 1, _BUDGET, task="Finding candidates")
        found = lists[:, places].ravel()
        pairs.append(np.column_stack([own.repeat(len(places)), first + found])[found >= 0])
    return np.vstack(pairs)


def random_pairs(n: int, n_left: int | None, count: int, rng: np.random.Generator) -> Array:
    low, high = ((0, 0), (n, n)) if n_left is None else ((0, n_left), (n_left, n))
    return distinct_pairs(rng.integers(low, high, (count, 2)))


def pairs_in_groups(groups: Array, is_asked: Array, rng: np.random.Generator) -> Array:
    """Among the asked records: all pairs of a group of up to 100, and some of a larger one."""
    sizes = np.bincount(groups)
    members = rng.permutation(np.flatnonzero(is_asked & (sizes[groups] > 2)))
    members = members[np.argsort(groups[members], kind="stable")]
    own = groups[members]
    starts, sizes = own.searchsorted(own), sizes[own]
    counts = np.where(sizes <= _LARGEST_COMPLETED, sizes // 2, _PARTNERS)
    # The records of a group stand in a ring, and each is paired with the next few.
    first = np.arange(len(members)).repeat(counts)
    steps = 1 + np.arange(len(first)) - (counts.cumsum() - counts)[first]
    second = starts[first] + (first - starts[first] + steps) % sizes[first]
    return np.column_stack([members[first], members[second]])


def distinct_pairs(pairs: Array) -> Array:
    """Each pair of two different records once, in order."""
    keys = np.sort(pair_keys(pairs[pairs[:, 0] != pairs[:, 1]]))
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], 1 << 32))


def pairs_besides(pairs: Array, others: Array) -> Array:
    keys, known = pair_keys(pairs), np.sort(pair_keys(others))
    return np.asarray(pairs[np.r_[known, -1][known.searchsorted(keys)] != keys])


def pair_keys(pairs: Array) -> Array:
    """One number for a pair in either order."""
    first, second = pairs.T.astype(np.int64)
    return np.asarray(np.minimum(first, second) << 32 | np.maximum(first, second))
