"""The three sums over columns from which the learned kernel is made, and their gradients.

Each row has three sets of features, u, v and w, with their own slopes. For two rows,

    l1      = sum over the columns of |u - u'|
    squares = sum over the columns of (v - v')^2
    inner   = sum over the columns of w w'

A category counts as one-hot columns whose heights are its features, but is compared by its codes.
All numbers of a vector share one slope, and have no warp.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.numerics.arrays import Array, Rows, same_format, squared_norms
from nearkin.numerics.distances import l1_distances_to, products_with
from nearkin.numerics.learned.columns import BINS, Encoded
from nearkin.runtime.jit import compiled, compiled_unless_brief


class Features(NamedTuple):
    """u, v and w of n rows, by type of column.

    `numbers` and `levels` have the shape (3, columns, n), and `slopes` (3, len(vectors)).
    """

    numbers: Array
    levels: Array
    codes: Array
    slopes: Array
    vectors: tuple[Rows, ...]

    def only(self, column: int) -> "Features":
        """Those of one typed column."""
        starts = np.cumsum([0, self.numbers.shape[1], len(self.codes)])
        number, level, vector = (slice(max(column - s, 0), max(column - s + 1, 0)) for s in starts)
        return Features(
            self.numbers[:, number],
            np.ascontiguousarray(self.levels[:, level]),
            self.codes[level],
            self.slopes[:, vector],
            self.vectors[vector],
        )


class Terms(NamedTuple):
    """Three (n, m) matrices: the sums above, or the gradients of a loss in them."""

    l1: Array
    squares: Array
    inner: Array


def warp(rows: Encoded, heights: Array, dtype: type) -> Features:
    """The features under (copies, columns, BINS) heights.

    A number's feature rises by a bin's height across that bin, so it is monotone and piecewise
    linear. It is 0 in the middle of its range. A level's feature is the height of its bin.
    """
    first_level, first_vector = _type_starts(rows)
    starts = heights.cumsum(axis=2) - heights
    starts -= heights.sum(axis=2, keepdims=True) / 2
    starts[:, first_level:] = 0
    values: Array = np.empty((len(heights), *rows.bins.shape), dtype)
    _interpolate(rows.bins, rows.fractions, starts, heights, values)
    return Features(
        values[:, :first_level],
        np.ascontiguousarray(values[:, first_level:first_vector]),
        rows.codes,
        heights[:, first_vector:, 0].astype(dtype),
        tuple(vector.astype(dtype, copy=False) for vector in rows.vectors),
    )


def terms_to(B: Features) -> Callable[[Features], Terms]:
    """The function from some rows' features to their terms with the rows of B."""
    dtype, m = B.numbers.dtype.type, B.numbers.shape[2]
    l1_to = l1_distances_to(B.numbers[0].T, dtype) if B.numbers.size else None
    # One product gives |v|^2 + |v'|^2 - 2 v.v'.
    right = np.vstack([-2 * B.numbers[1], np.ones(m, dtype), squared_norms(B.numbers[1].T)])
    to_vectors = [_vector_terms_to(V) for V in B.vectors]

    def terms(A: Features) -> Terms:
        (u, v, w), n = A.numbers, A.numbers.shape[2]
        if l1_to is None:
            found = Terms(*np.zeros((3, n, m), dtype))
        else:
            left = np.vstack([v, squared_norms(v.T), np.ones(n, dtype)])
            found = Terms(l1_to(u.T), left.T @ right, w.T @ B.numbers[2])
        if len(A.codes):
            _add_categories(A.codes, A.levels, B.codes, B.levels, *found)
        for slopes, V, unweighted in zip(A.slopes.T, A.vectors, to_vectors, strict=True):
            _add_scaled(*unweighted(V), slopes.copy(), *found)
        return found

    return terms


def batched_terms(A: Features, a: Array, B: Features, b: Array) -> Terms:
    """Many small terms: entry i is between the rows `a[i]` of A and the rows `b[i]` of B."""
    found = Terms(*np.zeros((3, len(a), a.shape[1], b.shape[1]), A.numbers.dtype))
    _add_numbers_and_categories(*_gathered(A, a), *_gathered(B, b), *found)
    for slopes, V, W in zip(A.slopes.T, A.vectors, B.vectors, strict=True):
        for rows, others, *terms in zip(a, b, *found, strict=True):
            _add_scaled(*_vector_terms_to(W[others])(V[rows]), slopes.copy(), *terms)
    return found


def height_gradients(rows: Encoded, F: Features, by: Terms) -> Array:
    """The (3, columns, BINS) gradient in the heights, from symmetric gradients `by` the terms.

    F holds the features of the rows, and the terms are those of the rows with one another.
    """
    first_level, first_vector = _type_starts(rows)
    by_value = np.zeros((3, *rows.bins.shape), F.numbers.dtype)
    u, v, w = F.numbers
    _l1_gradient(np.ascontiguousarray(u), by.l1, by_value[0])
    by_value[1, :first_level] = 4 * (v * by.squares.sum(axis=0) - v @ by.squares)
    by_value[2, :first_level] = 2 * w @ by.inner
    if len(F.codes):
        by_value[:, first_level:first_vector] = _category_gradients(F.codes, F.levels, *by)

    within, whole = np.zeros((2, 3, len(rows.bins), BINS))
    _sum_by_bin(rows.bins, rows.fractions, by_value, within, whole)
    total = whole.sum(axis=2, keepdims=True)
    within[:, :first_level] += (total / 2 - whole.cumsum(axis=2))[:, :first_level]

    for i, V in enumerate(F.vectors):
        slopes = [1, 2 * F.slopes[1, i], 2 * F.slopes[2, i]]
        sums = list(map(np.vdot, by, _vector_terms_to(V)(V)))
        within[:, first_vector + i, 0] = np.multiply(slopes, sums)
    return np.asarray(within)


def _vector_terms_to(W: Rows) -> Callable[[Rows], Terms]:
    """The terms of vectors with the rows of W, at slopes of 1."""
    l1_to, products_to, norms = l1_distances_to(W, W.dtype.type), products_with(W), squared_norms(W)

    def terms(V: Rows) -> Terms:
        V = same_format(V, W)
        inner = np.ascontiguousarray(products_to(V))
        return Terms(l1_to(V), squared_norms(V)[:, None] + norms - 2 * inner, inner)

    return terms


def _gathered(F: Features, lists: Array) -> tuple[Array, Array, Array]:
    """The numbers, levels and codes of each list of rows, with the lists on the first axis."""
    numbers, levels, codes = (np.moveaxis(part[..., lists], -2, 0).copy() for part in F[:3])
    return numbers, levels, codes


def _type_starts(rows: Encoded) -> tuple[int, int]:
    first_vector = len(rows.bins) - len(rows.vectors)
    return first_vector - len(rows.codes), first_vector


@compiled_unless_brief(lambda *arrays: arrays[-1].size)
def _interpolate(bins: Array, fractions: Array, starts: Array, heights: Array, out: Array) -> None:
    for k in range(len(out)):
        for c in range(len(bins)):
            for i in range(bins.shape[1]):
                b = bins[c, i]
                out[k, c, i] = starts[k, c, b] + fractions[c, i] * heights[k, c, b]


@compiled
def _sum_by_bin(bins: Array, fractions: Array, values: Array, within: Array, whole: Array) -> None:
    for k in range(3):
        for c in range(len(bins)):
            for i in range(bins.shape[1]):
                within[k, c, bins[c, i]] += values[k, c, i] * fractions[c, i]
                whole[k, c, bins[c, i]] += values[k, c, i]


@compiled_unless_brief(lambda codes, *arrays: len(codes) * arrays[-1].size)
def _add_categories(
    a_codes: Array, A: Array, b_codes: Array, B: Array, l1: Array, squares: Array, inner: Array
) -> None:
    for i in range(a_codes.shape[1]):
        l1_row, squares_row, inner_row = l1[i], squares[i], inner[i]
        for c in range(len(a_codes)):
            code, u, v, w = a_codes[c, i], A[0, c, i], A[1, c, i], A[2, c, i]
            codes, us, vs = b_codes[c], B[0, c], B[1, c]
            for j in range(len(codes)):
                differs = np.float32(codes[j] != code)
                l1_row[j] += differs * (u + us[j])
                squares_row[j] += differs * (v * v + vs[j] * vs[j])
                inner_row[j] += (np.float32(1) - differs) * (w * w)


@compiled
def _add_numbers_and_categories(
    a_numbers: Array,
    a_levels: Array,
    a_codes: Array,
    b_numbers: Array,
    b_levels: Array,
    b_codes: Array,
    l1: Array,
    squares: Array,
    inner: Array,
) -> None:
    for q in range(len(l1)):
        A, B = a_numbers[q], b_numbers[q]
        for i in range(A.shape[2]):
            l1_row, squares_row, inner_row = l1[q, i], squares[q, i], inner[q, i]
            for c in range(A.shape[1]):
                u, v, w = A[0, c, i], A[1, c, i], A[2, c, i]
                for j in range(B.shape[2]):
                    l1_row[j] += abs(u - B[0, c, j])
                    squares_row[j] += (v - B[1, c, j]) * (v - B[1, c, j])
                    inner_row[j] += w * B[2, c, j]
        _add_categories(
            a_codes[q], a_levels[q], b_codes[q], b_levels[q], l1[q], squares[q], inner[q]
        )


@compiled_unless_brief(lambda l1, *_: 3 * l1.size)
def _add_scaled(
    own_l1: Array,
    own_squares: Array,
    own_inner: Array,
    slopes: Array,
    l1: Array,
    squares: Array,
    inner: Array,
) -> None:
    u, v, w = slopes[0], slopes[1], slopes[2]
    for i in range(l1.shape[0]):
        for j in range(l1.shape[1]):
            l1[i, j] += u * own_l1[i, j]
            squares[i, j] += v * v * own_squares[i, j]
            inner[i, j] += w * w * own_inner[i, j]


@compiled
def _l1_gradient(u: Array, by_l1: Array, out: Array) -> None:
    for i in range(u.shape[1]):
        row = by_l1[i]
        for c in range(len(u)):
            values, own, total = u[c], u[c, i], np.float32(0)
            for j in range(len(values)):
                total += row[j] * (np.float32(own > values[j]) - np.float32(own < values[j]))
            out[c, i] = 2 * total


@compiled
def _category_gradients(
    codes: Array, levels: Array, by_l1: Array, by_squares: Array, by_inner: Array
) -> Array:
    out = np.empty_like(levels)
    for i in range(codes.shape[1]):
        l1_row, squares_row, inner_row = by_l1[i], by_squares[i], by_inner[i]
        for c in range(len(codes)):
            column, own = codes[c], codes[c, i]
            l1 = squares = inner = np.float32(0)
            for j in range(len(column)):
                differs = np.float32(column[j] != own)
                l1 += differs * l1_row[j]
                squares += differs * squares_row[j]
                inner += (np.float32(1) - differs) * inner_row[j]
            out[0, c, i] = 2 * l1
            out[1, c, i] = 4 * levels[1, c, i] * squares
            out[2, c, i] = 2 * levels[2, c, i] * inner
    return out
