"""Deciding whether two rows are the same, by a threshold on a learned distance."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from nearkin.base import Estimator, with_chosen_parameters
from nearkin.metric.learners.base import pair_rows
from nearkin.metric.learners.kgmml import KGMML
from nearkin.metric.predictors.calibration import best_threshold
from nearkin.metric.supervision.pairs import Pairs, check_pairs
from nearkin.numerics.arrays import Array, distinct_rows
from nearkin.runtime.progress import track
from nearkin.validation import seeded


class PairClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Learns a distance from pairs, and calls a pair similar if it is nearer than a threshold.

    The threshold is the most accurate one on held-out pairs, each with a row that the distance
    had not seen.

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
            X, marked = rows[first], check_pairs(numbers.reshape(-1, 2), y, len(first))
            self.classes_, self.n_features_in_ = np.unique(y), X.shape[1]
            self.metric_ = metric.fit_pairs(X, marked.pairs, marked.similar)
            self.threshold_ = self._calibrate(X, marked)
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

    def _calibrate(self, X: Array, marked: Pairs) -> float:
        """Each fit has its own unit of length, so distances are pooled relative to the spread."""
        final = np.asarray(self.metric_.transform(X))
        distances, similar = [], []
        for fold in track(marked.folds(seeded(self.random_state)), "Calibrating"):
            train, held = fold.train, fold.held
            metric = with_chosen_parameters(self.metric_).fit_pairs(X, train.pairs, train.similar)
            embedding = np.asarray(metric.transform(X))
            distances.append(held.distances(embedding) * _spread(final) / _spread(embedding))
            similar.append(held.similar)
        if not distances:  # too few pairs to hold any out
            return best_threshold(marked.distances(final), marked.similar)
        return best_threshold(np.concatenate(distances), np.concatenate(similar))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.classifier_tags.multi_class = False
        return tags


def _spread(embedding: Array) -> float:
    return float(np.sqrt(embedding.var(axis=0).sum())) or 1.0
