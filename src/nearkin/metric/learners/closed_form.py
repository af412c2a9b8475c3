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
from nearkin.inputs.validation import (
    check_labels,
    check_number,
    check_option,
    check_rows,
    is_auto,
    seeded,
)
from nearkin.metric.core.training_set import Targets, TrainingSet, prepare
from nearkin.metric.learners.base import REFERENCE_ROWS, MetricLearner
from nearkin.metric.supervision.alike_pairs import AlikePairs
from nearkin.metric.supervision.class_pairs import classes_under
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.listed import check_entries
from nearkin.metric.supervision.numbers import Numbers, target_scaler
from nearkin.metric.supervision.pairs import check_pairs
from nearkin.metric.supervision.protocol import Statistics, Supervision
from nearkin.metric.supervision.sums import NumberSums, RunningSums
from nearkin.metric.supervision.targets import (
    check_numbers,
    check_weights,
    holds_label_sets,
    holds_numbers,
    warn_of_amounts,
)
from nearkin.metric.supervision.triplets import check_triplets
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.tables.wild_targets import without_wild_targets


@dataclass(frozen=True)
class Setup:
    """The features to take statistics in, typical rows, and the `settings` that the solve needs."""

    spaces: tuple[FeatureMap, ...]
    sample: Rows
    settings: Any


@dataclass(frozen=True)
class Checkpoint:
    """All that `partial_fit` needs to go on: `RunningSums` or `NumberSums` in each space."""

    sums: tuple[Any, ...]
    settings: Any

    @property
    def is_informative(self) -> bool:
        return bool(self.sums[0].is_informative)


def _can_take_parts(learner: "ClosedFormLearner") -> bool:
    if learner._pair_rule not in ("all", "pooled"):
        raise AttributeError('partial_fit needs pairs="all" or "pooled".')
    if get_tags(learner).input_tags.pairwise:
        raise AttributeError("A precomputed kernel cannot be given in parts.")
    if hasattr(learner, "map_") and not hasattr(learner, "checkpoint_"):
        raise AttributeError(
            "This fit kept no sums to add to. Use partial_fit from the first part or, for KGMML on "
            'up to 2,000 landmarks and on more rows than that, solver="direct".'
        )
    return True


class ClosedFormLearner(MetricLearner):
    """Fits in three steps: choose settings on a sample, sum all rows, solve."""

    random_state: Any
    pairs: int | str
    n_neighbors: int
    ridge_: float
    checkpoint_: Checkpoint
    doubt_: Array

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn a distance under which rows of one class, or with like numbers, are near.

        Parameters
        ----------
        X : array, memory map, sparse matrix, DataFrame or Dask collection of shape (n, d)
        y : array of shape (n,), or (n, t) for several numbers
            Class labels of any type. No value, not even -1, means "unlabelled". `KGMML` and `GMML`
            take numbers too: see their `target`.
        sample_weight : array of shape (n,), optional
            How many times each row counts.
        groups : array of shape (n,), optional
            Each row's group, such as a patient. Settings are then chosen on groups that were held
            out whole. Duplicates of a row stay together without this.
        """
        with self._fitting():
            data = self._prepare(X, y, sample_weight, groups)
            self._fit(data.X, self._supervision(data))
        return self

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, screens: bool = True
    ) -> TrainingSet:
        """Check the parameters and the data, and store the classes.

        If it `screens` the targets, wild numbers are left out.
        """
        self._check_parameters()
        X, y = self._check_training_rows(X), gathered(y)[0]
        names, is_pairwise = getattr(y, "index", None), get_tags(self).input_tags.pairwise
        y = self._check_target(y, X.shape[0])
        if y.ndim == 2 and screens and not is_pairwise:
            sample_weight = without_wild_targets(y, check_weights(sample_weight, len(y)), names)
        data = prepare(X, y, sample_weight, groups, merge=not is_pairwise)
        if is_pairwise and len(data.rows) < len(y):
            raise ValueError("With a precomputed kernel, no sample_weight may be 0.")
        if data.classes is not None:
            self.classes_ = data.classes
            if is_auto(getattr(self, "target", None)):
                warn_of_amounts(self.classes_)
        return data

    def _supervision(self, data: TrainingSet) -> Targets:
        """The targets, with classes standing for the pairs that the parameters ask for."""
        if not isinstance(targets := data.targets, Classes):
            return targets
        return replace(self._classes(targets.codes), weights=targets.weights, groups=targets.groups)

    def fit_pairs(self, X: Any, pairs: Any, similar: Any = None) -> Self:
        """Learn a distance under which the similar pairs are near and the others are far.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, d)
        pairs : array of shape (m, 2)
            Row numbers in X.
        similar : array of shape (m,), optional
            Booleans, +1 and -1, or scores that are higher for more similar pairs. Without it all
            pairs are similar, and two rows of X at random are taken not to be.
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
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, with their classes or numbers, to those seen so far.

        The first part fixes the scaling, the landmarks and every "auto" setting, so it should
        represent the data. New classes may come at any time, and `classes` is not needed.
        """
        first = not hasattr(self, "checkpoint_")
        with self._fitting(afresh=first):
            self._check_parameters()
            self.__dict__.pop("doubt_", None)  # which would speak of the first rows alone
            X = self._check_first_rows(X) if first else self.features(X)
            y, weights = self._check_target(y, X.shape[0]), check_weights(sample_weight, X.shape[0])
            if weights is not None and not weights.all():
                X, y, weights = (each[np.flatnonzero(weights)] for each in (X, y, weights))
            add = self._add_numbers if self.target_ == "numbers" else self._add_classes
            self.checkpoint_ = add(X, y, weights, None if first else self.checkpoint_)
            if self.checkpoint_.is_informative:
                self._solve(self.checkpoint_.settings, *self.checkpoint_.sums)
        return self

    def _add_classes(
        self, X: Rows, y: Array, weights: Array | None, kept: Checkpoint | None
    ) -> Checkpoint:
        if kept is None:
            part = replace(self._classes(np.unique(y, return_inverse=True)[1]), weights=weights)
            setup = self._set_up(X, part)
            empty = (
                RunningSums.start(s, setup.sample, self.ridge_, part.pooled) for s in setup.spaces
            )
            kept, self.classes_ = Checkpoint(tuple(empty), setup.settings), y[:0]
        elif (y.dtype.kind in "OU") != (self.classes_.dtype.kind in "OU"):
            raise ValueError("The labels are text in one part and numbers in another.")
        seen = np.union1d(self.classes_, y)
        codes, known, self.classes_ = seen.searchsorted(y), seen.searchsorted(self.classes_), seen
        return replace(
            kept,
            sums=tuple(s.with_more_rows(X, codes, weights, len(seen), known) for s in kept.sums),
        )

    def _add_numbers(
        self, X: Rows, Y: Array, weights: Array | None, kept: Checkpoint | None
    ) -> Checkpoint:
        if kept is None:
            setup = self._set_up(X, Numbers(target_scaler(Y)(Y), weights))
            empty = (
                NumberSums.start(space, setup.sample, self.ridge_, Y) for space in setup.spaces
            )
            kept = Checkpoint(tuple(empty), setup.settings)
        elif (known := kept.sums[0].natural_rank) != Y.shape[1]:
            raise ValueError(f"y has {Y.shape[1]} columns, and the first part had {known}.")
        return replace(kept, sums=tuple(each.with_more_rows(X, Y, weights) for each in kept.sums))

    def _check_target(self, y: Any, n_rows: int) -> Array:
        """Labels, or (n, t) numbers. A fit that goes on keeps its kind of target."""
        asked = getattr(self, "target", "classes")
        check_option("target", asked, "auto", "classes", "numbers")
        asked = (
            "numbers"
            if asked == "classes" == getattr(self, "target", 0) and holds_label_sets(y)
            else asked
        )
        guess = "numbers" if is_auto(asked) and holds_numbers(y) else "classes"
        self.target_: str = getattr(self, "target_", guess if is_auto(asked) else asked)
        if self.target_ == "classes":
            return check_labels(y, n_rows)
        if self._pair_rule not in ("all", "pooled"):
            raise ValueError(f"Numbers stand for all pairs; got pairs={self._pair_rule!r}.")
        return check_numbers(y, n_rows)

    @property
    def _pair_rule(self) -> str | int:
        return self.pairs

    def _classes(self, codes: Array) -> Classes:
        return classes_under(self._pair_rule, codes, self.n_neighbors)

    def _fit(self, X: Rows, supervision: Supervision) -> None:
        self._follow(self._set_up(X, supervision), X, supervision)

    def _fit_listed(self, X: Any, listed: Callable[[int], Supervision]) -> Self:
        with self._fitting():
            self._check_parameters()
            X = self._check_training_rows(X, in_pairs=True)
            self._fit(X, listed(X.shape[0]))
        return self

    def _follow(self, setup: Setup, X: Rows, supervision: Supervision) -> None:
        statistics = self._statistics(setup, X, supervision)
        self._solve(setup.settings, *statistics)
        self._keep_sums(setup.settings, statistics)

    def _keep_sums(self, settings: Any, statistics: list[Statistics]) -> None:
        """For `partial_fit`, if more rows can be added to all of them."""
        sums = tuple(each.resumable() for each in statistics)
        if all(each is not None for each in sums):
            self.checkpoint_ = Checkpoint(sums, settings)

    def _statistics(self, setup: Setup, X: Rows, supervision: Supervision) -> list[Statistics]:
        return [
            supervision.statistics(space, X, setup.sample, self.ridge_, seeded(self.random_state))
            for space in setup.spaces
        ]

    def _sample(
        self, X: Rows, supervision: Supervision, size: int = REFERENCE_ROWS
    ) -> tuple[Rows, Supervision]:
        """Rows that represent the data, and their supervision."""
        positions = supervision.sample(size, seeded(self.random_state))
        sample = take_rows(X, positions)
        return sample, supervision.subset(positions).with_copies(sample)

    def _check_training_rows(self, X: Any, in_pairs: bool = False) -> Rows:
        if is_lazy(X):
            return check_lazy_rows(self, X, reset=True)
        return self._check_first_rows(X, 2, in_pairs)

    def _check_first_rows(self, X: Any, min_rows: int = 1, in_pairs: bool = False) -> Rows:
        """The rows in memory that fix the columns. Text `in_pairs` keeps its rare tokens."""
        return check_rows(self, X, reset=True, min_rows=min_rows)

    @abstractmethod
    def _set_up(self, X: Rows, supervision: Supervision) -> Setup:
        """Choose every "auto", and store what was chosen."""

    @abstractmethod
    def _solve(self, settings: Any, *statistics: Statistics) -> None:
        """Store the map, from the statistics in each of the setup's spaces."""


def check_pair_rule(pairs: Any, n_neighbors: Any, *more: str) -> None:
    """Check the parameters that turn labels into pairs."""
    check_number("pairs", pairs, *more, "all", "pooled", "neighbors", "random", low=2, whole=True)
    check_number("n_neighbors", n_neighbors, low=1, whole=True)
