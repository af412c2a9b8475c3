"""Class labels that stand for only some pairs: each row with its nearest, or a random draw."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nearkin.inputs.lazy import is_lazy
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.pairs import Pairs
from nearkin.metric.supervision.protocol import Statistics
from nearkin.metric.supervision.sampling import sample_pairs
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.scatter import Scatter
from nearkin.numerics.neighbors.exact import class_neighbors


@dataclass(frozen=True)
class _ListedClasses(Classes, ABC):
    """Validated as classes, and summed as the pairs that a subclass lists."""

    def scatter(self, F: Array, rng: np.random.Generator) -> Scatter:
        return self._pairs(lambda: F, rng).scatter(F, rng)

    def statistics(
        self, space: FeatureMap, X: Rows, sample: Rows, ridge: float, rng: np.random.Generator
    ) -> Statistics:
        def coordinates() -> Rows:
            if is_lazy(X):
                raise ValueError("Nearest-neighbour pairs need the rows in memory, not on Dask.")
            if space.kernel is None:
                return space.scaler(X)
            is_precomputed = space.kernel.name == "precomputed"
            return space(X) if is_precomputed else space.kernel.coordinates(space.scaler(X))

        summed = self._pairs(coordinates, rng).statistics(space, X, sample, ridge, rng)
        return replace(summed, natural_rank=self.natural_rank)

    @abstractmethod
    def _pairs(self, coordinates: Callable[[], Rows], rng: np.random.Generator) -> Pairs:
        """`coordinates` gives the rows in which to look for neighbours, should they be needed."""


@dataclass(frozen=True)
class NeighborPairs(_ListedClasses):
    """Each row with its `count` nearest of its own class, and as many of other classes."""

    count: int = 5

    def _pairs(self, coordinates: Callable[[], Rows], rng: np.random.Generator) -> Pairs:
        X = coordinates()
        own, other = (class_neighbors(X, self.codes, self.count, same) for same in (True, False))
        similar = np.arange(len(own) + len(other)) < len(own)
        return Pairs(np.vstack([own, other]), len(self.codes), similar, weights=self.weights)


@dataclass(frozen=True)
class RandomPairs(_ListedClasses):
    """`count` pairs in all."""

    count: int = 2

    def _pairs(self, coordinates: Callable[[], Rows], rng: np.random.Generator) -> Pairs:
        pairs, similar = sample_pairs(self.codes, self.count, rng)
        return Pairs(pairs, len(self.codes), similar, weights=self.weights)


def classes_under(rule: str | int, codes: Array, n_neighbors: int) -> Classes:
    """The supervision that labels give under a value of the parameter `pairs`."""
    if rule == "neighbors":
        return NeighborPairs(codes, count=n_neighbors)
    if rule == "random":  # as many as the authors of GMML draw (Zadeh et al. 2016)
        c = int(codes.max()) + 1
        return RandomPairs(codes, count=40 * c * (c - 1))
    if isinstance(rule, str):
        return Classes(codes, pooled=rule == "pooled")
    return RandomPairs(codes, count=rule)
