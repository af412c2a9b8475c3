"""Each query's candidate documents, with all that speaks for them."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.threads import blocks, thread_map
from nearkin.search.text.clicks import REGRESSIONS, PastQueries
from nearkin.search.text.corpus import CONTENT, Corpus
from nearkin.search.text.texts import Texts

Result = TypeVar("Result")

FEATURES = (*CONTENT, *REGRESSIONS)
DEPTH = 100
"""The least number of candidates from each source: the words, the vectors and the clicks."""

_QUERIES_AT_A_TIME = 32


class Evidence(NamedTuple):
    """For n queries with c candidates: their `documents`, or -1, and their (n, c, 6) `FEATURES`.

    `repeats` and `is_clicked` are as in `ClickScores`.
    """

    documents: Array
    features: Array
    repeats: Array
    is_clicked: Array


class Engine(NamedTuple):
    """All that a query reads. It never changes, so threads may share it."""

    corpus: Corpus
    past: PastQueries | None

    def map(
        self,
        function: Callable[[slice, Evidence], Result],
        queries: Texts,
        k: int = 1,
        allowed: Array | None = None,
        own: Array | None = None,
    ) -> list[Result]:
        """Apply a function to the evidence of each block of queries.

        Each query has at least k candidates, if so many documents are `allowed`. `own` is as in
        `PastQueries.scores`.
        """
        n, clicked = len(queries.words), 0 if self.past is None else len(self.past.documents)
        spare = np.arange(min(k, len(self.corpus))) if allowed is None else allowed.nonzero()[0][:k]

        def apply(rows: slice) -> Result:
            some = queries if rows == slice(0, n) else queries.take(np.arange(n)[rows])
            left_out = None if own is None else own[rows]
            return function(rows, self._evidence(some, max(k, DEPTH), spare, allowed, left_out))

        parts = blocks(n, min(_QUERIES_AT_A_TIME, STREAM_BLOCK // (4 * clicked + 100 * k)))
        return thread_map(apply, parts, "Searching" if len(parts) > 1 else None)

    def _evidence(
        self, queries: Texts, width: int, spare: Array, allowed: Array | None, own: Array | None
    ) -> Evidence:
        others = np.tile(spare, (len(queries.words), 1))
        if self.past is None:
            documents, content = self.corpus.match(queries, others, width, allowed)
            nothing = np.zeros((*documents.shape, len(REGRESSIONS)))
            is_clicked = np.zeros(documents.shape, bool)
            return Evidence(documents, np.dstack([content, nothing]), nothing[..., 0], is_clicked)

        clicked, scores = self.past.documents, self.past.scores(queries, own)
        totals = (scores.regressions.sum(axis=2) + scores.repeats) * (clicked >= 0)
        totals *= 1 if allowed is None else allowed[clicked]
        count = min(width, len(clicked))
        best = np.argpartition(-totals, count - 1, axis=1)[:, :count]
        suggested = np.where(np.take_along_axis(totals, best, 1) > 0, clicked[best], -1)
        others = np.hstack([others, suggested])
        documents, content = self.corpus.match(queries, others, width, allowed)

        at = np.arange(len(documents))[:, None], clicked[:-1].searchsorted(documents)
        is_known = (clicked[at[1]] == documents) & (documents >= 0)
        features = np.dstack([content, scores.regressions[at] * is_known[..., None]])
        repeats, is_clicked = scores.repeats[at] * is_known, scores.is_clicked[at] & is_known
        return Evidence(documents, features, repeats, is_clicked)
