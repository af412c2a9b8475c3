"""Clusters in a learned similarity graph."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_number, check_rows, is_auto, seeded
from nearkin.numerics.arrays import Array, Sparse, indicators, reciprocal, scale_rows
from nearkin.numerics.graph.communities import support
from nearkin.runtime.messages import Parameter, warn
from nearkin.runtime.threads import serial_blas
from nearkin.similarity.base import CANDIDATES
from nearkin.similarity.clusters.closeness import closeness
from nearkin.similarity.clusters.consensus import agreed_clusters
from nearkin.similarity.clusters.ensemble import CRUMB, Clustering
from nearkin.similarity.clusters.levels import find_levels
from nearkin.similarity.clusters.placeholders import find_placeholders, with_placeholders
from nearkin.similarity.clusters.problem import Problem
from nearkin.similarity.mklm import MKLM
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
        "auto" takes the partition on which many perturbed ones agree most. If the rows plainly
        have no groups, it warns and gives one cluster.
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
    stability_ : array of shape (``n_clusters_``,)
        From 0 to 1: how much of each cluster recurs when the data or the method is perturbed. Below
        about 0.7, expect it to move in another sample.
    levels_ : dict
        The labels at a few numbers of clusters, from coarse to fine, for `at_level`. A given
        `n_clusters` is the only one.
    level_stabilities_ : dict
        The `stability_` at each of those levels.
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
            if isinstance(graph, MKLM) and len(graph.view_weights_) > 1:
                problem = problem.with_joined_views(given)
            found = _clusterings(problem, given)
            levels = {len(each.stability): _largest_first(each, counts) for each in found[::-1]}
            self.levels_ = {k: levels[k].labels[self.node_of_row_] for k in sorted(levels)}
            self.level_stabilities_ = {k: levels[k].stability for k in sorted(levels)}
            self.n_clusters_ = len(found[0].stability)
            self.labels_ = self.levels_[self.n_clusters_]
            self._nodes_in_row_order()
        return self

    @property
    def stability_(self) -> Array:
        return self.level_stabilities_[self.n_clusters_]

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
        and about a half on a border. It falls to 0 for a row that lies far from its cluster.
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
        mix, nodes = self.graph_.mix_, self.labels_[self.distinct_rows_]
        members = mix.coordinates()
        if X is None:
            near = closeness(members, nodes, members, nodes)[self.node_of_row_]
        else:
            rows = check_rows(self, gathered(X)[0], reset=False)
            new = mix.coordinates(mix.queries(self._for_graph(rows, rows)))
            near = closeness(members, nodes, new, labels)
        return labels, np.asarray(((links @ ends) * own).sum(axis=1).clip(0, 1) * near)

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


def _clusterings(problem: Problem, k: int | None) -> list[Clustering]:
    """The best, and then any other levels."""
    counts = problem.counts
    is_placeholder = find_placeholders(problem.mix.coordinates(), counts)
    if k is not None:
        if k > 1 and counts[is_placeholder].sum() >= CRUMB * counts.sum() / k:
            found = with_placeholders(agreed_clusters(problem, k - 1), is_placeholder)
            if len(found.stability) == k:
                return [found]
        return [agreed_clusters(problem, k)]
    levels = find_levels(problem) or [Clustering(np.zeros(len(counts), np.intp), np.ones(1))]
    levels = [with_placeholders(each, is_placeholder) for each in levels]
    if len(levels[0].stability) == 1:
        verdict = "The rows have no clear groups, so all are in one cluster. "
        warn(verdict, "To cut them anyway, pass ", Parameter("n_clusters"), ".")
    return levels


def _largest_first(found: Clustering, counts: Array) -> Clustering:
    first = np.unique(found.labels, return_index=True)[1]
    order = np.lexsort((first, -np.bincount(found.labels, counts)))
    return Clustering(order.argsort()[found.labels], found.stability[order])
