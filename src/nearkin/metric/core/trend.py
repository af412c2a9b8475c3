"""A steady trend in time, which goes on past the last date where a kernel would level off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from nearkin.metric.core.dates import DateBlock
from nearkin.metric.supervision.numbers import Numbers
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.linalg.spd import add_ridge
from nearkin.numerics.scaling import fit_scaler
from nearkin.numerics.spheres import lowered

# A trend is steady if each quarter of the period has at least half of the overall slope. A random
# walk passes that about one time in thirty.
_PERIODS, _LEAST_SHARE = 4, 0.5
_RIDGE = 0.01  # for each row, on the other columns: what they share with the time goes to the time
_ALIKE = 0.9  # targets this correlated, as one is with its root, are steady together
_MOST_COLUMNS = 1000
_REACH = 2.0  # in training periods before and after, beyond which the trend levels off too
_UNDATED = 0.75  # training periods from their middle, to a quarter past their end
_PLACEHOLDER = 50  # training periods, beyond which a date such as 9999-12-31 stands for none


@dataclass(frozen=True)
class Trend:
    """Each target's slope, as its rise over the whole training period of a date."""

    date: DateBlock
    slopes: Array

    def __call__(self, X: Rows) -> Array:
        """(n, t) values, which are 0 in the middle of the training period and level outside it."""
        return np.outer(self._times(X).clip(0, 1) - 0.5, self.slopes)

    def beyond(self, X: Rows) -> Array:
        """What the trend adds to those outside the training period."""
        times = self._times(X)
        return np.outer(times.clip(-_REACH, 1 + _REACH) - times.clip(0, 1), self.slopes)

    def if_undated(self, X: Rows) -> Array:
        """(n, t) amounts by which a row without a date may be off, if it is of the next period."""
        return np.outer(_UNDATED * self.date.is_missing(X), abs(self.slopes))

    def times(self, factors: Array) -> "Trend":
        return replace(self, slopes=self.slopes * factors)

    def _times(self, X: Rows) -> Array:
        times = self.date(X)
        return np.where(abs(times) > _PLACEHOLDER, 0.5, times)


def steady_trend(X: Array, targets: Numbers, dates: Sequence[DateBlock]) -> Trend | None:
    """The trend along the first date that has a steady one for some target, on a sample X."""
    for date in dates:
        times = date(X)
        kept = np.flatnonzero((times >= 0) & (times <= 1) & ~date.is_missing(X))
        if (slopes := _steady_slopes(X[kept], targets.subset(kept), date, dates)).any():
            return Trend(date, slopes)
    return None


def _steady_slopes(
    X: Array, targets: Numbers, date: DateBlock, dates: Sequence[DateBlock]
) -> Array:
    """The slopes of a linear regression on the time and the other columns, or 0 if unsteady."""
    times, others = date(X)[:, None], _covariates(X, dates)
    starts = np.arange(_PERIODS) / _PERIODS
    ramps = (times - starts).clip(0, 1 / _PERIODS)
    if np.linalg.matrix_rank(ramps - ramps.mean(axis=0)) < _PERIODS:
        return np.zeros(targets.natural_rank)
    overall, by_period = (_slopes(each, others, targets) for each in (times, ramps))
    is_steady = (by_period * overall > _LEAST_SHARE * overall**2).all(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant target is like no other
        is_alike = np.atleast_2d(np.corrcoef(targets.values.T)) > _ALIKE
    return np.asarray(overall[0] * (is_alike & is_steady).any(axis=1))


def _covariates(X: Array, dates: Sequence[DateBlock]) -> Array:
    """The standardised columns, with only the cycles of each date."""
    is_other = np.ones(X.shape[1], bool)
    for date in dates:
        is_other[date.columns] = False
    cycles = [lowered(X[:, date.columns])[:, 1:] for date in dates]
    others = np.hstack([*cycles, X[:, is_other][:, :_MOST_COLUMNS]])
    return np.asarray(fit_scaler(others, "standard")(others)) if others.size else others


def _slopes(free: Array, others: Array, targets: Numbers) -> Array:
    """The coefficients of the `free` columns, in a ridge regression that penalises the others."""
    w = np.ones(len(free)) if targets.weights is None else targets.weights
    A = np.hstack([free, others])
    A -= w @ A / w.sum()
    gram, k = A.T @ (w[:, None] * A), free.shape[1]
    gram[k:, k:] = add_ridge(gram[k:, k:], _RIDGE * w.sum())
    return np.asarray(linalg.solve(gram, A.T @ (w[:, None] * targets.values), assume_a="pos")[:k])
