"""The learners that need only the scatter matrices S and D, and so take pairs and streams too."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from nearkin.inputs.lazy import check_lazy_rows, gathered, is_lazy, take_rows
from nearkin.inputs.validation import check_labels, check_number, check_rows, seeded
from nearkin.metric.learners.base import REFERENCE_ROWS, MetricLearner
from nearkin.metric.supervision.alike_pairs import AlikePairs
from nearkin.metric.supervision.class_pairs import classes_under
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.listed import check_entries
from nearkin.metric.supervision.pairs import check_pairs
from nearkin.metric.supervision.protocol import Statistics, Supervision
from nearkin.metric.supervision.sums import RunningSums
from nearkin.metric.supervision.triplets import check_triplets
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap


@dataclass(frozen=True)
class Plan:
    """The features to take statistics in, typical rows, and the `settings` that the solve needs."""

    spaces: tuple[FeatureMap, ...]
    sample: Rows
    settings: Any


@dataclass(frozen=True)
class Checkpoint:
    """All that `partial_fit` needs to go on."""

    sums: tuple[RunningSums, ...]
    settings: Any

    @property
    def is_informative(self) -> bool:
        return self.sums[0].is_informative


def _can_take_parts(learner: "ClosedFormLearner") -> bool:
    if learner._pair_rule not in ("all", "pooled"):
        raise AttributeError('partial_fit needs pairs="all" or "pooled".')
    if get_tags(learner).input_tags.pairwise:
        raise AttributeError("A precomputed kernel cannot be given in parts.")
    if hasattr(learner, "map_") and not hasattr(learner, "checkpoint_"):
        raise AttributeError(
            "This fit kept no sums to add to. Use partial_fit from the first part."
        )
    return True


class ClosedFormLearner(MetricLearner):
    """Fits in three steps: choose settings on a sample, sum all rows, solve."""

    random_state: Any
    pairs: int | str
    n_neighbors: int
    ridge_: float
    checkpoint_: Checkpoint

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Learn a distance under which rows of one class are near.

        Parameters
        ----------
        X : array, memory map, sparse matrix, DataFrame or Dask collection of shape (n, d)
        y : array of shape (n,)
            Class labels of any type. No value, not even -1, means "unlabelled".
        groups : array of shape (n,), optional
            Each row's subject, such as a patient. Settings are then chosen on subjects that were
            held out whole. Copies of a row stay together without this.
        """
        return super().fit(X, gathered(y)[0], groups=groups)

    def fit_pairs(self, X: Any, pairs: Any, similar: Any = None) -> Self:
        """Learn a distance under which the similar pairs are near and the others are far.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, d)
        pairs : array of shape (m, 2)
            Row numbers in X.
        similar : array of shape (m,), optional
            Booleans, or +1 and -1. Without it all pairs are similar, and two rows of X at random
            are taken not to be.
        """
        if similar is None:
            return self._fit_listed(X, lambda n: AlikePairs(check_entries("pair", pairs, 2, n), n))
        return self._fit_listed(X, partial(check_pairs, pairs, similar))

    def fit_triplets(self, X: Any, triplets: Any) -> Self:
        """Learn a distance under which each anchor is nearer to one row than to another.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, d)
        triplets : array of shape (m, 3)
            Row numbers in X: the anchor, the nearer row and the farther row.
        """
        return self._fit_listed(X, partial(check_triplets, triplets))

    @available_if(_can_take_parts)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add labelled rows to those seen so far.

        The first part fixes the scaling, the landmarks and every "auto" setting, so it should
        represent the data. New classes may come at any time, and `classes` is not needed.
        """
        first = not hasattr(self, "checkpoint_")
        with self._fitting(afresh=first):
            self._check_parameters()
            X = check_rows(self, X, reset=first)
            y = check_labels(y, X.shape[0])
            if first:
                part = self._classes(np.unique(y, return_inverse=True)[1])
                plan = self._plan(X, part)
                empty = tuple(
                    RunningSums.start(space, plan.sample, self.ridge_, part.pooled)
                    for space in plan.spaces
                )
                self.checkpoint_, self.classes_ = Checkpoint(empty, plan.settings), y[:0]
            elif (y.dtype.kind in "OU") != (self.classes_.dtype.kind in "OU"):
                raise ValueError("The labels are text in one part and numbers in another.")
            seen = np.union1d(self.classes_, y)
            codes, known = seen.searchsorted(y), seen.searchsorted(self.classes_)
            sums = tuple(
                s.with_more_rows(X, codes, len(seen), known) for s in self.checkpoint_.sums
            )
            self.checkpoint_, self.classes_ = replace(self.checkpoint_, sums=sums), seen
            if self.checkpoint_.is_informative:
                self._solve(self.checkpoint_.settings, *sums)
        return self

    @property
    def _pair_rule(self) -> str | int:
        return self.pairs

    def _classes(self, codes: Array) -> Classes:
        return classes_under(self._pair_rule, codes, self.n_neighbors)

    def _fit(self, X: Rows, supervision: Supervision) -> None:
        self._follow(self._plan(X, supervision), X, supervision)

    def _fit_listed(self, X: Any, listed: Callable[[int], Supervision]) -> Self:
        with self._fitting():
            self._check_parameters()
            X = self._check_training_rows(X)
            self._fit(X, listed(X.shape[0]))
        return self

    def _follow(self, plan: Plan, X: Rows, supervision: Supervision) -> None:
        statistics = self._statistics(plan, X, supervision)
        self._solve(plan.settings, *statistics)
        sums = tuple(each.resumable() for each in statistics)
        if all(each is not None for each in sums):
            self.checkpoint_ = Checkpoint(sums, plan.settings)

    def _statistics(self, plan: Plan, X: Rows, supervision: Supervision) -> list[Statistics]:
        return [
            supervision.statistics(space, X, plan.sample, self.ridge_, seeded(self.random_state))
            for space in plan.spaces
        ]

    def _sample(
        self, X: Rows, supervision: Supervision, size: int = REFERENCE_ROWS
    ) -> tuple[Rows, Supervision]:
        """Rows that represent the data, and their supervision."""
        positions = supervision.sample(size, seeded(self.random_state))
        sample = take_rows(X, positions)
        return sample, supervision.subset(positions).with_copies(sample)

    def _check_training_rows(self, X: Any) -> Rows:
        if is_lazy(X):
            return check_lazy_rows(self, X, reset=True)
        return super()._check_training_rows(X)

    @abstractmethod
    def _plan(self, X: Rows, supervision: Supervision) -> Plan:
        """Choose every "auto", and store what was chosen."""

    @abstractmethod
    def _solve(self, settings: Any, *statistics: Statistics) -> None:
        """Store the map, from the statistics in each of the plan's spaces."""


def check_pair_rule(pairs: Any, n_neighbors: Any, *more: str) -> None:
    """Check the parameters that turn labels into pairs."""
    check_number("pairs", pairs, *more, "all", "pooled", "neighbors", low=2, whole=True)
    check_number("n_neighbors", n_neighbors, low=1, whole=True)
