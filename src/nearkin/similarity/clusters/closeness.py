"""Whether a row lies near its cluster at all. Links only say which cluster is nearest."""

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Rows, content_order, evenly_spaced, unit_rows
from nearkin.numerics.neighbors.exact import nearest

_REFERENCES = 500
_NEIGHBORS = 10  # so that a few remote rows cannot vouch for one another
_USUAL = 0.9
_NEAR, _FAR = 3, 6  # times the usual reach. A Gaussian's rows nearly all lie within three


def closeness(members: Rows, member_labels: Array, X: Rows, labels: Array) -> Array:
    """From 1 for rows of X that lie among the members of their cluster, to 0 for remote ones.

    A row's reach is its distance to the tenth nearest member. It is held against the reach that
    90% of the members keep within, or against the median cluster's if that is longer.
    """
    if sparse.issparse(members):  # a long document is not a remote one
        members, X = unit_rows(members), unit_rows(X)
    order, k = content_order(members), member_labels.max() + 1
    reaches, usual = np.zeros(X.shape[0]), np.zeros(k)
    for cluster in range(k):
        own = members[evenly_spaced(order[member_labels[order] == cluster], _REFERENCES)]
        count = min(_NEIGHBORS, own.shape[0])
        usual[cluster] = np.quantile(nearest(own, own, count)[0][:, -1], _USUAL, method="lower")
        if len(rows := np.flatnonzero(labels == cluster)):
            reaches[rows] = nearest(X[rows], own, count)[0][:, -1]
    usual = np.maximum(usual, np.median(usual)).clip(1e-150)
    return np.asarray(np.interp(reaches / usual[labels], [_NEAR, _FAR], [1, 0]))
