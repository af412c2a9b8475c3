"""Splitting interactions, and scoring a recommender's lists on those held out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.inputs.validation import check_number, seeded
from nearkin.numerics.arrays import Array, Sparse, turns
from nearkin.numerics.neighbors.ranking import hits_in, ranking_scores
from nearkin.recommend.usage.histories import Weighing
from nearkin.recommend.usage.ids import column_of, indices_of, number_ids
from nearkin.recommend.usage.interactions import Interactions, keys_of, positions_in
from nearkin.recommend.usage.orders import without_cancelled
from nearkin.recommend.usage.times import read_times, without_placeholders


def leave_one_out(
    frame: Any, time: Any = None, *, user: Any = "user", item: Any = "item", random_state: Any = 0
) -> tuple[Any, Any]:
    """Hold out one item of each user who has two or more: the last by `time`, or one at random.

    Returns the training rows and the test rows. All rows of one (user, item) go to one side.
    """
    pairs = _Pairs(frame, user, item)
    keys = (
        seeded(random_state).random(pairs.n) if time is None else -pairs.first(_times(frame, time))
    )
    return pairs.split(pairs.lowest(keys, np.minimum(pairs.counts - 1, 1)))


def random_split(
    frame: Any,
    test_size: float = 0.2,
    *,
    user: Any = "user",
    item: Any = "item",
    random_state: Any = 0,
) -> tuple[Any, Any]:
    """Hold out a random share of each user's items, rounded down."""
    check_number("test_size", test_size, high=0.99, above=True)
    pairs = _Pairs(frame, user, item)
    quota = np.floor(pairs.counts * test_size + 1e-9)
    return pairs.split(pairs.lowest(seeded(random_state).random(pairs.n), quota))


def time_split(frame: Any, time: Any, test_size: float = 0.2) -> tuple[Any, Any]:
    """Cut all rows at one moment, so that nothing from the future is learned."""
    check_number("test_size", test_size, high=0.99, above=True)
    times = _times(frame, time)
    is_test = times > np.quantile(times, 1 - test_size, method="lower")
    return frame[~is_test], frame[is_test]


def evaluate(model: Any, test: Any, n: int = 10) -> dict[str, float]:
    """Score a fitted recommender's top n among all items, for each user in `test`.

    `test` is a table or a matrix like the training data. Its dislikes and counts of 0 are left
    out, and so are its pairs from the training data, unless the model has `repeats`. Its unknown
    items count as misses.

    Returns
    -------
    dict
        Means over the users:

        - hit_rate: whether any test item is listed
        - arhr: 1 / the rank of the first test item listed, or 0
        - recall: the share of the test items listed
        - ndcg: the gain 1 / log2(rank + 1) of the test items listed, over the most possible
        - coverage: the share of the catalogue that is in any list
    """
    held = HeldItems.of(model, test, model.repeats)
    if not len(held.users):
        raise ValueError("The test data holds no interaction that is new to the model.")
    return held.scores(held.listed_by(model, n), n)


@dataclass(frozen=True)
class HeldItems:
    """The tested users, the known items that each went on to use, and how many in all."""

    users: Any
    relevant: Sparse
    n_relevant: Array

    @classmethod
    def of(cls, model: Any, test: Any, with_repeats: bool) -> "HeldItems":
        has_ratings = model.dislike_ is not None and (sparse.issparse(test) or model.weight in test)
        test = without_cancelled(test, model.weight, model.dislike)
        rows = Interactions.of(test, model.user, model.item, model.weight if has_ratings else None)
        weighing = Weighing(None, model.dislike_, model.unrated_)
        entries, n_items = weighing.totals(rows).tocoo(), len(model.items_)
        users = indices_of(rows.users, model.users_)[entries.row]
        items = indices_of(rows.items, model.items_)[entries.col]
        is_seen = positions_in(keys_of(model.histories_, n_items), users * n_items + items) >= 0
        counts = (entries.data > 0) & (with_repeats | ~is_seen | (items < 0))
        tested, owners, n_relevant = np.unique(
            entries.row[counts], return_inverse=True, return_counts=True
        )
        places = owners, np.maximum(items[counts], 0)
        relevant = sparse.csr_array((items[counts] >= 0, places), (len(tested), n_items))
        return cls(rows.users[tested], relevant, n_relevant)

    def listed_by(self, model: Any, n: int) -> Array:
        """The (users, n) numbers of the model's items, padded with -1."""
        lists = model.recommend(self.users, n)
        listed = np.full((len(self.users), min(n, len(model.items_))), -1)
        index = indices_of(pd.Index(lists["user"]), self.users), lists["rank"] - 1
        listed[index] = indices_of(pd.Index(lists["item"]), model.items_)
        return listed

    def scores(self, listed: Array, n: int) -> dict[str, float]:
        scores = ranking_scores(hits_in(listed, self.relevant), self.n_relevant, n)
        return scores | {"coverage": len(np.unique(listed[listed >= 0])) / self.relevant.shape[1]}


class _Pairs:
    """A table's distinct (user, item) pairs, in the order of their ids."""

    def __init__(self, frame: Any, user: Any, item: Any) -> None:
        users = number_ids(column_of(frame, user, "user"))[0].astype(np.int64)
        items, item_ids = number_ids(column_of(frame, item, "item"))
        keys, self._pair_of_row = np.unique(users * len(item_ids) + items, return_inverse=True)
        self._frame, self._users, self.n = frame, keys // max(len(item_ids), 1), len(keys)
        self.counts = np.bincount(self._users)

    def first(self, times: Array) -> Array:
        """The earliest time of each pair."""
        earliest = np.full(self.n, times.max(initial=0))
        np.minimum.at(earliest, self._pair_of_row, times)
        return earliest

    def lowest(self, keys: Array, quota: Array) -> Array:
        """Whether each pair is among its user's `quota` of lowest key."""
        rank = np.empty(self.n, int)
        rank[np.lexsort((keys, self._users))] = turns(self._users)
        return np.asarray(rank < quota[self._users])

    def split(self, is_held: Array) -> tuple[Any, Any]:
        is_test = is_held[self._pair_of_row]
        return self._frame[~is_test], self._frame[is_test]


def _times(frame: Any, name: Any) -> Array:
    """Each row's rank in time."""
    times = without_placeholders(read_times(frame, name)[0])
    return np.asarray(np.unique(times, return_inverse=True)[1])
