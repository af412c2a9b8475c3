"""The search for a named kernel's width and ridge and, from pairs, for its name and scaling.

The loss is smooth in the logarithms of width and ridge, so walking downhill reaches nearly the
loss of a full grid in about a tenth of its points.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from nearkin.inputs.validation import is_auto
from nearkin.metric.supervision.protocol import Objective, Supervision
from nearkin.metric.tuning.grids import require_choosable
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.distances import fill_blocks
from nearkin.numerics.kernels.functions import (
    RADIAL,
    Kernel,
    KernelName,
    decay,
    has_gamma,
    natural_gamma,
)
from nearkin.numerics.scaling import Scaling, fit_scaler
from nearkin.runtime.threads import serial_blas, thread_map

_WIDTH_STEP = 3.0
_WIDTH_RANGE = (-3, 2.5)  # in steps from a kernel's first guess
_RIDGE_RANGE, _FIRST_RIDGE = (-7, -1), -4  # in powers of ten
_WORTH_A_STEP = 0.995


@dataclass(frozen=True)
class NamedKernel:
    """`KGMML`'s `scaling`, `kernel`, `gamma` and `ridge`, each "auto" until it is chosen."""

    scaling: Any
    name: Any
    gamma: Any
    ridge: Any


@dataclass(frozen=True)
class _Point:
    """A point of the search. Width and ridge are logarithms, and None where they are not free."""

    scaling: Scaling
    name: KernelName
    width: float | None
    log_ridge: float | None


def search_kernel(
    asked: NamedKernel,
    template: Kernel,
    names: Sequence[KernelName],
    scalings: Sequence[Scaling],
    X: Rows,
    supervision: Supervision,
    n: int,
    rng: np.random.Generator,
) -> NamedKernel:
    """Choose what is "auto", among these names and scalings, on X: a sample of n training rows.

    `template` has the kernel's fixed parameters. A ridge of None is one that the caller will
    choose afterwards.
    """
    free_width = is_auto(asked.gamma) and has_gamma(names[0])
    if len(scalings) == len(names) == 1 and not (free_width or is_auto(asked.ridge)):
        gamma = asked.gamma if has_gamma(names[0]) else None
        return NamedKernel(scalings[0], names[0], gamma, asked.ridge)
    require_choosable(supervision)

    objective = supervision.objective(n, rng)
    rows, is_precomputed = objective.rows, asked.name == "precomputed"
    tuning = X[rows][:, rows] if is_precomputed else X[rows]
    # A ridge is relative to the trace, which grows with the rows. The penalty itself should not.
    growth, free_ridge = n / len(rows), is_auto(asked.ridge) or asked.ridge is None
    search = _Search(
        tuning,
        tuning if is_precomputed else X,
        objective,
        template if is_auto(asked.gamma) else replace(template, gamma=asked.gamma),
        0.0 if free_ridge else max(asked.ridge * growth, 1e-9),
    )
    first = 0 if free_width else None, _FIRST_RIDGE if free_ridge else None
    best = search.best([_Point(scalings[0], name, *first) for name in names], scalings)
    return NamedKernel(
        best.scaling,
        best.name,
        search.kernel(best).gamma if has_gamma(best.name) else None,
        search.ridge(best) / growth if is_auto(asked.ridge) else asked.ridge,
    )


class _Search:
    """Scores points on tuning `rows`, with scalers fitted on `reference`.

    `template` gives the kernel's fixed parameters, and `ridge` is used where that is not free.
    """

    def __init__(
        self, rows: Rows, reference: Rows, objective: Objective, template: Kernel, ridge: float
    ) -> None:
        self._objective, self._template, self._ridge = objective, template, ridge
        self._losses: dict[_Point, float] = {}
        self._scaled = cache(lambda scaling: fit_scaler(reference, scaling)(rows))
        self._natural = cache(lambda scaling, name: natural_gamma(name, self._scaled(scaling)))
        self._distances: dict[tuple[Scaling, KernelName], Array] = {}

    def best(self, starts: Sequence[_Point], scalings: Sequence[Scaling]) -> _Point:
        """Tune each start, give it its best scaling, tune it again, and take the best."""
        with serial_blas():
            tuned = self._descend(starts)
            rescaled = [[replace(s, scaling=scaling) for scaling in scalings] for s in tuned]
            self._lowest([point for points in rescaled for point in points])
            return self._lowest(self._descend([self._lowest(points) for points in rescaled]))

    def kernel(self, point: _Point) -> Kernel:
        kernel = replace(self._template, name=point.name)
        if point.width is None:
            return kernel
        first_guess = self._natural(point.scaling, point.name)
        if point.name == "rbf":
            first_guess /= 2
        return replace(kernel, gamma=first_guess * _WIDTH_STEP**point.width)

    def ridge(self, point: _Point) -> float:
        return self._ridge if point.log_ridge is None else 10.0**point.log_ridge

    def _descend(self, points: Sequence[_Point]) -> list[_Point]:
        """Walk downhill from each point, in step, so that the threads share the scoring."""
        current = list(points)
        while True:
            around = [list(_neighbours(point)) for point in current]
            self._lowest([*current, *(s for group in around for s in group)])
            moved = [self._step(*pair) for pair in zip(current, around, strict=True)]
            if moved == current:
                return current
            current = moved

    def _step(self, point: _Point, around: list[_Point]) -> _Point:
        best = self._lowest([point, *around])
        return best if self._losses[best] < _WORTH_A_STEP * self._losses[point] else point

    def _lowest(self, points: Sequence[_Point]) -> _Point:
        new = [s for s in dict.fromkeys(points) if s not in self._losses]
        for point in new:
            self._measure_distances(point)
        self._losses.update(zip(new, thread_map(self._score, new, "Trying kernels"), strict=True))
        return min(points, key=self._losses.__getitem__)

    def _score(self, point: _Point) -> float:
        return self._objective.loss(self._matrix(point), self.ridge(point))

    def _measure_distances(self, point: _Point) -> None:
        key = point.scaling, point.name
        if point.name in RADIAL and key not in self._distances:
            X, columns = self._scaled(point.scaling), self._objective.columns
            self._distances[key] = fill_blocks(RADIAL[point.name](X[columns]), X, len(columns))

    def _matrix(self, point: _Point) -> Array:
        kernel, columns = self.kernel(point), self._objective.columns
        if point.name in RADIAL:
            distances = self._distances[point.scaling, point.name]
            return decay(distances, kernel.gamma, np.empty(distances.shape))
        X = self._scaled(point.scaling)
        return kernel(X, columns if point.name == "precomputed" else X[columns])


def _neighbours(point: _Point) -> Iterable[_Point]:
    for step in (1, -1):
        if point.log_ridge is not None:
            yield replace(point, log_ridge=float(np.clip(point.log_ridge + step, *_RIDGE_RANGE)))
        if point.width is not None:
            yield replace(point, width=float(np.clip(point.width + step, *_WIDTH_RANGE)))
