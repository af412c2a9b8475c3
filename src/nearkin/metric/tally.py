"""One pass over the rows, keeping only sums: from memory, from disk, in parts or on Dask."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from nearkin.lazy import is_lazy, sum_blocks, take_rows
from nearkin.metric.supervision import Labels, Pairs, Supervision
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.features import FeatureMap
from nearkin.numerics.scatter import ClassSums, Scatter, class_groups
from nearkin.numerics.whitening import first_stage, second_stage
from nearkin.runtime.memory import STREAM_BLOCK, require_memory
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks

_SMALL_SUMS = 1 << 22  # numbers; 34 MB


@dataclass(frozen=True)
class Tally:
    """Class sums of the features `space`, kept as those of `summed`, its first stage."""

    space: FeatureMap
    summed: FeatureMap
    sums: ClassSums
    pooled: bool

    @classmethod
    def start(cls, space: FeatureMap, sample: Rows, ridge: float, pooled: bool) -> "Tally":
        """No rows yet. `sample` gives the centre about which they will be summed."""
        summed = first_stage(space, sample, ridge).centred_on(sample)
        return cls(space, summed, ClassSums.empty(np.zeros(0, int), summed.n_outputs), pooled)

    @property
    def can_grow(self) -> bool:
        """Whether more rows can be added: not once classes share a matrix for being of one size."""
        return self.pooled or len(self.sums.grams) == len(self.sums.counts)

    @property
    def is_small(self) -> bool:
        return self.sums.grams.size <= _SMALL_SUMS

    def with_all_rows(self, X: Rows, codes: Array) -> "Tally":
        """The tally of a whole data set, whose class sizes are therefore known."""
        counts = np.bincount(codes)
        if self.pooled or len(counts) * self.summed.n_outputs**2 > _SMALL_SUMS:
            return replace(self, sums=self._sum(X, codes, class_groups(counts, self.pooled)))
        return replace(self, sums=self._sum(X, codes, np.arange(len(counts))))

    def with_more_rows(self, X: Rows, codes: Array, n_classes: int, known: Array) -> "Tally":
        """Add rows. Class c of the sums so far is now class `known[c]` of `n_classes`."""
        sums = self._sum(
            X, codes, np.zeros(n_classes, int) if self.pooled else np.arange(n_classes)
        )
        sums.counts[known] += self.sums.counts
        sums.sums[known] += self.sums.sums
        sums.grams[np.unique(sums.groups[known])] += self.sums.grams
        return replace(self, sums=sums)

    def feature_sums(self) -> ClassSums:
        """The sums in the coordinates of `space`."""
        rest = second_stage(self.space, self.summed)
        return self.sums if rest is None else self.sums.mapped(rest)

    def _sum(self, X: Rows, codes: Array, groups: Array) -> ClassSums:
        width = self.summed.n_outputs
        job = f"Summing {len(groups):,} classes over {width:,} features"
        remedy = 'Lower n_landmarks, or use pairs="pooled".'
        require_memory((3 * (groups.max() + 1) + 3) * width**2, job, remedy)
        summarise = partial(_class_sums, self.summed, groups)
        return sum_blocks(summarise, X, codes) if is_lazy(X) else summarise(X, codes)


def _class_sums(features: FeatureMap, groups: Array, X: Rows, codes: Array) -> ClassSums:
    sums = ClassSums.empty(groups, features.n_outputs)
    for rows, block in features.stream(X, "Summing rows"):
        sums.add(block, codes[rows])
    return sums


def listed_scatter(
    space: FeatureMap, X: Rows, supervision: Supervision, rng: np.random.Generator
) -> Scatter:
    """The scatter of listed pairs, or of the pairs that labels give by a rule without a formula."""
    if isinstance(supervision, Labels):
        if supervision.rule == "neighbors":
            if is_lazy(X):
                raise ValueError("Nearest-neighbour pairs need the rows in memory, not on Dask.")
            is_kernel = space.kernel is not None and space.kernel.name == "precomputed"
            supervision = supervision.listed(space(X) if is_kernel else space.scaler(X), rng)
        else:
            supervision = supervision.listed(X, rng)

    def scatter_of(pairs: Pairs) -> Scatter:
        rows = np.unique(pairs.pairs)
        renumbered = Pairs(rows.searchsorted(pairs.pairs), pairs.similar, len(rows))
        return renumbered.scatter(space(take_rows(X, rows)), rng)

    most_rows, n_pairs = 2 * STREAM_BLOCK // space.n_outputs, len(supervision.pairs)
    parts = blocks(n_pairs, n_pairs if supervision.n_rows <= most_rows else most_rows // 2)
    return reduce(add, (scatter_of(supervision.only(p)) for p in track(parts, "Summing pairs")))
