"""Intervals around a prediction, from the errors of rows that were left out."""

from dataclasses import dataclass

import numpy as np

from nearkin.numerics.arrays import Array, capped

_ROWS_IN_A_BAND, _MOST_BANDS = 150, 8
_KEPT_ERRORS = 2001
_TUNED_ROWS = 6  # the settings were chosen on these errors, which flatters a few rows


@dataclass(frozen=True)
class Intervals:
    """A target's usual `sizes` of error at some `levels` of prediction, and the errors over those.

    The `errors` ascend, and each has its rank as a share in `ranks`.
    """

    levels: Array
    sizes: Array
    errors: Array
    ranks: Array

    @classmethod
    def of(cls, predictions: Array, truth: Array, weights: Array | None) -> "Intervals":
        n, misses = len(truth), truth - predictions
        weights = np.ones(n) if weights is None else capped(weights)
        bands = np.array_split(
            np.argsort(predictions, kind="stable"), np.clip(n // _ROWS_IN_A_BAND, 1, _MOST_BANDS)
        )
        levels = np.array([np.median(predictions[band]) for band in bands])
        sizes = np.array([np.average(abs(misses[band]), weights=weights[band]) for band in bands])
        sizes = sizes + (0.05 * sizes.mean() or 1.0)
        relative = misses / np.interp(predictions, levels, sizes)
        order = np.argsort(relative, kind="stable")
        # A new row is one more among these, so the last of n errors has the rank n / (n + 1).
        ranks = (weights[order].cumsum() - (weights[order] - weights.mean()) / 2) / (
            weights.sum() + weights.mean()
        )
        sizes *= 1 + _TUNED_ROWS / n
        kept = np.unique(np.linspace(0, n - 1, _KEPT_ERRORS).round().astype(int))
        return cls(levels, sizes, relative[order][kept], ranks[kept])

    def around(self, predictions: Array, coverage: float) -> Array:
        """(n, 2) ends, which miss as often on either side and never exclude the prediction."""
        low, high = np.interp([(1 - coverage) / 2, (1 + coverage) / 2], self.ranks, self.errors)
        reach = np.outer(
            np.interp(predictions, self.levels, self.sizes), [min(low, 0), max(high, 0)]
        )
        return np.asarray(predictions[:, None] + reach)
