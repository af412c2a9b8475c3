"""What the gaps in a graph's spectrum say about its number of clusters."""

from dataclasses import dataclass

import numpy as np

from nearkin.numerics.arrays import Sparse
from nearkin.numerics.graph.spectral import Spectrum, component_labels, spectrum
from nearkin.similarity.selection.outliers import core_rows

CLEAR_GAP = 15
"""A relative eigengap above this is real structure. Below it, gaps mislead."""

_MOST_AUTO_CLUSTERS = 50
_CLEAR_JUMP = 6
_SPARE_VECTORS = 5


@dataclass(frozen=True)
class Eigengap:
    """A number of clusters, and two measures of the eigengap after it.

    `gap` is the relative gap. `margin` is by how much the next eigenvalue exceeds three times
    the last, and what mere chains of rows would give.
    """

    n_clusters: int
    gap: float = 0.0
    margin: float = 0.0

    @property
    def is_clear(self) -> bool:
        return self.gap > CLEAR_GAP


def best_eigengap(W: Sparse, n_clusters: int | None) -> Eigengap:
    """The split into `n_clusters`, or the finest clear one, or that of largest relative gap."""
    core = core_rows(W, n_clusters)
    if len(core) <= max(n_clusters or 2, W.shape[0] // 2):
        return Eigengap(n_clusters or 2)
    W = W[core][:, core]
    fewest = max(component_labels(W).max() + 1, 2)
    most = n_clusters or max(min(_MOST_AUTO_CLUSTERS, len(core) // 5), fewest)
    found = broad_spectrum(W, most + 1)
    if len(found.values) <= most:
        return Eigengap(n_clusters or int(fewest))
    counts = range(fewest, most + 1)
    k = n_clusters or max(
        (count for count in counts if jumps_after(found, count)),
        default=max(counts, key=found.relative_gap),
    )
    # The first eigenvalue above 0 of a chain of n / k rows, each linked to its nearest few.
    of_chains = (np.pi * k * W.nnz / len(core) ** 2) ** 2 / 12
    margin = found.values[k] - 3 * found.values[k - 1] - of_chains
    return Eigengap(int(k), found.relative_gap(k), float(margin))


def jumps_after(found: Spectrum, k: int) -> bool:
    """Whether one more cluster than k would cut far more links than the k-th does."""
    values = found.values
    return bool(k < len(values) and values[k] > _CLEAR_JUMP * (values[k - 1] + 1e-6))


def broad_spectrum(W: Sparse, k: int) -> Spectrum:
    """The first k eigenpairs, less those that only single out a few loosely attached rows."""
    found = spectrum(W, k + _SPARE_VECTORS, tol=1e-4)
    rows_involved = 1 / (found.vectors**4).sum(axis=0)
    is_outlier = (rows_involved < min(4, W.shape[0] / (2 * k))) & (found.values > 0)
    kept = np.sort(np.argsort(is_outlier, kind="stable")[:k])
    return Spectrum(found.values[kept], found.vectors[:, kept])
