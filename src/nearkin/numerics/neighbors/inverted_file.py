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
_AT_A_TIME = 4096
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
            means.train(file._moved(Y[chosen]))
        file = replace(file, centres=means.centroids, margins=np.zeros(n_cells))
        file = replace(file, cells=file.nearest_cells(Y).astype(np.int32))

        probes, own = evenly_spaced(Y if queries is None else queries, _PROBE_ROWS), queries is None
        true = nearest(probes, Y, most + own)[1][:, int(own) :]
        gaps = file._gaps(file._moved(probes))
        ranks = gaps.argsort(axis=1).argsort(axis=1)
        needed = 1 + np.take_along_axis(ranks, file.cells[true], axis=1)
        depths = [np.quantile(needed[:, :k], _PROBED_RECALL) for k in range(1, most + 1)]
        rising = np.ceil(np.maximum.accumulate(depths)).astype(int)
        margins = np.quantile(np.sort(gaps, axis=1), _DEEPENED_SHARE, axis=0)
        return replace(file, depths=rising.clip(min=_FEWEST_CELLS), margins=margins)

    def nearest_cells(self, X: Array) -> Array:
        def find(rows: slice) -> Array:
            with _serial_faiss() as faiss:
                return np.asarray(faiss.knn(self._moved(X[rows]), self.centres, 1)[1][:, 0])

        return np.concatenate(thread_map(find, blocks(len(X), _AT_A_TIME)))

    def filled(self, Y: Array) -> Any:
        """Faiss's index of the rows Y, which are only copied to their cells."""
        from faiss.contrib.ivf_tools import add_preassigned

        with _serial_faiss() as faiss:
            index = faiss.index_factory(len(self.origin), f"IVF{len(self.centres)},Flat")
            index.quantizer.add(self.centres)
            index.is_trained = True
            for rows in blocks(len(Y), _AT_A_TIME):
                add_preassigned(index, self._moved(Y[rows]), self.cells[rows].astype(np.int64))
        return index

    def find(self, index: Any, X: Array, k: int, depth: int, bits: Array | None) -> Array:
        """The numbers of near rows, among those whose bit is set. -1 pads a short list."""
        moved, found = self._moved(X), np.empty((len(X), k), np.intp)
        margin = float(self.margins[min(depth, len(self.margins)) - 1])
        depths = np.maximum((self._gaps(moved) < margin).sum(axis=1), depth)
        with _serial_faiss() as faiss:
            allowed = {} if bits is None else {"sel": faiss.IDSelectorBitmap(bits)}
            for each in set(depths.tolist()):
                options, rows = faiss.SearchParametersIVF(nprobe=each, **allowed), depths == each
                found[rows] = index.search(moved[rows], k, params=options)[1]
        return found

    def _gaps(self, moved: Array) -> Array:
        """Each row's squared distances to the centres, less the smallest of them."""
        factors, norms = self._centre_terms
        gaps = moved @ factors
        gaps += norms
        gaps -= gaps.min(axis=1, keepdims=True)
        return np.asarray(gaps)

    @cached_property
    def _centre_terms(self) -> tuple[Array, Array]:
        return np.ascontiguousarray(-2 * self.centres.T), squared_norms(self.centres)

    def _moved(self, X: Array) -> Array:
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
