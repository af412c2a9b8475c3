"""Sparse kernels between the columns of a sparse, non-negative matrix."""

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import (
    Array,
    Sparse,
    compact,
    evenly_spaced,
    reciprocal,
    scale_rows,
    with_values,
)
from nearkin.runtime.jit import compiled
from nearkin.runtime.threads import thread_map

_BLOCK_WORK = 1 << 22
_SAMPLE = 400


def cooccurrence(
    X: Sparse, row_weights: Array, most_entries: int, wanted: Array | None = None
) -> Sparse:
    """X' diag(row_weights) X in float32. Rows that are not `wanted` hold only their diagonal.

    If the whole has more than about `most_entries`, those of least cosine are dropped.
    """
    X = compact(scale_rows(X, np.sqrt(row_weights)))
    columns = X.T.tocsr()
    squares = np.bincount(X.indices, X.data**2, X.shape[1])
    inverse_norms = reciprocal(np.sqrt(squares)).astype(np.float32)
    # The products that each row of the result takes, which bound its entries.
    lengths = np.diff(X.indptr)
    work = np.bincount(X.indices, lengths.repeat(lengths), X.shape[1])

    least = 0.0
    if np.minimum(work, len(work)).sum() > most_entries:
        rows = evenly_spaced(np.argsort(work, kind="stable"), _SAMPLE + 2)[1:-1]
        sample = rescaled(columns[rows] @ X, inverse_norms[rows], inverse_norms).data
        kept_share = most_entries * len(rows) / (max(len(sample), 1) * len(work))
        least = min(np.quantile(sample, 1 - kept_share), 0.5) if kept_share < 1 else 0.0
    floors = least * reciprocal(inverse_norms)
    wanted = np.ones(len(work), bool) if wanted is None else wanted
    work = np.where(wanted, work, 1)

    def product(rows: slice) -> Sparse:
        room = int(np.minimum(work[rows], len(work)).sum()) + 1
        data, indices = np.empty(room, np.float32), np.empty(room, np.int32)
        ends = np.zeros(rows.stop - rows.start + 1, np.int32)
        _products(
            columns.indptr, columns.indices, columns.data, X.indptr, X.indices, X.data,
            rows.start, wanted, floors, inverse_norms, ends, indices, data,
        )  # fmt: skip
        return sparse.csr_array((data, indices, ends), (len(ends) - 1, len(work)))

    return _stacked(thread_map(product, even_work(work, _BLOCK_WORK), "Counting pairs"))


def _stacked(parts: list[Sparse]) -> Sparse:
    """`sparse.vstack`, on threads: most of its time goes into touching fresh memory."""
    starts = np.cumsum([0, *(part.nnz for part in parts)])
    data, indices = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)

    def copy(i: int) -> None:
        position = slice(starts[i], starts[i + 1])
        data[position], indices[position] = parts[i].data, parts[i].indices

    thread_map(copy, range(len(parts)))
    ends = [part.indptr[1:] + start for part, start in zip(parts, starts, strict=False)]
    indptr = np.concatenate([[0], *ends]).astype(np.int32)
    return sparse.csr_array((data, indices, indptr), (len(indptr) - 1, parts[0].shape[1]))


def even_work(work: Array, each: float) -> list[slice]:
    """Cut rows into runs that each hold about `each` of their `work`."""
    ends = np.flatnonzero(np.diff(np.cumsum(work) // each)) + 1
    return list(map(slice, [0, *ends], [*ends, len(work)]))


def rescaled(K: Sparse, left: Array, right: Array) -> Sparse:
    """diag(left) K diag(right), sharing K's index arrays."""
    data = np.empty_like(K.data)

    def fill(rows: slice) -> None:
        _rescale(K.indptr[rows.start : rows.stop + 1], K.indices, K.data, left[rows], right, data)

    thread_map(fill, even_work(np.diff(K.indptr), _BLOCK_WORK))
    return with_values(K, data)


def tanimoto(C: Sparse) -> Sparse:
    """C_ij / (C_ii + C_jj - C_ij), from inner products C."""
    sizes = C.diagonal()
    union = sizes.repeat(np.diff(C.indptr))
    union += sizes[C.indices]
    union -= C.data
    return with_values(C, np.divide(C.data, union, out=union))


@compiled
def _products(
    c_ptr: Array,
    c_row: Array,
    c_value: Array,
    x_ptr: Array,
    x_column: Array,
    x_value: Array,
    first: int,
    wanted: Array,
    floors: Array,
    scales: Array,
    ends: Array,
    indices: Array,
    data: Array,
) -> None:
    """The rows of X'X from `first` on, with the entries whose value * scales[j] > floors[i]."""
    totals, touched = np.zeros(len(scales), np.float32), np.empty(len(scales) + 1, np.uint32)
    kept, least = 0, np.finfo(np.float32).tiny  # so that a touched total is never 0
    for i in range(first, first + len(ends) - 1):
        count = 0
        if wanted[i]:
            for p in range(c_ptr[i], c_ptr[i + 1]):
                row = slice(x_ptr[c_row[p]], x_ptr[c_row[p] + 1])
                columns, values, factor = x_column[row], x_value[row], c_value[p]
                for q in range(len(columns)):
                    j = np.uint32(columns[q])
                    touched[count] = j
                    count += totals[j] == 0
                    totals[j] += max(factor * values[q], least)
        else:
            touched[0], count = i, 1
            for p in range(c_ptr[i], c_ptr[i + 1]):
                totals[i] += c_value[p] * c_value[p]
        for j in touched[:count]:
            indices[kept], data[kept] = j, totals[j]
            kept += totals[j] * scales[j] > floors[i]
            totals[j] = 0
        ends[i - first + 1] = kept


@compiled
def _rescale(
    indptr: Array, indices: Array, data: Array, left: Array, right: Array, out: Array
) -> None:
    for i in range(len(left)):
        for p in range(indptr[i], indptr[i + 1]):
            out[p] = data[p] * (left[i] * right[indices[p]])
