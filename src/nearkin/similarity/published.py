"""The clustering step in the authors' own code for SKLM (GitHub, sckangz/neurocom)."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import ClusterMixin, clone

from nearkin.inputs.estimator import Estimator
from nearkin.inputs.validation import check_number, check_rows, seeded
from nearkin.numerics.arrays import Array, dense, reciprocal, unit_rows
from nearkin.numerics.graph.cuts import k_means
from nearkin.runtime.memory import require_memory


def published_affinity(Z: Array, alpha: float) -> Array:
    """|M M'|^(2 alpha), where Z = U S V' and M is U sqrt(S) with rows of length 1.

    Column j of the (n, n) matrix Z holds the weights that rebuild row j.
    """
    U, S, _ = np.linalg.svd(Z)
    M = unit_rows(U * np.sqrt(S))
    return np.asarray(abs(M @ M.T) ** (2 * alpha))


class PublishedClustering(ClusterMixin, Estimator):  # type: ignore[misc]
    """Spectral clustering (Ng, Jordan and Weiss 2002) of a graph's `published_affinity`.

    `nearkin.papers` sets it up. It holds several n x n matrices, and takes time in proportion to n
    cubed.

    Parameters
    ----------
    n_clusters : int
    similarity : SKLM or MKLM
    alpha : float
    random_state, n_jobs, verbose
        As in `KGMML`.

    Attributes
    ----------
    labels_ : array of shape (n,)
    graph_ : SKLM or MKLM
    """

    def __init__(
        self,
        n_clusters: int,
        similarity: Any,
        alpha: float = 1.0,
        *,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.similarity = similarity
        self.alpha = alpha
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster (n, d) rows. `y` is ignored."""
        with self._fitting():
            n = check_rows(self, X, reset=True, min_rows=2).shape[0]
            check_number("n_clusters", self.n_clusters, low=1, high=n - 1, whole=True)
            check_number("alpha", self.alpha, above=True)
            require_memory(8 * n * n, f"The affinity of {n:,} rows", "Use SimilarityClustering.")
            self.graph_ = clone(self.similarity).fit(X)
            affinity = published_affinity(dense(self.graph_.similarity_).T, self.alpha)
            seed = int(seeded(self.random_state).integers(2**30))
            np.fill_diagonal(affinity, 0)
            scales = reciprocal(np.sqrt(affinity.sum(axis=1)))
            largest = n - self.n_clusters, n - 1
            vectors = linalg.eigh(affinity * scales * scales[:, None], subset_by_index=largest)[1]
            self.labels_ = k_means(unit_rows(vectors), self.n_clusters, seed)
        return self
