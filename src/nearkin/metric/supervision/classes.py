"""Class labels, which stand for all pairs of their rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.inputs.validation import check_labels
from nearkin.metric.supervision.objectives import (
    VOTERS,
    dealt_folds,
    leave_one_out_objective,
    objective_size,
)
from nearkin.metric.supervision.protocol import (
    N_TRIALS,
    Fold,
    Merits,
    Objective,
    Statistics,
    Trial,
)
from nearkin.metric.supervision.sampling import sample_classes, sample_some_classes
from nearkin.metric.supervision.sums import RunningSums
from nearkin.numerics.arrays import Array, Rows, dense, indicators
from nearkin.numerics.distances import squared_distances_to
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.discriminant import MANY_CLASSES
from nearkin.numerics.linalg.ridge import indicator_losses
from nearkin.numerics.linalg.scatter import Scatter, label_sums
from nearkin.numerics.neighbors.exact import nearest
from nearkin.numerics.neighbors.retrieval import recall_and_map
from nearkin.numerics.repeats import copy_groups
from nearkin.numerics.sampling import deal_folds, joined_groups

_OBJECTIVE_CLASSES = 256
_KNOWN_ROWS, _UNSEEN_ROWS = 1600, 800  # in a trial: of the classes learned from, and of the others
_TRIAL_CLASSES, _ROWS_OF_A_CLASS = 400, 100


@dataclass(frozen=True)
class Classes:
    """Class numbers without gaps. With `pooled`, all classes are taken to have one covariance.

    Rows that share their number in `groups` are held out together.
    """

    codes: Array
    pooled: bool = False
    weights: Array | None = None
    groups: Array | None = None

    validation_size = 800

    @property
    def n_classes(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def shares(self) -> Array:
        """Each class's share of the weight."""
        sizes = np.bincount(self.codes, self.weights)
        return np.asarray(sizes / sizes.sum())

    @property
    def is_informative(self) -> bool:
        return 1 < self.n_classes < len(self.codes)

    @property
    def natural_rank(self) -> int:
        return self.n_classes - 1

    @property
    def has_targets(self) -> bool:
        return self.pooled and self.n_classes <= MANY_CLASSES

    @property
    def mean_target(self) -> Array:
        return self.shares

    def targets(self) -> Array:
        return dense(indicators(self.codes, self.n_classes))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return sample_classes(self.codes, size, rng)

    def sample_among(
        self, rows: Array, size: int, most_classes: int, rng: np.random.Generator
    ) -> Array:
        """At most `size` of these rows, from at most `most_classes`."""
        return np.asarray(
            rows[sample_some_classes(self.subset(rows).codes, size, most_classes, rng)]
        )

    def subset(self, rows: Array) -> Self:
        codes = np.unique(self.codes[rows], return_inverse=True)[1]
        weights, groups = (None if a is None else a[rows] for a in (self.weights, self.groups))
        return replace(self, codes=codes, weights=weights, groups=groups)

    def with_copies(self, X: Rows) -> Self:
        return replace(self, groups=joined_groups(self.groups, copy_groups(X)))

    def folds(self, rng: np.random.Generator) -> list[Fold[Self]]:
        return dealt_folds(self._fold, self.codes, self.groups, rng)

    def trials(self, rng: np.random.Generator) -> list[Trial[Self]]:
        """Each holds out a third of the classes, but at least two, and learns from two or more."""
        classes = rng.permutation(np.flatnonzero(np.bincount(self.codes) > 1))
        if (c := len(classes)) < 4:
            return []
        turns = (np.roll(classes, -turn * c // N_TRIALS) for turn in range(N_TRIALS))
        unseen = (np.isin(self.codes, turn[: max(c // N_TRIALS, 2)]) for turn in turns)
        trials = (self._trial(is_unseen, rng) for is_unseen in unseen)
        return [each for each in trials if len(each.train_rows) and each.train.is_informative]

    def objective(self, n_total: int, rng: np.random.Generator) -> Objective:
        size = objective_size(n_total, self.n_classes)
        rows = sample_some_classes(self.codes, size, _OBJECTIVE_CLASSES, rng)
        part = self.subset(rows)
        return leave_one_out_objective(
            rows, part.targets(), part.weights, part.groups, indicator_losses
        )

    def scatter(self, F: Array, rng: np.random.Generator) -> Scatter:
        return label_sums(F, self.codes, self.pooled, self.weights).scatter()

    def statistics(
        self, space: FeatureMap, X: Rows, sample: Rows, ridge: float, rng: np.random.Generator
    ) -> Statistics:
        empty = RunningSums.start(space, sample, ridge, self.pooled)
        return empty.with_all_rows(X, self.codes, self.weights)

    def _trial(self, is_unseen: Array, rng: np.random.Generator) -> Trial[Self]:
        def some(rows: Array, most: int) -> Array:
            size = min(most, _ROWS_OF_A_CLASS * len(np.unique(self.codes[rows])))
            return self.sample_among(rows, size, _TRIAL_CLASSES, rng)

        known = some(np.flatnonzero(~is_unseen), _KNOWN_ROWS)
        unseen = some(np.flatnonzero(is_unseen), _UNSEEN_ROWS)
        codes, groups = self.codes[known], self.subset(known).groups
        # A class must keep two rows to learn from, and lose two that can find each other.
        is_seen = (deal_folds(codes, 3, rng, groups) == 0) & (np.bincount(codes)[codes] >= 6)
        train, rows = known[~is_seen], np.union1d(known, unseen)
        queries = [rows.searchsorted(part) for part in (unseen, known[is_seen]) if len(part)]

        def distances(embedding: Array) -> Array:
            parts = (embedding[part] for part in queries)
            return np.concatenate([squared_distances_to(Z)(Z).ravel() for Z in parts])

        def merits(flat: Array) -> Merits:
            squares = np.split(flat, [len(unseen) ** 2])
            scores = [
                self._search_scores(square.reshape(len(part), -1), rows[part])
                for square, part in zip(squares, queries, strict=False)
            ]
            return Merits(scores[0], scores[1] if len(scores) > 1 else np.zeros(2))

        known_part = self.subset(train), rows.searchsorted(train)
        return Trial(rows, *known_part, distances, merits, holds_out_classes=True)

    def _search_scores(self, distances: Array, rows: Array) -> Array:
        """Recall@1 and MAP@R of rows among themselves, where a row's own group comes last."""
        if self.groups is not None:
            is_own = self.groups[rows] == self.groups[rows, None]
            distances = np.where(is_own, distances.max() + 1, distances)
        scores = np.ma.masked_invalid(recall_and_map(distances, self.codes[rows]))
        return np.asarray(scores.mean(axis=0).filled(0))

    def _fold(self, is_held: Array) -> Fold[Self]:
        train, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        scored = self.subset(held)

        def loss(embedding: Array) -> float:
            """How far the vote of a held-out row's nearest falls short of unanimity, squared."""
            found = nearest(embedding[held], embedding[train], min(VOTERS, len(train)))[1]
            wrong = self.codes[train][found] != self.codes[held, None]
            return float(np.average(wrong.mean(axis=1) ** 2, weights=scored.weights))

        return Fold(self.subset(train), train, scored, held, loss)


def encode_labels(y: Any, n_rows: int) -> tuple[Array, Array]:
    """The sorted classes and each row's number among them. They must give pairs of both kinds."""
    classes, codes = np.unique(check_labels(y, n_rows), return_inverse=True)
    if len(classes) == 1:
        raise ValueError(
            f"y has only one class ({classes.tolist()[0]!r}), so there is no dissimilar pair."
        )
    if len(classes) == n_rows:
        raise ValueError(
            "Every row has a class of its own, so there is no similar pair. "
            "Is y an id or a continuous value?"
        )
    return classes, codes
