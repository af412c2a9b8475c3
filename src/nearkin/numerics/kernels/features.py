"""Explicit features: maps from rows to vectors, of which a learned distance is one."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from nearkin.numerics.arrays import EPS, Array, Rows, dense, evenly_spaced
from nearkin.numerics.distances import BlockFunction, fill_blocks
from nearkin.numerics.kernels.functions import KernelFunction
from nearkin.numerics.linalg.spd import largest_signs, positive_spectrum
from nearkin.numerics.scaling import Scaler
from nearkin.runtime.memory import STREAM_BLOCK, require_memory
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks

_PIVOT_TOLERANCE = 1e-13


@dataclass(frozen=True)
class FeatureMap:
    """x -> k(scaler(x), landmarks) @ weights - offset.

    Without a kernel, the scaled row itself takes the place of its kernel values. `weights` of
    None is the identity. With `triangular` they are the first rows of an upper triangular matrix,
    whose other rows are the identity's.
    """

    scaler: Scaler
    kernel: KernelFunction | None = None
    landmarks: Rows | None = None
    weights: Array | None = None
    offset: Array | None = None
    triangular: bool = False

    @property
    def n_inputs(self) -> int:
        """The length of the vector that `weights` multiply."""
        if self.landmarks is None:
            return len(self.scaler.factor)
        return int(self.landmarks.shape[0]) * int(getattr(self.kernel, "n_kernels", 1))

    @property
    def n_outputs(self) -> int:
        return self.n_inputs if self.weights is None else int(self.weights.shape[1])

    @property
    def n_weighed(self) -> int:
        """The rows of `weights` that are stored."""
        return 0 if self.weights is None else int(self.weights.shape[0])

    def __call__(self, X: Rows, task: str | None = None) -> Array:
        """Map all rows: (n, n_outputs)."""
        n = X.shape[0]
        require_memory(n * self.n_outputs, f"Mapping {n:,} rows", "Pass the rows in parts.")
        out = np.empty((n, self.n_outputs))
        for rows, block in self.stream(X, task):
            if len(block) == n:
                return block
            out[rows] = block
        return out

    def stream(self, X: Rows, task: str | None = None) -> Iterator[tuple[slice, Array]]:
        """Map the rows one block at a time. The caller may overwrite each block."""
        kernel = self._kernel_values

        def weighed_kernel(part: Rows) -> Array:
            assert kernel is not None
            return self._weigh(kernel(part))

        is_dense = self.scaler.shift is not None
        width = max(self.n_inputs, X.shape[1] if is_dense else 0, 64)
        for rows in track(blocks(X.shape[0], STREAM_BLOCK // width), task):
            block = self.scaler(X[rows])
            if kernel is None:
                block = self._weigh(block)
            elif self.triangular and self.n_weighed == self.n_inputs:
                block = fill_blocks(kernel, block, self.n_inputs)
                block = blas.dtrmm(1.0, self.weights, block.T, trans_a=True, overwrite_b=True).T
            else:  # weigh each small block of kernel values while it is still in cache
                block = fill_blocks(weighed_kernel, block, self.n_outputs, self.n_inputs)
            if self.offset is not None:
                block -= self.offset
            yield rows, block

    @cached_property
    def _kernel_values(self) -> BlockFunction | None:
        """Preparing the landmarks takes longer than mapping a row, so it is done once."""
        return None if self.kernel is None else self.kernel.to(self.landmarks)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _weigh(self, block: Rows) -> Array:
        if self.weights is None:
            return dense(block)
        if not self.triangular:
            return dense(block @ self.weights)
        r = self.n_weighed
        out: Array = block[:, :r] @ self.weights
        out[:, r:] += block[:, r:]
        return out

    def then(self, matrix: Array) -> "FeatureMap":
        """This map, which must hold all rows of its weights, followed by `matrix`."""
        if self.triangular:
            weights = blas.dtrmm(1.0, self.weights, matrix.T, side=1, trans_a=True).T
        else:
            weights = matrix if self.weights is None else self.weights @ matrix
        offset = None if self.offset is None else self.offset @ matrix
        return replace(self, weights=weights, offset=offset, triangular=False)

    def shifted(self, by: Any) -> "FeatureMap":
        """This map plus a constant."""
        return replace(self, offset=-by if self.offset is None else self.offset - by)

    def beside(self, other: "FeatureMap") -> "FeatureMap":
        """The outputs of this map and then of another with the same inputs, in one pass."""
        weights, offset = np.c_[self.weights, other.weights], np.r_[self.offset, other.offset]
        return replace(self, weights=weights, offset=offset)

    def with_fixed_signs(self) -> "FeatureMap":
        """Make each output's largest weight positive, so that no solver decides its sign."""
        assert self.weights is not None
        signs = largest_signs(self.weights)
        offset = None if self.offset is None else self.offset * signs
        return replace(self, weights=self.weights * signs, offset=offset)

    def centred_on(self, X: Rows) -> "FeatureMap":
        """The same map, moved so that a few hundred evenly spaced rows of X have mean 0."""
        plain = replace(self, offset=None)
        return replace(self, offset=plain(evenly_spaced(X, 256)).mean(axis=0))


def kernel_values(
    scaler: Scaler, kernel: KernelFunction, rows: Rows, positions: Array
) -> FeatureMap:
    """The map from a row to its kernel values with `rows`, found at `positions` in the data."""
    return FeatureMap(scaler, kernel, positions if kernel.name == "precomputed" else scaler(rows))


def nystroem(values: FeatureMap, K: Array) -> FeatureMap:
    """Coordinates in an orthonormal basis of the landmarks' span in feature space.

    `values` gives kernel values with the landmarks, and K, which is overwritten, holds those of
    the landmarks themselves. Inner products of the features equal the kernel whenever one of the
    rows is a landmark. Of an indefinite kernel they keep the positive part.
    """
    assert values.kernel is not None
    assert values.landmarks is not None
    if not values.kernel.is_positive or not K.any():
        return values.then(inverse_root(K))
    # Pivoted Cholesky is many times faster, and drops the landmarks that add nothing.
    tolerance = _PIVOT_TOLERANCE * K.diagonal().max()
    upper, pivots, rank, _ = lapack.dpstrf(K.T, tol=tolerance, overwrite_a=True)
    inverse, _ = lapack.dtrtri(np.triu(upper[:rank, :rank]))
    kept = values.landmarks[pivots[:rank] - 1]
    return replace(values, landmarks=kept, weights=inverse, triangular=True)


def inverse_root(K: Array) -> Array:
    """W with W'KW = I on K's positive part, or one column of zeros if it has none."""
    eigenvalues, vectors = positive_spectrum(K, len(K) * EPS)
    return vectors / np.sqrt(eigenvalues) if len(eigenvalues) else np.zeros((len(K), 1))


def principal_axes(gram: Array, n_axes: int) -> tuple[Array, Array]:
    """Kernel PCA: variances, and the (n, <= n_axes) mixtures of rows that are unit axes."""
    means = gram.mean(axis=0)
    centred = gram - means - means[:, None] + means.mean()
    eigenvalues, vectors = positive_spectrum(centred, 1e-10, n_axes)
    real = eigenvalues > len(gram) * EPS * abs(gram).max()
    return eigenvalues[real] / len(gram), vectors[:, real] / np.sqrt(eigenvalues[real])
