"""Predicting numbers, with intervals and comparable cases."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_number, count_rows, is_auto, seeded
from nearkin.metric.learners.kgmml.class_part import MOST_DISCRIMINANTS
from nearkin.metric.predictors.base import KinPredictor, Learned
from nearkin.metric.predictors.intervals import Intervals
from nearkin.metric.predictors.kin_mean import KinMean, fit_kin_mean, mean_of
from nearkin.metric.predictors.roots import fit_mixtures, mixed, with_roots
from nearkin.metric.supervision.numbers import Numbers, standardised
from nearkin.metric.supervision.targets import check_numbers
from nearkin.numerics.arrays import Array, reciprocal
from nearkin.numerics.scaling import fit_scaler

_KIN = 5


class MetricRegressor(RegressorMixin, KinPredictor):  # type: ignore[misc]
    """Learns a distance from one or several numbers, and predicts them.

    Under `KGMML`, the prediction is that of the kernel regression behind the distance, and its
    intervals come from the errors that the training rows get when they are left out. By default
    each target is fitted beside its square root, and those errors decide how much each counts. With
    fewer landmarks than rows, the mean of the kin has a share too, if that clearly helps.

    It is the mean of the nearest rows under any other transformer, and if `n_neighbors` or the
    metric's `balance`, `rank` or `n_components` is given. The intervals then come from rows that
    were held out while the distance was learned again.

    Parameters
    ----------
    metric : transformer, optional
        Any scikit-learn transformer. By default a `KGMML`, in which useless columns fade.
    n_neighbors : "auto" or int
    random_state : int, generator or None
        Seeds the folds.
    n_jobs : int, optional
        Threads. By default as many as BLAS has.
    verbose : bool
        Show progress on standard error.

    Attributes
    ----------
    metric_ : transformer
        The fitted distance.
    n_neighbors_ : int
        The rows that `kneighbors` finds, and of which a mean is taken.
    targets_ : array
        The training rows' `y`.
    kin_ : KinMean or None
        If the kin count: how many, as `k`, and their mean's `share` of a prediction.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = MetricRegressor().fit(X[::2], y[::2])
    >>> low, high = model.predict_interval(X[1::2], coverage=0.9).T
    >>> bool(0.85 < np.mean((low <= y[1::2]) & (y[1::2] <= high)) < 0.95)
    True
    """

    voters_: tuple[Array, Array, Array | None] | None
    """For a mean of the nearest: the rows in `space_`, their targets and their weights."""

    kin_: KinMean | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from (n, d) rows and their (n,) or (n, t) numbers.

        `sample_weight` and `groups` are as in `MetricClassifier`.
        """
        with self._fitting():
            X, y = self._check(X, reset=True), gathered(y)[0]
            Y = check_numbers(y, count_rows(X))
            self.targets_ = Y[:, 0] if np.asarray(y).ndim == 1 else Y
            counted = self._count(X, Y, sample_weight, groups)
            Y = Y[counted.rows]
            has_roots = (
                self.metric is None
                and is_auto(self.n_neighbors)
                and 2 * Y.shape[1] <= MOST_DISCRIMINANTS
            )
            fitted = with_roots(Y) if has_roots else Y
            learned = self._learn(X, counted, fitted, standardised(fitted), "numbers")
            fit = self._fit_mean if learned.scored is None else self._fit_scores
            self.kin_ = None
            rows, predictions = fit(learned, fitted)
            weights = learned.supervision.subset(rows).weights
            self.mixtures_ = fit_mixtures(predictions, Y[rows], weights) if has_roots else None
            predictions = self._from_scores(predictions)
            sides = zip(predictions.T, Y[rows].T, strict=True)
            self.intervals_ = tuple(Intervals.of(*each, weights) for each in sides)
        return self

    def predict(self, X: Any) -> Array:
        """(n,) or (n, t) numbers, as `y` was."""
        check_is_fitted(self)
        with self._running():
            scores = np.vstack(list(self._scores(X)))
        return self._floored(self._from_scores(scores)).reshape(-1, *self.targets_.shape[1:])

    def _scores(self, X: Any) -> Iterator[Array]:
        known, kin = self.voters_, self.kin_
        if kin is None:
            for Z, found, _ in self._surveys(X, None if known is None else known[0]):
                yield Z if known is None else mean_of(found, *known[1:])
        else:
            width = max(kin.k * kin.targets.shape[1], kin.rows.shape[1])
            for Z, _, (_, found) in self._surveys(X, None, width, (kin.rows, kin.k)):
                yield kin.blended(Z, found)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """(n, 2) lower and upper ends that hold this share of new rows, or (n, t, 2).

        They are wider where rows with like predictions were missed by more, and reach no further
        than the largest such miss.
        """
        check_number("coverage", coverage, high=1, above=True)
        return self.intervals_around(self.predict(X), coverage)

    def intervals_around(self, predictions: Array, coverage: float = 0.9) -> Array:
        """`predict_interval`, for rows that have been predicted already."""
        columns = predictions.reshape(len(predictions), -1).T
        ends = [each.around(p, coverage) for each, p in zip(self.intervals_, columns, strict=True)]
        return (
            self._floored(np.transpose(ends, (1, 2, 0)))
            .swapaxes(1, 2)
            .reshape(*predictions.shape, 2)
        )

    def _floored(self, values: Array) -> Array:
        """A target, on the last axis, that was never negative is not predicted to be."""
        return np.asarray(np.maximum(values, np.where(self.targets_.min(axis=0) < 0, -np.inf, 0)))

    def _from_scores(self, scores: Array) -> Array:
        return scores if self.mixtures_ is None else mixed(scores, self.mixtures_)

    def _fit_scores(self, learned: Learned, Y: Array) -> tuple[Array, Array]:
        """Both ways return some rows, and their predictions by a fit without them."""
        assert learned.scored is not None
        scaler, placed = fit_scaler(Y, "standard"), learned.scored
        units = np.vstack([np.diag(reciprocal(scaler.factor)), np.zeros(Y.shape[1])])
        scores = placed.scores.then(units)
        self.space_ = scores.shifted(scaler.shift)
        self.n_neighbors_, self.voters_ = min(_KIN, len(Y)), None
        rows, predictions = np.arange(len(Y)), placed.left_out @ units + scaler.shift
        if self._asks_kin(len(Y)):
            numbers, rng = replace(learned.supervision, values=Y), seeded(self.random_state)
            if helpful := fit_kin_mean(placed, numbers, predictions, rng):
                self.kin_, rows, predictions = helpful
        return rows, predictions

    def _fit_mean(self, learned: Learned, Y: Array) -> tuple[Array, Array]:
        numbers: Numbers = learned.supervision
        (by_space, counts), weights = self._hold_out(learned), numbers.weights
        rows, predictions = np.arange(len(Y)), np.tile(Y.mean(axis=0), (len(Y), 1))
        space, k = 0, 1
        if by_space:
            rows = np.concatenate([fold.held for fold in by_space[0]])
            found = [np.vstack([fold.found for fold in folds]) for folds in by_space]

            def loss(space: int, k: int) -> float:
                misses = (
                    mean_of(found[space][:, :k], numbers.values, weights) - numbers.values[rows]
                )
                return float(
                    np.average((misses**2).sum(axis=1), weights=numbers.subset(rows).weights)
                )

            space, k = min(product(range(len(found)), counts), key=lambda pair: loss(*pair))
            predictions = mean_of(found[space][:, :k], Y, weights)
        self.n_neighbors_ = k if is_auto(self.n_neighbors) else int(self.n_neighbors)
        self.space_, self.voters_ = learned.spaces[space], (learned.embeddings[space], Y, weights)
        return rows, predictions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
