"""Numeric targets: rows are alike as far as their numbers are."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.metric.supervision.objectives import (
    VOTERS,
    dealt_folds,
    leave_one_out_objective,
    objective_size,
)
from nearkin.metric.supervision.protocol import Fold, Objective, Statistics, Trial
from nearkin.metric.supervision.sums import NumberSums
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.ridge import squared_losses
from nearkin.numerics.linalg.scatter import Scatter, label_sums, regression_scatter
from nearkin.numerics.neighbors.exact import nearest
from nearkin.numerics.repeats import copy_groups
from nearkin.numerics.sampling import joined_groups, sample_rows, tenths
from nearkin.numerics.scaling import Scaler, fit_scaler


@dataclass(frozen=True)
class Numbers:
    """(n, t) targets, each of about unit variance."""

    values: Array
    weights: Array | None = None
    groups: Array | None = None

    has_targets = True
    validation_size = 800

    @property
    def is_informative(self) -> bool:
        return bool(len(self.values) > 1 and np.ptp(self.values, axis=0).any())

    @property
    def natural_rank(self) -> int:
        return int(self.values.shape[1])

    @property
    def mean_target(self) -> Array:
        return np.asarray(np.average(self.values, axis=0, weights=self.weights))

    def targets(self) -> Array:
        return self.values

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return sample_rows(len(self.values), size, rng)

    def subset(self, rows: Array) -> Self:
        weights, groups = (None if a is None else a[rows] for a in (self.weights, self.groups))
        return replace(self, values=self.values[rows], weights=weights, groups=groups)

    def with_copies(self, X: Rows) -> Self:
        return replace(self, groups=joined_groups(self.groups, copy_groups(X)))

    def folds(self, rng: np.random.Generator) -> list[Fold[Self]]:
        return dealt_folds(self._fold, tenths(self.values[:, 0]), self.groups, rng)

    def trials(self, rng: np.random.Generator) -> list[Trial[Self]]:
        """Numbers have no classes to hold out."""
        return []

    def objective(self, n_total: int, rng: np.random.Generator) -> Objective:
        rows = self.sample(objective_size(n_total, 1), rng)
        part = self.subset(rows)
        return leave_one_out_objective(rows, part.values, part.weights, part.groups, squared_losses)

    def scatter(self, F: Array, rng: np.random.Generator) -> Scatter:
        sums = label_sums(
            np.hstack([F, self.values]), np.zeros(len(F), np.intp), True, self.weights
        )
        return regression_scatter(sums, self.natural_rank)[0]

    def statistics(
        self, space: FeatureMap, X: Rows, sample: Rows, ridge: float, rng: np.random.Generator
    ) -> Statistics:
        empty = NumberSums.start(space, sample, ridge, self.values)
        return empty.with_more_rows(X, self.values, self.weights)

    def _fold(self, is_held: Array) -> Fold[Self]:
        train, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        scored = self.subset(held)

        def loss(embedding: Array) -> float:
            """The squared error of the mean of a held-out row's nearest."""
            found = nearest(embedding[held], embedding[train], min(VOTERS, len(train)))[1]
            errors = self.values[train][found].mean(axis=1) - scored.values
            return float(np.average((errors**2).sum(axis=1), weights=scored.weights))

        return Fold(self.subset(train), train, scored, held, loss)


def target_scaler(Y: Array) -> Scaler:
    """Standardises targets. None is clipped, since a rare large one may be just what is asked."""
    return fit_scaler(Y, "standard", clip=False)


def standardised(Y: Array) -> Numbers:
    """Require (n, t) targets that vary."""
    numbers = Numbers(target_scaler(Y)(Y))
    if not numbers.is_informative:
        raise ValueError("y has only one value, so there is nothing to learn.")
    return numbers
