"""How many fewer links a partition cuts than it would if there were no groups.

Any cloud of rows can be cut, and the more cheaply the fewer directions it has. So the cut is held
against that of an equally fine partition of rows from the `NullModel`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from nearkin.numerics.arrays import Array
from nearkin.numerics.graph.communities import Dendrogram, leiden
from nearkin.numerics.graph.spectral import affinity
from nearkin.numerics.neighbors.exact import nearest
from nearkin.similarity.clusters.null_model import NullModel
from nearkin.similarity.sklm import SKLM

RESOLUTION = 8
"""Of the fine communities, which are then merged."""
JUDGED_LINKS = 10

_CLEARLY_FEWER, _BY_CHANCE = 0.8, 2.5
_CLOUD_ROWS, _MOST_REACHED = 1000, 20_000
_CANDIDATES, _PROBES = 20, 200


@dataclass(frozen=True)
class Baseline:
    """The `cuts` of a cloud without groups, by their `fineness`.

    That is minus the logarithm of the share of random links within clusters: log k for k even ones.
    """

    fineness: Array
    cuts: Array

    @classmethod
    def of(cls, null: NullModel, n: int, seed: int) -> "Baseline":
        """A sample is cut. With all n rows, a border is as much thinner as the links are."""
        cloud = null.draw(min(n, _MOST_REACHED), np.random.default_rng(seed))
        sample, thinning = cloud[:_CLOUD_ROWS], 1.0
        graph = SKLM("rbf", scaling=None, n_candidates=_CANDIDATES, tol=1e-2).fit(sample)
        W = affinity(graph.similarity_, JUDGED_LINKS)
        tree = Dendrogram.of(W, leiden(W, RESOLUTION, seed))
        if n > len(sample):
            long, short = (
                nearest(sample[:_PROBES], rows, JUDGED_LINKS)[0].mean() for rows in (sample, cloud)
            )
            thinning = (short / long) ** (
                np.log(n / len(sample)) / np.log(len(cloud) / len(sample))
            )
        return cls(np.r_[-np.log(tree.chances), np.log(n)], np.r_[thinning * tree.cuts, 1])

    def usual(self, chances: Any) -> Array:
        return np.asarray(np.interp(-np.log(chances + 1e-300), self.fineness, self.cuts))

    def evidence(self, cuts: Any, chances: Any) -> Array:
        """The log likelihood ratio, for each link, of a Poisson count of the cut ones."""
        usual = self.usual(chances)
        return np.where(cuts < usual, special.kl_div(cuts, usual), 0)

    def shows_groups(self, cut: float, chance: float, n: float) -> bool:
        """Whether n rows cut this few links neither by chance nor by a mere shade."""
        is_clear = cut < _CLEARLY_FEWER * self.usual(chance)
        return bool(is_clear and n * self.evidence(cut, chance) > _BY_CHANCE)
