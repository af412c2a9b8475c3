"""The search for KGMML's scaling, kernel, width and ridge.

A full grid would hold some 300 settings. The loss is smooth in the logarithms of width and ridge,
so walking downhill reaches nearly the same loss after about 35.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from nearkin.metric.holdout import held_out_losses, low_rank_maps
from nearkin.metric.supervision import Labels, Pairs
from nearkin.numerics.arrays import Array, Rows, indicators, thinned
from nearkin.numerics.distances import fill_blocks
from nearkin.numerics.features import inverse_root
from nearkin.numerics.kernel_ridge import RidgeFit, column_sensitivity, fit_ridge, indicator_loss
from nearkin.numerics.kernels import (
    RADIAL,
    Kernel,
    KernelName,
    decay,
    has_gamma,
    natural_gamma,
)
from nearkin.numerics.scaling import Scaling, Weighted, fit_scaler
from nearkin.runtime.threads import serial_blas, thread_map

_WIDTH_STEP = 3.0
_WIDTH_RANGE = (-3, 2.5)  # in steps from a kernel's first guess
_RIDGE_RANGE = (-7, -1)  # in powers of ten
_WORTH_A_STEP = 0.995
_WORTH_WEIGHTS = 0.93  # weights are fitted to the labels that score them, so they must win clearly
_SLOPE_ROWS = 128
_PAIR_LANDMARKS = 200


@dataclass(frozen=True)
class Setting:
    """A point of the search. Width and ridge are logarithms, and None where they are not free."""

    scaling: Scaling
    kernel: KernelName
    width: float | None
    log_ridge: float | None


@dataclass(frozen=True)
class Objective:
    """A loss of (K, ridge), where K holds the rows' kernel values with the rows in `columns`."""

    loss: Callable[[Array, float], float]
    columns: Array
    targets: Array | None = None


def leave_one_out(labels: Labels) -> Objective:
    """The leave-one-out loss of kernel ridge regression onto the classes."""
    Y = indicators(labels.codes, labels.n_classes).toarray()

    def loss(K: Array, ridge: float) -> float:
        try:
            return indicator_loss(_regress(K, Y, ridge).left_out_residuals(), Y)
        except np.linalg.LinAlgError:  # an indefinite kernel, which needs a larger ridge
            return np.inf

    return Objective(loss, np.arange(len(Y)), Y)


def held_out_pairs(pairs: Pairs, rng: np.random.Generator) -> Objective:
    """1 - AUC on held-out pairs at the best of a few ranks, on a few landmarks."""
    columns, seed = pairs.sample(_PAIR_LANDMARKS, rng), rng.integers(2**31)

    def loss(K: Array, ridge: float) -> float:
        maps = low_rank_maps([ridge], [1, 3, 8, 24], [0.5])
        F = K @ inverse_root(K[columns])
        losses = held_out_losses(F, pairs, maps, np.random.default_rng(seed))
        return min(losses.values(), default=1.0)

    return Objective(loss, columns)


def _regress(K: Array, Y: Array, ridge: float) -> RidgeFit:
    return fit_ridge(K, Y, ridge * float(K.trace() - K.sum() / len(K)))


class KernelSearch:
    """Scores settings on tuning `rows`, with scalers fitted on `reference`.

    `template` gives the kernel's fixed parameters, and `ridge` is used where that is not free.
    """

    def __init__(
        self, rows: Rows, reference: Rows, objective: Objective, template: Kernel, ridge: float
    ) -> None:
        self._objective, self._template, self._ridge = objective, template, ridge
        self._losses: dict[Setting, float] = {}
        self._scaled = cache(lambda scaling: fit_scaler(reference, scaling)(rows))
        self._natural = cache(lambda scaling, name: natural_gamma(name, self._scaled(scaling)))
        self._distances: dict[tuple[Scaling, KernelName], Array] = {}

    def best(self, starts: Sequence[Setting], scalings: Sequence[Scaling]) -> Setting:
        """Tune each start, try it with every scaling, and tune the winner further."""
        with serial_blas():
            tuned = self._descend(starts)
            rescaled = [replace(s, scaling=scaling) for s in tuned for scaling in scalings]
            return self._descend([self._lowest(rescaled)])[0]

    def with_column_weights(self, setting: Setting) -> Setting:
        """Weight each column by how much the fit depends on it, while that clearly helps."""
        with serial_blas():
            for _ in range(2):
                weighted = self._weighted(setting)
                self._lowest([weighted])
                if not self._losses[weighted] < _WORTH_WEIGHTS * self._losses[setting]:
                    break
                setting = self._descend([weighted])[0]
        return setting

    def kernel(self, setting: Setting) -> Kernel:
        kernel = replace(self._template, name=setting.kernel)
        if setting.width is None:
            return kernel
        first_guess = self._natural(setting.scaling, setting.kernel)
        if setting.kernel == "rbf":
            first_guess /= 2
        return replace(kernel, gamma=first_guess * _WIDTH_STEP**setting.width)

    def ridge(self, setting: Setting) -> float:
        return self._ridge if setting.log_ridge is None else 10.0**setting.log_ridge

    def _descend(self, settings: Sequence[Setting]) -> list[Setting]:
        """Walk downhill from each setting, in step, so that the threads share the scoring."""
        current = list(settings)
        while True:
            around = [list(_neighbours(setting)) for setting in current]
            self._lowest([*current, *(s for group in around for s in group)])
            moved = [self._step(*pair) for pair in zip(current, around, strict=True)]
            if moved == current:
                return current
            current = moved

    def _step(self, setting: Setting, around: list[Setting]) -> Setting:
        best = self._lowest([setting, *around])
        return best if self._losses[best] < _WORTH_A_STEP * self._losses[setting] else setting

    def _lowest(self, settings: Sequence[Setting]) -> Setting:
        new = [s for s in dict.fromkeys(settings) if s not in self._losses]
        for setting in new:
            self._measure_distances(setting)
        self._losses.update(zip(new, thread_map(self._score, new, "Trying kernels"), strict=True))
        return min(settings, key=self._losses.__getitem__)

    def _score(self, setting: Setting) -> float:
        return self._objective.loss(self._matrix(setting), self.ridge(setting))

    def _measure_distances(self, setting: Setting) -> None:
        key = setting.scaling, setting.kernel
        if setting.kernel in RADIAL and key not in self._distances:
            X, columns = self._scaled(setting.scaling), self._objective.columns
            self._distances[key] = fill_blocks(RADIAL[setting.kernel](X[columns]), X, len(columns))

    def _matrix(self, setting: Setting) -> Array:
        kernel, columns = self.kernel(setting), self._objective.columns
        if setting.kernel in RADIAL:
            distances = self._distances[setting.scaling, setting.kernel]
            # Single precision is twice as fast, and enough where the penalty dwarfs its rounding.
            spread = min(kernel.gamma * distances[:: len(distances) // 8 + 1].mean(), 1) * len(
                distances
            )
            is_safe = self._objective.targets is not None and self.ridge(setting) * spread > 1e-4
            out = np.empty(distances.shape, np.float32 if is_safe else np.float64)
            return decay(distances, kernel.gamma, out)
        X = self._scaled(setting.scaling)
        return kernel(X, columns if setting.kernel == "precomputed" else X[columns])

    def _weighted(self, setting: Setting) -> Setting:
        assert self._objective.targets is not None
        X, K = self._scaled(setting.scaling), self._matrix(setting)
        probes = thinned(np.arange(len(K)), _SLOPE_ROWS)
        values = K[probes]
        try:
            fit = _regress(K, self._objective.targets, self.ridge(setting))
        except np.linalg.LinAlgError:
            return setting
        laplacian = setting.kernel == "laplacian"
        weights = column_sensitivity(X[probes], X, values, fit.coefficients, laplacian)
        name = setting.scaling
        if isinstance(name, Weighted):
            weights, name = weights * name.weights, name.name
        if not weights.any():
            return setting
        return replace(setting, scaling=Weighted(name, tuple((weights / weights.max()).tolist())))


def first_setting(scaling: Scaling, kernel: KernelName, width: bool, ridge: bool) -> Setting:
    """Where the search starts for a kernel, with the width and the ridge free or not."""
    return Setting(
        scaling, kernel, 0 if width and has_gamma(kernel) else None, -4 if ridge else None
    )


def _neighbours(setting: Setting) -> Iterable[Setting]:
    for step in (1, -1):
        if setting.log_ridge is not None:
            yield replace(
                setting, log_ridge=float(np.clip(setting.log_ridge + step, *_RIDGE_RANGE))
            )
        if setting.width is not None:
            yield replace(setting, width=float(np.clip(setting.width + step, *_WIDTH_RANGE)))
