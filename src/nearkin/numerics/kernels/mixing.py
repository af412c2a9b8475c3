"""The published weights of a kernel mix, w >= 0 with sum sqrt(w) = 1."""

import numpy as np

from nearkin.numerics.arrays import Array, Sparse


def on_constraint(weights: Array) -> Array:
    """The multiple of the weights whose square roots sum to 1. Equal weights if all are 0."""
    weights = weights if weights.any() else np.ones(len(weights))
    return np.asarray(weights / np.sqrt(weights).sum() ** 2)


def reconstruction_error(K: Array, weights: Sparse) -> float:
    """tr(K - 2 K A + A' K A), where `weights` is A transposed."""
    rebuilt = weights @ K
    return float(K.trace() - 2 * rebuilt.trace() + (weights * rebuilt).sum())


def published_weights(errors: Array) -> Array:
    """w_i = (h_i sum_j 1/h_j)^-2, the minimiser of sum w_i h_i."""
    errors = np.maximum(errors, 1e-14 * errors.max() or 1.0)
    return np.asarray((errors * (1 / errors).sum()) ** -2.0)
