"""What every way of clustering starts from."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from nearkin.numerics.arrays import (
    Array,
    Rows,
    Sparse,
    dense,
    evenly_spaced,
    from_lists,
    indicators,
    rms_radius,
    scale_rows,
)
from nearkin.numerics.distances import euclidean_matrix
from nearkin.numerics.graph.communities import (
    Dendrogram,
    cut_and_chance,
    leiden,
    renumbered,
)
from nearkin.numerics.graph.cuts import k_means
from nearkin.numerics.graph.spectral import affinity, strongest_links
from nearkin.numerics.neighbors.approximate import search
from nearkin.numerics.outliers import with_capped_lengths
from nearkin.similarity.base import CANDIDATES
from nearkin.similarity.clusters.evidence import JUDGED_LINKS, RESOLUTION, Baseline
from nearkin.similarity.clusters.null_model import NullModel
from nearkin.similarity.kernel_mix import KernelMix, View
from nearkin.similarity.selection.links import LINKS
from nearkin.similarity.selection.outliers import core_rows
from nearkin.similarity.selection.partition import extended, partition
from nearkin.similarity.sklm import SKLM

_LEAST_VIEW_SHARE = 0.1  # of the mean weight; a view of noise gets about a hundredth
_COMPONENTS, _FITTED_ROWS = 100, 5000
_MOST_PIECES = 2000
_TABLE_COLUMNS = 200


@dataclass(frozen=True)
class Problem:
    """The `weights` that rebuild each distinct row under the `mix`, and its number of copies."""

    weights: Sparse
    mix: KernelMix
    counts: Array
    n_links: int
    seed: int

    def with_joined_views(self, n_clusters: int | None) -> "Problem":
        """Add the links of a graph on the views' columns side by side, less the useless views.

        Under a sum of kernels, rows are linked if they are alike in some views. Classes that only
        one view tells apart then merge, and the joined columns keep them apart.
        """
        shares = np.bincount(self.mix.sources, self.mix.weights)
        parts = list(compress(self.mix.rows, shares > _LEAST_VIEW_SHARE * shares.mean()))
        X = sparse.hstack(parts, format="csr") if sparse.issparse(parts[0]) else np.hstack(parts)
        joined = SKLM(n_candidates=CANDIDATES, n_clusters=n_clusters, tol=1e-3).fit(X)
        first, second = (
            strongest_links(A, JUDGED_LINKS) for A in (self.weights, joined.similarity_)
        )
        return replace(self, weights=first + second, mix=joined.mix_)

    @cached_property
    def W(self) -> Sparse:
        """The graph on which partitions are judged."""
        return affinity(self.weights, self.n_links + JUDGED_LINKS - LINKS).sorted_indices()

    @cached_property
    def rows(self) -> Array:
        """The leading principal components of all views, each as wide as its weight."""
        shares = np.bincount(self.mix.sources, self.mix.weights)
        parts = map(_principal, self.mix.rows)
        scaled = [np.sqrt(w) * P / rms_radius(P) for w, P in zip(shares, parts, strict=True)]
        return with_capped_lengths(_principal(np.hstack(scaled)))

    @property
    def main_view(self) -> View:
        return self.mix.views[int(self.mix.weights.argmax())]

    @property
    def has_lines(self) -> bool:
        """Whether the kernel stands for lines that cross, so that positions would mislead."""
        return self.main_view.power == 2

    @cached_property
    def neighbours(self) -> Sparse:
        """The plain graph of each row's nearest."""
        n, k = len(self.rows), min(JUDGED_LINKS, len(self.rows) - 1)
        found = np.sort(search(self.rows, None, k)[1])
        return affinity(from_lists(found, np.ones(found.shape), n), k)

    @property
    def is_cosine(self) -> bool:
        return self.main_view.normalise and self.main_view.kernel.name == "linear"

    @cached_property
    def columns(self) -> Array:
        """A table's own scaled columns. Of wide or sparse rows, the principal components."""
        X = self.mix.coordinates()
        is_table = isinstance(X, np.ndarray) and X.shape[1] <= _TABLE_COLUMNS
        return X - X[0] if is_table else self.rows

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline.of(NullModel(self.columns), len(self.rows), self.seed)

    def evidence(self, labels: Array) -> float:
        return float(self.baseline.evidence(*cut_and_chance(self.W, labels)))

    def shows_groups(self, labels: Array, most_rows: float = np.inf) -> bool:
        """As if there were at most so many rows."""
        return self.baseline.shows_groups(
            *cut_and_chance(self.W, labels), min(len(labels), most_rows)
        )

    def spectral(self, k: int) -> Array:
        coordinates = self.mix.coordinates()
        return partition(self.weights, self.n_links, coordinates, self.counts, k, self.seed)


@dataclass(frozen=True)
class Core:
    """The rows of a graph that are no strays, and the graph among them."""

    problem: Problem
    rows: Array
    W: Sparse
    seed: int

    @classmethod
    def of(cls, problem: Problem, W: Sparse, k: int | None) -> "Core":
        rows = core_rows(W, k)
        rows = rows if 2 * len(rows) > W.shape[0] else np.arange(W.shape[0])
        # SciPy would sort the indices in place on first need, while other threads read them.
        return cls(problem, rows, W[rows][:, rows].sorted_indices(), problem.seed)

    def communities(self, resolution: float) -> Array:
        """If there are too many to merge one by one, the nearest are joined first."""
        labels = leiden(self.W, resolution, self.seed)
        if labels.max() < _MOST_PIECES:
            return labels
        return k_means(self._centres(labels), _MOST_PIECES, self.seed, n_starts=1)[labels]

    def dendrogram(self) -> Dendrogram:
        pieces = self.communities(RESOLUTION)
        gaps = euclidean_matrix(centres := self._centres(pieces), centres)
        return Dendrogram.of(self.W, pieces, gaps / (gaps.max() or 1))

    def for_all_rows(self, labels: Array) -> Array:
        return extended(renumbered(labels), self.rows, self.problem.rows)

    def _centres(self, labels: Array) -> Array:
        sums = indicators(labels, labels.max() + 1).T @ self.problem.rows[self.rows]
        return np.asarray(scale_rows(sums, 1 / np.bincount(labels)))


def _principal(X: Rows) -> Array:
    """Centred, and on their principal axes."""
    if min(X.shape) <= _COMPONENTS:
        X = dense(X) - dense(X[:1])  # a far origin would drown the differences
        X -= X.mean(axis=0)
        return np.asarray(X @ np.linalg.svd(evenly_spaced(X, _FITTED_ROWS), False)[2].T)
    solver = "arpack" if sparse.issparse(X) else "randomized"
    axes = PCA(_COMPONENTS, svd_solver=solver, iterated_power=2, random_state=0)
    return np.asarray(axes.fit(evenly_spaced(X, _FITTED_ROWS)).transform(X))
