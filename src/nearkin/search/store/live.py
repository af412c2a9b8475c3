"""What `KinIndex` and `SearchIndex` share: ids, changes, filters and thread safety."""

import threading
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.estimator import Estimator
from nearkin.inputs.validation import count_rows
from nearkin.numerics.arrays import Array
from nearkin.search.store.collection import Collection, Segment
from nearkin.search.store.columns import StoredColumns
from nearkin.search.store.filters import meets
from nearkin.search.store.ids import flat_ids, ids_of_rows, refuse_ids, require_distinct
from nearkin.tables.frames import is_table
from nearkin.tables.names import find_columns

CHANGE_LOCK = threading.RLock()
"""Makes changes take turns. Queries never wait for it."""

ID_LOCK = threading.RLock()
"""Held for a lookup by id, since pandas builds its hash table on first use."""


class LiveIndex(Estimator):
    """Rows with ids, which come and go while other threads search them.

    A change builds a new `collection_` and swaps it in, so a query sees it whole or not at all.
    """

    collection_: Collection
    id_column_: str | None

    def remove(self, ids: Any) -> Self:
        """Drop the rows with these ids."""
        check_is_fitted(self)
        ids = require_distinct(flat_ids(ids))
        with CHANGE_LOCK, ID_LOCK:
            held = self.collection_
            refuse_ids(ids[~held.holds(ids)], "not in the index")
            self._swap_in(held.without(ids), ids)
        return self

    @property
    def ids_(self) -> Any:
        return self.collection_.ids()

    def _add(self, X: Any, ids: Any, replace: bool) -> Self:
        if count_rows(X):
            ids = ids_of_rows(X, self.id_column_ if ids is None and is_table(X) else ids)
            with CHANGE_LOCK, self._running():
                with ID_LOCK:
                    known = ids[self.collection_.holds(ids)]
                    rest = self.collection_.without(known)
                if not replace:
                    refuse_ids(known, "in the index already. Pass replace=True to replace rows")
                changed = self._with_rows(rest, X, ids)
                with ID_LOCK:
                    self._swap_in(changed, known)
        return self

    def _with_rows(self, held: Collection, X: Any, ids: Any) -> Collection:
        raise NotImplementedError

    def _swap_in(self, changed: Collection, dropped: Any) -> None:
        """Make a change visible. The rows with the `dropped` ids were removed or replaced."""
        raise NotImplementedError

    def _allowed(self, held: Collection, where: Any) -> list[Array | None]:
        """For each segment, the rows that are present and meet all conditions. None is all."""
        if where is not None and not isinstance(where, Mapping):
            raise ValueError(f"where must be a dict such as {{'city': 'Oslo'}}; got {where!r:.60}.")
        segments = held.live_segments
        if not (where and segments):
            return [segment.is_present for segment in segments]
        names = find_columns(map(str, where), self._filter_columns(held))
        allowed: list[Array | None] = []
        for segment in segments:
            conditions = zip(names, where.values(), strict=True)
            flags = [meets(self._cells(segment, name), each) for name, each in conditions]
            flags += [] if segment.is_present is None else [segment.is_present]
            allowed.append(np.logical_and.reduce(flags))
        return allowed

    def _filter_columns(self, held: Collection) -> list[str]:
        kept = (name for each in held.live_segments if each.fields for name in each.fields.columns)
        return list(dict.fromkeys([self.id_column_ or "id", *kept]))

    def _cells(self, segment: Segment, name: str) -> Any:
        """One of the `_filter_columns`, as a Series."""
        fields = segment.fields or StoredColumns.empty(len(segment.ids))
        if name == (self.id_column_ or "id") and name not in fields.columns:
            fields = StoredColumns.of(pd.DataFrame({name: segment.ids}))
        return fields.cells(name)
