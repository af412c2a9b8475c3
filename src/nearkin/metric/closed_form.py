"""The learners that need only the scatter matrices S and D, and so take pairs and streams too."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from nearkin.lazy import check_lazy_rows, gathered, is_lazy, take_rows
from nearkin.metric.base import REFERENCE_ROWS, MetricLearner
from nearkin.metric.supervision import Labels, Supervision, check_pairs
from nearkin.metric.tally import Tally, listed_scatter
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.features import FeatureMap
from nearkin.numerics.scatter import Scatter
from nearkin.validation import check_labels, check_number, check_rows, seeded


def _can_take_parts(learner: "ClosedFormLearner") -> bool:
    if not learner._labels(np.zeros(1, int)).in_closed_form:
        raise AttributeError('partial_fit needs pairs="all" or "pooled".')
    if getattr(learner, "kernel", None) == "precomputed":
        raise AttributeError("A precomputed kernel cannot be given in parts.")
    if hasattr(learner, "map_") and not hasattr(learner, "tally_"):
        raise AttributeError(
            "This fit kept no sums to add to. Use partial_fit from the first part."
        )
    return True


class ClosedFormLearner(MetricLearner):
    """Fits in three steps: choose settings on a sample, sum all rows, solve."""

    random_state: Any
    ridge_: float
    tally_: Tally

    def fit(self, X: Any, y: Any) -> Self:
        """Learn a distance under which rows of one class are near.

        Parameters
        ----------
        X : array, memory map, sparse matrix, DataFrame or Dask collection of shape (n, d)
        y : array of shape (n,)
            Class labels of any type. No value, not even -1, means "unlabelled".
        """
        return super().fit(X, gathered(y)[0])

    def fit_pairs(self, X: Any, pairs: Any, similar: Any) -> Self:
        """Learn a distance under which the similar pairs are near and the others are far.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, d)
        pairs : array of shape (m, 2)
            Row numbers in X.
        similar : array of shape (m,)
            Booleans, or +1 and -1.
        """
        with self._fitting():
            self._check_parameters()
            X = self._check_training_rows(X)
            self._fit(X, check_pairs(pairs, similar, X.shape[0]))
        return self

    @available_if(_can_take_parts)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add labelled rows to those seen so far.

        The first part fixes the scaling, the landmarks and every "auto" setting, so it should
        represent the data. New classes may come at any time, and `classes` is not needed.
        """
        first = not hasattr(self, "tally_")
        with self._fitting(afresh=first):
            self._check_parameters()
            X = check_rows(self, X, reset=first)
            y = check_labels(y, X.shape[0])
            if first:
                labels = self._labels(np.unique(y, return_inverse=True)[1])
                space, sample = self._plan(X, labels)
                self.tally_ = Tally.start(space, sample, self.ridge_, labels.rule == "pooled")
                self.classes_ = y[:0]
            elif (y.dtype.kind in "OU") != (self.classes_.dtype.kind in "OU"):
                raise ValueError("The labels are text in one part and numbers in another.")
            seen = np.union1d(self.classes_, y)
            known = seen.searchsorted(self.classes_)
            self.tally_ = self.tally_.with_more_rows(X, seen.searchsorted(y), len(seen), known)
            self.classes_ = seen
            if 1 < len(seen) < self.tally_.sums.counts.sum():
                self._solve_tally(self.tally_)
        return self

    def _fit(self, X: Rows, supervision: Supervision) -> None:
        self._fit_in(*self._plan(X, supervision), X, supervision)

    def _fit_in(self, space: FeatureMap, sample: Rows, X: Rows, supervision: Supervision) -> None:
        if isinstance(supervision, Labels) and supervision.in_closed_form:
            tally = Tally.start(space, sample, self.ridge_, supervision.rule == "pooled")
            tally = tally.with_all_rows(X, supervision.codes)
            self._solve_tally(tally)
            if tally.can_grow and tally.is_small:
                self.tally_ = tally
        else:
            scatter = listed_scatter(space, X, supervision, seeded(self.random_state))
            self._store(space, self._solve(space, scatter))

    def _solve_tally(self, tally: Tally) -> None:
        self._store(tally.space, self._solve(tally.space, tally.feature_sums().scatter()))

    def _store(self, space: FeatureMap, L: Array) -> None:
        self.map_ = space.then(L).with_fixed_signs()

    def _sample(
        self, X: Rows, supervision: Supervision, size: int = REFERENCE_ROWS
    ) -> tuple[Rows, Supervision]:
        """Rows that represent the data, and their supervision."""
        positions = supervision.sample(size, seeded(self.random_state))
        return take_rows(X, positions), supervision.subset(positions)

    def _check_training_rows(self, X: Any) -> Rows:
        if is_lazy(X):
            return check_lazy_rows(self, X, reset=True)
        return super()._check_training_rows(X)

    @abstractmethod
    def _plan(self, X: Rows, supervision: Supervision) -> tuple[FeatureMap, Rows]:
        """Settle every "auto". Return the features to work in, and a sample of the rows."""

    @abstractmethod
    def _solve(self, space: FeatureMap, scatter: Scatter) -> Array:
        """The linear map of the features."""


def check_pair_rule(pairs: Any, n_neighbors: Any, *more: str) -> None:
    """Check the parameters that turn labels into pairs."""
    check_number("pairs", pairs, *more, "all", "pooled", "neighbors", low=2, whole=True)
    check_number("n_neighbors", n_neighbors, low=1, whole=True)


def require_choosable(supervision: Supervision) -> None:
    """Refuse to tune on a first part that holds pairs of one kind only."""
    if not supervision.has_both_kinds:
        raise ValueError(
            'Settings left at "auto" are chosen on the first rows given, which hold one class '
            "only or no similar pair. Shuffle the rows, or give every setting a value."
        )
