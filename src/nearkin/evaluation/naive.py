"""The naive forecast: what the latest rows had."""

from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from nearkin.numerics.arrays import Array, group_means, row_hashes, turns
from nearkin.numerics.spheres import find_blocks, is_category

_WINDOWS = (1, 4, 16, 64, 256)
_BACKTESTS = np.linspace(0.5, 0.95, 10)  # shares of the rows, from which the next are forecast
_AHEAD = 0.15
_MOST_CATEGORIES, _MOST_ROWS = 10, 10_000


class NaiveForecast(BaseEstimator):  # type: ignore[misc]
    """The mean target, or the class shares, of the last few rows. These must be in order of time.

    In a table of several series, such as one for each city, it takes the rows of the same series.
    The window, and the category that names the series, are those that forecast its own rows best.
    """

    def fit(self, X: Array, y: Array) -> Self:
        X, y = X[-_MOST_ROWS:], y[-_MOST_ROWS:]
        Y = y[:, None]
        if y.dtype.kind != "f":
            self.classes_ = np.unique(y)
            Y = 1.0 * (self.classes_ == Y)
        categories = [block for block in find_blocks(X) if is_category(X[:, block])]
        cuts, ahead = (_BACKTESTS * len(y)).astype(int), int(_AHEAD * len(y))
        keys = [slice(0, 0), *categories[:_MOST_CATEGORIES]]
        series = [row_hashes(X[:, key]) for key in keys]

        def error(key: int, window: int, cut: int) -> float:
            latest, held = _latest(series[key][:cut], Y[:cut], window), slice(cut, cut + ahead)
            return float(((_looked_up(*latest, series[key][held]) - Y[held]) ** 2).sum())

        choices = list(product(range(len(keys)), _WINDOWS))
        errors = [sum(error(key, window, cut) for cut in cuts) for key, window in choices]
        key, window = choices[np.argmin(errors)]
        self.columns_ = keys[key]
        self.latest_ = _latest(series[key], Y, window)
        return self

    def predict(self, X: Array) -> Array:
        return self._means(X)[:, 0]

    def predict_proba(self, X: Array) -> Array:
        """With a hundredth of even shares, so that no class is impossible."""
        return np.asarray(0.99 * self._means(X) + 0.01 / len(self.classes_))

    def _means(self, X: Array) -> Array:
        return _looked_up(*self.latest_, row_hashes(X[:, self.columns_]))


def _latest(series: Array, Y: Array, window: int) -> tuple[Any, Array]:
    """The series, and the mean of each one's last rows. A last mean is for any new series."""
    codes, names = pd.factorize(series)
    is_late = turns(codes[::-1])[::-1] < window
    means = group_means(Y[is_late], codes[is_late])
    return pd.Index(names), np.vstack([means, means.mean(axis=0)])


def _looked_up(names: Any, means: Array, series: Array) -> Array:
    return np.asarray(means[names.get_indexer(series)])
