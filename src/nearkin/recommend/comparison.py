"""A recommender beside the lists that need no learning."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from nearkin.inputs.arrow import as_pandas
from nearkin.inputs.validation import check_number, seeded
from nearkin.numerics.arrays import Array
from nearkin.numerics.neighbors.ranking import Scoring, top_items
from nearkin.recommend.evaluation import HeldItems, random_split
from nearkin.recommend.usage.histories import Habits, Occasions
from nearkin.recommend.usage.ids import column_of, indices_of
from nearkin.recommend.usage.interactions import Interactions
from nearkin.recommend.usage.orders import without_cancelled
from nearkin.recommend.usage.times import read_moments, recent_start, without_placeholders

_HELD_SHARE = 0.2
_AGAIN_LIFE = 2.0  # in horizons


@dataclass(frozen=True)
class Split:
    """Rows to learn from, rows to test on, and in words what those are."""

    train: Any
    test: Any
    text: str

    @classmethod
    def for_model(cls, model: Any, frame: Any) -> "Split":
        if model.time is not None:
            times, clock = read_moments(frame, model.time, model.date_order)
            if not len(times) or (start := recent_start(times)) is None:
                raise ValueError(f"Column {model.time!r} has one time only, so nothing is later.")
            is_test, text = (
                without_placeholders(times) > start,
                f"the rows after {clock.moment(start)}",
            )
        elif model.repeats:
            order = Interactions.of(frame, model.user, model.item).keys.argsort(kind="stable")
            is_test = (seeded(0).random(len(frame)) < _HELD_SHARE)[order.argsort()]
            text = "a random fifth of the rows"
        else:
            parts = random_split(frame, _HELD_SHARE, user=model.user, item=model.item)
            return cls(*parts, "a random fifth of each user's items")
        return cls(frame[~is_test], frame[is_test], text)


def compare(model: Any, frame: Any, n: int = 10, test: Any = None) -> Any:
    """Score a copy of the recommender beside popular, recently popular and buy again.

    Parameters
    ----------
    model : SimilarityRecommender
    frame : DataFrame of interactions
    n : int
        The length of the lists.
    test : DataFrame, optional
        By default it is held out of `frame`: about the last 15% if the model has a `time`, and
        otherwise a random fifth. Only users who have training rows are scored.

    Returns
    -------
    DataFrame
        The scores of `evaluate` and the number of users, indexed by items and method. Under "new",
        only items that are new to a user count. "all" is there if some test items are repeats.
    """
    check_number("n", n, low=1, whole=True)
    frame = as_pandas(frame)
    split = Split.for_model(model, frame) if test is None else Split(frame, as_pandas(test), "")
    model = clone(model).fit(split.train)
    users = pd.Index(column_of(split.test, model.user, "user").to_numpy())
    known = split.test[indices_of(users, model.users_) >= 0]
    new, every = (HeldItems.of(model, known, with_repeats) for with_repeats in (False, True))
    tests = {"new": new} if len(new.users) and not model.repeats else {}
    if every.n_relevant.sum() > new.n_relevant.sum() or (model.repeats and len(every.users)):
        tests["all"] = every
    if not tests:
        raise ValueError("No user has both rows to learn from and rows to test on.")
    habits, rows = _habits(model, split.train), {}
    for items, held in tests.items():
        users = indices_of(held.users, model.users_)
        plain = _plain_lists(model, habits, users, n, items == "all")
        for method, listed in ({"nearkin": held.listed_by(model, n)} | plain).items():
            rows[items, method] = held.scores(listed, n) | {"users": len(users)}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["items", "method"])


def _habits(model: Any, train: Any) -> Habits:
    occasions = model.occasions_
    if occasions is None:
        train = without_cancelled(train, model.weight, model.dislike)
        rows = Interactions.of(train, model.user, model.item).among(model.users_, model.items_)
        occasions = Occasions.of(rows, None)
    horizon = 1.0 if model.blend_ is None else model.blend_.horizon
    return Habits.of(occasions, model.histories_, horizon, _AGAIN_LIFE * horizon)


def _plain_lists(
    model: Any, habits: Habits, users: Array, n: int, with_repeats: bool
) -> dict[str, Array]:
    """Buy again ranks a user's items by their decayed counts, and fills up with popular ones."""
    histories, n_items = model.histories_[users], len(model.items_)
    unused, no_weights = sparse.csr_array(histories.shape), sparse.csr_array((n_items, n_items))
    barred = unused if with_repeats else Scoring.of_unseen(histories).own
    lately = np.argsort(-habits.popularity[:, 2], kind="stable")
    ways = {"popular": (barred, model.popular_order_)}
    if model.time is not None:
        ways["recently popular"] = barred, lately
    if with_repeats:
        ways["buy again"] = habits.recent[users], lately
    every = np.ones(n_items, bool)
    return {
        name: top_items(Scoring(unused, own), no_weights, n, every, order)[0]
        for name, (own, order) in ways.items()
    }
