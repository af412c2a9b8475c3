"""The search for KGMML's scaling, kernel, width and ridge.

A full grid would hold some 300 points. The loss is smooth in the logarithms of width and ridge,
so walking downhill reaches nearly the same loss after about 35.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from nearkin.metric.supervision.protocol import Objective
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.distances import fill_blocks
from nearkin.numerics.kernels.blend import Member
from nearkin.numerics.kernels.functions import RADIAL, Kernel, KernelName, decay, natural_gamma
from nearkin.numerics.kernels.relevance import POWERS, Relevance
from nearkin.numerics.linalg.ridge import total_scatter
from nearkin.numerics.scaling import Scaling, Weighted, fit_scaler
from nearkin.runtime.threads import serial_blas, thread_map

_WIDTH_STEP = 3.0
_WIDTH_RANGE = (-3, 2.5)  # in steps from a kernel's first guess
_RIDGE_RANGE = (-7, -1)  # in powers of ten
_WORTH_A_STEP = 0.995
_WORTH_WEIGHTS = 0.93  # weights are fitted to the labels that score them, so they must win clearly
_SHARPNESS, _LEAST_SHARE = 8, 0.05

Weigh = Callable[[Scaling, str, float, float], Relevance]
"""The columns' weights under a scaling, from a start at a kernel, its gamma and a penalty."""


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
        self._distances: dict[tuple[Scaling, KernelName], Array] = {}

    def candidates(
        self, starts: Sequence[SearchPoint], scalings: Sequence[Scaling], weigh: Weigh | None
    ) -> list[SearchPoint]:
        """Each start tuned under its best scaling and, with `weigh`, under column weights."""
        with serial_blas():
            tuned = self._descend(starts)
            rescaled = [[replace(s, scaling=scaling) for scaling in scalings] for s in tuned]
            self._lowest([point for points in rescaled for point in points])
            found = [self._lowest(points) for points in rescaled]
            found = self._descend(found)
            if weigh is not None:
                weighted = thread_map(partial(self._weighted, weigh), tuned, "Weighing columns")
                found += self._descend(weighted)
            return found

    def best(self, points: Sequence[SearchPoint]) -> SearchPoint:
        """Of the candidates."""
        return min(
            points,
            key=lambda p: (
                self._losses[p] / (_WORTH_WEIGHTS if isinstance(p.scaling, Weighted) else 1)
            ),
        )

    def blend(self, points: Sequence[SearchPoint]) -> tuple[tuple[Member, ...], float]:
        """The average of the points' kernels with the best first, and its ridge.

        A point has more say the lower its loss. Each is then a guess at how large the signal and
        the noise are, and both are averaged. Settings that were fitted to these rows make the
        signal look larger than it is, so the ridge grows by the share of the noise.
        """
        best = self.best(points)
        points = sorted(dict.fromkeys(points), key=lambda point: point != best)
        losses = np.array([self._losses[point] for point in points]) + 1e-9
        say = (losses.min() / losses) ** _SHARPNESS
        kept = np.flatnonzero(say > _LEAST_SHARE)
        points = [points[index] for index in kept]
        with serial_blas():
            signals, scatters = np.transpose(thread_map(self._sizes, points))
        shares = say[kept] * signals / (say[kept] @ signals)
        ridge = np.average([self.ridge(point) for point in points], weights=shares * scatters)
        noise = 1 - 1 / (1 + ridge * len(self._objective.rows))  # its share of the variance
        members = (
            Member(str(point.kernel), self.kernel(point).gamma, point.scaling, share)
            for point, share in zip(points, shares.tolist(), strict=True)
        )
        return tuple(members), float(ridge * (1 + noise))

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

    def loss(self, point: SearchPoint) -> float:
        """Of a candidate. It is infinite if no fit could be made."""
        return self._losses[point]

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

    def _weighted(self, weigh: Weigh, point: SearchPoint) -> SearchPoint:
        assert isinstance(point.scaling, str)
        penalty = self.ridge(point) * total_scatter(self._matrix(point))
        name = str(point.kernel)
        factors, penalty = weigh(point.scaling, name, self.kernel(point).gamma, penalty + 1e-9)
        scaling = Weighted(point.scaling, tuple((factors / factors.max()).tolist()))
        point = replace(point, scaling=scaling, width=0)
        width = np.emath.logn(_WIDTH_STEP, factors.max() ** POWERS[name] / self.kernel(point).gamma)
        self._measure_distances(point := replace(point, width=float(width)))
        if point.log_ridge is None:
            return point
        scatter = max(total_scatter(self._matrix(point)), 1e-9)
        return replace(point, log_ridge=float(np.log10(penalty / scatter)))

    def _sizes(self, point: SearchPoint) -> tuple[float, float]:
        """The signal's variance in a fit at this point, and the rows' scatter under its kernel."""
        assert self._objective.regress is not None
        K = self._matrix(point)
        scatter = total_scatter(K)
        return max(self._objective.regress(K, self.ridge(point)).signal, 1e-30), max(scatter, 1e-30)


def first_point(scaling: Scaling, kernel: KernelName, width: bool, ridge: bool) -> SearchPoint:
    """Where the search starts for a kernel, with the width and the ridge free or not."""
    return SearchPoint(scaling, kernel, 0 if width else None, -4 if ridge else None)


def _neighbours(point: SearchPoint) -> Iterable[SearchPoint]:
    for step in (1, -1):
        if point.log_ridge is not None:
            yield replace(point, log_ridge=float(np.clip(point.log_ridge + step, *_RIDGE_RANGE)))
        if point.width is not None:
            yield replace(point, width=float(np.clip(point.width + step, *_WIDTH_RANGE)))
