"""Solving A X = B where A is known only by its products, and by an estimate that is close.

This is block conjugate gradients with the estimate as its preconditioner. It returns not X but the
estimate, mended by a BFGS update so that it agrees with every product that was taken. A solve with
that matrix gives X, and all that is worked out from A and X holds too.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nearkin.numerics.arrays import Array, squared_norms


@dataclass(frozen=True)
class Preconditioner:
    """A positive definite estimate of A, and its upper Cholesky factor."""

    estimate: Array
    upper: Array

    @classmethod
    def of(cls, estimate: Array) -> "Preconditioner":
        return cls(estimate, linalg.cholesky(estimate, check_finite=False))

    def whitened(self, products: Array) -> Array:
        return np.asarray(linalg.solve_triangular(self.upper, products, "T", check_finite=False))

    def directions(self, white: Array) -> Array:
        return np.asarray(linalg.solve_triangular(self.upper, white, check_finite=False))

    def is_small(self, errors: Array, B: Array, tol: float) -> bool:
        """Whether each column is within `tol` of B's, in the norm of the estimate's inverse."""
        lengths = [squared_norms(self.whitened(each).T) for each in (errors, B)]
        return bool((lengths[0] <= tol**2 * lengths[1]).all())


def refined(
    start: Preconditioner,
    B: Array,
    first: tuple[Array, Array],
    multiply: Callable[[Array], Array],
    tol: float,
    most_products: int,
) -> Array | None:
    """The mended estimate, or None if the residual is not within `tol` after `most_products`.

    `first` holds some directions and A times them. They must be orthonormal under the estimate.
    """
    Q, AQ, b = start.upper @ first[0], start.whitened(first[1]), start.whitened(B)
    for taken in range(1, most_products + 1):
        values, axes = np.linalg.eigh((Q.T @ AQ + AQ.T @ Q) / 2)
        if not values[0] > 0:
            return None
        root = axes / np.sqrt(values)
        solved = root.T @ (Q.T @ b)
        residuals = b - AQ @ (root @ solved)
        if (squared_norms(residuals.T) <= tol**2 * squared_norms(solved.T)).all():
            dropped, added = start.upper.T @ Q, start.upper.T @ (AQ @ root)
            return np.asarray(start.estimate + np.c_[-dropped, added] @ np.c_[dropped, added].T)
        new = orthonormal_span(residuals - Q @ (Q.T @ residuals))
        if taken < most_products:
            Q, AQ = np.c_[Q, new], np.c_[AQ, start.whitened(multiply(start.directions(new)))]
    return None


def orthonormal_span(A: Array) -> Array:
    """Of the columns, whatever their lengths, without the directions that are only rounding."""
    return np.asarray(linalg.orth(A / np.sqrt(squared_norms(A.T) + 1e-300), 1e-4))
