"""One pass over labelled rows, keeping only sums: from memory, from disk, in parts or on Dask."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from nearkin.inputs.lazy import is_lazy, sum_blocks
from nearkin.metric.supervision.protocol import Moments
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.kernels.whitening import first_stage, second_stage
from nearkin.numerics.linalg.discriminant import Subspace, pair_discriminant, target_discriminant
from nearkin.numerics.linalg.scatter import ClassSums, Scatter, class_pools, regression_scatter
from nearkin.runtime.memory import require_memory

_SMALL_SUMS = 1 << 22  # numbers; 34 MB


@dataclass(frozen=True)
class RunningSums:
    """Class sums of the features `space`, kept as those of `summed`, its first stage."""

    space: FeatureMap
    summed: FeatureMap
    sums: ClassSums
    pooled: bool

    @classmethod
    def start(cls, space: FeatureMap, sample: Rows, ridge: float, pooled: bool) -> "RunningSums":
        """No rows yet. `sample` gives the centre about which they will be summed."""
        summed = first_stage(space, sample, ridge).centred_on(sample)
        return cls(space, summed, ClassSums.empty(np.zeros(0, int), summed.n_outputs), pooled)

    def with_all_rows(self, X: Rows, codes: Array, weights: Array | None) -> "RunningSums":
        """The sums of a whole data set, whose class sizes are therefore known."""
        counts = np.bincount(codes, weights)
        shares = self.pooled or len(counts) * self.summed.n_outputs**2 > _SMALL_SUMS
        pools = class_pools(counts, self.pooled) if shares else np.arange(len(counts))
        return replace(self, sums=self._sum(pools, X, codes, weights))

    def with_more_rows(
        self, X: Rows, codes: Array, weights: Array | None, n_classes: int, known: Array
    ) -> "RunningSums":
        """Add rows. Class c of the sums so far is now class `known[c]` of `n_classes`."""
        pools = np.zeros(n_classes, int) if self.pooled else np.arange(n_classes)
        sums = self._sum(pools, X, codes, weights)
        sums.counts[known] += self.sums.counts
        sums.sums[known] += self.sums.sums
        sums.grams[np.unique(sums.pools[known])] += self.sums.grams
        return replace(self, sums=sums)

    @property
    def is_informative(self) -> bool:
        return bool(1 < len(self.sums.counts) < self.sums.counts.sum())

    @property
    def natural_rank(self) -> int:
        return len(self.sums.counts) - 1

    def scatter(self) -> Scatter:
        return self._in_space.scatter()

    def discriminant(self, ridge: float, rank: int) -> Subspace:
        if self.pooled:
            sums = self._in_space
            return target_discriminant(sums.scatter(), sums.class_offsets(), ridge)
        return pair_discriminant(self.scatter(), ridge, rank)

    def moments(self) -> Moments:
        sums = self._in_space
        centre = sums.sums.sum(axis=0) / sums.counts.sum()
        products = sums.sums - np.outer(sums.counts, centre)
        return Moments(sums.total_scatter(), products.T, _centre(self), sums.counts.sum())

    def resumable(self) -> "RunningSums | None":
        """Less the cache. No rows can be added once classes of one size share a matrix."""
        can_grow = self.pooled or len(self.sums.grams) == len(self.sums.counts)
        return replace(self) if can_grow and self.sums.grams.size <= _SMALL_SUMS else None

    @cached_property
    def _in_space(self) -> ClassSums:
        rest = second_stage(self.space, self.summed)
        return self.sums if rest is None else self.sums.mapped(rest)

    def _sum(self, pools: Array, X: Rows, codes: Array, weights: Array | None) -> ClassSums:
        aligned = (codes,) if weights is None else (codes, weights)
        width = self.summed.n_outputs
        job = f"Summing {len(pools):,} classes over {width:,} features"
        remedy = 'Lower n_landmarks, or use pairs="pooled".'
        require_memory((3 * (pools.max() + 1) + 3) * width**2 + 5 * len(pools) * width, job, remedy)
        summarise = partial(_class_sums, self.summed, pools)
        return sum_blocks(summarise, X, *aligned) if is_lazy(X) else summarise(X, *aligned)


def _class_sums(features: FeatureMap, pools: Array, X: Rows, *aligned: Array) -> ClassSums:
    """`aligned` holds each row's class, and then its weight if it has one."""
    sums = ClassSums.empty(pools, features.n_outputs)
    for rows, block in features.stream(X, "Summing rows"):
        sums.add(block, *(array[rows] for array in aligned))
    return sums


@dataclass(frozen=True)
class NumberSums:
    """As `RunningSums` of one class, with the targets less `origin` as its last features."""

    space: FeatureMap
    summed: FeatureMap
    sums: ClassSums
    origin: Array

    @classmethod
    def start(cls, space: FeatureMap, sample: Rows, ridge: float, Y: Array) -> "NumberSums":
        summed = first_stage(space, sample, ridge).centred_on(sample)
        width = summed.n_outputs + Y.shape[1]
        require_memory(8 * width**2, f"Summing {width:,} features", "Lower n_landmarks.")
        return cls(space, summed, ClassSums.empty(np.zeros(1, int), width), Y.mean(axis=0))

    def with_more_rows(self, X: Rows, Y: Array, weights: Array | None) -> "NumberSums":
        aligned = (Y - self.origin,) if weights is None else (Y - self.origin, weights)
        summarise = partial(_number_sums, self.summed)
        more = sum_blocks(summarise, X, *aligned) if is_lazy(X) else summarise(X, *aligned)
        return replace(self, sums=self.sums + more)

    @property
    def natural_rank(self) -> int:
        return len(self.origin)

    @property
    def is_informative(self) -> bool:
        varies = self.sums.total_scatter().diagonal()[-self.natural_rank :] > 0
        return bool(self.sums.counts.sum() > 1 and varies.any())

    def scatter(self) -> Scatter:
        return regression_scatter(self._in_space, self.natural_rank)[0]

    def discriminant(self, ridge: float, rank: int) -> Subspace:
        return target_discriminant(*regression_scatter(self._in_space, self.natural_rank), ridge)

    def moments(self) -> Moments:
        total, width = self._in_space.total_scatter(), self.space.n_outputs
        products = total[:width, width:]
        return Moments(total[:width, :width], products, _centre(self), self.sums.counts.sum())

    def resumable(self) -> "NumberSums | None":
        return replace(self) if self.sums.grams.size <= _SMALL_SUMS else None

    @cached_property
    def _in_space(self) -> ClassSums:
        if (rest := second_stage(self.space, self.summed)) is None:
            return self.sums
        return self.sums.mapped(linalg.block_diag(rest, np.eye(self.natural_rank)))


def _centre(kept: RunningSums | NumberSums) -> Array:
    """The rows' mean in the features `space`, without its offset."""
    mean = kept.sums.sums.sum(axis=0)[: kept.summed.n_outputs] / kept.sums.counts.sum()
    mean, rest = mean + kept.summed.offset, second_stage(kept.space, kept.summed)
    return np.asarray(mean if rest is None else mean @ rest)


def _number_sums(
    features: FeatureMap, X: Rows, Y: Array, weights: Array | None = None
) -> ClassSums:
    sums = ClassSums.empty(np.zeros(1, int), features.n_outputs + Y.shape[1])
    for rows, block in features.stream(X, "Summing rows"):
        part = None if weights is None else weights[rows]
        sums.add(np.hstack([block, Y[rows]]), np.zeros(len(block), np.intp), part)
    return sums
