"""Texts as bags of words, with an inverted index."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from nearkin.numerics.arrays import Array, Sparse, compact, stack_rows
from nearkin.numerics.kernels.lexical import saturated, sublinear
from nearkin.runtime.memory import require_memory
from nearkin.runtime.threads import blocks, thread_map
from nearkin.tables.parse.labels import UNSPACED_LETTER, distinct_text, is_empty
from nearkin.tables.parse.tokens import ngrams_of_words, plain_spelling

_BYTES_AT_A_TIME = 10_000_000
_LONGEST_WORD = 64  # letters; anything longer is a link or encoded data


@dataclass(frozen=True)
class WordCounts:
    """The (n, V) `counts` of each word of the `vocabulary`, which is Arrow text, in n texts.

    A word with signs in it counts as its parts and as their join, so that "WH-1000" is found by
    "wh 1000" and by "wh1000". In a script without spaces, each letter is such a part.
    """

    vocabulary: Any
    counts: Sparse

    def __post_init__(self) -> None:
        if len(self.vocabulary) != self.counts.shape[1]:
            raise ValueError("The words do not match their counts.")

    @classmethod
    def of(cls, texts: Any) -> "WordCounts":
        """From an Arrow array of large strings."""
        n, size = len(texts), texts.nbytes
        require_memory(size / 2, "Indexing these texts", "Use fewer or shorter texts.")
        parts = blocks(n, _BYTES_AT_A_TIME * n // max(size, 1)) or [slice(0)]
        task = "Reading words" if len(parts) > 1 else None
        return cls.stacked(thread_map(lambda rows: _counted(texts[rows]), parts, task))

    @classmethod
    def stacked(cls, parts: Sequence["WordCounts"]) -> "WordCounts":
        if len(parts) == 1:
            return parts[0]
        vocabulary, numbers = shared_vocabulary(parts)
        both = zip(parts, numbers, strict=True)
        rows = [with_columns_at(part.counts, own, len(vocabulary)) for part, own in both]
        return cls(vocabulary, compact(stack_rows(rows)))

    def take(self, rows: Array) -> "WordCounts":
        """Some texts, with only the words that those have."""
        counts = self.counts[rows]
        is_used = np.zeros(len(self.vocabulary), bool)
        is_used[counts.indices] = True
        counts = with_columns_at(counts, is_used.cumsum(dtype=np.int32) - 1, int(is_used.sum()))
        return WordCounts(self.vocabulary.filter(pa.array(is_used)), counts)

    def __len__(self) -> int:
        return int(self.counts.shape[0])

    @cached_property
    def lengths(self) -> Array:
        """The number of words in each text."""
        return np.asarray(self.counts @ np.ones(len(self.vocabulary), np.float32))

    @cached_property
    def postings(self) -> Sparse:
        """The (V, n) inverted index: for each word, its texts with its BM25 term frequency."""
        return saturated(self.counts, self.lengths / (self.lengths.mean() or 1)).T.tocsr()

    def ngram_frequencies(self) -> Sparse:
        """The (n, 2^20) sublinear frequencies of the words' hashed 3- and 4-grams."""
        ngrams = ngrams_of_words(self.vocabulary)
        # SciPy's product takes time for each column, so it gets only those in use.
        used, columns = np.unique(ngrams.indices, return_inverse=True)
        narrow = sparse.csr_array(
            (ngrams.data, columns, ngrams.indptr), (ngrams.shape[0], len(used))
        )
        return compact(with_columns_at(sublinear(self.counts @ narrow), used, ngrams.shape[1]))

    def __reduce__(self) -> tuple[Any, ...]:
        return WordCounts, (self.vocabulary, self.counts)


def shared_vocabulary(parts: Sequence[WordCounts]) -> tuple[Any, list[Array]]:
    """All distinct words, and the numbers that each part's words have among them."""
    numbers, vocabulary = distinct_text(pa.concat_arrays([part.vocabulary for part in parts]))
    return vocabulary, np.split(numbers, np.cumsum([len(part.vocabulary) for part in parts[:-1]]))


def with_columns_at(counts: Sparse, numbers: Array, width: int) -> Sparse:
    """The same rows, in which column j has become column `numbers[j]`."""
    parts = counts.data, numbers[counts.indices], counts.indptr
    return sparse.csr_array(parts, (counts.shape[0], width))


def _counted(texts: Any) -> WordCounts:
    """Each distinct spelling is cut into words only once."""
    lists = pc.utf8_split_whitespace(texts)
    numbers, spellings = distinct_text(lists.flatten())
    owners, words = _words_in(spellings)
    word_numbers, vocabulary = distinct_text(words)
    ones = np.ones(max(len(numbers), len(owners)), np.float32)
    by_spelling = ones[: len(numbers)], numbers, np.asarray(lists.offsets)
    by_word = ones[: len(owners)], word_numbers, owners.searchsorted(np.arange(len(spellings) + 1))
    counts = sparse.csr_array(by_spelling, (len(texts), len(spellings))) @ sparse.csr_array(
        by_word, (len(spellings), len(vocabulary))
    )
    return WordCounts(vocabulary, compact(counts))


def _words_in(spellings: Any) -> tuple[Array, Any]:
    """The ascending number of the spelling that each word comes from, and the words."""
    plain = pc.replace_substring(plain_spelling(spellings), " ", "-")
    if not pc.all(pc.string_is_ascii(plain)).as_py():
        plain = pc.replace_substring_regex(plain, f"({UNSPACED_LETTER})", r"-\1-")
    parts = pc.split_pattern(plain, "-")
    owners, words = np.asarray(parts.value_parent_indices()), parts.flatten()
    filled = np.flatnonzero(~is_empty(words))
    compounds = np.flatnonzero(np.bincount(owners[filled]) > 1)
    joined = pc.replace_substring(plain.take(compounds), "-", "")
    owners, words = np.r_[owners[filled], compounds], pa.concat_arrays([words.take(filled), joined])
    order = owners.argsort(kind="stable")
    return owners[order], pc.utf8_slice_codeunits(words.take(order), 0, _LONGEST_WORD)
