"""Users' histories: how strongly, how often and how lately each used each item."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Sparse, with_values
from nearkin.recommend.usage.interactions import Interactions, keys_of, matrix_of, positions_in
from nearkin.recommend.usage.ratings import top_rating
from nearkin.recommend.usage.times import Clock, ages_of

POPULARITY_LIVES = (np.inf, 1.0, 1 / 3, 1 / 8)
"""The half-lives of the items' counts, in horizons."""

_TRAINING_LIFE = 3.0
_LEAST_TRAINING_SHARE = 0.05


@dataclass(frozen=True)
class Weighing:
    """From rows to the strength of each pair. Weights are ratings if some are dislikes."""

    damping: str | None
    dislike: float | None
    unrated: float | None

    def __call__(self, rows: Interactions) -> Sparse:
        totals = self.totals(rows)
        return with_values(totals, self.damped(totals.data))

    def totals(self, rows: Interactions) -> Sparse:
        weights = None if rows.weights is None else self.rated(rows.weights)
        return replace(rows, weights=weights).totals(self.dislike)

    def rated(self, weights: Array) -> Array:
        """With the top rating for each use that was not rated."""
        if self.unrated is None:
            return weights
        return np.where(weights == self.unrated, top_rating(self.dislike), weights)

    def damped(self, weights: Array) -> Array:
        values = np.log2(1 + weights.astype(float)) if self.damping == "log" else weights
        return np.asarray(values, np.float32)

    def updated(self, histories: Sparse, rows: Interactions) -> Sparse:
        """The histories with more rows. Counts add up, and a new rating replaces the old one."""
        new, n_items = self.totals(rows), len(rows.items)
        keys, new_keys = keys_of(histories, n_items), keys_of(new, n_items)
        at, totals, values = positions_in(keys, new_keys), new.data.astype(float), histories.data
        if rows.weights is not None and self.dislike is None:
            before = values[at[at >= 0]].astype(float)
            totals[at >= 0] += np.exp2(before) - 1 if self.damping == "log" else before
        values, strengths = values.copy(), self.damped(totals)
        values[at[at >= 0]] = strengths[at >= 0]
        places = keys.searchsorted(new_keys[at < 0])
        keys = np.insert(keys, places, new_keys[at < 0])
        return matrix_of(keys, np.insert(values, places, strengths[at < 0]), rows.shape)


@dataclass(frozen=True)
class Occasions:
    """Each time that a user used an item. Without a `clock`, each row is one, at time 0."""

    users: Array
    items: Array
    times: Array
    clock: Clock | None

    @classmethod
    def of(
        cls, rows: Interactions, clock: Clock | None, before: "Occasions | None" = None
    ) -> "Occasions":
        times = np.zeros(len(rows.user_of_row)) if rows.times is None else rows.times
        columns = [rows.user_of_row, rows.item_of_row, times]
        if before is not None:
            old = before.users, before.items, before.times
            columns = [np.concatenate(both) for both in zip(old, columns, strict=True)]
        order = np.lexsort((columns[2], columns[0].astype(np.int64) * rows.shape[1] + columns[1]))
        if clock is not None:  # two lines of one order are one occasion
            order = order[np.r_[True, np.any([np.diff(a[order]) != 0 for a in columns], axis=0)]]
        users, items, times = (column[order] for column in columns)
        return cls(users.astype(np.int32), items.astype(np.int32), times, clock)

    def outdate(self, rows: Interactions) -> Array:
        """Which of some new rows are older than their pair's last occasion."""
        if rows.times is None:
            return np.zeros(len(rows.user_of_row), bool)
        keys = self.users.astype(np.int64) * rows.shape[1] + self.items
        last = keys.searchsorted(rows.keys, "right") - 1
        return np.asarray((keys[last] == rows.keys) & (self.times[last] > rows.times))

    def counts(self, histories: Sparse, half_lives: list[float]) -> list[Array]:
        """For each half-life, the decayed count of each pair that `histories` stores."""
        starts, ages = self._pairs_and_ages()
        is_liked = histories.data > 0
        return [np.add.reduceat(np.exp2(-ages / life), starts) * is_liked for life in half_lives]

    def user_counts(self, histories: Sparse, half_lives: list[float]) -> list[Array]:
        """For each half-life, each item's users. Each counts once, decayed from their last use."""
        starts, ages = self._pairs_and_ages()
        ages, is_liked = np.minimum.reduceat(ages, starts), histories.data > 0
        return [
            np.bincount(histories.indices, np.exp2(-ages / life) * is_liked, histories.shape[1])
            for life in half_lives
        ]

    def _pairs_and_ages(self) -> tuple[Array, Array]:
        """Each pair's first position among the occasions, and each occasion's age."""
        is_first = np.r_[True, (np.diff(self.users) != 0) | (np.diff(self.items) != 0)]
        return np.flatnonzero(is_first), ages_of(self.times)

    def for_learning(self, histories: Sparse, horizon: float) -> Sparse:
        """The histories from which the item model learns, in which old pairs count for less."""
        (recent,) = self.counts(histories, [_TRAINING_LIFE * horizon])
        shares = np.sqrt(recent.clip(_LEAST_TRAINING_SHARE, 1))
        return with_values(histories, histories.data * shares.astype(np.float32))


@dataclass(frozen=True)
class Habits:
    """Each pair's plain and decayed count, stored as the histories are, and the items' popularity.

    `popularity` has log(1 + the number of users) for each item and each of `POPULARITY_LIVES`.
    """

    counts: Sparse
    recent: Sparse
    popularity: Array

    @classmethod
    def of(
        cls, occasions: Occasions, histories: Sparse, horizon: float, half_life: float
    ) -> "Habits":
        counts, recent = (
            with_values(histories, each.astype(np.float32))
            for each in occasions.counts(histories, [np.inf, half_life])
        )
        users = occasions.user_counts(histories, [horizon * life for life in POPULARITY_LIVES])
        return cls(counts, recent, np.log1p(np.column_stack(users)))

    def __getitem__(self, users: Array) -> "Habits":
        return Habits(rows_of(self.counts, users), rows_of(self.recent, users), self.popularity)


def rows_of(X: Sparse, users: Array) -> Sparse:
    """These users' rows, and an empty one for each -1."""
    known = X[users[users >= 0]]
    ends = known.indptr[np.r_[0, (users >= 0).cumsum()]]
    return sparse.csr_array((known.data, known.indices, ends), (len(users), X.shape[1]))


def by_popularity(histories: Sparse) -> Array:
    """The items' numbers, from the one with the most users who did not dislike it."""
    counts = np.bincount(histories.indices, histories.data > 0, histories.shape[1])
    return np.argsort(-counts, kind="stable")
