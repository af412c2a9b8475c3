"""What a fitted recommender answers: lists of items, and the reasons for them."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.estimator import Estimator
from nearkin.inputs.validation import check_number
from nearkin.numerics.arrays import Array, Sparse, compact, with_values
from nearkin.numerics.neighbors.ranking import Scoring, top_items
from nearkin.numerics.neighbors.top_k import largest_in_rows
from nearkin.recommend.scores.blend import Blend
from nearkin.recommend.scores.item_model import stepped
from nearkin.recommend.scores.reasons import SIMILAR, USED_BEFORE, ScoreParts
from nearkin.recommend.usage.histories import Habits, Weighing, rows_of
from nearkin.recommend.usage.ids import MATRIX_ROW, as_ids, indices_of
from nearkin.recommend.usage.interactions import is_weight, keys_of, positions_in
from nearkin.recommend.usage.ratings import top_rating, zero_is_no_use
from nearkin.runtime.memory import require_memory
from nearkin.runtime.threads import blocks

_LISTED_AT_A_TIME = 1 << 20
_USERS_AT_A_TIME = 1 << 13
_TIMED_PARTS = "recently popular", USED_BEFORE, "used recently"
_UNTIMED_PARTS = "popular", USED_BEFORE, "used often"


class ItemLists(Estimator):
    """Scores are `histories_ @ weights_` with a second step, and then perhaps blended."""

    damping: str | None
    weight: Any
    dislike: float | str | None
    time: Any
    repeats: bool
    users_: Any
    items_: Any
    histories_: Sparse
    weights_: Sparse
    similarity_: Sparse
    popular_order_: Array
    onward_: float
    dislike_: float | None
    unrated_: float | None
    blend_: Blend | None
    habits_: Habits | None

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        allowed: Any = None,
        excluded: Any = None,
        why: bool = False,
    ) -> Any:
        """Each user's n best items: those not yet used or, with `repeats`, any but dislikes.

        Parameters
        ----------
        users : ids, optional
            By default all users.
        n : int
        allowed, excluded : item ids, optional
            Only these, and never these.
        why : bool
            Add a column with the three largest parts of each score, in words.

        Returns
        -------
        DataFrame
            With the columns user, item, score, rank and source. The source is "repeat" for an item
            that the user has used, "similar" for one to which the history leads, and otherwise
            "popular", as for an unknown user.
        """
        check_is_fitted(self)
        check_number("n", n, low=1, whole=True)
        ids = self.users_ if users is None else as_ids(users)
        size = len(ids) * min(n, len(self.items_))
        require_memory(10 * size, f"A table of {size:,} recommendations", "Use recommend_in_parts.")
        parts = self.recommend_in_parts(ids, n, allowed=allowed, excluded=excluded, why=why)
        return pd.concat(parts, ignore_index=True)

    def recommend_in_parts(
        self,
        users: Any = None,
        n: int = 10,
        *,
        allowed: Any = None,
        excluded: Any = None,
        why: bool = False,
    ) -> Iterator[Any]:
        """`recommend`, as tables of about a million rows."""
        check_is_fitted(self)
        check_number("n", n, low=1, whole=True)
        ids = self.users_ if users is None else as_ids(users)
        indices, is_allowed = indices_of(ids, self.users_), self._allowed(allowed, excluded)
        size = min(_LISTED_AT_A_TIME // min(n, len(self.items_)), _USERS_AT_A_TIME)
        for part in blocks(len(ids), size) or [slice(0, 0)]:
            owners, table = self._ranked(self._reasons_of(indices[part]), n, is_allowed, why)
            table.insert(0, "user", ids[part][owners])
            yield table

    def recommend_from_history(
        self,
        items: Any,
        n: int = 10,
        *,
        allowed: Any = None,
        excluded: Any = None,
        why: bool = False,
    ) -> Any:
        """The n best items for someone who has used `items`: ids, or a mapping from id to weight.

        Returns a DataFrame with the columns item, score, rank and source, as `recommend` does.
        """
        check_is_fitted(self)
        check_number("n", n, low=1, whole=True)
        history, habits = self._history(items), self.habits_
        if habits is not None:  # as if each was used once, just now
            once = with_values(history, np.sign(history.data))
            habits = Habits(once, once, habits.popularity)
        reasons = self._reasons(history, habits)
        return self._ranked(reasons, n, self._allowed(allowed, excluded), why)[1]

    def similar_items(self, item: Any = None, n: int = 10, *, excluded: Any = None) -> Any:
        """Up to n items that do most to rebuild this one: a DataFrame of item, score and rank.

        For a list of items, or by default for all, a first column "of" says whose list it is.
        """
        check_is_fitted(self)
        check_number("n", n, low=1, whole=True)
        is_one = item is not None and np.ndim(item) == 0
        asked = np.arange(len(self.items_)) if item is None else self._item_indices(as_ids(item))
        rows = self.similarity_[asked].tocsr()
        rows = with_values(rows, rows.data * self._allowed(None, excluded)[rows.indices])
        found, scores = largest_in_rows(rows, min(n, np.diff(rows.indptr).max(initial=0)))
        order = np.lexsort((found, -scores))
        found, scores = np.take_along_axis(found, order, 1), np.take_along_axis(scores, order, 1)
        owners, ranks = np.nonzero(scores > 0)
        table = pd.DataFrame(
            {
                "of": self.items_[asked[owners]],
                "item": self.items_[found[owners, ranks]],
                "score": scores[owners, ranks].astype(float),
                "rank": ranks + 1,
            }
        )
        return table.drop(columns="of") if is_one else table

    def explain(self, user: Any, item: Any) -> Any:
        """The parts that add up to an item's score for a user.

        Returns
        -------
        DataFrame
            With the columns item, contribution and part, largest first. The part is "similar" for
            what an item of the history leads to. A blend adds "recently popular", "used before"
            and "used recently", in rows that name the item itself.
        """
        check_is_fitted(self)
        target = self._item_indices(as_ids([item]))
        reasons = self._reasons_of(indices_of(as_ids([user]), self.users_))
        history, parts = reasons.parts(0, target)
        items, values = np.r_[history, target.repeat(len(reasons.names))], parts[:, 0]
        names = pd.Index([*[SIMILAR] * len(history), *reasons.names], dtype=str)
        order = np.flatnonzero(values)[np.argsort(-values[values != 0], kind="stable")]
        return pd.DataFrame(
            {"item": self.items_[items[order]], "contribution": values[order], "part": names[order]}
        )

    def export_weights(self) -> Any:
        """`weights_` by id: a DataFrame of item, recommended and weight."""
        check_is_fitted(self)
        entries = self.weights_.tocoo()
        item, recommended = self.items_[entries.row], self.items_[entries.col]
        return pd.DataFrame({"item": item, "recommended": recommended, "weight": entries.data})

    @property
    def _weighing(self) -> Weighing:
        return Weighing(self.damping, self.dislike_, self.unrated_)

    def _history(self, items: Any) -> Sparse:
        ids = as_ids(items)
        if len(ids) == len(self.items_) and ids.dtype.kind in "biuf" and (ids == 0).sum() > 1:
            raise ValueError(f"Expected item ids, and got a value for each item. {MATRIX_ROW}")
        ids = ids.unique()
        weights = np.ones(len(ids))
        if isinstance(items, Mapping):
            weights = self._weighing.rated(np.array(list(items.values()), float))
        if not is_weight(weights, self.dislike_ is not None).all():
            raise ValueError("A history's weights must be numbers of at least 0.")
        if self.dislike_ is not None:  # an item without a rating has the top one
            is_rated = isinstance(items, Mapping)
            weights *= weights > self.dislike_ if is_rated else top_rating(self.dislike_)
        elif zero_is_no_use(self.weight, self.dislike):
            ids, weights = ids[weights > 0], weights[weights > 0]
        indices = indices_of(ids, self.items_)
        if len(unknown := ids[indices < 0]):
            message = f"Skipped {len(unknown):,} unknown items, such as {unknown[:5].tolist()}."
            warnings.warn(message, stacklevel=3)
        known, first = np.unique(indices, return_index=True)  # an id may come in two spellings
        first = first[known >= 0]
        entries = self._weighing.damped(weights[first]), indices[first], [0, len(first)]
        return compact(sparse.csr_array(entries, (1, len(self.items_)))).sorted_indices()

    def _allowed(self, allowed: Any, excluded: Any) -> Array:
        is_allowed = np.full(len(self.items_), allowed is None)
        for ids, value in ((allowed, True), (excluded, False)):
            if ids is not None:
                indices = indices_of(as_ids(ids), self.items_)
                is_allowed[indices[indices >= 0]] = value
        return is_allowed

    def _reasons_of(self, users: Array) -> ScoreParts:
        habits = None if self.habits_ is None else self.habits_[users]
        return self._reasons(rows_of(self.histories_, users), habits)

    def _reasons(self, histories: Sparse, habits: Habits | None) -> ScoreParts:
        names: tuple[str, ...] = ()
        scoring, parts = Scoring.of_unseen(histories), None
        if self.blend_ is not None and habits is not None:
            scoring = self.blend_.scoring(histories, habits, self.repeats)
            parts = self.blend_.habit_parts(histories, habits) * self.repeats
            names = _UNTIMED_PARTS if self.time is None else _TIMED_PARTS
        with self._running():
            both = replace(scoring, sources=stepped(scoring.sources, self.weights_, self.onward_))
        return ScoreParts(
            both, scoring.sources, self.weights_, parts, names, habits and habits.counts
        )

    def _ranked(
        self, reasons: ScoreParts, n: int, is_allowed: Array, why: bool
    ) -> tuple[Array, Any]:
        """Each listed item's user, and the table of all lists."""
        scoring, n_items = reasons.scoring, len(self.items_)
        with self._running():
            listed, scores = top_items(scoring, self.weights_, n, is_allowed, self.popular_order_)
        owners, ranks = np.nonzero(listed >= 0)
        items, scores = listed[owners, ranks], scores[owners, ranks]
        is_similar = scores > (0 if scoring.bases is None else scoring.bases[items])
        is_repeat = positions_in(keys_of(scoring.own, n_items), owners * n_items + items) >= 0
        source = pd.Index(["popular", SIMILAR, "repeat"])[np.where(is_repeat, 2, is_similar)]
        columns = {"item": self.items_[items], "score": scores, "rank": ranks + 1, "source": source}
        if why:
            columns["why"] = reasons.texts(listed, self.items_)
        return owners, pd.DataFrame(columns)

    def _item_indices(self, items: Any) -> Array:
        indices = indices_of(items, self.items_)
        for item in items[indices < 0][:1].tolist():
            raise ValueError(f"The item {item!r} was not in the fit.")
        return indices
