"""The vote of a row's nearest training rows, and its settings from rows that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from nearkin.numerics.arrays import Array, Sparse, dense, indicators, squared_norms
from nearkin.numerics.distances import squared_distances_to

_PRIOR_VOTES = 0.3  # keeps the logarithm of no votes finite
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class References:
    """Embedded training rows with their classes, each class's centre, and the rows' variance."""

    rows: Array
    codes: Array
    centres: Array
    variance: float

    def __post_init__(self) -> None:
        codes = self.codes
        if len(codes) != len(self.rows) or not 0 <= codes.min() <= codes.max() < len(self.centres):
            raise ValueError("The rows, their classes and the centres do not match.")

    @classmethod
    def of(cls, rows: Array, codes: Array, n_classes: int) -> "References":
        counts = np.maximum(np.bincount(codes, minlength=n_classes), 1)
        centres = indicators(codes, n_classes).T @ rows / counts[:, None]
        return cls(rows, codes, centres, float(rows.var(axis=0).sum()) or 1.0)

    def centre_distances(self, Z: Array) -> Array:
        """Each row's squared distance to each class's centre, relative to the variance."""
        return squared_distances_to(self.centres)(Z) / self.variance


def count_votes(neighbor_codes: Array, n_classes: int) -> Sparse:
    """(n, n_classes) counts, from the (n, k) classes of each row's neighbours."""
    n, k = neighbor_codes.shape
    cells = np.arange(n).repeat(k), neighbor_codes.ravel()
    return sparse.csr_array((np.ones(n * k), cells), shape=(n, n_classes))


def evidence(neighbor_codes: Array, centre_distances: Array) -> Array:
    """(n, n_classes, 2): what speaks for each class in the votes, and in its centre."""
    votes = dense(count_votes(neighbor_codes, centre_distances.shape[1]))
    return np.stack([np.log(votes + _PRIOR_VOTES), -centre_distances], axis=-1)


def winners(neighbor_codes: Array, centre_distances: Array) -> Array:
    """The class with most votes. A tie goes to the class whose centre is nearer."""
    votes = count_votes(neighbor_codes, centre_distances.shape[1]).tocoo()
    order = np.lexsort((centre_distances[votes.row, votes.col], -votes.data, votes.row))
    return np.asarray(votes.col[order[np.unique(votes.row[order], return_index=True)[1]]])


def probabilities(neighbor_codes: Array, centre_distances: Array, weights: Array) -> Array:
    """The softmax of the weighted `evidence`, with no class more probable than the winner."""
    scores = evidence(neighbor_codes, centre_distances) @ weights
    winner = np.arange(len(scores)), winners(neighbor_codes, centre_distances)
    scores = np.minimum(scores - scores[winner][:, None], -1e-9)
    scores[winner] = 0
    return np.asarray(special.softmax(scores, axis=1))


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
