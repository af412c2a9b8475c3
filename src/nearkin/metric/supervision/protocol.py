"""All that a learner may ask of what it learns from.

A kind of supervision is a class with these members:

| kind | what is particular to it |
| --- | --- |
| classes, numbers | `targets`, and the leave-one-out `objective` on them |
| pairs, triplets | no targets, scatter matrices from their lists, and a held-out `objective` |
| weights on rows | `weights`, which its own statistics and losses obey too |
| groups of rows | `folds` and an `objective` that leave a group out whole |
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.discriminant import Subspace
from nearkin.numerics.linalg.scatter import Scatter

N_FOLDS = 5
N_TRIALS = 3

Kind_co = TypeVar("Kind_co", covariant=True)

Loss = Callable[[Array], float]
"""Scores an embedding of all rows on held-out supervision. Lower is better."""


@dataclass(frozen=True)
class Fold(Generic[Kind_co]):
    """Supervision to learn from and to score on, each numbering its own `rows` from 0."""

    train: Kind_co
    train_rows: Array
    held: Kind_co
    held_rows: Array
    loss: Loss


@dataclass(frozen=True)
class Objective:
    """A loss of (K, ridge), where K holds the kernel values of `rows` with `rows[columns]`."""

    loss: Callable[[Array, float], float]
    rows: Array
    columns: Array


class Merits(NamedTuple):
    """Scores from 0 to 1 on what is as new as can be had, and on new rows of known classes."""

    unseen: Array
    seen: Array


@dataclass(frozen=True)
class Trial(Generic[Kind_co]):
    """A rehearsal of search on some `rows`, after learning `train` from `rows[train_rows]`.

    `distances` gives the squared distances that `merits` needs, from an embedding of `rows`. Those
    of two embeddings side by side are the sum of each one's.
    """

    rows: Array
    train: Kind_co
    train_rows: Array
    distances: Callable[[Array], Array]
    merits: Callable[[Array], Merits]
    holds_out_classes: bool = False


class Moments(NamedTuple):
    """Of the features about their mean: the Gram matrix, and the products with the `targets`.

    `centre` is that mean before the space's offset, and `weight` is that of all rows.
    """

    gram: Array
    products: Array
    centre: Array
    weight: float


class Statistics(Protocol):
    """What one pass over the rows leaves for a closed-form solve in the features `space`."""

    @property
    def space(self) -> FeatureMap: ...

    @property
    def natural_rank(self) -> int | None:
        """As in `Supervision`, for all rows seen so far."""

    def scatter(self) -> Scatter:
        """S and D."""

    def discriminant(self, ridge: float, rank: int) -> Subspace:
        """The subspace that separates best, with its first `rank` directions if it has so many."""

    def moments(self) -> Moments:
        """What a regression onto the targets needs, if there are any."""

    def resumable(self) -> Any:
        """Sums to which more rows can be added, or None if there are none worth keeping."""


class Supervision(Protocol):
    """What is known about which of n rows are alike."""

    @property
    def is_informative(self) -> bool:
        """Whether it tells some rows that are alike from some that are not."""

    @property
    def weights(self) -> Array | None:
        """How many times each row counts. None is once."""

    @property
    def groups(self) -> Array | None:
        """A number for each row. Those that share it are held out together."""

    @property
    def natural_rank(self) -> int | None:
        """The number of directions that separate, or None if that has to be validated."""

    @property
    def has_targets(self) -> bool:
        """Whether a regression onto `targets` spans the discriminant subspace."""

    @property
    def validation_size(self) -> int:
        """How many rows it takes to tell one metric in a kernel's space from another."""

    def targets(self) -> Array:
        """(n, c) class indicators or standardised numbers. See `has_targets`."""

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """At most `size` row numbers, ascending, that keep what it has to say."""

    def subset(self, rows: Array) -> Self:
        """What it says of these ascending rows, numbered from 0."""

    def with_copies(self, X: Rows) -> Self:
        """The same, but that copies of a row of X are held out together."""

    def folds(self, rng: np.random.Generator) -> Sequence[Fold[Self]]:
        """As many folds as it takes to hold out enough. None if there is too little."""

    def trials(self, rng: np.random.Generator) -> Sequence[Trial[Self]]:
        """A few rehearsals of search beyond what is learned from. None if there is too little."""

    def objective(self, n_total: int, rng: np.random.Generator) -> Objective:
        """What to tune a kernel by, if these rows are a sample of `n_total`."""

    def scatter(self, F: Array, rng: np.random.Generator) -> Scatter:
        """S and D of features that are in memory."""

    def statistics(
        self, space: FeatureMap, X: Rows, sample: Rows, ridge: float, rng: np.random.Generator
    ) -> Statistics:
        """One pass over X, which may be on disk or on Dask.

        `sample` holds typical rows, and `ridge` says how much rounding error the solve can bear.
        """
