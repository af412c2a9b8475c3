"""Several kernels as one: their average, or their values side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.distances import BlockFunction
from nearkin.numerics.kernels.functions import Kernel, KernelFunction
from nearkin.numerics.scaling import Scaler, Scaling, fit_scaler


@dataclass(frozen=True)
class Member:
    """One kernel of a `blend_`. The shares add up to 1.

    `kernel` is a name, with `gamma` and `scaling` as in `KGMML`, or a learned kernel. That holds
    its own widths and scaling, so the other two are None.
    """

    kernel: Any
    gamma: float | None
    scaling: Scaling
    share: float


@dataclass(frozen=True)
class BlendedKernel:
    """The average of named kernels whose scalings have been fitted. It takes rows as they are."""

    members: tuple[Member, ...]
    scalers: tuple[Scaler, ...]

    name = "blend"
    is_positive = True

    @classmethod
    def fitted(cls, members: tuple[Member, ...], X: Rows) -> "BlendedKernel":
        return cls(members, tuple(fit_scaler(X, member.scaling) for member in members))

    def to(self, Y: Rows, dtype: type = np.float64) -> BlockFunction:
        parts = [(share, scale, kernel.to(scale(Y), dtype)) for share, scale, kernel in self._parts]
        return lambda X: np.asarray(sum(share * to(scale(X)) for share, scale, to in parts))

    def batched(self, A: Rows, a: Array, B: Rows, b: Array) -> Array:
        terms = (share * k.batched(scale(A), a, scale(B), b) for share, scale, k in self._parts)
        return np.asarray(sum(terms))

    def coordinates(self, X: Rows) -> Rows:
        return self.scalers[0](X)

    @property
    def _parts(self) -> list[tuple[float, Scaler, Kernel]]:
        return [
            (member.share, scaler, Kernel(member.kernel, member.gamma or 1.0))
            for member, scaler in zip(self.members, self.scalers, strict=True)
        ]


@dataclass(frozen=True)
class StackedKernels:
    """Each kernel's m values in turn, so that one matrix of weights holds a regression on each."""

    kernels: tuple[KernelFunction, ...]

    name = "stack"
    is_positive = True

    @property
    def n_kernels(self) -> int:
        return len(self.kernels)

    def to(self, Y: Rows, dtype: type = np.float64) -> BlockFunction:
        parts = [kernel.to(Y, dtype) for kernel in self.kernels]
        return lambda X: np.hstack([part(X) for part in parts])

    def batched(self, A: Rows, a: Array, B: Rows, b: Array) -> Array:
        return np.concatenate([kernel.batched(A, a, B, b) for kernel in self.kernels], axis=2)

    def coordinates(self, X: Rows) -> Rows:
        return self.kernels[0].coordinates(X)
