"""Rows with ids, which come and go while other threads search them.

Nothing here is changed in place. New rows form a segment of their own, and segments of like sizes
merge, so n rows lie in at most log2(n) segments and each is copied that often. Removed rows are
only flagged, until they are half of their segment.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.inputs.validation import is_auto
from nearkin.numerics.arrays import Array, Rows, same_format, stack_rows
from nearkin.numerics.neighbors.approximate import Searcher
from nearkin.numerics.neighbors.inverted_file import InvertedFile
from nearkin.search.store.columns import StoredColumns
from nearkin.search.store.ids import joined_ids
from nearkin.search.store.kept import KeptValues
from nearkin.tables.parse.words import WordCounts

_EXACT_ROWS, _SMALLEST_INDEXED = 100_000, 5000
_MOST_APPROXIMATE = 100


@dataclass(frozen=True)
class Segment:
    """Rows that were added together: their ids, their vectors, and what else the index keeps.

    `values` are the parsed features, unless those are the vectors themselves or were not kept.
    `fields` are a table's other columns, for filters. `words` are those of documents.
    """

    ids: Any
    searcher: Searcher
    values: KeptValues | None = None
    fields: StoredColumns | None = None
    words: WordCounts | None = None
    is_present: Array | None = None

    def __post_init__(self) -> None:
        sizes = {len(part) for part in (self.ids, self.fields, self.words) if part is not None}
        if sizes != {self.searcher.rows.shape[0]}:
            raise ValueError("The ids do not match the rows.")

    @cached_property
    def size(self) -> int:
        return len(self.ids) if self.is_present is None else int(self.is_present.sum())

    def find(self, ids: Any) -> Array:
        """Each id's row, or -1."""
        rows = np.asarray(self.ids.get_indexer(ids))
        return rows if self.is_present is None else np.where(self.is_present[rows], rows, -1)

    def without(self, rows: Array) -> "Segment":
        is_present = (
            np.ones(len(self.ids), bool) if self.is_present is None else self.is_present.copy()
        )
        is_present[rows] = False
        rest = replace(self, is_present=is_present)
        return rest if 2 * rest.size > len(self.ids) else rest.compact()

    def compact(self) -> "Segment":
        """With no trace of the removed rows."""
        if self.is_present is None:
            return self
        rows = np.flatnonzero(self.is_present)
        parts: tuple[Any, ...] = self.values, self.fields, self.words
        taken = (None if part is None else part.take(rows) for part in parts)
        return Segment(self.ids[rows], self.searcher.take(rows), *taken)


class Collection:
    """Segments from the oldest to the newest."""

    def __init__(self, segments: Sequence[Segment] = ()) -> None:
        self._segments = [segment for segment in segments if segment.size]

    @property
    def segments(self) -> list[Segment]:
        """As they are saved."""
        return [segment.compact() for segment in self._segments]

    @property
    def live_segments(self) -> list[Segment]:
        """As they are searched, with their removed rows only flagged."""
        return self._segments

    def __reduce__(self) -> tuple[Any, ...]:
        return Collection, (self.segments,)

    def __len__(self) -> int:
        return sum(segment.size for segment in self._segments)

    def ids(self) -> Any:
        parts = [s.ids if s.is_present is None else s.ids[s.is_present] for s in self._segments]
        return joined_ids(parts)

    def vectors(self) -> Rows:
        return stack_rows([segment.searcher.rows for segment in self.segments])

    def holds(self, ids: Any) -> Array:
        return np.asarray(sum((s.find(ids) >= 0 for s in self._segments), np.zeros(len(ids))) > 0)

    def with_rows(self, added: Segment, exact: Any) -> "Collection":
        """`exact` is as in `KinIndex`."""
        older, total = list(self._segments), len(self) + added.size
        if older:
            Z = same_format(added.searcher.rows, older[0].searcher.rows)
            added = replace(added, searcher=Searcher(Z))
        merged = [added]
        while older and older[-1].size < 2 * sum(segment.size for segment in merged):
            merged.insert(0, older.pop().compact())
        new = merged[0] if len(merged) == 1 else _joined(merged)
        rows, is_exact = new.searcher.rows, total <= _EXACT_ROWS if is_auto(exact) else exact
        if not is_exact and isinstance(rows, np.ndarray) and len(rows) >= _SMALLEST_INDEXED:
            new = replace(new, searcher=Searcher(rows, InvertedFile.fit(rows, _MOST_APPROXIMATE)))
        return Collection([*older, new])

    def without(self, ids: Any) -> "Collection":
        found = ((segment, segment.find(ids)) for segment in self._segments)
        return Collection(
            [s.without(rows[rows >= 0]) if rows.max(initial=-1) >= 0 else s for s, rows in found]
        )

    def nearest(self, Z: Rows, k: int, allowed: Sequence[Array | None]) -> tuple[Array, Any]:
        """The (n, k) distances, and the n k ids, among the rows that each segment's flags allow.

        Of equally near rows, the older comes first. The lists are shorter if there are too few.
        """
        found, ids = [], []
        for segment, flags in zip(self._segments, allowed, strict=True):
            if size := segment.size if flags is None else int(np.count_nonzero(flags)):
                found.append(segment.searcher(Z, min(k, size), "Finding neighbours", flags))
                ids.append(segment.ids.take(found[-1][1].ravel()))
        if not found:
            return np.empty((Z.shape[0], 0)), self.ids()[:0]
        if len(found) == 1:
            return found[0][0], ids[0]
        starts = np.cumsum([0, *map(len, ids)])
        numbers = [
            start + np.arange(d.size).reshape(d.shape)
            for start, (d, _) in zip(starts, found, strict=False)
        ]
        distances = np.hstack([each for each, _ in found])
        best = distances.argsort(axis=1, kind="stable")[:, :k]
        chosen = np.take_along_axis(np.hstack(numbers), best, 1)
        return np.take_along_axis(distances, best, 1), joined_ids(ids).take(chosen.ravel())

    def values(self, ids: Any) -> KeptValues:
        """Of rows that are all there."""
        kept: KeptValues = self._of_ids(ids, lambda s: s.values or KeptValues(s.searcher.rows))
        return kept

    def fields(self, ids: Any) -> StoredColumns:
        """Of rows that are all there."""
        if not self._segments:
            return StoredColumns.empty(0)
        kept: StoredColumns = self._of_ids(
            ids, lambda s: s.fields or StoredColumns.empty(len(s.ids))
        )
        return kept

    def _of_ids(self, ids: Any, part_of: Callable[[Segment], Any]) -> Any:
        parts, positions = [], []
        for segment in self._segments:
            rows = segment.find(ids)
            positions.append(np.flatnonzero(rows >= 0))
            parts.append(part_of(segment).take(rows[rows >= 0]))
        return type(parts[0]).stacked(parts).take(np.concatenate(positions).argsort())

    def holds_text(self, column: int, text: str) -> bool:
        """Whether any row has this text in the `column`, counted among the columns of labels."""
        return any(
            s.values and s.values.has_text(column, text, s.is_present) for s in self._segments
        )

    @property
    def has_values(self) -> bool:
        return all(segment.values for segment in self._segments)


def _joined(segments: Sequence[Segment]) -> Segment:
    def stacked(parts: list[Any]) -> Any:
        return None if any(part is None for part in parts) else type(parts[0]).stacked(parts)

    return Segment(
        joined_ids([segment.ids for segment in segments]),
        Searcher(stack_rows([segment.searcher.rows for segment in segments])),
        stacked([segment.values for segment in segments]),
        StoredColumns.stacked(
            [segment.fields or StoredColumns.empty(len(segment.ids)) for segment in segments]
        ),
        stacked([segment.words for segment in segments]),
    )
