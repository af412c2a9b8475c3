"""Nearest neighbours of many rows, from an inverted-file index whose recall is checked."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array, Rows, evenly_spaced
from nearkin.numerics.neighbors.exact import nearest, sorted_by_distance, without_self
from nearkin.runtime.threads import blocks, thread_map

_PROBED_RECALL = 0.975
_EXACT_PAIRS = 1e9
_FEWEST_QUERIES = 5000  # an index costs about as much to build as this many exact searches
_PROBE_ROWS = 500
_QUERIES_AT_A_TIME = 1024


def search(X: Rows, Y: Rows | None, k: int, task: str | None = None) -> tuple[Array, Array]:
    """As `nearest`, but approximate where exact search would compare over 10^9 dense pairs."""
    if Y is None:
        return without_self(*search(X, X, k + 1, task))
    return Searcher(Y, k, X.shape[0])(X, task)


class Searcher:
    """Finds the k nearest rows of Y, for `n_queries` rows that may come in parts."""

    def __init__(self, Y: Rows, k: int, n_queries: int) -> None:
        self._Y, self._k, m = Y, k, Y.shape[0]
        is_large = n_queries * m > _EXACT_PAIRS and min(n_queries, m // 4) >= _FEWEST_QUERIES
        self._is_exact = not (is_large and isinstance(Y, np.ndarray) and 100 * k < m)
        self._index: Any = None

    def __call__(self, X: Rows, task: str | None = None) -> tuple[Array, Array]:
        if self._is_exact:
            return nearest(X, self._Y, self._k, task)
        if self._index is None:
            self._build(X)
        # Queries from one cell read the same rows, which then stay in the core's cache.
        parts = blocks(len(X), _QUERIES_AT_A_TIME)
        order = np.concatenate(thread_map(lambda rows: self._cells(X[rows]), parts)).argsort()
        distances, found = np.empty((len(X), self._k)), np.empty((len(X), self._k), np.intp)

        def find(part: slice) -> None:
            rows = order[part]
            distances[rows], found[rows] = self._find(X[rows])

        thread_map(find, parts, task)
        return distances, found

    def _build(self, X: Array) -> None:
        """Visit more and more cells until a sample of the queries finds its true neighbours."""
        Y = self._Y
        self._centre, self._unit = Y.mean(axis=0), float(Y.std(axis=0).max()) or 1.0
        n_cells, rows = int(np.sqrt(len(Y))), self._single(Y)
        with _serial_faiss() as faiss:
            self._index = faiss.index_factory(Y.shape[1], f"IVF{n_cells},Flat")
            self._index.cp.niter, self._index.cp.max_points_per_centroid = 6, 64
            self._index.train(rows)
            self._index.add(rows)
        probes = evenly_spaced(X, _PROBE_ROWS)
        furthest = nearest(probes, Y, self._k)[0][:, -1:] * (1 + 1e-6)
        self._index.nprobe = 2
        while self._index.nprobe < n_cells:
            if np.mean(self._find(probes)[0] <= furthest) >= _PROBED_RECALL:
                break
            self._index.nprobe = min(self._index.nprobe * 3 // 2, n_cells)

    def _cells(self, X: Array) -> Array:
        with _serial_faiss():
            return np.asarray(self._index.quantizer.assign(self._single(X), 1)[:, 0])

    def _find(self, X: Array) -> tuple[Array, Array]:
        with _serial_faiss():
            found = self._index.search(self._single(X), self._k)[1]
        if (short := (found < 0).any(axis=1)).any():  # the visited cells held too few rows
            found[short] = nearest(X[short], self._Y, self._k)[1]
        return sorted_by_distance(X, self._Y, found)

    def _single(self, X: Array) -> Array:
        return np.ascontiguousarray((X - self._centre) / self._unit, np.float32)


@contextmanager
def _serial_faiss() -> Iterator[Any]:
    """Faiss without its OpenMP threads: ours spread the queries, and survive a fork."""
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(threads)
