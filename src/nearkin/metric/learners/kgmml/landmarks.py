"""How many landmarks help a fit from classes, and where."""

from dataclasses import replace

import numpy as np

from nearkin.metric.supervision.classes import Classes
from nearkin.metric.tuning.kernel_parameters import KernelParameters
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import kernel_values
from nearkin.numerics.linalg.ridge import fit_ridge, indicator_losses, total_scatter
from nearkin.numerics.scaling import fit_scaler

_NEARLY_SOLVED = 0.05  # of the loss of guessing
_SCOUTS = 1000
_EVEN_SHARE = 0.5  # of the mean loss, which each row is given so that easy regions are not bare


def helpful_landmarks(
    chosen: KernelParameters, X: Rows, classes: Classes, n: int, most: int, rng: np.random.Generator
) -> Array:
    """Rows of X, a sample of n, drawn by their loss under a quick fit with a radial kernel.

    More rows support more landmarks. Classes that the few tuning rows nearly solved need far fewer.
    A scout of that fit stands for many rows, which do well only because of it, and counts as those.
    """
    count = max(n // 64, 500) if chosen.loss_share < _NEARLY_SOLVED else max(n // 8, 2000)
    scouts = classes.sample(_SCOUTS, rng)
    losses = _quick_losses(chosen, X, classes.targets(), scouts, n)
    odds = losses + _EVEN_SHARE * losses.mean() + 1e-12
    odds[scouts] *= len(odds) / len(scouts)
    return np.sort(rng.choice(len(odds), min(count, most), replace=False, p=odds / odds.sum()))


def _quick_losses(chosen: KernelParameters, X: Rows, Y: Array, scouts: Array, n: int) -> Array:
    values = kernel_values(fit_scaler(X, chosen.scaling), chosen.as_kernel(), X[scouts], scouts)
    K = values(X[scouts])
    fit = fit_ridge(K, Y[scouts], chosen.ridge * n * total_scatter(K) / len(scouts) + 1e-8)
    residuals = Y - replace(values, weights=fit.coefficients, offset=-fit.intercept)(X)
    residuals[scouts] = fit.left_out_residuals()
    return indicator_losses(residuals, Y)
