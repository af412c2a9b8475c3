"""Leave-one-out residuals of a linear smoother, in closed form."""

from collections.abc import Callable

import numpy as np

from nearkin.numerics.arrays import Array, turns
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.threads import blocks

_LARGEST_GROUP = 2000  # a larger one is left out in parts of this size, to bound the work


def left_out_residuals(
    residuals: Array,
    diagonal: Array,
    groups: Array | None = None,
    block_of: Callable[[Array], Array] | None = None,
    width: int = 1,
) -> Array:
    """Each row's target less its prediction by a fit without it, or without its whole group.

    Let the hat matrix H map the targets to the fitted values, so that its diagonal holds the
    leverages. The residuals r of a group that is left out solve (I - H)[group, group] r = e, where
    e are its residuals in the full fit (Allen 1974). Both sides may be scaled row by row.

    Parameters
    ----------
    residuals : (n, c)
        e.
    diagonal : (n,)
        That of I - H.
    groups : (n,), optional
    block_of : function
        From (g, size) row numbers to those (g, size, size) blocks of I - H. It is given few enough
        rows that it can hold `width` numbers for each.
    """
    without = residuals / diagonal[:, None]
    for members in () if groups is None else _members_by_size(groups):
        assert block_of is not None
        for part in blocks(len(members), STREAM_BLOCK // (width * members.shape[1])):
            rows = members[part]
            without[rows] = np.linalg.solve(block_of(rows), residuals[rows])
    return np.asarray(without)


def _members_by_size(groups: Array) -> list[Array]:
    """For each size above 1, the (groups, size) rows of the groups that have it."""
    parts = groups * len(groups) + turns(groups) // _LARGEST_GROUP
    groups = np.unique(parts, return_inverse=True)[1]
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes[sizes > 1])]
