"""Triplets of rows: an anchor, a row that is nearer to it, and one that is farther."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.metric.supervision.listed import Listed, check_entries
from nearkin.numerics.arrays import Array


@dataclass(frozen=True)
class Triplets(Listed):
    """S comes from each anchor with its nearer row, and D from it with its farther one."""

    def marked_pairs(self) -> tuple[Array, Array]:
        m = len(self.entries)
        return np.vstack([self.entries[:, [0, 1]], self.entries[:, [0, 2]]]), np.arange(2 * m) < m

    def disagreement(self, lengths: Array) -> float:
        """The share of triplets in the wrong order. A tie counts half."""
        nearer, farther = np.split(lengths, 2)
        weights = None if self.weights is None else self.weights[self.entries].prod(axis=1)
        return float(np.average(np.sign(nearer - farther) + 1, weights=weights) / 2)


def check_triplets(triplets: Any, n_rows: int) -> Triplets:
    """Require (m, 3) row numbers."""
    return Triplets(check_entries("triplet", triplets, 3, n_rows), n_rows)
