"""The subspace that separates dissimilar pairs best, and the geometric mean inside it."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nearkin.numerics.arrays import Array
from nearkin.numerics.linalg.scatter import (
    SMALLEST_RIDGE,
    Scatter,
)
from nearkin.numerics.linalg.spd import Geodesic, generalised_axes, positive_spectrum
from nearkin.runtime.threads import serial_blas

MANY_CLASSES = 1000
"""Above this, work that grows with the classes squared would outweigh that on the rows."""


@dataclass(frozen=True)
class Subspace:
    """An orthonormal basis with its best directions first, and S and D in that basis."""

    basis: Array
    S: Array
    D: Array

    @classmethod
    def of(cls, S: Array, D: Array, span: Array) -> "Subspace":
        basis = np.linalg.qr(span)[0]
        return cls(basis, basis.T @ (S @ basis), basis.T @ (D @ basis))

    def ordered(self) -> "Subspace":
        """The same subspace, with its basis following the generalised eigenvectors of (D, S)."""
        if not len(self.S):
            return self
        inner = Subspace.of(self.S, self.D, generalised_axes(self.D, self.S)[1])
        return Subspace(self.basis @ inner.basis, inner.S, inner.D)

    def mean(self, rank: int, t: float) -> Array:
        """The map of S^-1 #_t D within the first `rank` directions.

        It is scaled so that the mean squared length of a dissimilar pair is 2, which gives the
        mapped rows a variance near 1.
        """
        S, D = self.S[:rank, :rank], self.D[:rank, :rank]
        if not D.any():
            return np.zeros((len(self.basis), 1))
        factor = Geodesic.between(S, D).factor(t)
        variance = np.einsum("ij,ij->", factor, D @ factor) / 2
        return np.asarray(self.basis[:, :rank] @ factor / np.sqrt(variance or 1.0))


def pair_discriminant(scatter: Scatter, ridge: float, rank: int) -> Subspace:
    """The span of the top generalised eigenvectors of (D, S + ridge I)."""
    S, D = scatter.means(max(ridge, SMALLEST_RIDGE))
    return Subspace.of(S, D, generalised_axes(D, S, rank)[1])


def target_discriminant(scatter: Scatter, offsets: Array, ridge: float) -> Subspace:
    """The span of the generalised eigenvectors of (B, S + ridge I), by one Cholesky solve.

    B is the Gram matrix of `offsets`: the scatter of the class means, or that which numbers
    explain. For pooled classes D is B plus a multiple of S, so without a ridge this is
    `pair_discriminant`.
    """
    S, D = scatter.means(max(ridge, SMALLEST_RIDGE))
    if len(offsets) > MANY_CLASSES:  # random mixtures of the means span their main directions
        offsets = np.random.default_rng(0).normal(size=(MANY_CLASSES // 2, len(offsets))) @ offsets
    directions = offsets.T @ positive_spectrum(offsets @ offsets.T, 1e-12)[1]
    span = linalg.cho_solve(linalg.cho_factor(S, check_finite=False), directions)
    with serial_blas():
        return Subspace.of(S, D, span).ordered()
