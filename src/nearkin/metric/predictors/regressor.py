"""Predicting numbers, with intervals and comparable cases."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_number, count_rows, is_auto
from nearkin.metric.core.label_errors import target_doubts
from nearkin.metric.core.training_set import TrainingSet
from nearkin.metric.learners.kgmml.class_part import MOST_DISCRIMINANTS
from nearkin.metric.predictors.base import KinPredictor
from nearkin.metric.predictors.duplicates import fit_duplicates
from nearkin.metric.predictors.intervals import Intervals
from nearkin.metric.predictors.roots import fit_mixtures, mixed, with_roots
from nearkin.metric.predictors.spaces import Queries
from nearkin.metric.supervision.targets import check_numbers, check_weights
from nearkin.numerics.arrays import Array
from nearkin.tables.wild_targets import without_wild_targets

_SHARES = np.linspace(0, 1, 201)
_ENOUGH_DUPLICATES = 30  # with fewer errors, the tails of an interval are not known


class MetricRegressor(RegressorMixin, KinPredictor):  # type: ignore[misc]
    """Learns a distance from one or several numbers, and predicts them.

    Under `KGMML`, the prediction is that of the kernel ridge regression behind the distance, and
    its intervals come from the training rows' leave-one-out errors. By default each target is
    fitted beside its square root, and those errors decide how much each counts. X may be a matrix,
    or a pandas, Polars or Arrow table with categories, missing values, dates and text.

    It is the mean of the nearest rows under any other transformer, and if `n_neighbors` or the
    metric's `balance`, `rank` or `n_components` is given. The intervals then come from rows that
    were held out while the distance was learned again.

    Parameters
    ----------
    metric : transformer, optional
        Any scikit-learn transformer. By default a `KGMML`, in which useless columns fade.
    n_neighbors : "auto" or int
    random_state : int, generator or None
        Seeds the folds, and the default metric.
    n_jobs : int, optional
        Threads. By default as many as BLAS has.
    verbose : bool
        Print the plan of the fit, and show progress, on standard error.

    Attributes
    ----------
    metric_ : transformer
        The fitted distance.
    n_neighbors_ : int
        The rows that `kneighbors` finds, and of which a mean is taken.
    targets_ : array
        The training rows' `y`.
    doubt_ : array of shape (n,) or (n, t)
        Under `KGMML`, the probability that each training target is wrong. The fit does not act on
        it.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(2000, noise=1, random_state=0)
    >>> model = MetricRegressor().fit(X[::2], y[::2])
    >>> low, high = model.predict_interval(X[1::2], coverage=0.9).T
    >>> bool(0.85 < np.mean((low <= y[1::2]) & (y[1::2] <= high)) < 0.95)
    True
    """

    quantiles_: Array | None
    duplicate_intervals_: tuple[Intervals, ...] | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from (n, d) rows and their (n,) or (n, t) numbers.

        `sample_weight` and `groups` are as in `MetricClassifier`.
        """
        with self._fitting():
            X, y = self._given_rows(X), gathered(y)[0]
            Y = check_numbers(y, count_rows(X))
            given = sample_weight = check_weights(sample_weight, len(Y))
            t = Y.shape[1]
            if not self.__sklearn_tags__().input_tags.pairwise:  # whose fit can drop no row
                sample_weight = without_wild_targets(Y, sample_weight, getattr(y, "index", None))
            self.targets_ = Y[:, 0] if np.asarray(y).ndim == 1 else Y
            is_default = self.metric is None and is_auto(self.n_neighbors)
            has_roots = is_default and 2 * t <= MOST_DISCRIMINANTS
            fitted = with_roots(Y, sample_weight) if has_roots else Y
            data, regression = self._fit_metric(X, fitted, sample_weight, groups)

            rows, scores, weights = self._fit_numbers(data, regression, t)
            truth = data.y[rows, :t]
            self.mixtures_ = fit_mixtures(scores, truth, weights) if has_roots else None
            predictions = self._from_scores(scores)
            self.intervals_ = _intervals(predictions, truth, weights)
            self.quantiles_ = np.quantile(truth, _SHARES, axis=0)
            self._fit_duplicates(data, predictions, sample_weight)
            if regression is not None and self.metric_.robust:
                self.doubt_ = data.for_given_rows(target_doubts(regression.fit, data.y[:, :t]))
                self.doubt_[(data.position < 0) & (True if given is None else given > 0)] = (
                    1  # wild
                )
        return self

    def predict(self, X: Any) -> Array:
        """(n,) or (n, t) numbers, as `y` was. After a fit on a table, X may be a dict."""
        check_is_fitted(self)
        with self._running():
            parts = [self._predictions(queries)[0] for queries in self._blocks(X)]
        return np.vstack(parts).reshape(-1, *self.targets_.shape[1:])

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """(n, 2) lower and upper ends that hold this share of new rows, or (n, t, 2).

        They are wider where rows with like predictions were missed by more, and reach no further
        than the largest such miss. They widen after the last training date, by as much as the
        errors grew in forward splits, and towards the targets' whole range for unfamiliar rows.
        """
        return self.predict_with_interval(X, coverage)[1]

    def predict_with_interval(self, X: Any, coverage: float = 0.9) -> tuple[Array, Array]:
        """`predict` and `predict_interval`, in the time of one."""
        check_number("coverage", coverage, high=1, above=True)
        check_is_fitted(self)
        with self._running():
            parts = [self._with_ends(queries, coverage) for queries in self._blocks(X)]
        predictions = np.vstack([part[0] for part in parts]).reshape(-1, *self.targets_.shape[1:])
        return predictions, self._shaped(np.vstack([part[1] for part in parts]))

    def intervals_around(self, predictions: Array, coverage: float = 0.9) -> Array:
        """The intervals around predictions for ordinary new rows within the training period."""
        columns = predictions.reshape(len(predictions), -1)
        return self._shaped(_ends(self.intervals_, columns, coverage))

    def _shaped(self, ends: Array) -> Array:
        """From (n, 2, t) ends to the shape of `predict_interval`."""
        return self._floored(ends).swapaxes(1, 2).reshape(-1, *self.targets_.shape[1:], 2)

    def _predictions(self, queries: Queries) -> tuple[Array, Array]:
        """(n, t) numbers, and flags for the rows that repeat a training row."""
        scores = self._numbers(queries)
        predictions, is_duplicate = self._from_scores(scores), np.zeros(len(scores), bool)
        if self.scores_ is not None and (trend := self.scores_.trend) is not None:
            # Added after the roots are squared, or a straight trend would go on as a parabola.
            predictions = predictions + trend.beyond(queries.rows)[:, : predictions.shape[1]]
        if self.duplicates_ is not None:
            is_duplicate = self.duplicates_.apply(queries.rows, predictions)
        return self._floored(predictions), is_duplicate

    def _with_ends(self, queries: Queries, coverage: float) -> tuple[Array, Array]:
        """(n, t) numbers, and the (n, 2, t) ends of their intervals."""
        predictions, is_duplicate = self._predictions(queries)
        ends = _ends(self.intervals_, predictions, coverage)
        if self.duplicate_intervals_ is not None and is_duplicate.any():
            ends[is_duplicate] = _ends(
                self.duplicate_intervals_, predictions[is_duplicate], coverage
            )
        if self.decay_ is not None:
            growth = np.sqrt(1 + self.decay_(queries.rows)) - 1
            ends += (ends - predictions[:, None]) * growth[:, None]
        if self.scores_ is not None and (trend := self.scores_.trend) is not None:
            margins = trend.if_undated(queries.rows)[:, : predictions.shape[1]]
            ends += np.stack([-margins, margins], axis=1)
        if self.quantiles_ is not None:
            tails = [(1 - coverage) / 2, (1 + coverage) / 2]
            low, high = np.transpose(
                [np.interp(tails, _SHARES, each) for each in self.quantiles_.T]
            )
            widest = np.stack([np.minimum(ends[:, 0], low), np.maximum(ends[:, 1], high)], axis=1)
            ends += (widest - ends) * (1 - self._trust(queries))[:, None, None]
        return predictions, ends

    def _floored(self, values: Array) -> Array:
        """A target, on the last axis, that was never negative is not predicted to be."""
        return np.asarray(np.maximum(values, np.where(self.targets_.min(axis=0) < 0, -np.inf, 0)))

    def _from_scores(self, scores: Array) -> Array:
        return scores if self.mixtures_ is None else mixed(scores, self.mixtures_)

    def _fit_duplicates(self, data: TrainingSet, left_out: Array, sample_weight: Any) -> None:
        self.duplicate_intervals_ = None
        if self.scores_ is None or self.__sklearn_tags__().input_tags.pairwise:
            return
        if found := fit_duplicates(data, left_out, sample_weight):
            self.duplicates_ = found.duplicates
            if len(found.rows) >= _ENOUGH_DUPLICATES:
                truth = data.y[found.rows, : left_out.shape[1]]
                weights = data.targets.subset(found.rows).weights
                self.duplicate_intervals_ = _intervals(found.left_out, truth, weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _intervals(predictions: Array, truth: Array, weights: Array | None) -> tuple[Intervals, ...]:
    """One for each target."""
    return tuple(Intervals.of(*each, weights) for each in zip(predictions.T, truth.T, strict=True))


def _ends(intervals: tuple[Intervals, ...], predictions: Array, coverage: float) -> Array:
    """(n, 2, t) ends around (n, t) predictions."""
    columns = zip(intervals, predictions.T, strict=True)
    return np.stack([each.around(column, coverage) for each, column in columns], axis=-1)
