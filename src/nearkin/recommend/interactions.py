"""Who used which item: from a table or a matrix to numbered users and items."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.numerics.arrays import Array, Sparse, compact
from nearkin.tables.parse.labels import label_of, whole_number

MATRIX_ROW = "For a row of a users x items matrix, pass the ids of the columns that are not 0."


@dataclass(frozen=True)
class Interactions:
    """A (users, items) matrix that stores each used pair, and the sorted ids of its two sides."""

    matrix: Sparse
    users: Any
    items: Any

    @classmethod
    def from_table(cls, frame: Any, user: Any, item: Any, weight: Any) -> "Interactions":
        """Repeated rows count once, or add up if they have weights."""
        users, user_ids = number_ids(column_of(frame, user, "user"))
        items, item_ids = number_ids(column_of(frame, item, "item"))
        shape = len(user_ids), len(item_ids)
        if weight is None:
            matrix = sparse.csr_array((np.ones(len(users), np.float32), (users, items)), shape)
            return cls(_binary(matrix), user_ids, item_ids)
        column = column_of(frame, weight, "weight")
        values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        for position in np.flatnonzero(~is_weight(values))[:1]:
            cell = column.iloc[position]
            raise ValueError(
                f"Row {frame.index[position]}, column {weight!r}: a weight must be a number of at "
                f"least 0; got {'none' if pd.isna(cell) else repr(str(cell))}. "
                "Mend or remove such rows, or net returns with nearkin.recommend.net_orders."
            )
        order = np.argsort(values)  # so that sums do not depend on the order of the rows
        matrix = sparse.csr_array((values[order], (users[order], items[order])), shape)
        return cls(compact(matrix), user_ids, item_ids)

    @classmethod
    def from_matrix(cls, X: Any, weighted: bool) -> "Interactions":
        """Ids are row and column numbers."""
        if X.ndim != 2:
            raise ValueError(f"Expected a users x items matrix; got shape {X.shape}.")
        X = sparse.csr_array(X, dtype=np.float64, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        for position in np.flatnonzero(~is_weight(X.data))[:1]:
            row = X.indptr.searchsorted(position, "right") - 1
            raise ValueError(
                f"Row {row}, column {X.indices[position]} holds {X.data[position]}. "
                "An interaction must be a number of at least 0."
            )
        return cls(compact(X) if weighted else _binary(X), *map(pd.RangeIndex, X.shape))

    def with_items(self, more: Any) -> "Interactions":
        """Add items that nobody has used."""
        new = more[indices_of(more, self.items) < 0]
        if not len(new):
            return self
        indices, items = number_ids(pd.Series(self.items.append(new)))
        X = self.matrix
        matrix = sparse.csr_array((X.data, indices[X.indices], X.indptr), (X.shape[0], len(items)))
        return Interactions(compact(matrix), self.users, items)


def is_weight(values: Array) -> Array:
    return np.asarray((values >= 0) & (values < 1e30))


def column_of(frame: Any, name: Any, parameter: str) -> Any:
    if name not in frame.columns:
        raise ValueError(
            f"There is no column {name!r} among {list(frame.columns)[:12]}. "
            f"Name the right one with {parameter}=."
        )
    return frame[name]


def number_ids(column: Any) -> tuple[Array, Any]:
    """Each row's index among the sorted distinct ids, and those ids, with their type unchanged."""
    codes, ids = pd.factorize(column)
    if isinstance(ids.dtype, pd.CategoricalDtype):
        ids = ids.astype(ids.dtype.categories.dtype)
    missing = codes < 0
    if ids.dtype.kind == "O" and "" in ids:
        missing |= codes == ids.get_loc("")
    if missing.any():
        raise ValueError(
            f"Row {column.index[missing.argmax()]} has no id in column {column.name!r}."
        )
    if ids.dtype == object:  # which may mix text and numbers
        order = np.array(
            sorted(range(len(ids)), key=lambda i: (type(ids[i]).__name__, ids[i])), int
        )
    else:
        order = ids.argsort()
    return np.argsort(order).astype(np.int32)[codes], ids[order]


def as_ids(values: Any) -> Any:
    """One id or several as an index. Large whole numbers do not pass through floats."""
    if sparse.issparse(values) or getattr(values, "ndim", 1) > 1:
        raise ValueError(f"Expected ids, and got a matrix. {MATRIX_ROW}")
    if isinstance(values, pd.Series | pd.Index | np.ndarray) and values.ndim:
        return pd.Index(values)
    values = values.to_pylist() if hasattr(values, "to_pylist") else values  # from Arrow
    is_single = isinstance(values, str | bytes) or not isinstance(values, Iterable)
    ids = pd.Index([values] if is_single else list(values), dtype=object, tupleize_cols=False)
    return ids if ids.inferred_type == "mixed-integer-float" else ids.infer_objects()


def indices_of(ids: Any, known: Any) -> Array:
    """Each id's index among the known ones, or -1.

    3, "3" and "3.0" are one id, unless that would join two known ones, as "7" and "007" may be.
    """
    if ids.dtype != known.dtype:  # compared as Python objects, which is exact for any whole number
        ids, known = ids.astype(object), known.astype(object)
    indices = np.asarray(known.get_indexer(ids))
    lost = np.flatnonzero(indices < 0)
    numbers = [whole_number(label_of(each)) for each in ids[lost]]
    if any(numbers):
        spelled: dict[str, int] = {}
        for index, number in enumerate(whole_number(label_of(each)) for each in known.tolist()):
            spelled[number] = -1 if not number or number in spelled else index
        indices[lost] = [spelled.get(number, -1) for number in numbers]
    return indices


def _binary(X: Sparse) -> Sparse:
    X.data[:] = 1
    return compact(X)
