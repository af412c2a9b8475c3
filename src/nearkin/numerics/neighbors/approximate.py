"""The one search among rows: exact, or through an inverted file where that pays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array, Rows, dense
from nearkin.numerics.neighbors.exact import nearest, sorted_by_distance, without_self
from nearkin.numerics.neighbors.inverted_file import InvertedFile
from nearkin.runtime.threads import blocks, thread_map

_EXACT_PAIRS = 1e9
_FEWEST_QUERIES = 5000  # an index costs about as much to build as this many exact searches
_QUERIES_AT_A_TIME = 256


def search(X: Rows, Y: Rows | None, k: int, task: str | None = None) -> tuple[Array, Array]:
    """As `nearest`, but approximate where exact search would compare over 10^9 dense pairs."""
    if Y is None:
        return without_self(*search(X, X, k + 1, task))
    return search_in_blocks(Y, k, X.shape[0], task)(X)


def search_in_blocks(
    Y: Rows, k: int, n_queries: int, task: str | None = None
) -> Callable[[Rows], tuple[Array, Array]]:
    """`search` for so many queries, which come block by block. Any index is built on the first."""
    searcher = None

    def find(X: Rows) -> tuple[Array, Array]:
        nonlocal searcher
        searcher = searcher or Searcher.for_queries(Y, k, X, n_queries)
        return searcher(X, k, task)

    return find


def repays_an_index(n_queries: int, n_rows: int) -> bool:
    """Whether it is quicker to build one for these queries alone than to search exactly."""
    return n_queries * n_rows > _EXACT_PAIRS and min(n_queries, n_rows // 4) >= _FEWEST_QUERIES


@dataclass(frozen=True)
class Searcher:
    """Rows, and perhaps an inverted file of them. It never changes, so threads may share it."""

    rows: Rows
    file: InvertedFile | None = None

    def __post_init__(self) -> None:
        if self.file and self.rows.shape != (len(self.file.cells), len(self.file.origin)):
            raise ValueError("The rows do not match their index.")

    @classmethod
    def for_queries(cls, Y: Rows, k: int, some: Rows, n_queries: int) -> "Searcher":
        """For the k nearest of so many queries, of which `some` are at hand."""
        m = Y.shape[0]
        pays = repays_an_index(n_queries, m) and isinstance(Y, np.ndarray) and 0 < 100 * k < m
        return cls(Y, InvertedFile.fit(Y, k, dense(some)) if pays else None)

    def take(self, rows: Array) -> "Searcher":
        """Some of the rows, in the cells that they have."""
        file = self.file and replace(self.file, cells=self.file.cells[rows])
        return Searcher(self.rows[rows], file)

    def __call__(
        self, X: Rows, k: int, task: str | None = None, among: Array | None = None
    ) -> tuple[Array, Array]:
        """As `nearest`."""
        Y, file = self.rows, self.file
        share = 1 if among is None else np.count_nonzero(among) / len(among)
        # A narrow filter may leave only rows that lie far from the query's cells.
        if file is None or k > len(file.depths) or share < 0.5:
            return nearest(X, Y, k, task, among)
        # The k nearest of half of the rows lie as far as 2k of all.
        X, index, reach = dense(X), self._index, min(round(k / share), len(file.depths))
        bits = None if among is None else np.packbits(among, bitorder="little")
        moved, found = file.moved(X), np.empty((len(X), k), np.intp)
        (cells, depths), parts = file.plan(moved, reach), []
        # Queries from one cell read the same rows, which then stay in the core's cache.
        order = cells.argsort()
        for depth in sorted(set(depths.tolist())):
            rows = order[depths[order] == depth]
            parts += [rows[part] for part in blocks(len(rows), _QUERIES_AT_A_TIME)]

        def find(rows: Array) -> None:
            found[rows] = file.find(index, moved[rows], k, int(depths[rows[0]]), bits)

        thread_map(find, parts, task)
        if (short := found[:, -1] < 0).any():  # the visited cells held too few rows
            found[short] = nearest(X[short], Y, k, among=among)[1]
        return sorted_by_distance(X, Y, found)

    @cached_property
    def _index(self) -> Any:
        return self.file and self.file.filled(self.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Searcher, (self.rows, self.file)
