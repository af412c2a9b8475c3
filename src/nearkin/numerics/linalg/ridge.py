"""Kernel ridge regression onto class indicators or numbers.

Its coefficients span the discriminant subspace of KGMML, and its leave-one-out predictions have a
closed form. So it both finds that subspace and scores kernels for it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nearkin.numerics.arrays import Array
from nearkin.numerics.linalg.cholesky import factor_in_place, invert_in_place
from nearkin.numerics.linalg.leave_one_out import left_out_residuals
from nearkin.runtime.jit import compiled


@dataclass(frozen=True)
class RidgeFit:
    """Coefficients (n, c) of a fit with a free intercept, and what their errors need."""

    coefficients: Array
    intercept: Array
    factor: Array
    intercept_weights: Array

    def left_out_residuals(self, groups: Array | None = None) -> Array:
        """Each row's target less its prediction by a fit without its group. Overwrites `factor`.

        The matrix that maps targets to coefficients is I - H, scaled as the coefficients are.
        """
        invert_in_place(self.factor)
        weights, total = self.intercept_weights, self.intercept_weights.sum()

        def block_of(rows: Array) -> Array:
            w = weights[rows]
            return np.asarray(
                _column_products(self.factor, rows) - w[:, None] * w[..., None] / total
            )

        diagonal = _squared_column_norms(self.factor) - weights**2 / total
        return left_out_residuals(self.coefficients, diagonal, groups, block_of, len(weights))


def fit_ridge(K: Array, Y: Array, penalty: float, weights: Array | None = None) -> RidgeFit:
    """Solve (K + penalty / weights) a + b = Y with sum(a) = 0. Overwrites K."""
    K.flat[:: len(K) + 1] += penalty if weights is None else penalty / weights
    factor_in_place(K)
    targets = np.column_stack([Y, np.ones(len(Y))]).astype(K.dtype)
    solved = linalg.cho_solve((K.T, False), targets, check_finite=False).astype(np.float64)
    plain, of_ones = solved[:, :-1], solved[:, -1]
    intercept = plain.sum(axis=0) / of_ones.sum()
    coefficients = plain - np.outer(of_ones, intercept)
    return RidgeFit(coefficients, intercept, K, of_ones)


def local_ridge_weights(K: Array, penalties: Array | float) -> Array:
    """The (n, k) weights that kernel ridge regression gives each query's own k neighbours' targets.

    K is (n, k, k + 1): the kernel among the neighbours, and in the last column with the query. The
    weights are (K_kk + penalties)^-1 K_kq, with the `penalties` on the diagonal. Overwrites K.
    """
    np.einsum("nii->ni", K[..., :-1])[...] += penalties
    return np.asarray(np.linalg.solve(K[..., :-1], K[..., -1:])[..., 0])


def total_scatter(K: Array, weights: Array | None = None) -> float:
    """The sum of the rows' squared distances from their mean, in the kernel's feature space."""
    if weights is None:
        return float(K.trace() - K.sum() / len(K))
    return float(weights @ K.diagonal() - weights @ K @ weights / weights.sum())


def indicator_losses(residuals: Array, Y: Array) -> Array:
    """Each row's squared error without overshoot past 0 or 1, plus 1 if it is misclassified."""
    shortfall = np.maximum(np.where(Y > 0, residuals, -residuals), 0)
    return np.asarray(
        (shortfall**2).sum(axis=1) + ((Y - residuals).argmax(axis=1) != Y.argmax(axis=1))
    )


def squared_losses(residuals: Array, Y: Array) -> Array:
    """Each row's squared error."""
    return np.asarray((residuals**2).sum(axis=1))


def _column_products(lower: Array, columns: Array) -> Array:
    """For each row of `columns`, the Gram matrix of those columns of a lower triangle."""
    taken = lower.T[columns] * (np.arange(len(lower)) >= columns[..., None])
    return np.asarray(taken @ taken.swapaxes(1, 2), np.float64)


@compiled
def _squared_column_norms(lower: Array) -> Array:
    out = np.zeros(len(lower))
    for i in range(len(lower)):
        for j in range(i + 1):
            out[j] += lower[i, j] ** 2
    return out
