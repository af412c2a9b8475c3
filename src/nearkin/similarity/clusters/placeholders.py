"""Rows that are repeated often and are like no others, such as the answer "No comment".

The copies of a row are one node of the graph, which would join whichever cluster is nearest.
"""

import numpy as np

from nearkin.numerics.arrays import Array, Rows, evenly_spaced
from nearkin.numerics.graph.communities import renumbered
from nearkin.numerics.neighbors.exact import nearest
from nearkin.similarity.clusters.ensemble import Clustering

_MANY_COPIES = 10
_USUAL = 0.95
_PROBES = 500


def find_placeholders(X: Rows, counts: Array) -> Array:
    """Flag the distinct rows that have many copies, and yet are lonelier than 95% of the others.

    Rows that repeat by chance do so where the data is dense.
    """
    is_found = counts >= _MANY_COPIES
    if not is_found.any() or is_found.mean() > 1 - _USUAL:
        return np.zeros(len(counts), bool)
    others = X[np.flatnonzero(~is_found)]
    usual = np.quantile(nearest(evenly_spaced(others, _PROBES), others, 2)[0][:, 1], _USUAL)
    is_found[is_found] = nearest(X[np.flatnonzero(is_found)], others, 1)[0][:, 0] > usual
    return np.asarray(is_found)


def with_placeholders(found: Clustering, is_placeholder: Array) -> Clustering:
    """The placeholders become one more cluster, unless they are one already."""
    labels = np.where(is_placeholder, len(found.stability), found.labels)
    return Clustering(renumbered(labels), np.r_[found.stability, 1][np.unique(labels)])
