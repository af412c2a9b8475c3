"""What the rows that share a value have in common."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Rows, dense, distinct_rows, evenly_spaced, group_means

_BEYOND_CHANCE = 10
_COMPARED_ROWS, _COMPARED_COLUMNS = 2000, 1000


def copy_groups(X: Rows) -> Array | None:
    """A number that a row's copies share, or None if rows repeat no more than chance has them.

    Rows of a few codes repeat by chance, and new rows will repeat them too. Measurements do not.
    """
    first, numbers = distinct_rows(X)
    n = len(numbers)
    if len(first) in (1, n):
        return None
    by_chance = n * (n - 1) / 2 * _chance_of_a_match(X)
    return numbers if n - len(first) > _BEYOND_CHANCE * by_chance else None


def _chance_of_a_match(X: Rows) -> float:
    """That two rows are equal in the most filled columns, if those were independent."""
    X = evenly_spaced(X, _COMPARED_ROWS)
    filled = np.argsort(-(X != 0).sum(axis=0), kind="stable")[:_COMPARED_COLUMNS]
    columns = np.sort(dense(X[:, filled]), axis=0)
    n = len(columns)
    position = np.arange(1, n)[:, None]
    run_start = np.maximum.accumulate(position * (columns[1:] != columns[:-1]), axis=0)
    return float(np.prod((position - run_start).sum(axis=0) / (n * (n - 1) / 2)))


def label_agreement(values: Array, labels: Array) -> float:
    """How far rows with one value have one label: 1 always, and 0 by chance. Each value repeats."""
    together, sizes = _cross_table(values, labels), np.bincount(values)
    found = (together.data * (together.data - 1) / (sizes[together.row] - 1)).sum() / len(labels)
    chance = ((np.bincount(labels) / len(labels)) ** 2).sum()
    return float((found - chance) / (1 - chance)) if chance < 1 else 0.0


def likeness(X: Array, spans: Sequence[slice], values: Array, labels: Array) -> tuple[float, int]:
    """How much nearer a row is to those with its value than to those with its label's next value.

    That is a share of the spread within classes, averaged over the `spans` of columns. It is about
    1 for visits of one patient, and about 0 for a category that only decides the label or for an
    amount that X follows smoothly. The number of pairs of values behind it comes second.
    """
    X, sizes = X - X.mean(axis=0), np.bincount(values)[:, None]
    means = group_means(X, values)
    noise = group_means((X - means[values]) ** 2, values) / (sizes - 1)
    label = np.asarray(_cross_table(values, labels).argmax(axis=1))
    order = np.argsort(label, kind="stable")
    a, b = (side[np.diff(label[order]) == 0] for side in (order[:-1], order[1:]))
    between = ((means[a] - means[b]) ** 2 - noise[a] - noise[b]).sum(axis=0) / max(2 * len(a), 1)
    spread, total = ((X - group_means(X, labels)[labels]) ** 2).mean(axis=0), (X**2).mean(axis=0)
    varied = [span for span in spans if spread[span].sum() > 1e-9 * total[span].sum()]
    shares = [between[span].sum() / spread[span].sum() for span in varied]
    return float(np.mean(shares or 0)), len(a)


def is_coarser(values: Array, groups: Array) -> bool:
    """Whether each group has one value, and some groups share theirs."""
    return bool(len(np.unique(values)) < len(np.unique(groups)) == _cross_table(groups, values).nnz)


def _cross_table(rows: Array, columns: Array) -> sparse.coo_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns))).tocoo()
