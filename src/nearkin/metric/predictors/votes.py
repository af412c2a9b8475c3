"""The plain vote or mean of a row's nearest training rows, and their settings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearkin.metric.predictors.calibration import smoothed_shares
from nearkin.numerics.arrays import Array, Sparse, dense, group_means, squared_norms
from nearkin.numerics.distances import squared_distances_to
from nearkin.numerics.solvers.logistic import Prior

VOTE_PRIOR = Prior(np.array([1.0, 0.0, 0.0, 0.0]), 0.05, np.array([0.0, 0.0, -1e3, 0.0]))
"""On the weights of a vote's `evidence`. Only the classes' sizes may count against a class."""

_PRIOR_VOTES = 0.3  # keeps the logarithm of no votes finite
_STANDARD_ERRORS = 3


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

    def evidence(self, Z: Array, distances: Array, found: Array) -> Array:
        """(n, n_classes, 4): what speaks for each class, for rows Z with these nearest neighbours.

        That is the log of its votes, the nearness of its centre, the log of its share, and the
        nearness of its nearest voter.
        """
        c, codes = len(self.centres), self.codes[found]
        votes = count_votes(codes, c, None if self.weights is None else self.weights[found])
        shares = smoothed_shares(np.bincount(self.codes, self.weights, c))
        parts = [
            np.log(dense(votes) + _PRIOR_VOTES),
            -squared_distances_to(self.centres)(Z) / self.variance,
            np.broadcast_to(np.log(shares), (len(Z), c)),
            nearness(distances, codes, c),
        ]
        return np.stack(parts, axis=-1)


@dataclass(frozen=True)
class Vote:
    """The `k` nearest references in a `space` give evidence, which counts by the `weights`."""

    space: str
    references: References
    k: int
    weights: Array


@dataclass(frozen=True)
class NeighborMean:
    """The mean target of the `k` nearest `rows` in a `space`, as a `share` of a prediction."""

    space: str
    rows: Array
    targets: Array
    weights: Array | None
    k: int
    share: float


def led_by_the_winner(logits: Array, evidence: Array) -> Array:
    """No class is more probable than the winner of the vote. A tie goes to the nearer centre."""
    leads = evidence[..., 0] == evidence[..., 0].max(axis=1, keepdims=True)
    winner = np.arange(len(logits)), np.where(leads, evidence[..., 1], -np.inf).argmax(axis=1)
    logits = np.minimum(logits - logits[winner][:, None], -1e-9)
    logits[winner] = 0
    return np.asarray(logits)


def nearness(distances: Array, codes: Array, n_classes: int) -> Array:
    """The least of (n, k) ascending distances over that to each class, or else over the last."""
    distances = distances + 1e-3 * distances[:, -1:] + 1e-300
    nearest = np.tile(distances[:, -1:], n_classes)
    np.minimum.at(nearest, (np.arange(len(nearest))[:, None], codes), distances)
    return np.asarray(distances[:, :1] / nearest)


def mean_of(found: Array, Y: Array, weights: Array | None) -> Array:
    """The weighted mean of the targets Y of each row's (n, k) neighbours."""
    shares = np.ones(found.shape) if weights is None else weights[found]
    return np.asarray(np.einsum("nk,nkt->nt", shares, Y[found]) / shares.sum(axis=1)[:, None])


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
