"""The vote of a row's nearest training rows, and its settings from rows that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from nearkin.numerics.arrays import Array, Sparse, dense, group_means, squared_norms, turns
from nearkin.numerics.distances import squared_distances_to

BY_VOTES, BY_SCORES = (1.0, 0.0, 0.0), (0.0, 2.0, 0.0, 1.0)
"""The weights of the `evidence`, before any row has been held out."""
LEAST_BY_VOTES, LEAST_BY_SCORES = (0.0, 0.0, -1e3), (0.0, 0.4, -1e3, 0.0, 0.0)
"""Only the classes' sizes may count against a class, and scores always count a little."""
SIZES, KIN = 2, 4

_PRIOR_VOTES = 0.3  # keeps the logarithm of no votes finite
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Kin:
    """The (n, k) ascending distances to each row's nearest, and their classes."""

    distances: Array
    codes: Array

    def nearness(self, n_classes: int) -> Array:
        """The least distance over that to each class's nearest, or else to the last of the kin."""
        distances = self.distances + 1e-3 * self.distances[:, -1:] + 1e-300
        nearest = np.tile(distances[:, -1:], n_classes)
        np.minimum.at(nearest, (np.arange(len(nearest))[:, None], self.codes), distances)
        return np.asarray(distances[:, :1] / nearest)


@dataclass(frozen=True)
class References:
    """Embedded training rows, their classes and weights, the classes' centres and the variance."""

    rows: Array
    codes: Array
    centres: Array
    variance: float
    weights: Array | None

    def __post_init__(self) -> None:
        codes = self.codes
        if len(codes) != len(self.rows) or not 0 <= codes.min() <= codes.max() < len(self.centres):
            raise ValueError("The rows, their classes and the centres do not match.")

    @classmethod
    def of(cls, rows: Array, codes: Array, n_classes: int, weights: Array | None) -> "References":
        centres = group_means(rows, codes, n_classes)
        variance = float(rows.var(axis=0).sum()) or 1.0
        return cls(
            rows, codes, centres, variance, None if weights is None else weights / weights.mean()
        )

    def kin(self, distances: Array, found: Array) -> Kin:
        return Kin(distances, self.codes[found])

    def evidence(
        self, Z: Array, found: Array | None, with_scores: bool, kin: Kin | None = None
    ) -> Array:
        """(n, n_classes, 3 to 5): what speaks for each class, for rows Z with the nearest `found`.

        That is the votes, the nearness of the class's centre, and its size. If Z holds scores, they
        take the centre's place, and come again as the logarithm of the chance that they estimate.
        Last comes the nearness of each class among the `kin`.
        """
        c = len(self.centres)
        sizes = np.bincount(self.codes, self.weights, c) + _PRIOR_VOTES
        parts = [
            0 * Z if found is None else np.log(dense(self._votes(found)) + _PRIOR_VOTES),
            Z if with_scores else -squared_distances_to(self.centres)(Z) / self.variance,
            np.broadcast_to(np.log(sizes / sizes.sum()), (len(Z), c)),
        ]
        if with_scores:
            softness = 0.02 + sizes.min() / sizes.sum() / 4
            parts.append(np.log(softness * np.logaddexp(0, Z / softness) + 0.01))
        if kin is not None:
            parts.append(kin.nearness(c))
        return np.stack(parts, axis=-1)

    def probabilities(
        self, Z: Array, found: Array, kin: Kin | None, weights: Array, by_scores: bool
    ) -> Array:
        """The softmax of the weighted `evidence`.

        In a plain vote no class is more probable than the winner, and a tie goes to the nearer
        centre.
        """
        evidence = self.evidence(Z, found, by_scores, kin)
        width = min(len(weights), evidence.shape[2])
        scores = evidence[..., :width] @ weights[:width]
        if not by_scores:
            leads = evidence[..., 0] == evidence[..., 0].max(axis=1, keepdims=True)
            winner = np.arange(len(Z)), np.where(leads, evidence[..., 1], -np.inf).argmax(axis=1)
            scores = np.minimum(scores - scores[winner][:, None], -1e-9)
            scores[winner] = 0
        return np.asarray(special.softmax(scores, axis=1))

    def _votes(self, found: Array) -> Sparse:
        return count_votes(
            self.codes[found],
            len(self.centres),
            None if self.weights is None else self.weights[found],
        )


def blur(copies: Array, codes: Array, n_classes: int, rng: np.random.Generator) -> Array:
    """(n, n_classes) random offsets for the voters.

    Copies share theirs, and lie along a line on which each class is spread evenly. So the few of
    them that vote have the classes in the shares that all have.
    """
    _, cell, sizes = np.unique(copies * n_classes + codes, return_inverse=True, return_counts=True)
    offsets = rng.normal(size=(len(codes), n_classes))[copies]
    offsets[:, 0] += (turns(cell) + 0.5) / sizes[cell] - 0.5
    return np.asarray(offsets)


def count_votes(neighbor_codes: Array, n_classes: int, weights: Array | None = None) -> Sparse:
    """(n, n_classes) counts, from the (n, k) classes of each row's neighbours."""
    n, k = neighbor_codes.shape
    cells = np.arange(n).repeat(k), neighbor_codes.ravel()
    counts = np.ones(n * k) if weights is None else weights.ravel()
    return sparse.csr_array((counts, cells), shape=(n, n_classes))


def best_count(neighbor_codes: Array, truth: Array, counts: Sequence[int], n_classes: int) -> int:
    """The number of neighbours whose shares of the vote have the lowest Brier score."""

    def score(k: int) -> float:
        voters = neighbor_codes[:, :k]
        own = (voters == truth[:, None]).mean(axis=1)
        return float((squared_norms(count_votes(voters, n_classes)) / k**2 - 2 * own).mean())

    return min(counts, key=score)


def credit(neighbor_codes: Array, truth: Array, n_classes: int) -> Array:
    """Each row's chance that its class wins the vote, if ties are drawn by lot."""
    votes = count_votes(neighbor_codes, n_classes).tocoo()
    leads = votes.data == dense(votes.max(axis=1)).ravel()[votes.row]
    is_right = leads & (votes.col == truth[votes.row])
    return np.asarray(np.bincount(votes.row, is_right) / np.bincount(votes.row, leads))


def is_clear_gain(gains: Array) -> bool:
    """Whether the mean of the rows' gains is above 0 by more than chance would explain."""
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))
