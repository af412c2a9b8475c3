"""Sparse kernels between the columns of a sparse, non-negative matrix."""

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Sparse, compact, evenly_spaced, reciprocal, scale_rows
from nearkin.runtime.jit import compiled
from nearkin.runtime.threads import thread_map

_BLOCK_WORK = 1 << 22
_SAMPLE = 400


def cooccurrence(X: Sparse, row_weights: Array, most_entries: int) -> Sparse:
    """X' diag(row_weights) X in float32.

    If that has more than about `most_entries`, those of least cosine are dropped.
    """
    X = compact(scale_rows(X, np.sqrt(row_weights)))
    columns = X.T.tocsr()
    inverse_norms = reciprocal(np.sqrt((columns * columns).sum(axis=1))).astype(np.float32)
    # The products that each row of the result takes, which bound its entries.
    work = (columns > 0) @ np.diff(X.indptr).astype(np.float64)

    least = 0.0
    if np.minimum(work, len(work)).sum() > most_entries:
        rows = evenly_spaced(np.argsort(work, kind="stable"), _SAMPLE + 2)[1:-1]
        sample = rescaled(columns[rows] @ X, inverse_norms[rows], inverse_norms).data
        kept_share = most_entries * len(rows) / (max(len(sample), 1) * len(work))
        least = min(np.quantile(sample, 1 - kept_share), 0.5) if kept_share < 1 else 0.0

    def product(rows: slice) -> Sparse:
        block = columns[rows] @ X
        if least:
            floors = least * reciprocal(inverse_norms[rows])
            _drop_below(block.indptr, block.indices, block.data, floors, inverse_norms)
            kept = slice(block.indptr[-1])
            entries = block.data[kept].copy(), block.indices[kept].copy(), block.indptr
            return sparse.csr_array(entries, block.shape)
        return block

    parts = thread_map(product, even_work(work, _BLOCK_WORK), "Counting pairs")
    return _stacked(parts)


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
    return sparse.csr_array((data, K.indices, K.indptr), K.shape)


def tanimoto(C: Sparse) -> Sparse:
    """C_ij / (C_ii + C_jj - C_ij), from inner products C."""
    sizes = C.diagonal()
    union = sizes.repeat(np.diff(C.indptr))
    union += sizes[C.indices]
    union -= C.data
    return sparse.csr_array((np.divide(C.data, union, out=union), C.indices, C.indptr), C.shape)


@compiled
def _drop_below(indptr: Array, indices: Array, data: Array, floors: Array, scales: Array) -> None:
    """Keep, at the front of the arrays, the entries with data * scales[column] > floors[row]."""
    kept, start = 0, 0
    for i in range(len(floors)):
        for p in range(start, indptr[i + 1]):
            indices[kept], data[kept] = indices[p], data[p]
            kept += data[p] * scales[indices[p]] > floors[i]
        start, indptr[i + 1] = indptr[i + 1], kept


@compiled
def _rescale(
    indptr: Array, indices: Array, data: Array, left: Array, right: Array, out: Array
) -> None:
    for i in range(len(left)):
        for p in range(indptr[i], indptr[i + 1]):
            out[p] = data[p] * (left[i] * right[indices[p]])
