"""Products of sparse rows: the largest, from an inverted index, and those of listed rows."""

import numpy as np

from nearkin.numerics.arrays import Array, Sparse
from nearkin.numerics.neighbors.exact import insert_sorted
from nearkin.runtime.jit import compiled
from nearkin.runtime.threads import blocks, thread_map

_ROWS_AT_A_TIME = 2000


def largest_products(
    X: Sparse,
    postings: Sparse,
    k: int,
    budget: int,
    among: Array | None = None,
    task: str | None = None,
) -> Array:
    """For each row of X, the numbers of the k rows of Y with the largest products. -1 pads a list.

    `postings` is the transpose of Y, and `among` flags the rows of Y that may be listed. All
    entries are positive. A row reads the lists of its rarest columns first, and stops after
    `budget` entries. That bounds its time, but can miss what has only common columns in common.
    """
    d, m = postings.shape
    if X.shape[1] != d or (among is not None and among.shape != (m,)):
        raise ValueError(f"Rows of {X.shape[1]} and of {d} columns cannot be compared.")
    found, flags = np.full((X.shape[0], k), -1, np.int32), np.empty(0, bool)
    lists = postings.indptr, postings.indices, postings.data, flags if among is None else among

    def find(rows: slice) -> None:
        ends, sums = X.indptr[rows.start : rows.stop + 1], np.zeros(m, np.float32)
        _walk((ends, X.indices, X.data), lists, budget, sums, found[rows])

    thread_map(find, blocks(X.shape[0], _ROWS_AT_A_TIME), task)
    return found


def listed_products(X: Sparse, left: Array, Y: Sparse, right: Array) -> Array:
    """The (n, a, b) products of the rows X[left[i]] with the rows Y[right[i]].

    `left` is (n, a) and `right` is (n, b). The row number -1 stands for a row of zeros.
    """
    is_inside = left.max(initial=-1) < X.shape[0] and right.max(initial=-1) < Y.shape[0]
    if X.shape[1] != Y.shape[1] or len(left) != len(right) or not is_inside:
        raise ValueError("The lists do not match the rows.")
    out, spread = np.zeros((*left.shape, right.shape[1])), np.zeros(X.shape[1], np.float32)
    first, second = ((Z.indptr, Z.indices, Z.data) for Z in (X, Y))
    _multiply(first, left.astype(np.intp), second, right.astype(np.intp), spread, out)
    return out


@compiled
def _walk(
    X: tuple[Array, ...], lists: tuple[Array, ...], budget: int, sums: Array, found: Array
) -> None:
    (ends, columns, x), (list_ends, members, y, among) = X, lists
    touched, costs = np.empty(budget, np.int32), np.empty(found.shape[1])
    for i in range(len(found)):
        own, count = columns[ends[i] : ends[i + 1]], 0
        starts, lengths = list_ends[own], list_ends[own + 1] - list_ends[own]
        for p in np.argsort(lengths):
            value = x[ends[i] + p]
            for q in range(starts[p], starts[p] + lengths[p]):
                if count == budget:
                    break
                if not len(among) or among[members[q]]:
                    sums[members[q]] += value * y[q]
                    touched[count], count = members[q], count + 1
        costs[:], worst = 0, 0.0
        for row in touched[:count]:
            if -sums[row] < worst:
                worst = insert_sorted(costs, found[i], -sums[row], row)
            sums[row] = 0


@compiled
def _multiply(
    X: tuple[Array, ...], left: Array, Y: tuple[Array, ...], right: Array, spread: Array, out: Array
) -> None:
    """Each row of X is spread over a dense array, in which the rows of Y look their columns up."""
    (x_ends, x_columns, x), (y_ends, y_columns, y) = X, Y
    for i in range(len(left)):
        for a, row in enumerate(left[i]):
            if row < 0:
                continue
            for p in range(x_ends[row], x_ends[row + 1]):
                spread[x_columns[p]] += x[p]
            for b, other in enumerate(right[i]):
                total = 0.0
                if other >= 0:
                    for q in range(y_ends[other], y_ends[other + 1]):
                        total += spread[y_columns[q]] * y[q]
                out[i, a, b] = total
            for p in range(x_ends[row], x_ends[row + 1]):
                spread[x_columns[p]] = 0
