"""The rows that a graph leaves in tiny components, and the far-off groups among them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Rows, Sparse, dense, squared_norms
from nearkin.numerics.graph.spectral import component_labels
from nearkin.numerics.neighbors.approximate import search
from nearkin.similarity.selection.links import LINKS

_LEAST_GROUP = 10  # fewer rows are outliers, however far off they lie


@dataclass(frozen=True)
class RemoteGroup:
    """Rows outside the core, how many they stand for, and their distance from it and radius."""

    rows: Array
    size: float
    gap: float
    radius: float

    @property
    def is_certain(self) -> bool:
        """Whether it is too large and too clearly apart to be outliers."""
        return self.size >= 2 * _LEAST_GROUP and self.gap > 3 * self.radius


def core_rows(W: Sparse, n_clusters: int | None) -> Array:
    """The rows outside the components that are too small to be a cluster.

    Those have under a tenth of a usual cluster's rows, within 3 to 20, or under a hundredth.
    """
    component = component_labels(W)
    sizes = np.bincount(component)
    usual = len(component) / n_clusters if n_clusters else np.median(sizes[component])
    return np.flatnonzero(sizes[component] >= _large_enough(usual))


def _large_enough(usual: float) -> float:
    return float(max(np.clip(usual / 10, 3, 20), usual / 100))


def remote_groups(X: Rows, core: Array, counts: Array) -> list[RemoteGroup]:
    """Groups of other rows that are narrower than their distance from the core, weightiest first.

    A kernel of one width breaks a small or sparse cluster into components, and a row that stands
    for `counts` copies is a single node. Either may still deserve a cluster.
    """
    outliers = np.setdiff1d(np.arange(X.shape[0]), core)
    if counts[outliers].sum() < _LEAST_GROUP or len(core) < len(outliers):
        return []
    X, counts, to_core = X[outliers], counts[outliers], search(X[outliers], X[core], 1)[0]
    distances, found = search(X, X, min(LINKS + 1, len(outliers)))
    is_near = distances < to_core / 2
    links = np.ones(is_near.sum()), (is_near.nonzero()[0], found[is_near])
    component = component_labels(sparse.csr_array(links, (len(outliers),) * 2))
    groups = []
    for number in np.flatnonzero(np.bincount(component, counts) >= _LEAST_GROUP):
        rows = np.flatnonzero(component == number)
        groups.append(
            RemoteGroup(outliers[rows], counts[rows].sum(), to_core[rows].min(), _radius(X[rows]))
        )
    remote = (group for group in groups if group.gap > group.radius)
    return sorted(remote, key=lambda group: -group.size * group.gap**2)


def _radius(X: Rows) -> float:
    """The root mean square distance from the mean."""
    X = X if sparse.issparse(X) else X - X[0]
    return float(np.sqrt(abs(squared_norms(X).mean() - (dense(X.mean(axis=0)) ** 2).sum())))
