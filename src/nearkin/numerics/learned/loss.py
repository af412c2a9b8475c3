"""The leave-one-out loss of a kernel matrix on a batch of rows, and its gradient in that matrix.

The predictions are those of kernel ridge regression with a free intercept. They have a closed
form, and so has the gradient (Rasmussen and Williams 2006, section 5.4.2).
"""

from typing import NamedTuple

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.numerics.linalg.cholesky import definite_inverse

_POWER = 1.5  # between absolute and squared error, so that a few large misses do not decide


class Batch(NamedTuple):
    """(n, c) targets, which are indicators for classes, and (n,) weights.

    Rows that share a number in `groups` are left out together. There must be two groups or more.
    """

    targets: Array
    weights: Array
    groups: Array | None
    is_classes: bool


class BatchLoss(NamedTuple):
    """The loss, and its gradients in the kernel matrix and in the log of the softmax's scale."""

    value: float
    by_kernel: Array
    by_log_scale: float


def batch_loss(K: Array, batch: Batch, scale: float) -> BatchLoss:
    """The loss of K, which has the noise on its diagonal and is overwritten.

    Let A map the targets to the coefficients a, and let B invert A's blocks within groups. The
    leave-one-out residuals are R = B a. If G is the gradient in R and P = B G, that in K is
    A M A - A P a', where M equals P R' within groups and is 0 elsewhere.
    """
    Y, groups = batch.targets.astype(K.dtype), batch.groups
    A = definite_inverse(K)
    of_ones = A.sum(axis=1)
    A -= np.outer(of_ones / of_ones.sum(), of_ones)  # frees the intercept
    coefficients = A @ Y
    if groups is None:
        R = coefficients / A.diagonal()[:, None]
    else:
        is_same = groups[:, None] == groups
        B = definite_inverse(A * is_same)
        R = B @ coefficients

    if batch.is_classes:
        value, G, by_log_scale = _cross_entropy(R, Y, batch.weights, scale)
    else:
        (value, G), by_log_scale = _log_power_error(R, batch.weights), 0.0

    if groups is None:
        P = G.astype(K.dtype) / A.diagonal()[:, None]
        AM = A * np.einsum("ij,ij->i", P, R)
    else:
        P = B @ G.astype(K.dtype)
        AM = A @ (is_same * (P @ R.T))
    by_kernel = AM @ A
    by_kernel -= np.dot(A @ P, coefficients.T)
    return BatchLoss(value, (by_kernel + by_kernel.T) / 2, by_log_scale)


def _cross_entropy(R: Array, Y: Array, weights: Array, scale: float) -> tuple[float, Array, float]:
    """Of softmax(scale * (Y - R)), with its gradients in R and in log(scale)."""
    logits = scale * (Y - R).astype(np.float64)
    log_p = logits - logits.max(axis=1, keepdims=True)
    log_p -= np.log(np.exp(log_p).sum(axis=1, keepdims=True))
    by_logits = weights[:, None] * (np.exp(log_p.clip(-40)) - Y)  # no subnormals in float32
    value = -weights @ (Y * log_p).sum(axis=1)
    return float(value), -scale * by_logits, float(np.vdot(by_logits, logits))


def _log_power_error(R: Array, weights: Array) -> tuple[float, Array]:
    """n / p times the log of the mean of |error|^p, averaged over the targets, and its gradient.

    That is the negative log likelihood of errors whose size is unknown.
    """
    n, c = weights.sum(), R.shape[1]
    slopes = abs(R) ** (_POWER - 1)
    means = weights @ (slopes * abs(R)) / n + 1e-6  # a batch may have one target value
    gradient = weights[:, None] * np.sign(R) * slopes / (c * means)
    return float(n / _POWER * np.log(means).mean()), gradient
