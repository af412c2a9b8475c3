"""Past queries, and the regression from them onto the documents that they clicked."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.numerics.arrays import (
    Array,
    compact,
    dense,
    distinct_rows,
    from_lists,
    reciprocal,
    scale_rows,
)
from nearkin.numerics.kernels.lexical import smooth_idf, unit_tf_idf
from nearkin.numerics.linalg.ridge import local_ridge_weights
from nearkin.numerics.neighbors.exact import nearest
from nearkin.numerics.neighbors.postings import largest_products, listed_products
from nearkin.search.store.ids import joined_ids
from nearkin.search.text.corpus import Corpus
from nearkin.search.text.texts import Texts
from nearkin.tables.parse.words import WordCounts

REGRESSIONS = "clicks by ngrams", "clicks by vectors"

_NEIGHBORS = 32  # past queries in each query's regression; farther ones have almost no weight
_RIDGE = 1.0  # as large as the kernels' diagonal, since one click is weak evidence
_VECTOR_SHARPNESS = 4  # the kernel is exp(4 (cosine - 1)), which is 0.02 for unrelated queries
_BUDGET = 100_000  # entries of the inverted index of past queries that a query may read
_SAME = 1 - 1e-5  # the cosine from which two queries have the same words


@dataclass(frozen=True)
class ClickLog:
    """Distinct past queries. Query `queries[i]` led `counts[i]` times to the document `ids[i]`."""

    words: WordCounts
    vectors: Array
    queries: Array
    ids: Any
    counts: Array

    def __post_init__(self) -> None:
        is_whole = len(self.queries) == len(self.ids) == len(self.counts)
        if not is_whole or not np.array_equal(np.unique(self.queries), range(len(self.vectors))):
            raise ValueError("The clicks do not match their queries.")

    @classmethod
    def of(cls, texts: Texts, queries: Array, ids: Any, counts: Array) -> "ClickLog":
        """Queries with the same words become one, and so do their clicks on one document."""
        first, merged = distinct_rows(texts.words.counts)
        documents, distinct = pd.factorize(ids)
        keys, pairs = np.unique(merged[queries] * len(distinct) + documents, return_inverse=True)
        used, numbers = np.unique(keys // len(distinct), return_inverse=True)
        ids, counts = distinct.take(keys % len(distinct)), np.bincount(pairs, counts)
        return cls(*texts.take(first[used]), numbers, ids, counts)

    @property
    def texts(self) -> Texts:
        return Texts(self.words, self.vectors)

    def joined(self, other: "ClickLog") -> "ClickLog":
        words = WordCounts.stacked([self.words, other.words])
        return ClickLog.of(
            Texts(words, np.vstack([self.vectors, other.vectors])),
            np.r_[self.queries, len(self.words) + other.queries],
            joined_ids([self.ids, other.ids]),
            np.r_[self.counts, other.counts],
        )

    def only(self, is_kept: Array) -> "ClickLog | None":
        """Some clicks, with no trace of the queries that then have none."""
        if not is_kept.any():
            return None
        kept = self.queries[is_kept], self.ids[is_kept], self.counts[is_kept]
        return self if is_kept.all() else ClickLog.of(self.texts, *kept)


class ClickScores(NamedTuple):
    """For n queries and the m clicked documents.

    `regressions` is (n, m, 2), `repeats` comes from a past query with the same words, and
    `is_clicked` says whether a query other than a left-out one clicked the document.
    """

    regressions: Array
    repeats: Array
    is_clicked: Array


class PastQueries:
    """A click log, made ready to score the documents of one corpus.

    `documents` are the ascending numbers of the clicked ones. `targets` has a row for each past
    query and a column for each of those: its clicks over those of that query's favourite.
    """

    def __init__(self, log: ClickLog, corpus: Corpus) -> None:
        self.log, found = log, corpus.find(log.ids)
        self.documents, columns = np.unique(found, return_inverse=True)
        clicks = sparse.csr_array((log.counts * (found >= 0), (log.queries, columns)))
        most = dense(clicks.max(axis=1)).ravel()
        self.targets = scale_rows(clicks, reciprocal(most))
        self._trust = most / (most + 1)  # one click is right about half of the time
        self._n_queries = np.bincount(columns)

        frequencies = log.words.ngram_frequencies()
        spread = np.bincount(frequencies.indices, minlength=frequencies.shape[1])
        self._idf = smooth_idf(spread, len(log.words))
        self._ngrams = unit_tf_idf(frequencies, self._idf)
        self._postings = self._ngrams.T.tocsr()

    def scores(self, queries: Texts, own: Array | None = None) -> ClickScores:
        """Kernel ridge regressions on each query's nearest past queries.

        For past queries, `own` has their numbers, and each is left out of its own regression.
        """
        ngrams = unit_tf_idf(queries.words.ngram_frequencies(), self._idf)
        n, k = ngrams.shape[0], min(_NEIGHBORS, len(self.log.words))
        regressions = np.zeros((n, len(self.documents), len(REGRESSIONS)), np.float32)

        near = _without(largest_products(ngrams, self._postings, k, _BUDGET), own)
        to_query = listed_products(ngrams, np.arange(n)[:, None], self._ngrams, near)[:, 0]
        among = listed_products(self._ngrams, near, self._ngrams, near)
        regressions[..., 0] = self._regressed(near, np.dstack([among, to_query]))
        repeats = self._mixed(near, (to_query >= _SAME) * self._trust[near]).clip(0, 1)

        if queries.vectors.shape[1]:
            near = _without(nearest(queries.vectors, self.log.vectors, k)[1], own)
            V = self.log.vectors[near]
            cosines = V @ np.hstack([V, queries.vectors[:, None]]).swapaxes(1, 2)
            regressions[..., 1] = self._regressed(near, np.exp(_VECTOR_SHARPNESS * (cosines - 1.0)))
        own_clicks = np.zeros((n, 1)) if own is None else dense(self.targets[own]) > 0
        return ClickScores(regressions, repeats, self._n_queries > own_clicks)

    def _regressed(self, near: Array, K: Array) -> Array:
        """A neighbour of -1 is cut off from the others, and so gets no weight."""
        K = K * (near >= 0)[..., None]
        return self._mixed(near, local_ridge_weights(K, _RIDGE)).clip(0)

    def _mixed(self, near: Array, weights: Array) -> Array:
        """The weighted sum of each query's neighbours' targets."""
        weights = np.asarray(weights * (near >= 0), float)
        mix = compact(from_lists(near.clip(0), weights, self.targets.shape[0]))
        return dense(mix @ self.targets)


def _without(near: Array, own: Array | None) -> Array:
    return near if own is None else np.where(near == own[:, None], -1, near)
