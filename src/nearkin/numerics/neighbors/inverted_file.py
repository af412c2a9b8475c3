"""Faiss's inverted-file index, held as plain arrays and searched as deeply as its recall needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array, evenly_spaced, squared_norms
from nearkin.numerics.neighbors.exact import nearest
from nearkin.runtime.threads import blocks, thread_map

_PROBED_RECALL = 0.985
_PROBE_ROWS, _SCALE_ROWS = 500, 2000
_FEWEST_CELLS = 8  # for queries that are unlike the probes
_ROWS_IN_A_CELL = 64  # of those that place the centres
_DEEPENED_SHARE = 0.01  # of the queries like the stored rows, which visit more than the usual depth
_AT_A_TIME, _IN_CACHE = 4096, 512
_LARGEST = 1e15  # whose squares still add up in float32


@dataclass(frozen=True)
class InvertedFile:
    """Each row's cell, and the cells' `centres` in the coordinates (x - origin) / unit.

    The k nearest rows are nearly all in the `depths[k - 1]` cells that are nearest to a query.

    That holds for queries like the stored rows. One in the middle of the data is about as near to
    many cells, and must visit more. So a query also visits each cell whose squared distance exceeds
    that of its nearest by less than `margins[depth - 1]`, as nearly all stored rows do anyway.
    """

    origin: Array
    unit: float
    centres: Array
    cells: Array
    depths: Array
    margins: Array

    def __post_init__(self) -> None:
        is_inside = (self.cells >= 0) & (self.cells < len(self.centres))
        shape = len(self.margins), len(self.origin)
        if self.centres.shape != shape or not is_inside.all():
            raise ValueError("The rows, their cells and the centres do not match.")

    @classmethod
    def fit(cls, Y: Array, most: int, queries: Array | None = None) -> "InvertedFile":
        """For up to `most` neighbours of rows like the `queries`, or else like those of Y."""
        sample, n_cells = evenly_spaced(Y, _SCALE_ROWS), int(np.sqrt(len(Y)))
        origin = np.median(sample, axis=0).astype(float)
        sizes = abs(sample - origin).max(axis=1)
        unit = float(np.median(sizes) or sizes.max() or 1)
        nothing = np.empty(0, int)
        file = cls(origin, unit, np.empty((0, len(origin))), nothing, nothing, nothing)
        chosen = np.random.default_rng(0).permutation(len(Y))[: _ROWS_IN_A_CELL * n_cells]
        with _serial_faiss() as faiss:
            means = faiss.Kmeans(len(origin), n_cells, niter=6, min_points_per_centroid=1)
            means.train(file.moved(Y[chosen]))
        file = replace(file, centres=means.centroids, margins=np.zeros(n_cells))
        file = replace(file, cells=file._nearest_cells(Y).astype(np.int32))

        probes, own = evenly_spaced(Y if queries is None else queries, _PROBE_ROWS), queries is None
        true = nearest(probes, Y, most + own)[1][:, int(own) :]
        costs = file._costs(file.moved(probes))
        gaps = costs - costs.min(axis=1, keepdims=True)
        ranks = gaps.argsort(axis=1).argsort(axis=1)
        needed = 1 + np.take_along_axis(ranks, file.cells[true], axis=1)
        depths = [np.quantile(needed[:, :k], _PROBED_RECALL) for k in range(1, most + 1)]
        rising = np.ceil(np.maximum.accumulate(depths)).astype(int)
        margins = np.quantile(np.sort(gaps, axis=1), _DEEPENED_SHARE, axis=0)
        return replace(file, depths=rising.clip(min=_FEWEST_CELLS), margins=margins)

    def _nearest_cells(self, X: Array) -> Array:
        def find(rows: slice) -> Array:
            with _serial_faiss() as faiss:
                return np.asarray(faiss.knn(self.moved(X[rows]), self.centres, 1)[1][:, 0])

        return np.concatenate(thread_map(find, blocks(len(X), _AT_A_TIME)))

    def filled(self, Y: Array) -> Any:
        """Faiss's index of the rows Y, which are only copied to their cells."""
        from faiss.contrib.ivf_tools import add_preassigned

        with _serial_faiss() as faiss:
            index = faiss.index_factory(len(self.origin), f"IVF{len(self.centres)},Flat")
            index.quantizer.add(self.centres)
            index.is_trained = True
            for rows in blocks(len(Y), _AT_A_TIME):
                add_preassigned(index, self.moved(Y[rows]), self.cells[rows].astype(np.int64))
        return index

    def plan(self, moved: Array, k: int) -> tuple[Array, Array]:
        """Each query's nearest cell, and how many cells it must visit for its k nearest rows."""
        depth = min(int(self.depths[k - 1]), len(self.margins))
        cells, depths = np.empty((2, len(moved)), np.intp)

        def fill(rows: slice) -> None:
            costs = self._costs(moved[rows])
            cells[rows] = costs.argmin(axis=1)
            reach = costs.min(axis=1, keepdims=True) + float(self.margins[depth - 1])
            depths[rows] = (costs < reach).sum(axis=1, dtype=np.int32)

        thread_map(fill, blocks(len(moved), _IN_CACHE))
        return cells, np.maximum(depths, depth)

    def find(self, index: Any, moved: Array, k: int, depth: int, bits: Array | None) -> Array:
        """The numbers of near rows, among those whose bit is set. -1 pads a short list."""
        with _serial_faiss() as faiss:
            allowed = {} if bits is None else {"sel": faiss.IDSelectorBitmap(bits)}
            options = faiss.SearchParametersIVF(nprobe=depth, **allowed)
            return np.asarray(index.search(moved, k, params=options)[1])

    def _costs(self, moved: Array) -> Array:
        """The squared distances to the centres, less each row's own squared norm."""
        factors, norms = self._centre_terms
        costs = moved @ factors
        return np.asarray(np.add(costs, norms, out=costs))

    @cached_property
    def _centre_terms(self) -> tuple[Array, Array]:
        return np.ascontiguousarray(-2 * self.centres.T), squared_norms(self.centres)

    def moved(self, X: Array) -> Array:
        """Rows in the coordinates of the centres, as Faiss takes them."""
        moved = ((X - self.origin) / self.unit).clip(-_LARGEST, _LARGEST)
        return np.ascontiguousarray(moved, np.float32)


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
