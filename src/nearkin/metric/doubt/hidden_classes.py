"""The classes behind marked pairs, where the pairs come from a few.

A distance takes each pair on its own. Classes let a row's pairs speak together, so that two good
ones outvote a wrong one. They are found by expectation and maximisation: a ridge regression says
what each row is like without its own guess, and its partners add what their marks imply.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from nearkin.metric.supervision.pairs import Pairs
from nearkin.numerics.arrays import Array, distinct_rows, indicators, squared_norms
from nearkin.numerics.linalg.leave_one_out import left_out_residuals
from nearkin.numerics.linalg.scatter import SMALLEST_RIDGE
from nearkin.numerics.linalg.spd import add_ridge

_ROUNDS = 5
_SHARPNESS = 6.0
_LEAST_WRONG = 0.02


@dataclass(frozen=True)
class Smoother:
    """Ridge regression on fixed rows: its fitted values are mean + white @ white' @ targets."""

    white: Array

    @classmethod
    def of(cls, F: Array, ridge: float) -> "Smoother":
        F = F - F.mean(axis=0)
        gram = F.T @ F
        penalty = max(ridge, SMALLEST_RIDGE) * (gram.trace() or 1.0)
        lower = linalg.cholesky(add_ridge(gram, penalty), lower=True)
        return cls(linalg.solve_triangular(lower, F.T, lower=True).T)

    def fitted(self, Y: Array) -> Array:
        return np.asarray(Y.mean(axis=0) + self.white @ (self.white.T @ Y))

    def left_out(self, Y: Array) -> Array:
        leverages = squared_norms(self.white) + 1 / len(Y)
        residuals = left_out_residuals(Y - self.fitted(Y), np.maximum(1 - leverages, 1e-9))
        return np.asarray(Y - residuals)


def class_shares(smoother: Smoother, embedding: Array, pairs: Pairs, wrong: float) -> Array:
    """(n, c) chances, for one class more than `embedding` has directions. It gives the start.

    `wrong` is the share of the marks that are wrong.
    """
    from nearkin.numerics.graph.cuts import k_means  # slow to import, and no prediction needs it

    c = min(embedding.shape[1] + 1, len(distinct_rows(embedding.round(6))[0]))
    shares = np.eye(c)[k_means(embedding, c, seed=0, n_starts=3)]
    wrong = max(wrong, _LEAST_WRONG)
    if_alike = np.tile(np.where(pairs.similar, 1 - wrong, wrong), 2)[:, None]
    to_rows, partners = (
        indicators(pairs.entries.T.ravel(), len(shares)).T,
        pairs.entries.T[::-1].ravel(),
    )
    for _ in range(_ROUNDS):
        log_prior = special.log_softmax(_SHARPNESS * smoother.left_out(shares), axis=1)
        # Alike pairs are listed far more often than chance would draw them.
        by_chance, listed = squared_norms(shares.mean(axis=0)[None])[0], pairs.similar.mean()
        partner = np.exp(log_prior)[partners]
        alike, unlike = partner * listed * (1 - by_chance), (1 - partner) * (1 - listed) * by_chance
        marks = (alike * if_alike + unlike * (1 - if_alike) + 1e-12) / (alike + unlike + 1e-12)
        shares = special.softmax(log_prior + to_rows @ np.log(marks), axis=1)
    return np.asarray(shares)
