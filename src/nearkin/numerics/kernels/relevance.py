"""How much each column matters to a kernel regression, by its marginal likelihood.

The model is a Gaussian process with a free mean. Batches of rows count as independent, so that
many rows cost no more than their number. A prior draws all columns to one weight.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from nearkin.numerics.arrays import Array, squared_norms
from nearkin.numerics.kernels.functions import decay
from nearkin.numerics.linalg.cholesky import factor_in_place, inverse_from_factor
from nearkin.runtime.jit import compiled

_PRIOR = {"rbf": 1.5, "laplacian": 1.0}  # the spread of the logarithm of a column's gamma
POWERS = {"rbf": 2, "laplacian": 1}
_STEPS = 12
_LOG_PENALTIES = (-7.5, 5.0)  # a smaller one would drown in the rounding of float32
_LOG_GAMMAS = (-8.0, 6.0)


class Batch(NamedTuple):
    """Scaled and centred rows, in the precision to work in, with their targets and weights."""

    X: Array
    Y: Array
    weights: Array


class Relevance(NamedTuple):
    """A factor for each column, under which gamma is 1, and the penalty that goes with them."""

    factors: Array
    penalty: float


def column_relevance(
    batches: Sequence[Batch], kernel: str, numbers: Array, gamma: float, penalty: float
) -> Relevance:
    """The likeliest settings, from a start at `gamma` and `penalty`. `numbers` ties columns."""
    start = np.r_[np.clip(np.log(penalty), *_LOG_PENALTIES), np.zeros(numbers.max() + 2)]
    options = {"maxfun": _STEPS, "maxiter": _STEPS, "ftol": 1e-4}
    bounds = [_LOG_PENALTIES, *[_LOG_GAMMAS] * (len(start) - 1)]
    loss = partial(relevance_loss, batches=batches, kernel=kernel, numbers=numbers, gamma=gamma)
    logs = optimize.minimize(loss, start, jac=True, bounds=bounds, options=options).x
    return Relevance(_factors(logs, kernel, numbers, gamma), float(np.exp(logs[0])))


def relevance_loss(
    logs: Array, batches: Sequence[Batch], kernel: str, numbers: Array, gamma: float
) -> tuple[float, Array]:
    """Minus the log posterior, and its gradient.

    `logs` holds the logarithms of the penalty, of a factor on gamma, and of one more for each
    column.
    """
    factors = _factors(logs, kernel, numbers, gamma)
    penalty, scaled = (
        np.exp(logs[0]),
        [batch.X * factors.astype(batch.X.dtype) for batch in batches],
    )
    try:
        fits = [_solve(Z, batch, kernel, penalty) for Z, batch in zip(scaled, batches, strict=True)]
    except np.linalg.LinAlgError:  # from rounding, and the descent then takes a shorter step
        return 1e9, np.zeros(len(logs))
    freedom = sum(len(Z) - 1 for Z in scaled)
    energy = (
        sum((fit.coefficients * b.Y).sum() for fit, b in zip(fits, batches, strict=True)) + 1e-12
    )

    slopes, noise_slope = np.zeros(len(factors)), 0.0
    for Z, batch, (K, G, a, w, _) in zip(scaled, batches, fits, strict=True):
        # The loss changes by half of the sum of G * dK, where G is the inverse less a few products.
        few = np.column_stack([a * np.sqrt(freedom / energy), w / np.sqrt(w.sum())]).astype(G.dtype)
        noise_slope += penalty * ((G.diagonal() - squared_norms(few)) / batch.weights).sum() / 2
        _below_diagonal(G, few @ few.T.copy(), K)
        slopes -= _weighted_distances(Z, G, kernel)
    spread = logs[2:] / _PRIOR[kernel]
    loss = freedom * np.log(energy) + sum(fit.log_determinant for fit in fits) + spread @ spread
    by_number = np.bincount(numbers, slopes) + spread / _PRIOR[kernel]
    return float(loss / 2), np.r_[noise_slope, slopes.sum(), by_number]


def _factors(logs: Array, kernel: str, numbers: Array, gamma: float) -> Array:
    return np.asarray((gamma * np.exp(logs[1] + logs[2:][numbers])) ** (1 / POWERS[kernel]))


class _Fit(NamedTuple):
    """The matrices hold their lower triangles. `of_ones` is the inverse times a row of ones."""

    K: Array
    inverse: Array
    coefficients: Array
    of_ones: Array
    log_determinant: float


def _solve(Z: Array, batch: Batch, kernel: str, penalty: float) -> _Fit:
    K = np.zeros((len(Z), len(Z)), Z.dtype)
    if kernel == "laplacian":
        _l1_triangle(np.ascontiguousarray(Z.T), K)
    else:
        np.matmul(Z, -2 * Z.T, out=K)
        K += squared_norms(Z)
        K += squared_norms(Z)[:, None]
    C = decay(K, 1.0).copy()
    C.flat[:: len(C) + 1] = 1 + penalty / batch.weights
    factor_in_place(C)
    log_determinant = 2 * np.log(C.diagonal()).sum(dtype=float)
    solved = linalg.cho_solve(
        (C.T, False), np.c_[batch.Y, np.ones(len(Z))].astype(C.dtype), check_finite=False
    )
    inverse_from_factor(C)
    plain, w = solved[:, :-1].astype(float), solved[:, -1].astype(float)
    a = plain - np.outer(w, plain.sum(axis=0) / w.sum())
    return _Fit(K, C, a, w, log_determinant + np.log(w.sum()))


def _weighted_distances(Z: Array, G: Array, kernel: str) -> Array:
    """For each column, the sum over i > j of G[i, j] times that column's part of their distance."""
    if kernel == "laplacian":
        return _l1_sums(np.ascontiguousarray(Z.T), G)
    return np.asarray((G.sum(axis=0) + G.sum(axis=1)) @ Z**2 - 2 * ((G @ Z) * Z).sum(axis=0))


@compiled
def _below_diagonal(G: Array, less: Array, times: Array) -> None:
    """G = (G - less) * times below the diagonal, and 0 elsewhere."""
    for i in range(len(G)):
        row, minus, factors = G[i], less[i], times[i]
        for j in range(i):
            row[j] = (row[j] - minus[j]) * factors[j]
        row[i:] = 0


@compiled
def _l1_triangle(columns: Array, out: Array) -> None:
    row = np.empty(len(out), out.dtype)
    for i in range(len(out)):
        row[:] = 0
        for k in range(len(columns)):
            column = columns[k]
            own = column[i]
            for j in range(i):
                row[j] += abs(own - column[j])
        out[i] = row


@compiled
def _l1_sums(columns: Array, G: Array) -> Array:
    """Each column's terms gather side by side, since a running total would not vectorise."""
    out, terms = np.empty(len(columns)), np.empty(len(G), G.dtype)
    for k in range(len(columns)):
        column = columns[k]
        terms[:] = 0
        for i in range(len(G)):
            own, row = column[i], G[i]
            for j in range(i):
                terms[j] += row[j] * abs(own - column[j])
        out[k] = terms.sum()
    return out
