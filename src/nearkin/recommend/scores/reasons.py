"""The named parts that add up to a score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array, Sparse, reciprocal
from nearkin.numerics.neighbors.ranking import Scoring, entries_among

SIMILAR, USED_BEFORE = "similar", "used before"
_REASONS_GIVEN = 3
_LEAST_SHARE = 0.02  # of the largest part


@dataclass(frozen=True)
class ScoreParts:
    """The scores of some users, taken apart.

    `scoring` has the second step in its sources, and `first` is without it. `habits` has a column
    for each name after the first of `names`, and a row for each pair that `first` stores. `counts`
    says how often each of those was used.
    """

    scoring: Scoring
    first: Sparse
    weights: Sparse
    habits: Array | None
    names: tuple[str, ...]
    counts: Sparse | None

    def parts(self, user: int, items: Array) -> tuple[Array, Array]:
        """The user's items, and for the `items` a row from each of those and then for each name."""
        own, both = (slice(*X.indptr[user : user + 2]) for X in (self.first, self.scoring.sources))
        history, strengths = self.first.indices[own], self.first.data[own, None]
        is_between = ~np.isin(self.scoring.sources.indices[both], history)
        between = self.scoring.sources.indices[both][is_between]
        shares = strengths * entries_among(self.weights, history, between)
        shares *= self.scoring.sources.data[both][is_between] * reciprocal(shares.sum(axis=0))
        similar = strengths * entries_among(self.weights, history, items)
        similar += shares @ entries_among(self.weights, between, items)
        if self.scoring.gains is None or self.scoring.bases is None or self.habits is None:
            return history, similar
        similar *= self.scoring.gains[items] / np.sqrt(np.maximum(similar.sum(axis=0), 1e-300))
        habits = self.habits[own].T @ (history[:, None] == items)
        return history, np.vstack([similar, self.scoring.bases[items], habits])

    def texts(self, listed: Array, ids: Any) -> list[str]:
        """The largest few parts in words, for each of the (users, n) items that is not -1."""
        texts, ids = [], ids.tolist()
        for user, items in enumerate(listed):
            history, parts = self.parts(user, items := items[items >= 0])
            parts[: len(history)] *= history[:, None] != items  # not "like" itself
            for item, column in zip(items.tolist(), parts.T, strict=True):
                best = np.argsort(-column, kind="stable")[:_REASONS_GIVEN]
                best = best[column[best] > _LEAST_SHARE * column.max(initial=0)].tolist()
                words = (
                    f"like {ids[history[i]]}"
                    if i < len(history)
                    else self._in_words(self.names[i - len(history)], user, item)
                    for i in best
                )
                texts.append("; ".join(words) or "popular")
        return texts

    def _in_words(self, name: str, user: int, item: int) -> str:
        if name != USED_BEFORE or self.counts is None:
            return name
        count = round(self.counts[user, item])
        return f"used {count} times" if count > 1 else name
