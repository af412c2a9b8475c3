"""Geometry of symmetric positive semi-definite matrices."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nearkin.numerics.arrays import EPS, Array, reciprocal


def positive_spectrum(A: Array, rtol: float, most: int | None = None) -> tuple[Array, Array]:
    """Eigenvalues above `rtol` times the largest in size, descending, and their eigenvectors."""
    n = len(A)
    if most is not None and 0 < 4 * most < n:
        values, vectors = linalg.eigh(A, subset_by_index=(n - most, n - 1), check_finite=False)
        if len(values) == most:  # LAPACK can return fewer when eigenvalues coincide
            keep = values > rtol * abs(values).max()
            return values[keep][::-1], vectors[:, keep][:, ::-1]
    values, vectors = np.linalg.eigh(A)
    keep = np.flatnonzero(values > rtol * abs(values).max(initial=0))[::-1][:most]
    return values[keep], vectors[:, keep]


def add_ridge(A: Array, ridge: float) -> Array:
    """A + ridge I."""
    out = A.copy()
    out.flat[:: len(A) + 1] += ridge
    return out


@dataclass(frozen=True)
class Geodesic:
    """The path M(t) = S^-1 #_t D from the inverse of S to D.

    With S = P P', D = Q Q' and the singular value decomposition P'Q = U diag(s) V',

        M(t) = Q (Q'SQ)^(t-1) Q' = L L',    L = Q V diag(s^(t-1)).

    This is Theorem 1 of Feng et al. (2023), with the power taken on the non-zero eigenvalues, so
    S and D may be singular. One decomposition serves every t.
    """

    axes: Array
    singular_values: Array

    @classmethod
    def between(cls, S: Array, D: Array) -> "Geodesic":
        units = np.sqrt(np.maximum(S.diagonal(), 0) + np.maximum(D.diagonal(), 0))
        P, Q = _square_root(S, units), _square_root(D, units)
        # Decomposing P'Q, and not Q'SQ, avoids squaring the condition number.
        _, values, right = np.linalg.svd(P.T @ Q, full_matrices=False)
        keep = values > len(S) * EPS * values.max(initial=0)
        return cls(Q @ right[keep].T, values[keep])

    def factor(self, t: float) -> Array:
        """L, with M(t) = L L'. It has one column of zeros if M is zero."""
        if not len(self.singular_values):
            return np.zeros((len(self.axes), 1))
        return np.asarray(self.axes * self.singular_values ** (t - 1))


def _square_root(A: Array, units: Array) -> Array:
    """R with A = R R' and as many columns as A's rank, judged free of each coordinate's unit."""
    inverse = reciprocal(units)
    unitless = A * inverse * inverse[:, None]
    tolerance = 100 * len(A) * EPS
    if unitless.diagonal().max(initial=0) <= tolerance:
        return np.zeros((len(A), 0))
    upper, pivots, rank, _ = linalg.lapack.dpstrf(unitless, tol=tolerance)
    root = np.empty((len(A), rank))
    root[pivots - 1] = np.triu(upper[:rank]).T
    return np.asarray(root * units[:, None])


def generalised_axes(D: Array, S: Array, most: int | None = None) -> tuple[Array, Array]:
    """Solve D v = l S v with v'Sv = 1, for positive definite S: the positive l, descending."""
    upper = linalg.cholesky(S, check_finite=False)
    whitened, _ = linalg.lapack.dsygst(D, upper)
    whitened = np.triu(whitened) + np.triu(whitened, 1).T
    values, vectors = positive_spectrum(whitened, len(S) * EPS, most)
    return values, linalg.solve_triangular(upper, vectors, check_finite=False)


def shrunk_whitener(S: Array, ridge: float, d: int | None = None) -> Array:
    """L with L L' proportional to (S + ridge * s * I)^-1, for S's mean eigenvalue s.

    Give the space's dimension `d` if S is its part in a subspace, outside which it is 0.
    """
    size = S.trace() / (d or len(S))
    if not size > 0:
        return np.eye(len(S))
    upper, failed = linalg.lapack.dpotrf(add_ridge(S / size, max(ridge, 1e-9)))
    # A scatter is indefinite only where it is zero but for rounding.
    return np.eye(len(S)) if failed else np.asarray(linalg.lapack.dtrtri(upper)[0])


def principal_directions(F: Array, count: int) -> Array:
    """The (d, count) orthonormal directions along which F's rows vary most, with fixed signs."""
    F = F - F.mean(axis=0)
    vectors = np.linalg.eigh(F.T @ F)[1][:, : -count - 1 : -1]
    return np.asarray(vectors * largest_signs(vectors))


def largest_signs(A: Array) -> Array:
    """The sign of each column's largest entry."""
    return np.where(A[abs(A).argmax(axis=0), np.arange(A.shape[1])] < 0, -1.0, 1.0)
