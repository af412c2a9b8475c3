"""Spectral clustering on a learned similarity graph."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_number, is_auto, seeded
from nearkin.numerics.arrays import Array, indicators
from nearkin.runtime.threads import serial_blas
from nearkin.similarity.on_graph import OnGraph
from nearkin.similarity.selection.links import LINKS
from nearkin.similarity.selection.partition import count_clusters, partition


class SimilarityClustering(ClusterMixin, OnGraph):  # type: ignore[misc]
    """Learns a similarity graph, and cuts it into clusters.

    Copies of a row share a cluster, and a stray row joins its nearest instead of taking a cluster
    of its own. Clusters are numbered from 0, largest first.

    Parameters
    ----------
    n_clusters : "auto" or int
        "auto" reads it off the graph's eigengaps, from 2 up to 50. It is reliable only where the
        groups are well separated.
    similarity : SKLM or MKLM, optional
        By default ``SKLM()``, which picks its scaling and kernel.
    n_links : int
        How many of each row's largest weights are kept.
    random_state : int, generator or None
        Seeds k-means.
    n_jobs, verbose
        As in `KGMML`.

    Attributes
    ----------
    labels_ : array of shape (n,)
    n_clusters_ : int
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
            self._fit_graph(*gathered(X), given)
            rows, counts = self._coordinates(), np.bincount(self.node_of_row_).astype(float)
            self.n_clusters_ = k = given or count_clusters(self._affinity(), rows, counts)
            seed = int(seeded(self.random_state).integers(2**30))
            found = partition(self.graph_.similarity_, self.n_links, rows, counts, k, seed)
            labels = found[self.node_of_row_]
            _, first_row, sizes = np.unique(labels, return_index=True, return_counts=True)
            self.labels_ = np.argsort(np.lexsort((first_row, -sizes)))[labels]
        return self

    def predict(self, X: Any) -> Array:
        """The cluster that does most to rebuild each row."""
        with self._running():
            links = self._links_from(X)
        votes = links @ indicators(self.labels_[self.distinct_rows_], self.n_clusters_)
        return np.asarray(votes.argmax(axis=1), np.intp)

    def _check_distinct(self, count: int) -> None:
        if not is_auto(self.n_clusters) and int(self.n_clusters) > count:
            raise ValueError(
                f"{self.n_clusters} clusters were asked of only {count} distinct rows."
            )
        super()._check_distinct(count)
