"""The learned kernel: two Laplacian terms, a Matern term and a linear term on warped columns.

    k = a1 exp(-l1) + a2 exp(-8 l1) + a3 (1 + r + r^2 / 3) exp(-r) + inner,    r = sqrt(5 squares)

`terms.py` defines l1, squares and inner. The third term is the Matern 5/2 kernel (Rasmussen and
Williams 2006, section 4.2). The second has a short range, for rows that are nearly duplicates.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.distances import BlockFunction
from nearkin.numerics.learned.columns import BINS, TypedColumns
from nearkin.numerics.learned.terms import Features, Terms, batched_terms, terms_to, warp
from nearkin.numerics.linalg.ridge import fit_ridge
from nearkin.runtime.jit import compiled, compiled_unless_brief

# Exponents are cut off here, since products of smaller values are subnormal, which is slow.
_LARGEST_EXPONENT = 30.0
_SMALLEST_SHORT_RANGE = 0.02  # whose eighth power is exp(-31)
_SIGNS = 16  # with which the distance between two levels varies by an eighth


@dataclass(frozen=True, eq=False)
class LearnedKernel:
    """A kernel on the rows of a matrix with these typed `columns`.

    `heights` (3, columns, BINS) are those of `warp`, and `amplitudes` are a1, a2 and a3. `noise` is
    the ridge penalty that was learned with them: the variance of a target about its function.
    """

    columns: TypedColumns
    heights: Array
    amplitudes: Array
    noise: float

    name = "learned"
    is_positive = True

    def __post_init__(self) -> None:
        shapes = self.heights.shape, self.amplitudes.shape
        if shapes != ((3, self.columns.n_columns, BINS), (3,)):  # the compiled loops trust these
            raise ValueError("The kernel's parameters do not match its columns.")

    def __repr__(self) -> str:
        return f"LearnedKernel(<{self.columns.n_columns} columns>)"

    def features(self, X: Rows, dtype: type = np.float64) -> Features:
        return warp(self.columns.encode(X), self.heights, dtype)

    def to(self, Y: Rows, dtype: type = np.float64) -> BlockFunction:
        """The function X -> k(X, Y), for one block of rows."""
        terms = terms_to(self.features(Y, dtype))
        return lambda X: kernel_matrix(terms(self.features(X, dtype)), self.amplitudes)[0]

    def batched(self, A: Rows, a: Array, B: Rows, b: Array) -> Array:
        """Many small matrices: entry i is the kernel between rows `a[i]` of A and `b[i]` of B."""
        left = self.features(A)
        right = left if B is A else self.features(B)
        return kernel_matrix(batched_terms(left, a, right, b), self.amplitudes)[0]

    def coordinates(self, X: Rows) -> Rows:
        """Rows whose Euclidean distance roughly follows l1, in which to look for neighbours.

        A level becomes a vector of random signs, so that any two levels are about equally far.
        """
        F = self.features(X)
        slopes = F.slopes[0] * self.columns.l1_spreads
        vectors = [slope * V for slope, V in zip(slopes, F.vectors, strict=True)]
        if not (len(F.numbers[0]) or len(F.codes)) and len(vectors) == 1:
            return vectors[0]  # which may be sparse
        signs = 1 - 2 * (F.codes[..., None] >> np.arange(_SIGNS) & 1)
        levels = F.levels[0][..., None] * signs * np.sqrt(2 / _SIGNS)
        return np.hstack([F.numbers[0].T, *levels, *vectors, np.zeros((X.shape[0], 1))])

    def importances(self, X: Rows, Y: Array, new: Rows) -> Array:
        """How far each typed column moves the predictions of a regression of Y on the rows X.

        That is the root mean square change when the column is shuffled among the `new` rows.
        """
        known, asked = self.features(X), self.features(new)
        terms_with_known = terms_to(known)
        K = kernel_matrix(terms_with_known(known), self.amplitudes)[0]
        coefficients, whole = fit_ridge(K, Y, self.noise).coefficients, terms_with_known(asked)
        order = np.random.default_rng(0).permutation(new.shape[0])

        def predictions(*terms: Array) -> Array:
            return np.asarray(kernel_matrix(Terms(*terms), self.amplitudes)[0] @ coefficients)

        usual, moved = predictions(*map(np.copy, whole)), []
        for column in range(self.columns.n_columns):
            own = terms_to(known.only(column))(asked.only(column))
            shuffled = (total - part + part[order] for total, part in zip(whole, own, strict=True))
            moved.append(np.mean((predictions(*shuffled) - usual) ** 2))
        return np.asarray(np.sqrt(moved))


class Decays(NamedTuple):
    """What the gradient needs of the forward pass: exp(-l1), -r and exp(-r)."""

    laplacian: Array
    minus_r: Array
    matern: Array


def kernel_matrix(terms: Terms, amplitudes: Array) -> tuple[Array, Decays]:
    """The kernel's values, by the formula above. Overwrites the terms."""
    l1, squares, K = (term.reshape(-1) for term in terms)
    constants = np.array([*amplitudes, 1, 3, 5, _LARGEST_EXPONENT, _SMALLEST_SHORT_RANGE], K.dtype)
    _to_exponents(l1, squares, constants)
    decays = Decays(np.exp(l1, out=l1), squares, np.exp(squares))  # NumPy's exp is vectorised
    _add_decays(*decays, constants, K)
    return K.reshape(terms.inner.shape), decays


def term_gradients(by_kernel: Array, decays: Decays, amplitudes: Array) -> tuple[Terms, Array]:
    """From a loss's gradient in the kernel's values, to those in the terms and log amplitudes."""
    by_l1, by_squares = np.empty((2, *by_kernel.shape), by_kernel.dtype)
    constants = np.array([*amplitudes, 1, 3, 8, 5 / 6, _SMALLEST_SHORT_RANGE], by_kernel.dtype)
    flat = (array.reshape(-1) for array in (by_kernel, by_l1, by_squares))
    by_amplitudes = _backward(*decays, constants, *flat)
    return Terms(by_l1, by_squares, by_kernel), amplitudes * by_amplitudes


# The loops take their constants in an array, since a literal would promote float32 to float64.


@compiled_unless_brief(lambda l1, *_: 2 * len(l1))
def _to_exponents(l1: Array, squares: Array, constants: Array) -> None:
    five, most = constants[5], constants[6]
    for i in range(len(l1)):
        l1[i] = -min(l1[i], most)
        squares[i] = -min(np.sqrt(five * abs(squares[i])), most)


@compiled_unless_brief(lambda laplacian, *_: 2 * len(laplacian))
def _add_decays(
    laplacian: Array, minus_r: Array, matern: Array, constants: Array, K: Array
) -> None:
    a1, a2, a3, one, three, _, _, least = constants
    third = one / three
    for i in range(len(K)):
        r, short = -minus_r[i], max(laplacian[i], least)
        short *= short
        short *= short
        K[i] += a1 * laplacian[i] + a2 * short * short + a3 * (one + r + third * r * r) * matern[i]


@compiled
def _backward(
    laplacian: Array,
    minus_r: Array,
    matern: Array,
    constants: Array,
    by_kernel: Array,
    by_l1: Array,
    by_squares: Array,
) -> Array:
    a1, a2, a3, one, three, eight, five_sixths, least = constants
    third = one / three
    by_a1 = by_a2 = by_a3 = one - one
    for i in range(len(by_kernel)):
        g, r, short = by_kernel[i], -minus_r[i], max(laplacian[i], least)
        short *= short
        short *= short
        short *= short
        by_l1[i] = -g * (a1 * laplacian[i] + eight * a2 * short)
        by_squares[i] = -g * a3 * five_sixths * (one + r) * matern[i]
        by_a1 += g * laplacian[i]
        by_a2 += g * short
        by_a3 += g * (one + r + third * r * r) * matern[i]
    return np.array([by_a1, by_a2, by_a3])
