"""How much worse predictions get after the last training date, measured on forward splits.

The rows are sorted by date. At each of several origins, the regression is solved on the rows
before it and predicts those after it, with the kernel as it was learned. The same is done with the
rows shuffled. What the sorted rows lose beside the shuffled ones is due to time alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from nearkin.inputs.lazy import take_rows
from nearkin.metric.core.dates import DateBlock
from nearkin.metric.core.regression import RegressionResult
from nearkin.metric.core.scores import LeftOut, exact_penalty
from nearkin.metric.predictors.calibration import calibrate
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.linalg.forward import forward_predictions
from nearkin.numerics.sampling import sample_rows

_MOST_ROWS, _FEWEST_ROWS = 2000, 40
_MOST_DATES = 3
_ORIGINS = np.linspace(0.5, 0.95, 10)  # shares of the rows
_AHEAD = 0.2  # the share of the rows that is predicted from each origin
_BANDS = (0.15, 0.45)  # shares of the predictions, which part them into near, middle and far ones
_QUANTILE = 0.9  # of the errors: the usual coverage of an interval
_LEAST_TRUST = 0.05

# The rows of one period drift together, and the splits hold only about five separate periods. So
# an interval needs Student's t with 5 degrees of freedom: (2.015 / 1.645)^2 times the variance.
_FOR_FEW_PERIODS = 1.5


@dataclass(frozen=True)
class Decay:
    """The `losses` (k, t) at some ascending `horizons` past the end of the training period.

    For numbers, a loss is the growth in the errors' variance, as a share of that within the period.
    For classes, it is the odds with which the class shares replace the model's probabilities.
    """

    date: DateBlock
    horizons: Array
    losses: Array

    def __call__(self, X: Rows) -> Array:
        """(n, t) losses: 0 within the period, and rising as a random walk's past the horizons."""
        ahead = self.date(X) - 1
        losses = np.column_stack([np.interp(ahead, self.horizons, each) for each in self.losses.T])
        factors = np.maximum(ahead / self.horizons[-1], 1) * (ahead > 1e-6)
        return np.asarray(losses * factors[:, None])


class _Predicted(NamedTuple):
    """Held-out rows' targets and scores."""

    targets: Array
    scores: Array


_Loss = Callable[[_Predicted], Array]


def fit_decay_of_numbers(regression: RegressionResult, left_out: LeftOut, t: int) -> Decay | None:
    """For the first t targets. `left_out` holds the whole fit's scores, less any trend."""

    def variance(held: _Predicted) -> Array:
        errors = abs(held.targets - held.scores)[:, :t]
        return np.asarray(np.quantile(errors, _QUANTILE, axis=0) ** 2)

    def loss_beside(shuffled: _Predicted) -> _Loss:
        targets = regression.fit.targets.targets()[left_out.rows]
        usual, of_shuffled = variance(_Predicted(targets, left_out.scores)), variance(shuffled)
        return lambda held: _FOR_FEW_PERIODS * (variance(held) - of_shuffled) / (usual + 1e-12)

    return _fit_decay(regression, loss_beside)


def fit_decay_of_classes(regression: RegressionResult) -> Decay | None:
    shares = regression.fit.targets.mean_target

    def loss_beside(shuffled: _Predicted) -> _Loss:
        sizes = shuffled.targets.sum(axis=0)
        calibration = calibrate(shuffled.scores, shuffled.targets > 0, None, sizes)

        def odds(held: _Predicted) -> Array:
            """Those of the mixture of greatest likelihood."""
            probabilities = special.softmax(calibration.logits(held.scores), axis=1)
            own, plain = (probabilities * held.targets).sum(axis=1), held.targets @ shares
            trust = optimize.minimize_scalar(
                lambda w: -np.log(w * own + (1 - w) * plain).sum(), bounds=(_LEAST_TRUST, 1)
            ).x
            return np.array([(1 - trust) / trust])

        return odds

    return _fit_decay(regression, loss_beside)


def _fit_decay(
    regression: RegressionResult, loss_beside: Callable[[_Predicted], _Loss]
) -> Decay | None:
    """That along the date whose forward splits lose most, or None if there is no date."""
    fit, rng = regression.fit, np.random.default_rng(0)
    choice, n_all = fit.kernel.only(len(fit.kernel.kernels) - 1), regression.plan.n_rows
    if not (regression.dates and n_all >= _FEWEST_ROWS and choice.kernels[0].is_positive):
        return None
    rows = sample_rows(n_all, _MOST_ROWS, rng)
    X, targets = take_rows(fit.X, rows), fit.targets.subset(rows)
    scaled, Y = choice.scaler(X), targets.targets()
    K = choice.values(X, rows)(X)
    penalty = exact_penalty(choice, scaled, fit.targets.weights, n_all)
    K.flat[:: len(K) + 1] += penalty if targets.weights is None else penalty / targets.weights

    def predicted(order: Array, windows: list[slice]) -> _Predicted:
        scores = forward_predictions(K[np.ix_(order, order)], Y[order], windows)
        return _Predicted(np.vstack([Y[order[each]] for each in windows]), np.vstack(scores))

    loss = loss_beside(predicted(rng.permutation(len(K)), _windows(np.arange(len(K)))))
    decays = []
    for date in regression.dates[:_MOST_DATES]:
        times = date(X)
        order = np.argsort(times, kind="stable")[: np.count_nonzero(times <= 1)]
        if windows := _windows(times := times[order]):
            horizons = np.concatenate([times[each] - times[each.start - 1] for each in windows])
            decays.append(_by_horizon(date, horizons, predicted(order, windows), loss))
    return max(decays, key=lambda decay: decay.losses.sum(), default=None)


def _windows(times: Array) -> list[slice]:
    """The rows to predict from each origin. The rows of one date are never split."""
    n = len(times)
    starts = np.unique(times.searchsorted(times[(n * _ORIGINS).astype(int)]))
    return [slice(start, min(start + int(_AHEAD * n), n)) for start in starts[starts >= n / 4]]


def _by_horizon(date: DateBlock, horizons: Array, held: _Predicted, loss: _Loss) -> Decay:
    """The loss in each band of horizons, made to rise by isotonic regression."""
    bands = np.quantile(horizons, _BANDS).searchsorted(horizons - 1e-9)
    members = [bands == band for band in np.unique(bands)]
    losses = np.array([loss(_Predicted(held.targets[m], held.scores[m])) for m in members])
    sizes = [m.sum() for m in members]
    rising = [optimize.isotonic_regression(each, weights=sizes).x for each in losses.T]
    centres = np.array([horizons[m].mean() for m in members])
    return Decay(date, centres, np.transpose(rising).clip(0))
