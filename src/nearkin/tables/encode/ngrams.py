"""Free text, by its character and word n-grams."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.utils.extmath import randomized_svd

from nearkin.numerics.arrays import Array, Sparse, compact, evenly_spaced, unit_rows, with_values
from nearkin.numerics.kernels.lexical import smooth_idf
from nearkin.runtime.threads import blocks
from nearkin.tables.encode.column import Oddity
from nearkin.tables.parse.labels import Labels
from nearkin.tables.parse.words import WordCounts

_AXES = 256
_HASHED_WIDTH = 1024
_MOST_NGRAMS = 30_000
_FITTED_TEXTS, _FITTED_CHARACTERS = 20_000, 4_000_000
_LONGEST_TEXT = 10_000
_TEXTS_AT_A_TIME = 5000
_WORD_WEIGHT = 0.6
# Shares of `least_known`, up to which a text is wholly unknown and from which it is wholly known.
_FOREIGN = (0.6, 0.8)

# Saved models hold these hashes, so the settings must not change.
_BUCKETS = 1 << 20
_HASHING = {"n_features": _BUCKETS, "alternate_sign": False, "norm": None, "dtype": np.float32}
_CHARACTERS = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), **_HASHING)
_WORDS = HashingVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), **_HASHING)


@dataclass(frozen=True)
class NgramEncoder:
    """TF-IDF of the hashed `ngrams`, on its leading `axes` and at length 1.

    The last feature is 1 for a text that has none of them, such as an empty one. It rises from 0
    as a text's share of known n-grams falls well below `least_known`, which 99% of the training
    texts reach. Otherwise the few n-grams that a foreign text shares would fill its whole length.
    """

    ngrams: Array
    rarities: Array
    axes: Array
    least_known: float

    @classmethod
    def fit(cls, labels: Labels) -> tuple["NgramEncoder", str]:
        counts = _count_ngrams(_fitted_texts(labels))
        ngrams, spread = np.unique(counts.indices, return_counts=True)
        kept = np.sort(np.argsort(-spread, kind="stable")[: min((spread > 1).sum(), _MOST_NGRAMS)])
        rarities = smooth_idf(spread[kept], counts.shape[0])
        # An n-gram of two texts would be unknown if one of them were a new text.
        least_known = float(
            np.quantile(_known_shares(counts, ngrams[kept][spread[kept] > 2]), 0.01)
        )
        axes = np.zeros((len(kept), 0))
        encoder = cls(ngrams[kept], rarities, axes, least_known)
        if len(kept):
            A = encoder._tf_idf(counts)
            _, sizes, axes = randomized_svd(A, min(_AXES, *A.shape), n_iter=2, random_state=0)
            encoder = replace(encoder, axes=axes[sizes > 0.01 * sizes[0]].T.astype(np.float16))
        return encoder, f"{len(kept):,} character and word n-grams"

    @property
    def suffixes(self) -> tuple[str, ...]:
        return *(f"[{i}]" for i in range(self.axes.shape[1])), " is unknown"

    def encode(self, labels: Labels) -> Array:
        axes, texts = self.axes.astype(np.float32, order="C"), labels.texts
        parts = (_count_ngrams(texts[part]) for part in blocks(len(texts), _TEXTS_AT_A_TIME))
        return np.asarray(np.vstack([self._features(each, axes) for each in parts])[labels.codes])

    def oddities(self, labels: Labels) -> Iterator[Oddity]:
        """New texts are the rule."""
        yield from ()

    def comparable(self, labels: Labels) -> Array:
        return np.full(len(labels.codes), np.nan)

    def _features(self, counts: Sparse, axes: Array) -> Array:
        V = unit_rows((self._tf_idf(counts) @ axes).astype(float))
        lengths = 1.0 * V.any(axis=1)
        if self.least_known:
            known = _known_shares(counts, self.ngrams) / self.least_known
            lengths *= np.interp(known, _FOREIGN, [0, 1])
        return np.column_stack([V * lengths[:, None], np.sqrt(1 - lengths**2)])

    def _tf_idf(self, counts: Sparse) -> Sparse:
        """Characters and words are each scaled to a length of their own."""
        A = counts[:, self.ngrams]
        A.data = (1 + np.log(A.data)) * self.rarities[A.indices]
        cut = self.ngrams.searchsorted(_BUCKETS)
        parts = unit_rows(A[:, :cut]), _WORD_WEIGHT * unit_rows(A[:, cut:])
        return compact(sparse.hstack(parts, format="csr"))


@dataclass(frozen=True)
class HashedTextEncoder:
    """TF-IDF of all character 3- and 4-grams, folded into 1,024 columns and at length 1.

    Signed feature hashing (Weinberger et al. 2009) keeps a cosine to within about 0.03, also
    through n-grams that are rare or new. `ngrams` are those of two or more of the `n_texts`
    training texts, and `frequencies` count their texts. The last feature flags an empty text.
    """

    ngrams: Array
    frequencies: Array
    n_texts: int

    @classmethod
    def fit(cls, labels: Labels) -> tuple["HashedTextEncoder", str]:
        texts = _fitted_texts(labels)
        ngrams, counts = np.unique(_ngram_frequencies(texts).indices, return_counts=True)
        encoder = cls(ngrams[counts > 1], counts[counts > 1].astype(np.int32), len(texts))
        return encoder, "hashed character n-grams"

    @property
    def suffixes(self) -> tuple[str, ...]:
        return *(f"[{i}]" for i in range(_HASHED_WIDTH)), " is empty"

    def encode(self, labels: Labels) -> Array:
        parts = blocks(len(labels.texts), _TEXTS_AT_A_TIME)
        V = np.vstack([self._folded(_ngram_frequencies(labels.texts[part])) for part in parts])
        return np.asarray(np.column_stack([V, ~V.any(axis=1)])[labels.codes])

    def oddities(self, labels: Labels) -> Iterator[Oddity]:
        """New texts are the rule."""
        yield from ()

    def comparable(self, labels: Labels) -> Array:
        return np.full(len(labels.codes), np.nan)

    def _folded(self, A: Sparse) -> Array:
        at = self.ngrams.searchsorted(A.indices)
        is_known = np.append(self.ngrams, -1)[at] == A.indices
        idf = smooth_idf(np.where(is_known, np.append(self.frequencies, 1)[at], 1), self.n_texts)
        turns, columns = np.divmod(A.indices, _HASHED_WIDTH)
        parts = A.data * idf * (1 - 2.0 * (turns % 2)), columns, A.indptr
        return np.asarray(unit_rows(sparse.csr_array(parts, (A.shape[0], _HASHED_WIDTH)).toarray()))


def _fitted_texts(labels: Labels) -> list[str]:
    """An even sample of the distinct texts, of bounded size."""
    texts = np.array([text[:_LONGEST_TEXT] for text in labels.texts], object)
    room = _FITTED_CHARACTERS * len(texts) // max(sum(map(len, texts)), 1)
    return list(evenly_spaced(texts, min(_FITTED_TEXTS, room)))


def _ngram_frequencies(texts: Sequence[str]) -> Sparse:
    cut = pa.array([text[:_LONGEST_TEXT] for text in texts], pa.large_string())
    return WordCounts.of(cut).ngram_frequencies()


def _known_shares(counts: Sparse, ngrams: Array) -> Array:
    """The share of each text's n-grams that are among these ascending ones, or 1 if it has none."""
    is_known = np.append(ngrams, -1)[ngrams.searchsorted(counts.indices)] == counts.indices
    unknown = with_values(counts, counts.data * ~is_known).sum(axis=1)
    return np.asarray(1 - unknown / np.maximum(counts.sum(axis=1), 1))


def _count_ngrams(texts: Sequence[str]) -> Sparse:
    """The characters' hashes, and then the words'. Each distinct word is cut up only once."""
    texts = [text[:_LONGEST_TEXT] for text in texts]
    splitter = CountVectorizer(tokenizer=str.split, token_pattern=None, dtype=np.float32)
    words = splitter.fit_transform([*texts, "a"])[:-1]  # it refuses to find no word at all
    characters = words @ _CHARACTERS.transform(splitter.get_feature_names_out())
    return sparse.csr_array(sparse.hstack([characters, _WORDS.transform(texts)], format="csr"))
