"""Who used which item: from a table or a matrix to numbered rows, and from those to histories."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.numerics.arrays import Array, Sparse, compact, with_values
from nearkin.recommend.usage.ids import column_of, number_ids, with_new_ids
from nearkin.recommend.usage.ratings import names_opinions


@dataclass(frozen=True)
class Interactions:
    """Each row's user and item, as indices into the ids, and perhaps its weight and time."""

    user_of_row: Array
    item_of_row: Array
    users: Any
    items: Any
    weights: Array | None = None
    times: Array | None = None

    @classmethod
    def of(cls, X: Any, user: Any, item: Any, weight: Any = None) -> "Interactions":
        """From a table, or from a matrix, whose ids are row and column numbers."""
        if sparse.issparse(X):
            return _from_matrix(X, bool(weight))
        if not isinstance(X, pd.DataFrame):
            raise ValueError(f"X must be a DataFrame or a sparse matrix; got {type(X).__name__}.")
        users, user_ids = number_ids(column_of(X, user, "user"))
        items, item_ids = number_ids(column_of(X, item, "item"))
        weights = None if weight is None else weights_in(X, weight)
        return cls(users, items, user_ids, item_ids, weights)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @property
    def keys(self) -> Array:
        return np.asarray(self.user_of_row.astype(np.int64) * len(self.items) + self.item_of_row)

    def __getitem__(self, rows: Array) -> "Interactions":
        weights, times = (None if a is None else a[rows] for a in (self.weights, self.times))
        users, items = self.user_of_row[rows], self.item_of_row[rows]
        return Interactions(users, items, self.users, self.items, weights, times)

    def among(self, users: Any, items: Any) -> "Interactions":
        """The same rows, numbered by these ids and then by those that are new."""
        (rows, users), (columns, items) = (
            with_new_ids(users, self.users),
            with_new_ids(items, self.items),
        )
        rows, columns = rows[self.user_of_row], columns[self.item_of_row]
        return replace(self, user_of_row=rows, item_of_row=columns, users=users, items=items)

    def in_order(self) -> "Interactions":
        """Sorted by pair, time and weight, so that nothing depends on the order of the rows."""
        keys = [a for a in (self.weights, self.times, self.keys) if a is not None]
        return self[np.lexsort(keys)]

    def totals(self, dislike: float | None = None) -> Sparse:
        """The (users, items) matrix that stores each pair: 1, or the sum of its weights.

        Given the highest `dislike`, weights are ratings. A pair then has the mean of its latest
        ones, or 0 for a dislike.
        """
        if self.weights is None:
            ones = np.ones(len(self.user_of_row), np.float32)
            X = sparse.csr_array((ones, (self.user_of_row, self.item_of_row)), self.shape)
            return compact(with_values(X, ones[: X.nnz]))
        if dislike is None and self.weights.min(initial=0) < 0:
            raise ValueError(
                "Some weights are below 0, and the model takes them for counts. To take them for "
                "ratings, fit with dislike= set to the highest rating that is a dislike."
            )
        rows: Any = self.in_order()
        keys, first, pair = np.unique(rows.keys, return_index=True, return_inverse=True)
        values: Array = np.bincount(pair, rows.weights, len(keys))
        if dislike is not None:
            times = np.zeros(len(pair)) if rows.times is None else rows.times
            is_last = times == times[np.r_[first[1:], len(pair)][pair] - 1]
            values = np.bincount(pair, rows.weights * is_last) / np.bincount(pair, is_last)
            values = values * (values > dislike)
        return matrix_of(keys, values, self.shape)


def matrix_of(keys: Array, values: Array, shape: tuple[int, int]) -> Sparse:
    """From ascending, distinct keys of user * n_items + item. Values of 0 are stored too."""
    ends = keys.searchsorted(np.arange(shape[0] + 1, dtype=np.int64) * shape[1])
    return compact(sparse.csr_array((values, keys % max(shape[1], 1), ends), shape))


def keys_of(X: Sparse, n_items: int) -> Array:
    """The inverse of `matrix_of`, for X with sorted indices."""
    users = np.arange(X.shape[0], dtype=np.int64).repeat(np.diff(X.indptr))
    return np.asarray(users * n_items + X.indices)


def positions_in(known: Array, keys: Array) -> Array:
    """Each key's index among the ascending known ones, or -1."""
    at = known.searchsorted(keys)
    return np.where(np.r_[known, -1][at] == keys, at, -1)


def is_weight(values: Array, may_be_negative: bool = False) -> Array:
    return np.asarray((may_be_negative | (values >= 0)) & (abs(values) < 1e30))


def weights_in(frame: Any, name: Any) -> Array:
    column = column_of(frame, name, "weight")
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    is_rating = names_opinions(name)
    for position in np.flatnonzero(~is_weight(values, is_rating))[:1]:
        cell = column.iloc[position]
        rule = (
            "a rating must be a number" if is_rating else "a weight must be a number of at least 0"
        )
        returns = ", or net returns with nearkin.recommend.net_orders" * (not is_rating)
        raise ValueError(
            f"Row {frame.index[position]}, column {name!r}: {rule}; got "
            f"{'none' if pd.isna(cell) else repr(str(cell))}. Mend or remove such rows{returns}."
        )
    return np.asarray(values)


def _from_matrix(X: Any, is_weighted: bool) -> Interactions:
    if X.ndim != 2:
        raise ValueError(f"Expected a users x items matrix; got shape {X.shape}.")
    X = sparse.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    X = X.tocoo()
    for position in np.flatnonzero(~is_weight(X.data))[:1]:
        raise ValueError(
            f"Row {X.row[position]}, column {X.col[position]} holds {X.data[position]}. "
            "An interaction must be a number of at least 0."
        )
    users, items = map(pd.RangeIndex, X.shape)
    return Interactions(X.row, X.col, users, items, X.data if is_weighted else None)
