"""Random samples, and folds that keep groups of rows together."""

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, indicators
from nearkin.numerics.graph.spectral import component_labels


def sample_rows(n: int, size: int, rng: np.random.Generator) -> Array:
    """At most `size` of n row numbers, ascending."""
    return np.arange(n) if n <= size else np.sort(rng.choice(n, size, replace=False))


def tenths(values: Array) -> Array:
    """A number from 0 to 9 by each value's rank, which equal values share."""
    return np.asarray(10 * np.sort(values).searchsorted(values) // len(values))


def deal_folds(
    codes: Array, n_folds: int, rng: np.random.Generator, groups: Array | None = None
) -> Array:
    """A fold number for each row, with every class spread evenly, however small it is.

    Rows of one group share a fold, and are dealt by the class of the first.
    """
    if groups is not None:
        _, first, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
        return deal_folds(codes[first], n_folds, rng)[group_of_row]
    folds = np.empty(len(codes), np.intp)
    folds[np.lexsort((rng.random(len(codes)), codes))] = np.arange(len(codes)) % n_folds
    return folds


def joined_groups(*groupings: Array | None) -> Array | None:
    """Groups of rows that are together in any of the groupings, directly or through other rows."""
    given = [codes for codes in groupings if codes is not None]
    if len(given) < 2:
        return given[0] if given else None
    members = sparse.hstack([indicators(codes, codes.max() + 1) for codes in given])
    labels = component_labels(sparse.block_array([[None, members], [members.T, None]]))
    return labels[: len(given[0])]
