"""The largest products of sparse rows, from an inverted index of their columns."""

import numpy as np

from nearkin.numerics.arrays import Array, Sparse
from nearkin.numerics.neighbors.exact import insert_sorted
from nearkin.runtime.jit import compiled
from nearkin.runtime.threads import blocks, thread_map

_BUDGET = 4000
_ROWS_AT_A_TIME = 2000


def largest_products(X: Sparse, Y: Sparse, k: int, task: str | None = None) -> Array:
    """For each row of X, the numbers of the k rows of Y with the largest products. -1 pads a list.

    All entries are at least 0. A row reads the lists of its rarest columns, and stops after 4,000
    entries. So the time grows with the rows and not with the pairs, and what only common columns
    have in common can be missed.
    """
    if X.shape[1] != Y.shape[1]:
        raise ValueError(f"Rows of {X.shape[1]} and of {Y.shape[1]} columns cannot be compared.")
    lists, found = Y.tocsc(), np.full((X.shape[0], k), -1, np.int32)

    def find(rows: slice) -> None:
        ends, sums = X.indptr[rows.start : rows.stop + 1], np.zeros(Y.shape[0], np.float32)
        _walk(ends, X.indices, X.data, lists.indptr, lists.indices, lists.data, sums, found[rows])

    thread_map(find, blocks(X.shape[0], _ROWS_AT_A_TIME), task)
    return found


@compiled
def _walk(
    ends: Array,
    columns: Array,
    x: Array,
    list_ends: Array,
    members: Array,
    y: Array,
    sums: Array,
    found: Array,
) -> None:
    touched, costs = np.empty(_BUDGET, np.int32), np.empty(found.shape[1])
    for i in range(len(found)):
        own, count = columns[ends[i] : ends[i + 1]], 0
        starts, lengths = list_ends[own], list_ends[own + 1] - list_ends[own]
        for p in np.argsort(lengths):
            value = x[ends[i] + p]
            for q in range(starts[p], starts[p] + min(lengths[p], _BUDGET - count)):
                sums[members[q]] += value * y[q]
                touched[count], count = members[q], count + 1
        costs[:], worst = 0, 0.0
        for row in touched[:count]:
            if -sums[row] < worst:
                worst = insert_sorted(costs, found[i], -sums[row], row)
            sums[row] = 0
