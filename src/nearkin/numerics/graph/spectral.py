"""The spectrum of a sparse graph that may have several connected components."""

import inspect
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import eigsh

from nearkin.numerics.arrays import Array, Sparse, reciprocal, scale_rows
from nearkin.numerics.neighbors.top_k import largest_in_rows

_DENSE_ROWS = 300
# From SciPy 1.17 on, ARPACK's restarts are random unless they are seeded.
_SEED = {"rng": 0} if "rng" in inspect.signature(eigsh).parameters else {}


def strongest_links(weights: Sparse, n_links: int) -> Sparse:
    """Each row's largest weights, scaled to sum to 1."""
    found, values = largest_in_rows(weights, n_links)
    used = values > 0
    links = sparse.csr_array((values[used], (used.nonzero()[0], found[used])), weights.shape)
    return scale_rows(links, reciprocal(links.sum(axis=1)))


def affinity(weights: Sparse, n_links: int) -> Sparse:
    """The symmetric graph of each row's strongest links."""
    links = strongest_links(weights, n_links)
    return ((links + links.T) / 2).tocsr()


def normalised(W: Sparse) -> Sparse:
    """D^-1/2 W D^-1/2, with D the degrees."""
    inverse_root = sparse.diags_array(reciprocal(np.sqrt(W.sum(axis=1))))
    return (inverse_root @ W @ inverse_root).tocsr()


def component_labels(W: Sparse) -> Array:
    """Each row's connected component."""
    return np.asarray(connected_components(W, directed=False)[1])


@dataclass(frozen=True)
class Spectrum:
    """The smallest eigenvalues of the normalised Laplacian, ascending, and their eigenvectors."""

    values: Array
    vectors: Array

    def relative_gap(self, k: int) -> float:
        """How clearly the graph has k clusters (Fan et al. 2022)."""
        if k >= len(self.values):
            return 0.0
        mean = self.values[:k].mean()
        return float((self.values[k] - mean) / (mean + 1e-6))


def spectrum(W: Sparse, k: int, tol: float = 1e-6) -> Spectrum:
    """The first k eigenpairs, found one component at a time.

    Each component has the eigenvalue 0, and Lanczos iteration on the whole graph would miss some of
    these copies.
    """
    component = component_labels(W)
    members = np.split(np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))[:-1])
    members = sorted(members, key=len, reverse=True)[:k]
    N, degrees, found = normalised(W), W.sum(axis=1), []
    for rows in members:
        root = np.sqrt(degrees[rows]) if len(rows) > 1 else np.ones(1)
        found.append((0.0, rows, root / np.linalg.norm(root)))
        if more := min(k - len(members), len(rows) - 1):
            values, vectors = _top_eigenpairs(N[rows][:, rows], more + 1, tol)
            found += [(max(1 - values[j], 1e-15), rows, vectors[:, j]) for j in range(more)]
    found = sorted(found, key=lambda pair: pair[0])[:k]
    vectors = np.zeros((len(component), len(found)))
    for column, (_, rows, vector) in enumerate(found):
        vectors[rows, column] = vector
    return Spectrum(np.array([value for value, _, _ in found]), vectors)


def _top_eigenpairs(N: Sparse, k: int, tol: float) -> tuple[Array, Array]:
    """The k largest, ascending."""
    n = N.shape[0]
    if n <= max(_DENSE_ROWS, 6 * k):
        values, vectors = linalg.eigh(N.toarray(), driver="evd")
        return values[-k:], vectors[:, -k:]
    start = np.random.default_rng(0).normal(size=n)
    options = {"v0": start, "ncv": max(2 * k + 1, 30), "tol": tol} | _SEED
    if not _is_thin(N):
        values, vectors = eigsh(N, k, which="LA", **options)
        return values, vectors
    values, vectors = eigsh(N.tocsc(), k, sigma=1 + 1e-9, **options)
    order = np.argsort(values)
    return values[order], vectors[:, order]


def _is_thin(N: Sparse) -> bool:
    """Whether the graph is a curve or a surface, as its narrow band shows.

    Its top eigenvalues then lie too close for plain Lanczos iteration, and it is cheap to factor.
    """
    position, links = np.argsort(reverse_cuthill_mckee(N, symmetric_mode=True)), N.tocoo()
    return bool(abs(position[links.row] - position[links.col]).max() ** 2 < 100 * N.shape[0])
