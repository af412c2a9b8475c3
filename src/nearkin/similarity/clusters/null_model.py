"""Rows like the user's, but without groups, against which any clustering is judged.

Each amount keeps its distribution, with any valleys between peaks filled in, and keeps its rank
correlations with the other amounts (Helgeson, Vock and Bair 2021). Each category keeps its shares,
and goes with no other column, since rows fall apart by any category.
"""

import numpy as np
from scipy import optimize, special, stats

from nearkin.numerics.arrays import Array, evenly_spaced, rms_radius, unit_rows
from nearkin.numerics.spheres import block_numbers

_FITTED_ROWS = 1000
_BELL = 0.97  # a column's correlation with its normal scores, which 30 Gaussian values reach
_MANY_VALUES = 10


class NullModel:
    """Fitted on dense (n, d) rows.

    A `plain` model keeps only the correlations of bell-shaped columns. Among skewed or coarse ones,
    a correlation may well come from groups.
    """

    def __init__(self, X: Array, plain: bool = False) -> None:
        X = evenly_spaced(X, _FITTED_ROWS)
        is_raised = X.min(axis=0) < X
        is_flag = (is_raised == (X.max(axis=0) == X)).all(axis=0) | ~is_raised.any(axis=0)
        self._flags, amounts = X[:, is_flag], X[:, ~is_flag]
        self._categories = (
            block_numbers(1.0 * is_raised[:, is_flag]) if is_flag.any() else np.empty(0)
        )
        self._quantiles = [_one_peaked(column) for column in np.sort(amounts, axis=0).T]
        scores = special.ndtri((stats.rankdata(amounts, axis=0) - 0.5) / len(X))
        scores = unit_rows((scores - scores.mean(axis=0)).T).T
        self._mixing = np.asarray(np.linalg.qr(scores, mode="r"))
        if plain:
            is_odd = (scores * unit_rows((amounts - amounts.mean(axis=0)).T).T).sum(axis=0) < _BELL
            is_odd |= (np.diff(np.sort(amounts, axis=0), axis=0) > 0).sum(axis=0) < _MANY_VALUES
            self._mixing = np.vstack([self._mixing * ~is_odd, np.diag(is_odd)])

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """n rows, with the amounts first."""
        shares = special.ndtr(rng.normal(size=(n, len(self._mixing))) @ self._mixing)
        grid = np.linspace(0, 1, len(self._flags))
        parts = [np.interp(u, grid, own) for u, own in zip(shares.T, self._quantiles, strict=True)]
        for category in np.unique(self._categories):
            rows = rng.permutation(max(n, len(self._flags)))[:n] % len(self._flags)
            parts.append(self._flags[np.ix_(rows, self._categories == category)])
        cloud = np.column_stack(parts)
        jitter = 1e-3 * rms_radius(cloud) * rng.normal(size=cloud.shape)  # parts copies
        return np.asarray(cloud + jitter)


def _one_peaked(values: Array) -> Array:
    """Ascending values, moved so that their gaps shrink to a peak, then grow (Grenander 1956)."""
    gaps, reach = np.diff(values), max(len(values) // 4, 1)
    peak = int((values[reach:] - values[:-reach]).argmin()) + reach // 2
    below = optimize.isotonic_regression(gaps[:peak], increasing=False).x
    above = optimize.isotonic_regression(gaps[peak:]).x
    return np.asarray(values[0] + np.r_[0, below, above].cumsum())
