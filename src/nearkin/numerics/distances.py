"""Squared Euclidean and L1 distances from a block of rows to a fixed set of rows."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from nearkin.numerics.arrays import Array, Rows, dense, same_format, squared_norms
from nearkin.numerics.outliers import median_row
from nearkin.runtime.jit import compiled, compiled_unless_brief
from nearkin.runtime.memory import CACHE_BLOCK
from nearkin.runtime.threads import blocks, thread_map

BlockFunction = Callable[[Rows], Array]
"""Maps a block of b rows to a new (b, m) array. What it needs of the m rows is prepared once."""

_TILE = 128  # rows of Y that the L1 loop keeps in cache at a time
_CENTRE_ROWS = 31  # any point amid the rows will do

# A squared distance below this share of |x|^2 + |y|^2 has lost too many digits to cancellation. It
# keeps about 9 in float64 and 3 in float32. The keys are the bytes in a float.
_CANCELLED = {8: 1e-6, 4: 1e-4}


def fill_blocks(function: BlockFunction, X: Rows, width: int, inner_width: int = 0) -> Array:
    """Stack `function` of each block of X's rows, with the blocks spread over threads.

    The result has `width` columns. Give `inner_width` if the function works on more than that.
    """
    out = np.empty((X.shape[0], width))

    def fill(rows: slice) -> None:
        out[rows] = function(X[rows])

    # A product needs tall blocks to repay packing its other factor, the more so for long rows.
    height = max(CACHE_BLOCK // max(width, inner_width, 1), min(X.shape[1], 256))
    thread_map(fill, blocks(X.shape[0], height))
    return out


def products_with(Y: Rows) -> BlockFunction:
    """X -> X Y'."""
    transposed = Y.T.tocsr() if sparse.issparse(Y) else Y.T
    return lambda X: dense(X @ transposed)


def centring_on(Y: Rows) -> Callable[[Rows], Rows]:
    """X -> X - c, for a point c amid the rows of Y, which no outlier can move.

    Sparse rows stay sparse, since c is 0 in all columns but those that most rows fill.
    """
    centre = median_row(Y, _CENTRE_ROWS)
    if not sparse.issparse(Y):
        return lambda X: dense(X) - centre.astype(np.result_type(X.dtype, Y.dtype, np.float32))
    row = sparse.csr_array(centre[None])
    return lambda X: same_format(X, Y) - row[np.zeros(X.shape[0], np.intp)] if row.nnz else X


def squared_distances_to(Y: Rows) -> BlockFunction:
    """X -> |x - y|^2, as |x|^2 + |y|^2 - 2 x'y through one matrix product.

    That sum cancels for rows that are near each other and far from the origin. So the rows are
    centred first, and any pair that still cancels is measured again from its differences.
    """
    centred = centring_on(Y)
    moved = centred(Y)
    products, norms = products_with(moved), squared_norms(moved)

    def block(X: Rows) -> Array:
        X = same_format(X, Y)
        out = np.ascontiguousarray(products(moved := centred(X)))
        rows, columns = _to_distances(out, squared_norms(moved), norms, _CANCELLED[out.itemsize])
        out[rows, columns] = paired_squared_distances(X, rows, Y, columns)
        return out

    return block


def paired_squared_distances(X: Rows, rows: Array, Y: Rows, columns: Array) -> Array:
    """|X[rows[p]] - Y[columns[p]]|^2 for each p, from the differences, so that nothing cancels."""
    if X.shape[1] != Y.shape[1]:
        raise ValueError(f"Rows of {X.shape[1]} and of {Y.shape[1]} columns cannot be compared.")
    if not sparse.issparse(Y):
        return _paired_squared_distances(X, rows, Y, columns)
    out, row_length = np.empty(len(rows)), max(X.nnz // max(X.shape[0], 1), Y.nnz // Y.shape[0], 1)
    for part in blocks(len(rows), CACHE_BLOCK // row_length):
        out[part] = squared_norms(X[rows[part]] - Y[columns[part]])
    return out


def batched_squared_distances(A: Array, a: Array, B: Array, b: Array) -> Array:
    """Entry i holds |x - y|^2 between the rows `a[i]` of A and the rows `b[i]` of B."""
    is_inside = 0 <= a.min() <= a.max() < len(A) and 0 <= b.min() <= b.max() < len(B)
    if not is_inside or len(a) != len(b) or A.shape[1] != B.shape[1]:
        raise ValueError("The lists do not match the rows.")
    out = np.empty((len(a), a.shape[1], b.shape[1]))
    _batched_squared_distances(A, a, B, b, out)
    return out


def euclidean_matrix(X: Array, Y: Array) -> Array:
    """All distances between two sets of short vectors, from their differences.

    Unlike the product form, this is exactly symmetric and exactly 0 between copies.
    """
    return fill_blocks(lambda block: cdist(block, Y), X, len(Y))


def l1_distances_to(Y: Rows, dtype: type = np.float64) -> BlockFunction:
    """X -> sum |x - y|. `dtype` is for dense rows."""
    m, d = Y.shape
    if sparse.issparse(Y):
        by_column, lengths = Y.tocsc(), np.asarray(abs(Y).sum(axis=1))

        def sparse_block(X: Rows) -> Array:
            if X.format != "csr" or X.shape[1] != d:
                raise ValueError(f"Expected sparse rows of {d} columns; got {X!r}.")
            out: Array = np.add.outer(abs(X).sum(axis=1), lengths)
            Yc = by_column
            _l1_sparse(X.indptr, X.indices, X.data, Yc.indptr, Yc.indices, Yc.data, out)
            return np.asarray(np.maximum(out, 0, out=out))

        return sparse_block

    padded = np.pad(Y.astype(dtype, copy=False), ((0, -m % _TILE), (0, -d % 4)))
    tiles = np.ascontiguousarray(padded.reshape(-1, _TILE, padded.shape[1]).transpose(0, 2, 1))

    def block(X: Rows) -> Array:
        n = len(X)
        rows: Array = np.zeros((n + n % 2, tiles.shape[1]), dtype)
        out: Array = np.empty((n + n % 2, m), dtype)
        rows[:n, :d] = X
        _l1_dense(rows, tiles, out)
        return out[:n]

    return block


@compiled_unless_brief(lambda out, *_: out.size)
def _to_distances(out: Array, x_norms: Array, y_norms: Array, least: float) -> tuple[Array, Array]:
    """Turn products into squared distances in place, and list those that have cancelled.

    Two rows that are near each other have like norms, so each row has one threshold.
    """
    counts = np.zeros(len(out), np.intp)
    for i in range(out.shape[0]):
        threshold, count = 2 * least * x_norms[i], 0
        for j in range(out.shape[1]):
            out[i, j] = max(x_norms[i] + y_norms[j] - 2.0 * out[i, j], 0.0)
            count += out[i, j] < threshold
        counts[i] = count
    rows, columns, p = np.repeat(np.arange(len(out)), counts), np.zeros(counts.sum(), np.intp), 0
    for i in range(out.shape[0]):
        threshold, stop = 2 * least * x_norms[i], p + counts[i]
        for j in range(out.shape[1]):
            if p == stop:
                break
            if out[i, j] < threshold:
                columns[p], p = j, p + 1
    return rows, columns


@compiled_unless_brief(lambda X, rows, *_: len(rows) * X.shape[1])
def _paired_squared_distances(X: Array, rows: Array, Y: Array, columns: Array) -> Array:
    out = np.empty(len(rows))
    for p in range(len(rows)):
        x, y, total = X[rows[p]], Y[columns[p]], 0.0
        for k in range(len(x)):
            total += (np.float64(x[k]) - np.float64(y[k])) ** 2
        out[p] = total
    return out


@compiled
def _batched_squared_distances(A: Array, a: Array, B: Array, b: Array, out: Array) -> None:
    """Each list is moved to one of its own rows, so that the products do not cancel."""
    left, right = np.empty((a.shape[1], A.shape[1])), np.empty((b.shape[1], B.shape[1]))
    left_norms, right_norms = np.empty(len(left)), np.empty(len(right))
    for i in range(len(out)):
        _gather_moved(A, a[i], B[b[i, 0]], left, left_norms)
        _gather_moved(B, b[i], B[b[i, 0]], right, right_norms)
        np.dot(left, right.T, out[i])
        _to_distances(out[i], left_norms, right_norms, 0.0)


@compiled
def _gather_moved(X: Array, rows: Array, origin: Array, out: Array, norms: Array) -> None:
    for p in range(len(rows)):
        row, total = X[rows[p]], 0.0
        for k in range(len(origin)):
            out[p, k] = row[k] - origin[k]
            total += out[p, k] ** 2
        norms[p] = total


@compiled_unless_brief(lambda X, tiles, _: len(X) * tiles.size // 2)
def _l1_dense(X: Array, tiles: Array, out: Array) -> None:
    """Two rows by four features a step. The inner loop runs along a tile, and so vectorises."""
    first, second = np.empty(_TILE, out.dtype), np.empty(_TILE, out.dtype)
    for t in range(len(tiles)):
        tile = tiles[t]
        start = t * _TILE
        for i in range(0, len(X), 2):
            first[:] = 0.0
            second[:] = 0.0
            for k in range(0, X.shape[1], 4):
                a0, a1, a2, a3 = X[i, k], X[i, k + 1], X[i, k + 2], X[i, k + 3]
                b0, b1, b2, b3 = X[i + 1, k], X[i + 1, k + 1], X[i + 1, k + 2], X[i + 1, k + 3]
                for j in range(_TILE):
                    y0, y1, y2, y3 = tile[k, j], tile[k + 1, j], tile[k + 2, j], tile[k + 3, j]
                    first[j] += abs(a0 - y0) + abs(a1 - y1) + abs(a2 - y2) + abs(a3 - y3)
                    second[j] += abs(b0 - y0) + abs(b1 - y1) + abs(b2 - y2) + abs(b3 - y3)
            upper, lower = out[i, start : start + _TILE], out[i + 1, start : start + _TILE]
            for j in range(len(upper)):
                upper[j] = first[j]
                lower[j] = second[j]


@compiled
def _l1_sparse(
    x_ptr: Array, x_col: Array, x: Array, y_ptr: Array, y_row: Array, y: Array, out: Array
) -> None:
    """Correct |x|_1 + |y|_1 at the columns that both rows use."""
    for i in range(len(x_ptr) - 1):
        for p in range(x_ptr[i], x_ptr[i + 1]):
            for q in range(y_ptr[x_col[p]], y_ptr[x_col[p] + 1]):
                out[i, y_row[q]] += abs(x[p] - y[q]) - abs(x[p]) - abs(y[q])
