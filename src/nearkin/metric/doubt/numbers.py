"""Which numeric targets are wrong, by their leave-one-out residuals.

A right target misses its prediction by Student's t, on a scale that follows the size of the
prediction. A wrong one has nothing to do with its row, and follows a Cauchy law about as wide as
the targets' whole spread. The scale, the degrees of freedom and the share of wrong targets are
fitted, so errors that merely have heavy tails are not called wrong.
"""

import numpy as np
from scipy import optimize, special

from nearkin.numerics.arrays import Array, evenly_spaced

_ROWS_IN_A_BAND, _MOST_BANDS = 100, 8
_FITTED_ROWS = 10_000
_FREEDOM = (2.0, 30.0)  # below 2 the variance is infinite, and any miss could be right
_PRIOR_ROWS = 50  # that are right, beside one half that is wrong
_WRONG_SPREAD = 3  # in mean deviations of the targets


def number_doubts(predictions: Array, truth: Array) -> Array:
    """The probability that each of n targets is wrong."""
    misses = truth - predictions
    spread = _WRONG_SPREAD * _usual(truth - np.median(truth))
    bands = np.array_split(
        predictions.argsort(kind="stable"), np.clip(len(truth) // _ROWS_IN_A_BAND, 1, _MOST_BANDS)
    )
    levels = [np.median(predictions[band]) for band in bands]
    sizes = np.interp(predictions, levels, [_usual(misses[band]) for band in bands])
    sizes = sizes + sizes.mean() / 10 + 1e-3 * spread  # a band may be predicted exactly
    spread = max(spread, _WRONG_SPREAD * sizes.max())

    def log_joint(point: Array, rows: Array) -> tuple[Array, Array]:
        """Of the miss, with the target being right and with its being wrong."""
        scale, freedom, odds = np.exp(point)
        right = _log_t(misses[rows], freedom, scale * sizes[rows])
        wrong = _log_t(misses[rows], 1, spread) + np.log(odds)
        return right - np.log1p(odds), wrong - np.log1p(odds)

    def loss(point: Array) -> float:
        prior = point[2] / 2 - _PRIOR_ROWS * np.logaddexp(0, point[2])
        return -float(np.logaddexp(*log_joint(point, some)).sum() + prior) / len(some)

    some = evenly_spaced(every := np.arange(len(truth)), _FITTED_ROWS)
    bounds = [(-2, 2), np.log(_FREEDOM), (-15, -1)]
    right, wrong = log_joint(optimize.minimize(loss, np.log([1, 5, 0.01]), bounds=bounds).x, every)
    return np.asarray(special.expit(wrong - right), np.float32)


def _log_t(x: Array, freedom: float, scale: Array | float) -> Array:
    """Student's log density. `scipy.stats` would spend most of the time on its checks."""
    tail = (freedom + 1) / 2 * np.log1p((x / scale) ** 2 / freedom)
    return np.asarray(-tail - np.log(scale * np.sqrt(freedom)) - special.betaln(0.5, freedom / 2))


def _usual(deviations: Array) -> float:
    """Their mean size, in which the largest twentieth counts no more than the next."""
    sizes = abs(deviations)
    return float(np.minimum(sizes, np.quantile(sizes, 0.95)).mean() or sizes.mean() or 1e-100)
