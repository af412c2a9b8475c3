"""The search for KGMML's scaling, kernel, width and ridge.

A full grid would hold some 300 points. The loss is smooth in the logarithms of width and ridge,
so walking downhill reaches nearly the same loss after about 35.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from nearkin.metric.supervision.protocol import Objective
from nearkin.numerics.arrays import Array, Rows, evenly_spaced
from nearkin.numerics.distances import fill_blocks
from nearkin.numerics.kernels.functions import (
    RADIAL,
    Kernel,
    KernelName,
    decay,
    has_gamma,
    natural_gamma,
)
from nearkin.numerics.linalg.ridge import column_sensitivity
from nearkin.numerics.scaling import Scaling, Weighted, fit_scaler
from nearkin.numerics.spheres import block_numbers
from nearkin.runtime.threads import serial_blas, thread_map

_WIDTH_STEP = 3.0
_WIDTH_RANGE = (-3, 2.5)  # in steps from a kernel's first guess
_RIDGE_RANGE = (-7, -1)  # in powers of ten
_WORTH_A_STEP = 0.995
_WORTH_WEIGHTS = 0.93  # weights are fitted to the labels that score them, so they must win clearly
_SLOPE_ROWS = 128
_WIDE_BLOCK, _MOST_WIDE_BLOCKS, _BLOCK_STEPS = 32, 4, 3


@dataclass(frozen=True)
class SearchPoint:
    """A point of the search. Width and ridge are logarithms, and None where they are not free."""

    scaling: Scaling
    kernel: KernelName
    width: float | None
    log_ridge: float | None


class KernelSearch:
    """Scores points on tuning `rows`, with scalers fitted on `reference`.

    `template` gives the kernel's fixed parameters, and `ridge` is used where that is not free.
    """

    def __init__(
        self, rows: Rows, reference: Rows, objective: Objective, template: Kernel, ridge: float
    ) -> None:
        self._objective, self._template, self._ridge = objective, template, ridge
        self._losses: dict[SearchPoint, float] = {}
        self._scaled = cache(lambda scaling: fit_scaler(reference, scaling)(rows))
        self._natural = cache(lambda scaling, name: natural_gamma(name, self._scaled(scaling)))
        self._block_numbers = block_numbers(reference)
        self._distances: dict[tuple[Scaling, KernelName], Array] = {}

    def best(self, starts: Sequence[SearchPoint], scalings: Sequence[Scaling]) -> SearchPoint:
        """Tune each start, try it with every scaling, and tune the winner further."""
        with serial_blas():
            tuned = self._descend(starts)
            rescaled = [[replace(s, scaling=scaling) for scaling in scalings] for s in tuned]
            self._lowest([point for points in rescaled for point in points])
            winners = [self._lowest(points) for points in rescaled]
            if len(scalings) > 1:
                winners = list(map(self._with_block_weights, winners))
            return self._descend([self._lowest(winners)])[0]

    def with_column_weights(self, point: SearchPoint) -> SearchPoint:
        """Weight each column by how much the fit depends on it, while that clearly helps."""
        with serial_blas():
            for _ in range(2):
                weighted = self._weighted(point)
                self._lowest([weighted])
                if not self._losses[weighted] < _WORTH_WEIGHTS * self._losses[point]:
                    break
                point = self._descend([weighted])[0]
        return point

    def kernel(self, point: SearchPoint) -> Kernel:
        kernel = replace(self._template, name=point.kernel)
        if point.width is None:
            return kernel
        first_guess = self._natural(point.scaling, point.kernel)
        if point.kernel == "rbf":
            first_guess /= 2
        return replace(kernel, gamma=first_guess * _WIDTH_STEP**point.width)

    def ridge(self, point: SearchPoint) -> float:
        return self._ridge if point.log_ridge is None else 10.0**point.log_ridge

    def _with_block_weights(self, point: SearchPoint) -> SearchPoint:
        """Walk the weight of each wide block, such as a text, up or down while that helps.

        Such a block may matter far more than one column, or not at all.
        """
        numbers = self._block_numbers
        wide = np.flatnonzero(np.bincount(numbers) >= _WIDE_BLOCK)[:_MOST_WIDE_BLOCKS]
        for is_in in (numbers == number for number in wide if numbers.any()):
            for _ in range(_BLOCK_STEPS):
                around = [_reweighted(point, np.where(is_in, factor, 1)) for factor in (2.5, 0.4)]
                self._lowest(around)
                if (moved := self._step(point, around)) == point:
                    break
                point = self._descend([moved])[0]
        return point

    def _descend(self, points: Sequence[SearchPoint]) -> list[SearchPoint]:
        """Walk downhill from each point, in step, so that the threads share the scoring."""
        current = list(points)
        while True:
            around = [list(_neighbours(point)) for point in current]
            self._lowest([*current, *(s for group in around for s in group)])
            moved = [self._step(*pair) for pair in zip(current, around, strict=True)]
            if moved == current:
                return current
            current = moved

    def _step(self, point: SearchPoint, around: list[SearchPoint]) -> SearchPoint:
        best = self._lowest([point, *around])
        return best if self._losses[best] < _WORTH_A_STEP * self._losses[point] else point

    def _lowest(self, points: Sequence[SearchPoint]) -> SearchPoint:
        new = [s for s in dict.fromkeys(points) if s not in self._losses]
        for point in new:
            self._measure_distances(point)
        self._losses.update(zip(new, thread_map(self._score, new, "Trying kernels"), strict=True))
        return min(points, key=self._losses.__getitem__)

    def _score(self, point: SearchPoint) -> float:
        return self._objective.loss(self._matrix(point), self.ridge(point))

    def _measure_distances(self, point: SearchPoint) -> None:
        key = point.scaling, point.kernel
        if point.kernel in RADIAL and key not in self._distances:
            X, columns = self._scaled(point.scaling), self._objective.columns
            self._distances[key] = fill_blocks(RADIAL[point.kernel](X[columns]), X, len(columns))

    def _matrix(self, point: SearchPoint) -> Array:
        kernel, columns = self.kernel(point), self._objective.columns
        if point.kernel in RADIAL:
            distances = self._distances[point.scaling, point.kernel]
            # Single precision is twice as fast, and enough where the penalty dwarfs its rounding.
            spread = min(kernel.gamma * distances[:: len(distances) // 8 + 1].mean(), 1) * len(
                distances
            )
            is_safe = self._objective.regress is not None and self.ridge(point) * spread > 1e-4
            out = np.empty(distances.shape, np.float32 if is_safe else np.float64)
            return decay(distances, kernel.gamma, out)
        X = self._scaled(point.scaling)
        return kernel(X, columns if point.kernel == "precomputed" else X[columns])

    def _weighted(self, point: SearchPoint) -> SearchPoint:
        assert self._objective.regress is not None
        X, K = self._scaled(point.scaling), self._matrix(point)
        probes = evenly_spaced(np.arange(len(K)), _SLOPE_ROWS)
        values = K[probes]
        try:
            fit = self._objective.regress(K, self.ridge(point))
        except np.linalg.LinAlgError:
            return point
        laplacian = point.kernel == "laplacian"
        weights = column_sensitivity(X[probes], X, values, fit.coefficients, laplacian)
        # A block gets one weight: that which its columns have on average, each by its variance.
        numbers, shares = self._block_numbers, X.var(axis=0) + 1e-300
        weights = np.sqrt(np.bincount(numbers, shares * weights**2) / np.bincount(numbers, shares))[
            numbers
        ]
        return _reweighted(point, weights)


def _reweighted(point: SearchPoint, weights: Array) -> SearchPoint:
    name = point.scaling
    if isinstance(name, Weighted):
        weights, name = weights * name.weights, name.name
    if not weights.any():
        return point
    return replace(point, scaling=Weighted(name, tuple((weights / weights.max()).tolist())))


def first_point(scaling: Scaling, kernel: KernelName, width: bool, ridge: bool) -> SearchPoint:
    """Where the search starts for a kernel, with the width and the ridge free or not."""
    return SearchPoint(
        scaling, kernel, 0 if width and has_gamma(kernel) else None, -4 if ridge else None
    )


def _neighbours(point: SearchPoint) -> Iterable[SearchPoint]:
    for step in (1, -1):
        if point.log_ridge is not None:
            yield replace(point, log_ridge=float(np.clip(point.log_ridge + step, *_RIDGE_RANGE)))
        if point.width is not None:
            yield replace(point, width=float(np.clip(point.width + step, *_WIDTH_RANGE)))
