"""Penalised multinomial logistic regression, for all the calibrations in the package."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from nearkin.numerics.arrays import Array
from nearkin.runtime.threads import serial_blas

_TINY = 1e-300
_MOST_WEIGHT = 1e3  # keeps the weights finite where the classes are separable


class Prior(NamedTuple):
    """The loss gains strength * (w - guess)^2 for each weight, and no weight is below `least`."""

    guess: Array
    strength: Array | float
    least: Array | float = -_MOST_WEIGHT


class Logistic(NamedTuple):
    """(f,) weights that all classes share, and (p, c) weights of each class's own."""

    shared: Array
    own: Array


def fit_logistic(
    evidence: Array,
    observed: Array,
    prior: Prior,
    *,
    weights: Array | None = None,
    features: Array | None = None,
    feature_strength: float = 0.0,
    smoothing: float = 0.0,
) -> Logistic:
    """Minimise the log loss of softmax(evidence @ shared + features @ own), plus the priors.

    Parameters
    ----------
    evidence : (n, c, f)
        What speaks for each class of each row.
    observed : (n, c)
        The probability of what is known of each row, were it of each class. For a sure label,
        that is its indicator.
    prior : Prior
        On the shared weights.
    weights : (n,), optional
        Of the rows. Only their ratios count.
    features : (n, p), optional
        Their weights are drawn towards 0 with the `feature_strength`.
    smoothing : float
        This share of each target is spread evenly over the classes, as in Platt scaling.
    """
    n, c, f = evidence.shape
    w = np.ones(n) if weights is None else weights / weights.mean()
    flat, columns = evidence.reshape(-1, f), np.empty((n, 0)) if features is None else features
    n_own = columns.shape[1] * c
    start = np.r_[prior.guess, np.zeros(n_own)]
    strength = np.r_[np.broadcast_to(prior.strength, f), np.full(n_own, feature_strength)]

    def loss(point: Array) -> tuple[float, Array]:
        logits = (flat @ point[:f]).reshape(n, c) + columns @ point[f:].reshape(-1, c)
        log_p, away = special.log_softmax(logits, axis=1), point - start
        p = np.exp(log_p)
        joint = (p + _TINY) * observed
        total = joint.sum(axis=1)
        fit = w @ ((1 - smoothing) * np.log(total) + smoothing * log_p.mean(axis=1))
        errors = w[:, None] * (p - (1 - smoothing) * joint / total[:, None] - smoothing / c)
        slopes = np.r_[errors.ravel() @ flat, (columns.T @ errors).ravel()]
        return (strength @ away**2 - fit) / n, (slopes + 2 * strength * away) / n

    least = np.r_[np.broadcast_to(prior.least, f), np.full(n_own, -_MOST_WEIGHT)]
    with serial_blas():
        point = optimize.minimize(
            loss,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(least, _MOST_WEIGHT),
            options={"maxiter": 300, "gtol": 1e-7},
        ).x
    return Logistic(point[:f], point[f:].reshape(-1, c))
