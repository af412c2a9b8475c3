"""The one measure of a partition: how many fewer links it cuts than if there were no groups.

Any cloud of rows can be cut, and the more cheaply the fewer directions it has. So the cut is held
against those of a Gaussian and of a uniform cloud with the rows' own principal variances, and
of a table whose categories are shuffled.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from nearkin.numerics.arrays import Array, Rows, evenly_spaced, rms_radius
from nearkin.numerics.graph.communities import Dendrogram, leiden
from nearkin.numerics.graph.spectral import affinity
from nearkin.numerics.neighbors.exact import nearest
from nearkin.numerics.spheres import block_numbers
from nearkin.runtime.threads import thread_map
from nearkin.similarity.sklm import SKLM

RESOLUTION = 8
"""Of the fine communities, which are then merged."""
JUDGED_LINKS = 10

_CLEARLY_FEWER, _BY_CHANCE = 0.8, 2.5
_CLOUD_ROWS, _MOST_REACHED = 1000, 20_000
_TABLE_COLUMNS = 300
_CANDIDATES, _PROBES = 20, 200


@dataclass(frozen=True)
class Baseline:
    """The least `cuts` of clouds without groups, by their `fineness`.

    That is minus the logarithm of the share of random links within clusters: log k for k even ones.
    """

    fineness: Array
    cuts: Array

    @classmethod
    def of(cls, rows: Array, columns: Rows, seed: int) -> "Baseline":
        """From the principal components of some `columns`."""
        n, rng = len(rows), np.random.default_rng(seed)
        fineness, size = np.linspace(0, np.log(n), 500), (min(n, _MOST_REACHED), rows.shape[1])
        spreads = rows.std(axis=0) + 1e-9
        clouds = [spreads * rng.normal(size=size), spreads * rng.random(size)]
        if isinstance(columns, np.ndarray) and columns.shape[1] <= _TABLE_COLUMNS:
            clouds += _with_shuffled_flags(evenly_spaced(columns, _MOST_REACHED), rng)
        curves = thread_map(lambda cloud: _cuts_of(cloud, n, seed), clouds)
        return cls(fineness, np.min([np.interp(fineness, *curve) for curve in curves], axis=0))

    def usual(self, chances: Any) -> Array:
        return np.asarray(np.interp(-np.log(chances + 1e-300), self.fineness, self.cuts))

    def evidence(self, cuts: Any, chances: Any) -> Array:
        """The log likelihood ratio, for each link, of a Poisson count of the cut ones."""
        usual = self.usual(chances)
        return np.where(cuts < usual, special.kl_div(cuts, usual), 0)

    def shows_groups(self, cut: float, chance: float, n: int) -> bool:
        """Whether n rows cut this few links neither by chance nor by a mere shade."""
        is_clear = cut < _CLEARLY_FEWER * self.usual(chance)
        return bool(is_clear and n * self.evidence(cut, chance) > _BY_CHANCE)


def _with_shuffled_flags(X: Array, rng: np.random.Generator) -> list[Array]:
    """If X has flags, a cloud in which each category goes with no other column.

    Rows fall apart by any category, and that alone makes no groups.
    """
    is_raised = X.min(axis=0) < X
    is_flag = (is_raised == (X.max(axis=0) == X)).all(axis=0)
    if not is_flag.any():
        return []
    flags, amounts = X[:, is_flag], X[:, ~is_flag]
    numbers = block_numbers(is_raised[:, is_flag].astype(float))
    parts = [flags[np.ix_(rng.permutation(len(X)), numbers == each)] for each in np.unique(numbers)]
    spreads = np.linalg.svd(amounts - amounts.mean(axis=0), compute_uv=False) / np.sqrt(len(X))
    cloud = np.hstack([spreads * rng.normal(size=(len(X), len(spreads))), *parts])
    return [cloud + 1e-3 * rms_radius(cloud) * rng.normal(size=cloud.shape)]  # parts its copies


def _cuts_of(cloud: Array, n: int, seed: int) -> tuple[Array, Array]:
    """By fineness. A sample is cut, and with more rows a border is as much thinner as the links."""
    sample = cloud[:_CLOUD_ROWS]
    graph = SKLM("rbf", scaling=None, n_candidates=_CANDIDATES, tol=1e-2).fit(sample).similarity_
    W = affinity(graph, JUDGED_LINKS)
    tree, thinning = Dendrogram.of(W, leiden(W, RESOLUTION, seed)), 1.0
    if n > len(sample):
        long, short = (
            nearest(sample[:_PROBES], rows, JUDGED_LINKS)[0].mean() for rows in (sample, cloud)
        )
        thinning = (short / long) ** (np.log(n / len(sample)) / np.log(len(cloud) / len(sample)))
    return np.r_[-np.log(tree.chances), np.log(n)], np.r_[thinning * tree.cuts, 1]
