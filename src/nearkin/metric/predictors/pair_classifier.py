"""Deciding whether two rows are the same, by a threshold on a learned distance."""

from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.estimator import Estimator, with_chosen_parameters
from nearkin.inputs.validation import seeded
from nearkin.metric.learners.base import pair_rows
from nearkin.metric.learners.kgmml.estimator import KGMML
from nearkin.metric.predictors.calibration import best_threshold, fit_slope
from nearkin.metric.supervision.pairs import Pairs, check_pairs
from nearkin.numerics.arrays import Array, distinct_rows, rms_radius
from nearkin.runtime.progress import track

_ENOUGH_NEW_PAIRS = 30


class PairClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Learns a distance from pairs, and calls a pair similar if it is nearer than a threshold.

    The threshold is the most accurate one on held-out pairs, each with a row that the distance
    had not seen. The probabilities are fitted on those with two such rows, if there are 30.

    Parameters
    ----------
    metric : estimator with `fit_pairs`, optional
        By default ``KGMML()``.
    random_state : int, generator or None
        Seeds the folds.
    n_jobs : int, optional
        Threads. By default as many as BLAS has.
    verbose : bool
        Show progress on standard error.

    Attributes
    ----------
    metric_ : estimator
        The fitted distance.
    threshold_ : float
        The largest distance of a similar pair. Assign to it to change it.
    slope_ : float
        The log odds of being similar that a pair loses for each unit of distance.
    classes_ : array of shape (2,)
        The marks of a dissimilar and of a similar pair, as `fit` was given them.
    n_features_in_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> rows = np.random.default_rng(0).integers(150, size=(300, 2))
    >>> model = PairClassifier().fit(X[rows], np.where(y[rows[:, 0]] == y[rows[:, 1]], 1, -1))
    >>> model.predict([X[[0, 1]], X[[0, 149]]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        metric: Any = None,
        *,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, pairs: Any, y: Any) -> Self:
        """Learn from (m, 2, d) pairs, each marked +1 or True if similar, and -1 or False if not."""
        with self._fitting():
            metric = KGMML() if self.metric is None else clone(self.metric)
            if not hasattr(metric, "fit_pairs") or get_tags(metric).input_tags.pairwise:
                raise ValueError(f"{metric!r} cannot learn from pairs of rows.")
            rows = pair_rows(pairs)
            first, numbers = distinct_rows(rows)
            X = rows[first].astype(np.float64)
            marked = check_pairs(numbers.reshape(-1, 2), y, len(first))
            self.classes_, self.n_features_in_ = np.unique(y), X.shape[1]
            self.metric_ = metric.fit_pairs(X, marked.entries, marked.similar)
            distances, similar, is_new = self._held_out_distances(X, marked)
            self.threshold_ = best_threshold(distances, similar)
            kept = is_new if is_new.sum() >= _ENOUGH_NEW_PAIRS else slice(None)
            self.slope_ = fit_slope(self.threshold_ - distances[kept], similar[kept])
        return self

    def decision_function(self, pairs: Any) -> Array:
        """The threshold less each pair's distance: positive for similar pairs."""
        check_is_fitted(self)
        with self._running():
            return np.asarray(self.threshold_ - self.metric_.pair_distance(pairs))

    def predict(self, pairs: Any) -> Array:
        """Each pair's mark, in the form that `fit` was given."""
        is_similar = self.decision_function(pairs) >= 0
        return np.asarray(self.classes_[is_similar.astype(int)])

    def predict_proba(self, pairs: Any) -> Array:
        """(m, 2) probabilities of being dissimilar and similar, which are even at `threshold_`.

        They hold where similar pairs are about as common as they were at `fit`.
        """
        margins = self.decision_function(pairs)
        return np.asarray(special.expit(np.outer(margins, [-self.slope_, self.slope_])))

    def _held_out_distances(self, X: Array, marked: Pairs) -> tuple[Array, ...]:
        """The pairs' distances, their marks, and whether both rows were new to the fit.

        Each fit has its own unit of length, so distances are pooled relative to the spread.
        """
        final, parts = np.asarray(self.metric_.transform(X)), []
        for fold in track(marked.folds(seeded(self.random_state)), "Calibrating"):
            train, held = fold.train, fold.held
            metric = with_chosen_parameters(self.metric_).fit_pairs(X, train.entries, train.similar)
            embedding = np.asarray(metric.transform(X))
            unit = rms_radius(final) / rms_radius(embedding)
            is_new = ~np.isin(held.entries, train.entries).any(axis=1)
            parts.append((np.sqrt(held.squared_lengths(embedding)) * unit, held.similar, is_new))
        if not parts:  # too few pairs to hold any out
            none = np.zeros_like(marked.similar)
            return np.sqrt(marked.squared_lengths(final)), marked.similar, none
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.classifier_tags.multi_class = False
        return tags
