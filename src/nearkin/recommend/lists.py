"""What a fitted recommender answers: lists of items, and the reasons for them."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nearkin.base import Estimator
from nearkin.inputs.validation import check_number
from nearkin.numerics.arrays import Array, Sparse, compact
from nearkin.numerics.neighbors.ranking import top_items
from nearkin.recommend.interactions import MATRIX_ROW, as_ids, indices_of, is_weight
from nearkin.runtime.memory import require_memory
from nearkin.runtime.threads import blocks

_LISTED_AT_A_TIME = 1 << 20


class ItemLists(Estimator):
    """Scores are `histories_ @ weights_`."""

    damping: str | None
    users_: Any
    items_: Any
    histories_: Sparse
    weights_: Sparse
    similarity_: Sparse
    popular_order_: Array

    def recommend(
        self, users: Any = None, n: int = 10, *, allowed: Any = None, excluded: Any = None
    ) -> Any:
        """Each user's n best items among those not yet used.

        Parameters
        ----------
        users : ids, optional
            By default all users.
        n : int
        allowed, excluded : item ids, optional
            Only these, and never these.

        Returns
        -------
        DataFrame
            With the columns user, item, score, rank and source. The source is "similar", or
            "popular" for an item with score 0 that fills the list, as for an unknown user.
        """
        check_is_fitted(self)
        check_number("n", n, low=1, whole=True)
        ids = self.users_ if users is None else as_ids(users)
        size = len(ids) * min(n, len(self.items_))
        require_memory(10 * size, f"A table of {size:,} recommendations", "Use recommend_in_parts.")
        parts = self.recommend_in_parts(ids, n, allowed=allowed, excluded=excluded)
        return pd.concat(parts, ignore_index=True)

    def recommend_in_parts(
        self, users: Any = None, n: int = 10, *, allowed: Any = None, excluded: Any = None
    ) -> Iterator[Any]:
        """`recommend`, as tables of about a million rows."""
        check_is_fitted(self)
        check_number("n", n, low=1, whole=True)
        ids = self.users_ if users is None else as_ids(users)
        indices, is_allowed = indices_of(ids, self.users_), self._allowed(allowed, excluded)
        size = _LISTED_AT_A_TIME // min(n, len(self.items_))
        for part in blocks(len(ids), size) or [slice(0, 0)]:
            is_known = indices[part] >= 0
            known = self.histories_[indices[part][is_known]]
            ends = known.indptr[np.r_[0, is_known.cumsum()]]
            histories = sparse.csr_array(
                (known.data, known.indices, ends), (len(is_known), known.shape[1])
            )
            owners, table = self._ranked(histories, n, is_allowed)
            table.insert(0, "user", ids[part][owners])
            yield table

    def recommend_from_history(
        self, items: Any, n: int = 10, *, allowed: Any = None, excluded: Any = None
    ) -> Any:
        """The n best items for someone who has used `items`: ids, or a mapping from id to weight.

        Returns a DataFrame with the columns item, score, rank and source, as `recommend` does.
        """
        check_is_fitted(self)
        check_number("n", n, low=1, whole=True)
        return self._ranked(self._history(items), n, self._allowed(allowed, excluded))[1]

    def similar_items(self, item: Any, n: int = 10) -> Any:
        """Up to n items that do most to rebuild this one: a DataFrame of item, score and rank."""
        check_is_fitted(self)
        check_number("n", n, low=1, whole=True)
        row = self.similarity_[[self._item_index(item)]].tocoo()
        table = self._sorted(row.col, row.data, "score").head(n)
        return table.assign(rank=np.arange(1, len(table) + 1))

    def explain(self, user: Any, item: Any) -> Any:
        """The items in a user's history that account for an item's score.

        Returns a DataFrame of item and contribution, largest first. These add up to the score.
        """
        check_is_fitted(self)
        target = self._item_index(item)
        (index,) = indices_of(as_ids([user]), self.users_)
        history = self.histories_[[index] if index >= 0 else []]
        weights = self.weights_[history.indices][:, [target]].toarray().ravel()
        return self._sorted(history.indices, history.data.astype(float) * weights, "contribution")

    def export_weights(self) -> Any:
        """`weights_` by id: a DataFrame of item, recommended and weight."""
        check_is_fitted(self)
        entries = self.weights_.tocoo()
        item, recommended = self.items_[entries.row], self.items_[entries.col]
        return pd.DataFrame({"item": item, "recommended": recommended, "weight": entries.data})

    def _damped(self, weights: Array) -> Array:
        return np.log2(1 + weights.astype(float)) if self.damping == "log" else weights

    def _history(self, items: Any) -> Sparse:
        ids = as_ids(items)
        if len(ids) == len(self.items_) and ids.dtype.kind in "biuf" and (ids == 0).sum() > 1:
            raise ValueError(f"Expected item ids, and got a value for each item. {MATRIX_ROW}")
        ids = ids.unique()
        weights = (
            np.array(list(items.values()), float)
            if isinstance(items, Mapping)
            else np.ones(len(ids))
        )
        if not is_weight(weights).all():
            raise ValueError("A history's weights must be numbers of at least 0.")
        indices = indices_of(ids, self.items_)
        if len(unknown := ids[indices < 0]):
            message = f"Skipped {len(unknown):,} unknown items, such as {unknown[:5].tolist()}."
            warnings.warn(message, stacklevel=3)
        known, first = np.unique(indices, return_index=True)  # an id may come in two spellings
        first = first[known >= 0]
        entries = self._damped(weights[first]), indices[first], [0, len(first)]
        return compact(sparse.csr_array(entries, (1, len(self.items_)))).sorted_indices()

    def _allowed(self, allowed: Any, excluded: Any) -> Array:
        is_allowed = np.full(len(self.items_), allowed is None)
        for ids, value in ((allowed, True), (excluded, False)):
            if ids is not None:
                indices = indices_of(as_ids(ids), self.items_)
                is_allowed[indices[indices >= 0]] = value
        return is_allowed

    def _ranked(self, histories: Sparse, n: int, is_allowed: Array) -> tuple[Array, Any]:
        """Each listed item's row of `histories`, and the table of all lists."""
        with self._running():
            items, scores = top_items(histories, self.weights_, n, is_allowed, self.popular_order_)
        owners, ranks = np.nonzero(items >= 0)
        items, scores = items[owners, ranks], scores[owners, ranks]
        source = pd.Index(["popular", "similar"])[(scores > 0).astype(int)]
        columns = {"item": self.items_[items], "score": scores, "rank": ranks + 1, "source": source}
        return owners, pd.DataFrame(columns)

    def _sorted(self, items: Array, values: Array, name: str) -> Any:
        order = np.lexsort((items, -values))[: np.count_nonzero(values)]
        return pd.DataFrame({"item": self.items_[items[order]], name: values[order].astype(float)})

    def _item_index(self, item: Any) -> int:
        (index,) = indices_of(as_ids([item]), self.items_)
        if index < 0:
            raise ValueError(f"The item {item!r} was not in the fit.")
        return int(index)
