"""Turning scores and distances into probabilities and decisions, fitted on held-out rows."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from nearkin.numerics.arrays import Array
from nearkin.numerics.linalg.spd import add_ridge
from nearkin.numerics.solvers.logistic import Prior, fit_logistic

_PRIOR_ROWS = 0.3  # added to each class's size, which keeps its logarithm finite

# Before any row has been seen, the logits are 2 * scores + log(scores). A higher score always
# counts for its class, since leaving a row out lowers its own class's score even on noise.
_LEAST_SLOPE = 0.4
_SCORE_PRIOR = Prior(np.array([2.0, 1.0, 0.0]), 0.05, np.array([_LEAST_SLOPE, 0.0, -1e3]))
_MIXING_STRENGTH = 0.3  # of the prior on the matrix between the classes, and on the intercepts
_LABEL_PRIOR = Prior(np.eye(7)[1], 0.05, np.r_[_LEAST_SLOPE, 0, 0, np.full(4, -1e3)])
_DEPENDENCE_RIDGE = 0.02  # the variance of a label that one row in fifty has
_SUREST = 30  # a logit, whose probability still differs from 1


@dataclass(frozen=True)
class Calibration:
    """From (n, c) scores F to logits: F @ matrix + log_weight * log F + intercepts.

    The scores estimate the classes' probabilities, but can be negative. So the logarithm is of a
    softplus with this `softness`.
    """

    matrix: Array
    log_weight: float
    intercepts: Array
    softness: float

    def logits(self, scores: Array) -> Array:
        logs = _soft_log(scores, self.softness)
        return np.asarray(scores @ self.matrix + self.log_weight * logs + self.intercepts)

    def mean_slope(self) -> float:
        """How fast a class gains on the others with its own score, where all scores are equal."""
        c = len(self.matrix)
        return float((self.matrix.trace() - self.matrix.sum() / c) / (c - 1) + c * self.log_weight)


def calibrate(scores: Array, observed: Array, weights: Array | None, sizes: Array) -> Calibration:
    """Fit a logistic regression on leave-one-out scores. `sizes` are the classes' total weights.

    `observed` is as in `fit_logistic`. The matrix between the classes finds one that lies between
    two others, which its own score alone would never pick. It is left out if it would undo the
    least slope, as it can on a few rows.
    """
    (n, c), shares = scores.shape, smoothed_shares(sizes)
    softness = 0.02 + shares.min() / 4  # fine enough for the rarest class
    log_shares = np.broadcast_to(np.log(shares), scores.shape)
    evidence = np.stack([scores, _soft_log(scores, softness), log_shares], axis=-1)

    def fitted(mixes_classes: bool) -> Calibration:
        (slope, log_weight, by_share), own = fit_logistic(
            evidence,
            observed,
            _SCORE_PRIOR,
            weights=weights,
            features=np.column_stack([scores, np.ones(n)]) if mixes_classes else np.ones((n, 1)),
            feature_strength=_MIXING_STRENGTH,
            smoothing=1 / (n + 1),
        )
        matrix = slope * np.eye(c) + (own[:-1] if mixes_classes else 0)
        intercepts = own[-1] + by_share * np.log(shares)
        return Calibration(matrix, float(log_weight), intercepts, float(softness))

    if c > 2 and (mixing := fitted(True)).mean_slope() >= _LEAST_SLOPE:
        return mixing
    return fitted(False)


@dataclass(frozen=True)
class LabelSetCalibration:
    """From (n, c) scores to each label's probability, by one logistic regression for all labels.

    Sharing the `weights` lets a label of a few rows be calibrated. `shares` are the labels' own,
    and column j of `dependence` predicts label j from the others, by ridge regression.
    """

    shares: Array
    dependence: Array
    weights: Array

    @classmethod
    def fit(cls, scores: Array, Y: Array, weights: Array | None) -> "LabelSetCalibration":
        w = np.ones(len(Y)) if weights is None else weights / weights.mean()
        shares = (w @ Y + _PRIOR_ROWS) / (len(Y) + 2 * _PRIOR_ROWS)
        precision = np.linalg.inv(add_ridge(np.cov(Y.T, aweights=w, ddof=0), _DEPENDENCE_RIDGE))
        dependence = np.eye(len(shares)) - precision / precision.diagonal()
        evidence = _label_evidence(scores, shares, dependence).reshape(Y.size, -1)
        is_given = Y.ravel() > 0
        fitted = fit_logistic(
            np.stack([np.zeros_like(evidence), evidence], axis=1),
            np.column_stack([~is_given, is_given]),
            _LABEL_PRIOR,
            weights=w.repeat(Y.shape[1]),
            smoothing=1 / (Y.size + 1),
        )
        return cls(shares, dependence, fitted.shared)

    def probabilities(self, scores: Array) -> Array:
        logits = _label_evidence(scores, self.shares, self.dependence) @ self.weights
        return np.asarray(special.expit(logits.clip(-_SUREST, _SUREST)))


def _label_evidence(scores: Array, shares: Array, dependence: Array) -> Array:
    """(n, c, 7). The first three rise with the label's own score.

    They are that score, its log odds, and how far it stands out for a label of this share. Then
    come what the row's other scores imply for it, their sum, the log odds of the share, and 1.
    """
    inside, odds = scores.clip(0, 1), _soft_log(scores, 0.03) - _soft_log(1 - scores, 0.03)
    spreads = np.sqrt(shares * (1 - shares))
    surprise, implied = ((scores - shares) / spreads).clip(-5, 5), (scores - shares) @ dependence
    others = inside.sum(axis=1, keepdims=True) - inside
    parts = scores, odds, surprise, implied / spreads, others, special.logit(shares), 1.0
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def smoothed_shares(sizes: Array) -> Array:
    return np.asarray((sizes + _PRIOR_ROWS) / (sizes + _PRIOR_ROWS).sum())


def _soft_log(scores: Array, softness: float) -> Array:
    return np.asarray(np.log(softness * np.logaddexp(0, scores / softness) + 0.01))


def best_threshold(distances: Array, similar: Array) -> float:
    """The distance up to which calling pairs similar is most often right.

    It lies midway between two observed distances, and is the middle one of equally good cuts.
    """
    values, position = np.unique(distances, return_inverse=True)
    gains = np.cumsum(np.r_[0, np.bincount(position, np.where(similar, 1, -1))])
    cuts = np.r_[np.nextafter(values[0], -np.inf), (values[1:] + values[:-1]) / 2, values[-1]]
    best = np.flatnonzero(gains == gains.max())
    return float(cuts[best[len(best) // 2]])


def fit_slope(margins: Array, similar: Array) -> float:
    """The s > 0 of least log loss for the chance 1 / (1 + exp(-s margin)) of being similar."""
    unit = float(abs(margins).mean()) or 1.0
    evidence = np.stack([np.zeros_like(margins), margins / unit], axis=1)[:, :, None]
    observed, prior = np.column_stack([~similar, similar]), Prior(np.ones(1), 0.0, 1e-6)
    slopes = fit_logistic(evidence, observed, prior, smoothing=1 / (len(margins) + 1)).shared
    return float(slopes[0]) / unit
