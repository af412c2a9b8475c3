"""Samples of rows and of pairs that keep rare classes."""

import numpy as np

from nearkin.numerics.arrays import Array

_FEWEST_OF_A_CLASS = 30
_LEAST_SHARE_OF_A_KIND = 0.1


def sample_classes(codes: Array, size: int, rng: np.random.Generator) -> Array:
    """At most `size` row numbers, ascending, in proportion to the classes.

    Up to half of the sample goes to giving each class a minimum. If there are too many classes
    for two rows of each, some are left out whole, so that the sample still holds similar pairs.
    """
    n, counts = len(codes), np.bincount(codes)
    if n <= size:
        return np.arange(n)
    least = np.clip(size // (2 * len(counts)), 2, _FEWEST_OF_A_CLASS)
    quota = np.minimum(counts, least if size >= 4 else 1)
    if quota.sum() > size:
        order = np.lexsort((rng.random(len(counts)), -quota))
        quota[order[np.cumsum(quota[order]) > size]] = 0
    # The rest in proportion, by rounding the running total so that the parts add up exactly.
    left = np.cumsum(counts - quota)
    quota += np.diff(left * (size - quota.sum()) // left[-1], prepend=0)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
    drawn = [rng.choice(rows, k, replace=False) for rows, k in zip(members, quota, strict=True)]
    return np.sort(np.concatenate(drawn))


def sample_some_classes(
    codes: Array, size: int, most_classes: int, rng: np.random.Generator
) -> Array:
    """`sample_classes` from at most `most_classes`, among which those of one row come last."""
    counts = np.bincount(codes)
    if np.count_nonzero(counts) <= most_classes:
        return sample_classes(codes, size, rng)
    kept = np.lexsort((rng.random(len(counts)), -counts.clip(max=2)))[:most_classes]
    rows = np.flatnonzero(np.isin(codes, kept))
    return np.asarray(
        rows[sample_classes(np.unique(codes[rows], return_inverse=True)[1], size, rng)]
    )


def sample_pairs(codes: Array, n_pairs: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Random pairs of distinct rows, and whether each is of one class.

    Each kind is as likely as its share of all pairs, but at least one in ten.
    """
    n, counts = len(codes), np.bincount(codes)
    order = np.argsort(codes, kind="stable")
    size, start = counts[codes[order]], (np.cumsum(counts) - counts)[codes[order]]
    share = np.clip((size - 1).mean() / (n - 1), _LEAST_SHARE_OF_A_KIND, 1 - _LEAST_SHARE_OF_A_KIND)
    n_similar = int(np.clip(rng.binomial(n_pairs, share), 1, n_pairs - 1))

    a = rng.choice(n, n_similar, p=(size - 1) / (size - 1).sum())
    b = start[a] + (a - start[a] + rng.integers(1, size[a])) % size[a]
    c = rng.choice(n, n_pairs - n_similar, p=(n - size) / (n - size).sum())
    d = (start[c] + rng.integers(size[c], n)) % n
    return order[np.column_stack([np.r_[a, c], np.r_[b, d]])], np.arange(n_pairs) < n_similar
