"""How unlike the training rows a new row is.

That is the geometric mean of its distances to the nearest few of them, so that a row beside a lone
training row is familiar too. Each column counts by its effect in the kernel fit. The kernel itself
would not do: it clips large values, and so cannot see how far a row lies outside the training
range. Dates do not count, since new rows are expected to have new ones.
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
_SURVEYED = 10  # times as many rows as are kept, whose distances show how long the tail is


class Familiarity(NamedTuple):
    """For each row, the share of training rows that are less unusual, and its prediction's weight.

    The rest of the weight goes to what holds for any row: the class shares, or the target's range.
    """

    novelty: Array
    trust: Array


@dataclass(frozen=True)
class Novelty:
    """Some training `rows`, and the ascending `distances` of these and more to them.

    Without a `scaler`, the rows are those of the metric's output.
    """

    scaler: Scaler | None
    rows: Rows
    distances: Array

    @classmethod
    def of(cls, rows: Rows, n_kept: int, scaler: Scaler | None) -> "Novelty":
        """From rows in random order, of which the first are kept."""
        rows = rows if scaler is None else scaler(rows)
        kept, rest = rows[:n_kept], rows[n_kept:]
        kept = kept[distinct_rows(kept)[0]]
        k = min(_NEIGHBORS, kept.shape[0] - 1)
        distances = _geometric_means(nearest(kept, None, k)[0]) if k else np.zeros(1)
        if rest.shape[0]:
            distances = np.r_[distances, _mean_distances(rest, kept)]
        return cls(scaler, kept, np.sort(distances))

    def __call__(self, X: Rows) -> Familiarity:
        X = same_format(X if self.scaler is None else self.scaler(X), self.rows)
        distances = _mean_distances(X, self.rows)
        novelty = self.distances.searchsorted(distances * (1 - 1e-9)) / len(self.distances)
        return Familiarity(novelty, self._trust(distances))

    def _trust(self, distances: Array) -> Array:
        """A Gaussian decay past the training rows' distances, half as wide as their upper half.

        It starts at the second largest, so that one corrupt row does not set it. Any lower start
        would hit the tail of ordinary rows, which is where a rare class often lies.
        """
        median, usual = np.median(self.distances), self.distances[-2:][0]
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
        rows = rng.permutation(rows)[: _SURVEYED * _room(places)]
        return Novelty.of(places[data.rows[rows]], _room(places), None)
    X = take_rows(data.X, rows[sample_rows(len(rows), _SURVEYED * _room(data.X), rng)])
    X = X[rng.permutation(X.shape[0])]
    scaling = regression.fit.kernel.named.scaling
    if isinstance(scaling, Weighted):
        scaling = Weighted("standard" if scaling.name else None, scaling.weights)
    elif scaling in ("soft", "quantile"):
        scaling = "standard"
    is_counted = np.ones(X.shape[1])
    for date in regression.dates:
        is_counted[date.columns] = 0
    return Novelty.of(X, _room(data.X), fit_scaler(regression.sample.X, scaling).times(is_counted))


def _mean_distances(X: Rows, kept: Rows) -> Array:
    k = int(np.clip(kept.shape[0] - 1, 1, _NEIGHBORS))
    return _geometric_means(nearest(X, kept, k)[0])


def _geometric_means(distances: Array) -> Array:
    return np.asarray((distances.astype(float) ** (1 / distances.shape[1])).prod(axis=1))


def _room(X: Rows) -> int:
    """The rows to keep."""
    row_size = X.nnz / X.shape[0] if hasattr(X, "nnz") else X.shape[1]
    return int(np.clip(_MOST_CELLS / max(row_size, 1), 200, _MOST_ROWS))
