"""What the rows that share a value have in common."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, group_means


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
