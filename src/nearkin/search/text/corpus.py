"""The documents of an index at one moment, and how well their content matches a query.

The n-gram score is the cosine of TF-IDF vectors of character 3- and 4-grams. Those vectors would
take ten times the memory of the words, so it is computed through the words. With G the matrix of
each word's n-gram counts times their idf, and t a document's sublinear word frequencies,

    score(q, t) = (G q)' t / sqrt(sum_w t_w^2 |G_w|^2).

The denominator is the vector's length if no two of the document's words share an n-gram.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import (
    Array,
    Sparse,
    compact,
    from_lists,
    reciprocal,
    stack_rows,
    with_values,
)
from nearkin.numerics.kernels.lexical import bm25_idf, saturated, smooth_idf, sublinear, unit_tf_idf
from nearkin.numerics.neighbors.postings import largest_products, listed_products
from nearkin.numerics.neighbors.top_k import largest_in_rows
from nearkin.search.store.collection import Collection
from nearkin.search.store.ids import joined_ids
from nearkin.search.text.texts import Texts
from nearkin.tables.parse.tokens import ngrams_of_words
from nearkin.tables.parse.words import WordCounts, shared_vocabulary, with_columns_at

CONTENT = "words", "ngrams", "vectors", "feedback"
"""BM25, the two cosines, and the likeness to the query's best documents. Each is about 0 to 1."""

_SIMILAR_WORDS = 32  # of the vocabulary, by their n-grams, which join a query to find candidates
_LEAST_BUDGET = 100_000  # entries of the inverted index that a query may read
_FEEDBACK_DOCUMENTS = 5
_FEEDBACK_SHARPNESS = 5  # a document's weight grows by e for each 0.2 of its summed scores


class Corpus:
    """Statistics of a collection's words. A document's number counts through all segments."""

    def __init__(self, held: Collection) -> None:
        self.held, self._segments, n = held, held.live_segments, len(held)
        self._words = [each.words for each in self._segments if each.words is not None]
        self._starts = np.cumsum([0, *map(len, self._words)])
        self.present = self.flags([segment.is_present for segment in self._segments])
        self.ids = joined_ids([segment.ids for segment in self._segments])

        vocabulary, self._numbers = shared_vocabulary(self._words)
        self._number_of = {word: i for i, word in enumerate(vocabulary.to_pylist())}
        frequencies, total_length = np.zeros(len(vocabulary)), 0.0
        for segment, words, numbers in zip(self._segments, self._words, self._numbers, strict=True):
            frequencies[numbers] += np.diff(words.postings.indptr)
            total_length += words.lengths.sum(dtype=float)
            if segment.is_present is not None:
                removed = words.counts[~segment.is_present]
                frequencies[numbers] -= np.bincount(removed.indices, minlength=len(numbers))
                total_length -= removed.sum(dtype=float)
        self._mean_length = total_length / n or 1.0
        self._word_idf = bm25_idf(np.r_[frequencies, 0], n)  # the last is that of unknown words

        # An n-gram's documents are counted as if the words that have it occurred independently.
        ngrams = ngrams_of_words(vocabulary)
        log_absent = ngrams.T @ np.log1p(-frequencies / (n + 1))
        self._ngram_idf = smooth_idf(-(n + 1) * np.expm1(log_absent), n)
        G = with_values(ngrams, self._ngram_idf[ngrams.indices])
        self._squares = with_values(G, G.data**2).sum(axis=1)
        self._typical_norm = np.sqrt(self._squares @ frequencies / n) or 1.0
        self._words_by_ngram = G.T.tocsr()

    def __len__(self) -> int:
        """With the removed documents, which keep their numbers."""
        return int(self._starts[-1])

    def find(self, ids: Any) -> Array:
        """Each id's document, or -1."""
        found = np.full(len(ids), -1)
        for start, segment in zip(self._starts, self._segments, strict=False):
            found = np.where((rows := segment.find(ids)) >= 0, start + rows, found)
        return found

    def flags(self, allowed: Sequence[Array | None]) -> Array | None:
        """The segments' flags as one array."""
        if all(flags is None for flags in allowed):
            return None
        both = zip(allowed, self._words, strict=True)
        return np.concatenate([np.ones(len(w), bool) if f is None else f for f, w in both])

    def match(
        self, queries: Texts, others: Array, width: int, allowed: Array | None
    ) -> tuple[Array, Array]:
        """Each query's (n, c) candidates, padded with -1, and their (n, c, 4) `CONTENT` scores.

        They are the best `width` allowed documents of each segment by their words and by their
        vectors, and the documents `others`.
        """
        exact, similar = self._exact_words(queries.words), self._similar_words(queries.words)
        found = np.sort(np.hstack([*self._best(queries, exact, similar, width, allowed), others]))
        found[:, 1:][found[:, 1:] == found[:, :-1]] = -1
        documents = np.unique(found[found >= 0])
        lists = np.where(found < 0, -1, documents.searchsorted(found))
        (counts, vectors), own = self._gathered(documents), np.arange(len(found))[:, None]

        scores, frequencies = np.zeros((*found.shape, len(CONTENT))), sublinear(counts)
        lengths = counts.sum(axis=1) / self._mean_length
        scores[..., 0] = listed_products(exact, own, saturated(counts, lengths), lists)[:, 0]
        norms = np.sqrt(with_values(counts, frequencies.data**2) @ self._squares)
        products = listed_products(similar, own, frequencies, lists)[:, 0]
        scores[..., 1] = products * reciprocal(norms)[lists]
        scores[..., 2] = np.take_along_axis(queries.vectors @ vectors.T, lists, 1).clip(0)
        scores[found < 0] = 0
        scores[..., 3] = _feedback(unit_tf_idf(frequencies, self._word_idf), lists, scores.sum(2))
        return found, scores

    def _exact_words(self, queries: WordCounts) -> Sparse:
        """The (n, V) share of each of a query's words in the sum of their idf."""
        width, counts = len(self._number_of), queries.counts
        known = (self._number_of.get(word, width) for word in queries.vocabulary.to_pylist())
        columns = np.fromiter(known, np.int32)[counts.indices]
        idf, sizes = self._word_idf[columns], np.diff(counts.indptr)
        shares = idf * reciprocal(with_values(counts, idf).sum(axis=1)).repeat(sizes)
        is_known = columns < width
        ends = np.r_[0, is_known.cumsum()][counts.indptr]
        parts = shares[is_known], columns[is_known], ends
        return compact(sparse.csr_array(parts, (len(queries), width)))

    def _similar_words(self, queries: WordCounts) -> Sparse:
        """G q for each query, as (n, V)."""
        return unit_tf_idf(queries.ngram_frequencies(), self._ngram_idf) @ self._words_by_ngram

    def _best(
        self, queries: Texts, exact: Sparse, similar: Sparse, width: int, allowed: Array | None
    ) -> list[Array]:
        n_words = similar.shape[1]
        columns, values = largest_in_rows(similar, min(_SIMILAR_WORDS, n_words))
        added = from_lists(columns, values.clip(0) / self._typical_norm, n_words)
        expanded, lists = compact(exact + added), []
        for i, (segment, words) in enumerate(zip(self._segments, self._words, strict=True)):
            start, own = self._starts[i], self._in_words_of(i, expanded)
            among = None if allowed is None else allowed[start : start + len(words)]
            budget = max(len(words), _LEAST_BUDGET)
            found = largest_products(own, words.postings, width, budget, among)
            lists.append(np.where(found < 0, -1, start + found))
            count = min(width, len(words) if among is None else int(np.count_nonzero(among)))
            if count and queries.vectors.shape[1]:
                lists.append(start + segment.searcher(queries.vectors, count, among=among)[1])
        return lists

    def _in_words_of(self, segment: int, queries: Sparse) -> Sparse:
        """The first segment's words come first in the vocabulary, so a cheap slice does for it."""
        numbers = self._numbers[segment]
        if segment:
            return queries[:, numbers]
        return queries if len(self._words) == 1 else queries[:, : len(numbers)]

    def _gathered(self, documents: Array) -> tuple[Sparse, Array]:
        """The word counts and the vectors of some documents, whose numbers ascend."""
        counts, vectors, cuts = [], [], documents.searchsorted(self._starts)
        for i, (segment, words) in enumerate(zip(self._segments, self._words, strict=True)):
            rows = documents[cuts[i] : cuts[i + 1]] - self._starts[i]
            counts.append(
                with_columns_at(words.counts[rows], self._numbers[i], len(self._number_of))
            )
            vectors.append(segment.searcher.rows[rows])
        return counts[0] if len(counts) == 1 else compact(stack_rows(counts)), np.vstack(vectors)


def _feedback(unit_rows: Sparse, lists: Array, scores: Array) -> Array:
    """Each candidate's weighted mean cosine with the query's best documents (Rocchio 1971).

    One of those would favour itself, so in place of its own cosine of 1 it gets its next highest.
    """
    best = np.argsort(-scores, axis=1, kind="stable")[:, :_FEEDBACK_DOCUMENTS]
    top = np.take_along_axis(scores, best, 1)
    seeds = np.where(top > 0, np.take_along_axis(lists, best, 1), -1)
    cosines = listed_products(unit_rows, seeds, unit_rows, lists)
    is_own = seeds[:, :, None] == lists[:, None]
    cosines[is_own] = 0
    cosines = np.where(is_own, cosines.max(axis=2, keepdims=True), cosines)
    weights = np.exp(_FEEDBACK_SHARPNESS * top) * (top > 0)
    weights *= reciprocal(weights.sum(axis=1, keepdims=True))
    return np.asarray(np.einsum("nt,ntc->nc", weights, cosines) * (lists >= 0))
