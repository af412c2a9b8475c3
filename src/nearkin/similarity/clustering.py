"""Clusters in a learned similarity graph."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_number, is_auto, seeded
from nearkin.numerics.arrays import Array, Sparse, indicators, reciprocal, scale_rows
from nearkin.numerics.graph.communities import support
from nearkin.runtime.messages import Parameter, warn
from nearkin.runtime.threads import serial_blas
from nearkin.similarity.base import CANDIDATES
from nearkin.similarity.clusters.consensus import agreed_clusters
from nearkin.similarity.clusters.levels import find_levels
from nearkin.similarity.clusters.problem import Problem
from nearkin.similarity.on_graph import OnGraph
from nearkin.similarity.selection.links import LINKS
from nearkin.similarity.sklm import SKLM
from nearkin.tables.names import listed

_ALL_ROWS = 1000


class SimilarityClustering(ClusterMixin, OnGraph):  # type: ignore[misc]
    """Learns a similarity graph, and cuts it into clusters.

    Copies of a row share a cluster, and a stray row joins its nearest instead of taking a cluster
    of its own. Clusters are numbered from 0, largest first, and the rows' order plays no part.

    Parameters
    ----------
    n_clusters : "auto" or int
        "auto" takes the level that differs most from rows without groups. If none differs clearly,
        it warns and gives one cluster.
    similarity : SKLM or MKLM, optional
        By default an `SKLM`, which picks its scaling and kernel.
    n_links : int
        How many of each row's largest weights are kept.
    random_state : int, generator or None
        Seeds k-means and the search for communities.
    n_jobs, verbose
        As in `KGMML`.

    Attributes
    ----------
    labels_ : array of shape (n,)
    n_clusters_ : int
    levels_ : dict
        The labels at a few numbers of clusters, from coarse to fine, for `at_level`. A given
        `n_clusters` is the only one.
    graph_ : SKLM or MKLM
        Fitted on the distinct rows.
    distinct_rows_, node_of_row_ : array
        The row behind each node of that graph, and the node of each row.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(300, noise=0.05, random_state=0)
    >>> np.bincount(SimilarityClustering().fit_predict(X)).tolist()
    [150, 150]
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        similarity: Any = None,
        *,
        n_links: int = LINKS,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.similarity = similarity
        self.n_links = n_links
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster (n, d) rows. `y` is ignored."""
        with self._fitting(), serial_blas():
            check_number("n_clusters", self.n_clusters, "auto", low=1, whole=True)
            given = None if is_auto(self.n_clusters) else int(self.n_clusters)
            self._fit_graph(*gathered(X), given, by_content=True)
            graph, counts = self.graph_, np.bincount(self.node_of_row_).astype(float)
            seed = int(seeded(self.random_state).integers(2**30))
            problem = Problem(graph.similarity_, graph.mix_, counts, self.n_links, seed)
            found = find_levels(problem) if given is None else [agreed_clusters(problem, given)]
            if not found:
                warn(
                    "The rows have no clear groups, so all are in one cluster. ",
                    "To cut them anyway, pass ",
                    Parameter("n_clusters"),
                    ".",
                )
                found = [np.zeros(len(counts), np.intp)]
            levels = [_largest_first(labels, counts)[self.node_of_row_] for labels in found]
            self._nodes_in_row_order()
            self.levels_ = {int(each.max()) + 1: each for each in sorted(levels, key=np.max)}
            self.labels_, self.n_clusters_ = levels[0], int(levels[0].max()) + 1
        return self

    def at_level(self, n_clusters: int) -> Self:
        """A copy whose clusters are another of the `levels_`, with no refit."""
        check_is_fitted(self)
        if n_clusters not in self.levels_:
            raise ValueError(
                f"No level has {n_clusters!r} clusters. They have {listed(list(self.levels_))}."
            )
        other = copy(self)
        other.labels_, other.n_clusters_ = self.levels_[n_clusters], int(n_clusters)
        return other

    def predict(self, X: Any) -> Array:
        """The cluster that does most to rebuild each row."""
        with self._running():
            return self._vote(self._links_from(X))

    def strengths(self, X: Any = None) -> Array:
        """How firmly each training row, or each row of X, belongs to its cluster.

        It is the share of walks of two links from the row that end in its cluster: 1 deep inside,
        about a half on a border, and 0 for a training row that no link reaches.
        """
        return self._labels_and_strengths(X)[1]

    def _labels_and_strengths(self, X: Any) -> tuple[Array, Array]:
        """From one rebuilding of the rows."""
        check_is_fitted(self)
        with self._running():
            W = self._affinity()
            links = indicators(self.node_of_row_, W.shape[0]) if X is None else self._links_from(X)
        ends = scale_rows(W, reciprocal(W.sum(axis=1))) @ support(
            W, self.labels_[self.distinct_rows_]
        )
        labels = self._vote(links)
        own = indicators(labels, self.n_clusters_)
        return labels, np.asarray(((links @ ends) * own).sum(axis=1).clip(0, 1))

    def _vote(self, links: Sparse) -> Array:
        votes = links @ indicators(self.labels_[self.distinct_rows_], self.n_clusters_)
        return np.asarray(votes.argmax(axis=1), np.intp)

    def _default_graph(self, n: int) -> SKLM:
        """Only a row's largest weights count, so they need not be exact."""
        return SKLM(tol=1e-3, n_candidates=CANDIDATES if n > _ALL_ROWS else None)

    def _check_distinct(self, count: int) -> None:
        if not is_auto(self.n_clusters) and int(self.n_clusters) > count:
            raise ValueError(
                f"{self.n_clusters} clusters were asked of only {count} distinct rows."
            )
        super()._check_distinct(count)


def _largest_first(labels: Array, counts: Array) -> Array:
    first = np.unique(labels, return_index=True)[1]
    return np.asarray(np.argsort(np.lexsort((first, -np.bincount(labels, counts))))[labels])
