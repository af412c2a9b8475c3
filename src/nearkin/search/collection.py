"""Rows with ids, which come and go while other threads search them.

Nothing here is changed in place. New rows form a segment of their own, and segments of like sizes
merge, so n rows lie in at most log2(n) segments and each is copied that often. Removed rows are
only flagged, until they are half of their segment.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nearkin.inputs.validation import is_auto
from nearkin.numerics.arrays import Array, Rows, same_format, stack_rows
from nearkin.numerics.neighbors.approximate import Searcher
from nearkin.numerics.neighbors.inverted_file import InvertedFile
from nearkin.search.kept import KeptValues

_EXACT_ROWS, _SMALLEST_INDEXED = 100_000, 5000
_MOST_APPROXIMATE = 100


@dataclass(frozen=True)
class Segment:
    """`values` is None if they are the vectors themselves, or were not kept."""

    ids: Any
    searcher: Searcher
    values: KeptValues | None
    is_present: Array | None = None

    def __post_init__(self) -> None:
        if len(self.ids) != self.searcher.rows.shape[0]:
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
        return Segment(
            self.ids[rows], self.searcher.take(rows), self.values and self.values.take(rows)
        )


class Collection:
    """Segments from the oldest to the newest."""

    def __init__(self, segments: Sequence[Segment] = ()) -> None:
        self._segments = [segment for segment in segments if segment.size]

    @property
    def segments(self) -> list[Segment]:
        """As they are saved."""
        return [segment.compact() for segment in self._segments]

    def __reduce__(self) -> tuple[Any, ...]:
        return Collection, (self.segments,)

    def __len__(self) -> int:
        return sum(segment.size for segment in self._segments)

    def ids(self) -> Any:
        parts = [s.ids if s.is_present is None else s.ids[s.is_present] for s in self._segments]
        return _joined_ids(parts)

    def vectors(self) -> Rows:
        return stack_rows([segment.searcher.rows for segment in self.segments])

    def holds(self, ids: Any) -> Array:
        return np.asarray(sum((s.find(ids) >= 0 for s in self._segments), np.zeros(len(ids))) > 0)

    def with_rows(self, ids: Any, Z: Rows, values: KeptValues | None, exact: Any) -> "Collection":
        """`exact` is as in `KinIndex`."""
        older, total = list(self._segments), len(self) + len(ids)
        merged = [
            Segment(ids, Searcher(same_format(Z, older[0].searcher.rows) if older else Z), values)
        ]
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

    def nearest(self, Z: Rows, k: int) -> tuple[Array, Any]:
        """The (n, k) distances, and the n k ids. Of equally near rows, the older comes first."""
        found = [
            s.searcher(Z, min(k, s.size), "Finding neighbours", s.is_present)
            for s in self._segments
        ]
        ids = [s.ids.take(rows.ravel()) for s, (_, rows) in zip(self._segments, found, strict=True)]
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
        return np.take_along_axis(distances, best, 1), _joined_ids(ids).take(chosen.ravel())

    def values(self, ids: Any) -> KeptValues:
        """Of rows that are all there."""
        parts, positions = [], []
        for segment in self._segments:
            rows = segment.find(ids)
            positions.append(np.flatnonzero(rows >= 0))
            parts.append(
                (segment.values or KeptValues(segment.searcher.rows)).take(rows[rows >= 0])
            )
        return KeptValues.stacked(parts).take(np.concatenate(positions).argsort())

    def holds_text(self, column: int, text: str) -> bool:
        """Whether any row has this text in the `column`, counted among the columns of labels."""
        return any(
            s.values and s.values.has_text(column, text, s.is_present) for s in self._segments
        )

    @property
    def has_values(self) -> bool:
        return all(segment.values for segment in self._segments)


def _joined(segments: Sequence[Segment]) -> Segment:
    values = [segment.values for segment in segments if segment.values]
    return Segment(
        _joined_ids([segment.ids for segment in segments]),
        Searcher(stack_rows([segment.searcher.rows for segment in segments])),
        KeptValues.stacked(values) if len(values) == len(segments) else None,
    )


def _joined_ids(parts: Sequence[Any]) -> Any:
    """Ids of several types stay as they were given, where pandas would round some to floats."""
    if len({part.dtype for part in parts}) != 1:
        return pd.Index(
            [each for part in parts for each in part], dtype=object, tupleize_cols=False
        )
    return parts[0].append(list(parts[1:]))
