"""Weights for bags of words: BM25 (Robertson and Zaragoza 2009) and TF-IDF."""

import numpy as np

from nearkin.numerics.arrays import Array, Sparse, reciprocal, with_values

_K1, _B = 1.2, 0.75  # the usual values, which are also Lucene's


def saturated(counts: Sparse, relative_lengths: Array) -> Sparse:
    """BM25's term frequency f / (f + k1 (1 - b + b l)), for texts of l times the mean length."""
    half_way = _at_entries(counts, _K1 * (1 - _B + _B * relative_lengths))
    half_way += counts.data
    return with_values(counts, np.divide(counts.data, half_way, out=half_way))


def sublinear(counts: Sparse) -> Sparse:
    """The term frequency 1 + log f."""
    return with_values(counts, 1 + np.log(counts.data))


def bm25_idf(frequencies: Array, n: int) -> Array:
    """log(1 + (n - f + 0.5) / (f + 0.5)), for terms that stand in f of n texts."""
    return np.asarray(np.log((n + 1) / (frequencies + 0.5)), np.float32)


def smooth_idf(frequencies: Array, n: int) -> Array:
    """1 + log((1 + n) / (1 + f)), as in scikit-learn."""
    return np.asarray(1 + np.log((n + 1) / (frequencies + 1)), np.float32)


def unit_tf_idf(frequencies: Sparse, idf: Array) -> Sparse:
    """Each row's term frequencies times their idf, at length 1."""
    values = frequencies.data * idf[frequencies.indices]
    rows = np.arange(frequencies.shape[0]).repeat(np.diff(frequencies.indptr))
    lengths = np.sqrt(np.bincount(rows, values**2, frequencies.shape[0]))
    return with_values(frequencies, values * _at_entries(frequencies, reciprocal(lengths)))


def _at_entries(X: Sparse, of_rows: Array) -> Array:
    """For each stored entry, the value of its row."""
    return of_rows.astype(np.float32).repeat(np.diff(X.indptr))
