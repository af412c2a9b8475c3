"""Pairs that are all alike, as a log of clicks gives them."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.listed import Listed, PairStatistics
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.scatter import Scatter


@dataclass(frozen=True)
class AlikePairs(Listed):
    """Two rows at random are taken to be unlike, so D is the scatter of all pairs of rows."""

    enough_held_out = 600

    def marked_pairs(self) -> tuple[Array, Array]:
        return self.entries, self.strata

    def disagreement(self, lengths: Array) -> float:
        """None, since only other rows can show a similar pair to be too long."""
        return 0.0

    def loss(self, embedding: Array) -> float:
        return self.partner_loss(self.partner_distances(embedding))

    def scatter(self, F: Array, rng: np.random.Generator) -> Scatter:
        return _against(super().scatter(F, rng), self._one_class.scatter(F, rng))

    def statistics(
        self, space: FeatureMap, X: Rows, sample: Rows, ridge: float, rng: np.random.Generator
    ) -> PairStatistics:
        alike = super().statistics(space, X, sample, ridge, rng).scatter()
        everything = self._one_class.statistics(space, X, sample, ridge, rng).scatter()
        return PairStatistics(space, _against(alike, everything))

    @property
    def _one_class(self) -> Classes:
        return Classes(np.zeros(self.n_rows, np.intp), pooled=True, weights=self.weights)


def _against(alike: Scatter, one_class: Scatter) -> Scatter:
    """With as many of the one class's pairs, as the dissimilar ones."""
    unlike = one_class.similar_sum * (alike.n_similar / one_class.n_similar)
    return replace(alike, dissimilar_sum=unlike, n_dissimilar=alike.n_similar)
