"""How unlike the training rows a new row is.

That is its mean distance to the nearest few of them, where each column counts by its effect in the
kernel fit. The kernel itself would not do: it clips large values, and so cannot see how far a row
lies outside the training range. Dates do not count, since new rows are expected to have new ones.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.inputs.lazy import take_rows
from nearkin.metric.core.regression import RegressionResult
from nearkin.metric.core.training_set import TrainingSet
from nearkin.numerics.arrays import Array, Rows, distinct_rows, same_format, turns
from nearkin.numerics.neighbors.exact import nearest
from nearkin.numerics.sampling import sample_rows
from nearkin.numerics.scaling import Scaler, Weighted, fit_scaler

_MOST_ROWS, _MOST_CELLS = 2000, 1 << 21
_NEIGHBORS = 3
_FAMILIAR = 0.99  # the share of the training rows whose predictions are trusted in full


class Familiarity(NamedTuple):
    """For each row, the share of training rows that are less unusual, and its prediction's weight.

    The rest of the weight goes to what holds for any row: the class shares, or the target's range.
    """

    novelty: Array
    trust: Array


@dataclass(frozen=True)
class Novelty:
    """Some training `rows`, and their own ascending `distances` to the others.

    Without a `scaler`, the rows are those of the metric's output.
    """

    scaler: Scaler | None
    rows: Rows
    distances: Array

    @classmethod
    def of(cls, rows: Rows, scaler: Scaler | None) -> "Novelty":
        rows = rows if scaler is None else scaler(rows)
        rows = rows[distinct_rows(rows)[0]]
        distances = nearest(rows, None, min(_NEIGHBORS, rows.shape[0] - 1))[0]
        return cls(scaler, rows, np.sort(distances.sum(axis=1) / max(distances.shape[1], 1)))

    def __call__(self, X: Rows) -> Familiarity:
        X = same_format(X if self.scaler is None else self.scaler(X), self.rows)
        k = int(np.clip(len(self.distances) - 1, 1, _NEIGHBORS))
        distances = nearest(X, self.rows, k)[0].mean(axis=1)
        novelty = self.distances.searchsorted(distances * (1 - 1e-9)) / len(self.distances)
        return Familiarity(novelty, self._trust(distances))

    def _trust(self, distances: Array) -> Array:
        """A Gaussian decay past the usual distances, half as wide as the upper half of those."""
        median, usual = np.quantile(self.distances, [0.5, _FAMILIAR], method="higher")
        if not usual:  # all training rows are alike in what counts, so nothing is known
            return np.ones(len(distances))
        excess = 2 * (distances - usual).clip(0) / max(usual - median, 0.1 * usual)
        return np.asarray(np.exp(-(excess.clip(max=10) ** 2)))


def fit_novelty(data: TrainingSet, regression: RegressionResult | None, places: Array) -> Novelty:
    """From the regression's columns or, without one, from the stored embeddings of the rows.

    Each group gives one row, since a new row will be of a new group.
    """
    groups, rng = data.targets.groups, np.random.default_rng(0)
    rows = np.arange(len(data.y)) if groups is None else np.flatnonzero(turns(groups) == 0)
    if regression is None or regression.fit.kernel.named.name == "precomputed":
        rows = rows[sample_rows(len(rows), _room(places), rng)]
        return Novelty.of(places[data.rows[rows]], None)
    X = take_rows(data.X, rows[sample_rows(len(rows), _room(data.X), rng)])
    scaling = regression.fit.kernel.named.scaling
    if isinstance(scaling, Weighted):
        scaling = Weighted("standard" if scaling.name else None, scaling.weights)
    elif scaling in ("soft", "quantile"):
        scaling = "standard"
    is_counted = np.ones(X.shape[1])
    for date in regression.dates:
        is_counted[date.columns] = 0
    return Novelty.of(X, fit_scaler(regression.sample.X, scaling).times(is_counted))


def _room(X: Rows) -> int:
    """The rows to keep."""
    row_size = X.nnz / X.shape[0] if hasattr(X, "nnz") else X.shape[1]
    return int(np.clip(_MOST_CELLS / max(row_size, 1), 200, _MOST_ROWS))
