"""The subspace objective of low-rank GMML (Bhutani et al. 2018)."""

import numpy as np
from scipy import linalg

from nearkin.numerics.arrays import Array


def subspace_cost(Y: Array, S: Array, D: Array) -> tuple[float, Array]:
    """sum log^2 eig(U'SU U'DU) for an orthonormal basis U of Y's span, and its gradient in Y.

    The cost depends on the span alone, so plain descent on Y moves along the Grassmann manifold.
    The published cost has a further factor t (1 - t) / 4, which does not move the minimum.
    """
    U, R = np.linalg.qr(Y)
    SU, DU = S @ U, D @ U
    C = np.linalg.cholesky(U.T @ SU)
    values, V = np.linalg.eigh(C.T @ (U.T @ DU) @ C)
    values = np.maximum(values, np.finfo(float).tiny ** 0.5)
    logs = np.log(values)
    for_S, for_D = linalg.solve_triangular(C.T, V), C @ V
    gradient = 4 * (SU @ (for_S * logs) @ for_S.T + DU @ (for_D * logs / values) @ for_D.T)
    gradient -= U @ (U.T @ gradient)
    return float(logs @ logs), linalg.solve_triangular(R, gradient.T).T
