"""Array types, and the few operations that differ between dense and sparse rows."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = Any
"""A `scipy.sparse.csr_array`."""
Rows: TypeAlias = Any
"""An (n, d) `Array` or `Sparse`."""

EPS = float(np.finfo(np.float64).eps)

_HASHED_CELLS = 1 << 15  # a block whose temporaries stay in cache


def dense(X: Rows) -> Array:
    """`X` as a NumPy array."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def squared_norms(X: Rows) -> Array:
    """The squared length of each row."""
    return np.asarray((X * X).sum(axis=1) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X))


def scale_rows(X: Rows, factors: Array) -> Rows:
    """Multiply row i by `factors[i]`."""
    return sparse.diags_array(factors) @ X if sparse.issparse(X) else X * factors[:, None]


def reciprocal(values: Array) -> Array:
    """1 / values, and 0 where a value is 0."""
    return np.asarray(np.divide(1.0, values, out=np.zeros(values.shape), where=values != 0))


def unit_rows(X: Rows) -> Rows:
    """Scale each row to length 1. A row of zeros stays as it is."""
    return scale_rows(X, reciprocal(np.sqrt(squared_norms(X))))


def evenly_spaced(X: Rows, size: int) -> Rows:
    """At most `size` evenly spaced rows."""
    n = X.shape[0]
    return X if n <= size else X[np.linspace(0, n - 1, size).astype(np.intp)]


def snapped(X: Array) -> Array:
    """X less its first row, rounded to 30 bits of a typical row's largest value.

    The same data in other units differs by rounding error once it is scaled. That would be enough
    to break ties between neighbours differently, and this removes it.
    """
    X = X - X[0]
    sizes = abs(X).max(axis=1)
    size = np.median(sizes) or sizes.max()
    bits = 30 - np.frexp(1.2345 * size)[1]  # the factor keeps a size of 1 off the edge
    return np.asarray(np.ldexp(np.ldexp(X, bits).round(), -bits))


def stack_rows(parts: Sequence[Rows]) -> Rows:
    """Put blocks of rows under one another."""
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)


def same_format(X: Rows, like: Rows) -> Rows:
    """`X`, sparse if `like` is sparse and dense if it is not."""
    return sparse.csr_array(X) if sparse.issparse(like) else dense(X)


def compact(X: Sparse) -> Sparse:
    """The same matrix in float32, with 32-bit indices."""
    X = sparse.csr_array(X)
    indices, indptr = sparse.safely_cast_index_arrays(X, np.int32)
    return sparse.csr_array((X.data.astype(np.float32, copy=False), indices, indptr), X.shape)


def with_values(X: Sparse, values: Array) -> Sparse:
    """Other values in the places that X stores, sharing its index arrays."""
    return sparse.csr_array((values, X.indices, X.indptr), X.shape)


def from_lists(columns: Array, values: Array, width: int) -> Sparse:
    """The (n, width) matrix whose row i has values[i] at columns[i]. Both are (n, k)."""
    n, k = columns.shape
    return sparse.csr_array((values.ravel(), columns.ravel(), k * np.arange(n + 1)), (n, width))


def indicators(codes: Array, n_classes: int) -> Sparse:
    """The (n, n_classes) matrix with a 1 at each row's class."""
    n = len(codes)
    if n and not 0 <= codes.min() <= codes.max() < n_classes:  # SciPy would not check
        raise ValueError(f"Class numbers must lie below {n_classes}.")
    return sparse.csr_array((np.ones(n), codes, np.arange(n + 1)), shape=(n, n_classes))


def group_means(X: Array, codes: Array, n_groups: int = 0) -> Array:
    """The mean of the rows with each code, for at least `n_groups` codes. 0 for an unused one."""
    counts = np.bincount(codes, minlength=n_groups)
    return np.asarray(indicators(codes, len(counts)).T @ X / np.maximum(counts, 1)[:, None])


def turns(groups: Array) -> Array:
    """For each row, how many of its group come before it."""
    order = np.argsort(groups, kind="stable")
    turn = np.empty_like(order)
    turn[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return turn


def row_hashes(X: Rows) -> Array:
    """A 64-bit hash of each row's values, the same for dense and sparse rows of any dtype.

    It is the sum of a hash of each non-zero value and its column. Saved models hold these hashes,
    so the function must not change.
    """
    if sparse.issparse(X):
        totals = np.r_[np.uint64(0), _cell_hashes(X.data, X.indices).cumsum()]
        return np.asarray(np.diff(totals[X.indptr]))
    X = np.asarray(X)
    out, columns = np.empty(len(X), np.uint64), np.arange(X.shape[1])
    height = max(_HASHED_CELLS // max(X.shape[1], 1), 1)
    for start in range(0, len(X), height):
        out[start : start + height] = _cell_hashes(X[start : start + height], columns).sum(axis=1)
    return out


def _cell_hashes(values: Array, columns: Array) -> Array:
    """SplitMix64's finaliser (Steele, Lea and Flood 2014), on a value's bits and its column."""
    bits = values.astype(np.float64).view(np.uint64)
    bits += (columns.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return np.asarray(bits * (values != 0))


def distinct_rows(X: Rows) -> tuple[Array, Array]:
    """Find duplicates: `X[first]` are the distinct rows in order, and `X[first][inverse]` is X."""
    _, first, inverse = np.unique(row_hashes(X), return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


def capped(weights: Array) -> Array:
    """Weights of at most ten times their median, so that no one row's error stands for all."""
    return np.asarray(np.minimum(weights, 10 * np.median(weights)))


def rms_radius(F: Array) -> float:
    """The root mean square distance of the rows from their mean, or 1 if that is 0."""
    return float(np.sqrt(F.var(axis=0).sum())) or 1.0


def content_order(X: Rows) -> Array:
    """An order of the rows that follows from their values alone, in whatever units."""
    sizes = dense(abs(X).max(axis=0)).ravel().astype(float)
    return np.argsort(X @ (np.sin(np.arange(1, X.shape[1] + 1) ** 2) * reciprocal(sizes)))
