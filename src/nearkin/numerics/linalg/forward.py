"""Kernel ridge regressions on each beginning of some rows, from one Cholesky factorisation."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from nearkin.numerics.arrays import Array
from nearkin.numerics.linalg.cholesky import factor_in_place


def forward_predictions(K: Array, Y: Array, windows: Sequence[slice]) -> list[Array]:
    """For each window of rows, their predictions by a regression on all rows before it.

    K is the (n, n) kernel matrix with the ridge on its diagonal, and is overwritten. Y is (n, c).
    With K = L L' and Z = L^-1 Y, the first m rows predict L[:, :m] Z[:m] (Rasmussen and Williams
    2006, algorithm 2.1). The intercept is free, and fitted by generalised least squares.
    """
    factor_in_place(K)
    Z = linalg.solve_triangular(K, np.c_[Y, np.ones(len(Y))], lower=True, check_finite=False)
    predictions = []
    for window in windows:
        targets, ones = Z[: window.start, :-1], Z[: window.start, -1]
        intercept = ones @ targets / (ones @ ones)
        centred = targets - np.outer(ones, intercept)
        predictions.append(intercept + K[window, : window.start] @ centred)
    return predictions
