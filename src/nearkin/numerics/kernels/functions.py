"""Kernels. Names and parameters mean what they mean in `sklearn.metrics.pairwise`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from nearkin.numerics.arrays import (
    Array,
    Rows,
    dense,
    evenly_spaced,
    same_format,
    squared_norms,
    unit_rows,
)
from nearkin.numerics.distances import (
    BlockFunction,
    batched_squared_distances,
    centring_on,
    fill_blocks,
    l1_distances_to,
    products_with,
    squared_distances_to,
)
from nearkin.runtime.threads import blocks

KERNEL_NAMES = ("rbf", "laplacian", "linear", "poly", "polynomial", "cosine", "precomputed")
RADIAL = {"rbf": squared_distances_to, "laplacian": l1_distances_to}
"""The kernels exp(-gamma * distance), and the distance of each."""
POLYNOMIAL = ("poly", "polynomial")

KernelName = str | Callable[[Any, Any], Any]

# Products of smaller values are subnormal, which slows BLAS. By bytes in a float.
_NEGLIGIBLE_EXPONENT = {4: -20.0, 8: -100.0}


def has_gamma(name: KernelName) -> bool:
    """Whether this kernel has a width."""
    return name in (*RADIAL, *POLYNOMIAL)


class KernelFunction(Protocol):
    """The one interface through which kernel values are computed."""

    @property
    def name(self) -> KernelName: ...

    @property
    def is_positive(self) -> bool:
        """Whether its matrices are known to be positive semi-definite."""

    def to(self, Y: Rows, dtype: type = np.float64) -> BlockFunction:
        """The function X -> k(X, Y), for one block of rows. It may work in the precision given."""

    def batched(self, A: Rows, a: Array, B: Rows, b: Array) -> Array:
        """Many small matrices: entry i is the kernel between rows `a[i]` of A and `b[i]` of B."""

    def coordinates(self, X: Rows) -> Rows:
        """Rows that are near in Euclidean distance where the kernel finds them alike."""


@dataclass(frozen=True)
class Kernel:
    """A kernel with its parameters.

    `name` may be a function from (n, d) and (m, d) rows to an (n, m) matrix. For "precomputed",
    a row of X holds its kernel values and Y lists the columns to take.
    """

    name: KernelName
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0

    def __post_init__(self) -> None:
        if not callable(self.name) and self.name not in KERNEL_NAMES:
            raise ValueError(f"Unknown kernel {self.name!r}.")

    @property
    def is_positive(self) -> bool:
        """Whether its matrices are known to be positive semi-definite."""
        if self.name in POLYNOMIAL:
            return self.coef0 >= 0
        return self.name in (*RADIAL, "linear", "cosine")

    def __call__(self, X: Rows, Y: Rows) -> Array:
        """The (n, m) kernel matrix."""
        return fill_blocks(self.to(Y), X, Y.shape[0])

    def to(self, Y: Rows, dtype: type = np.float64) -> BlockFunction:
        """The function X -> k(X, Y). Radial kernels on dense rows work in the precision given."""
        name = self.name
        if name in RADIAL and dtype != np.float64 and isinstance(Y, np.ndarray):
            return self._in_single_precision(Y)
        if callable(name):
            return lambda X: _checked(name(X, Y), (X.shape[0], Y.shape[0]))
        if name == "precomputed":
            return lambda X: X.take(Y, axis=1) if isinstance(X, np.ndarray) else dense(X[:, Y])
        if name in RADIAL:
            distances = RADIAL[name](Y)
            return lambda X: decay(distances(same_format(X, Y)), self.gamma)
        if name == "cosine":
            cosines = products_with(unit_rows(Y))
            return lambda X: cosines(unit_rows(X))
        products = products_with(Y)
        if name == "linear":
            return products
        return lambda X: self._polynomial(products(X))

    def batched(self, A: Rows, a: Array, B: Rows, b: Array) -> Array:
        """Many small matrices: entry i is the kernel between rows `a[i]` of A and `b[i]` of B."""
        if self.name == "precomputed":
            rows, columns = np.broadcast_arrays(a[:, :, None], B[b][:, None, :])
            return dense(A[rows.ravel(), columns.ravel()]).reshape(rows.shape)
        if self.name not in ("rbf", "linear", *POLYNOMIAL) or not isinstance(B, np.ndarray):
            return np.stack([self.to(B[j])(A[i]) for i, j in zip(a, b, strict=True)])
        if self.name == "rbf":
            return decay(batched_squared_distances(dense(A), a, B, b), self.gamma)
        products = A[a] @ B[b].transpose(0, 2, 1)
        return products if self.name == "linear" else self._polynomial(products)

    def diagonal(self, X: Rows) -> Array:
        """k(x, x) for each row. A precomputed X must be the square matrix."""
        if self.name == "precomputed":
            return np.asarray(X.diagonal())
        if self.name in RADIAL:
            return np.ones(X.shape[0])
        return np.concatenate([self.to(X[r])(X[r]).diagonal() for r in blocks(X.shape[0], 64)])

    def coordinates(self, X: Rows) -> Rows:
        return unit_rows(X) if self.name == "cosine" else X

    def _in_single_precision(self, Y: Array) -> BlockFunction:
        """The rows are centred and scaled first, so that float32 keeps their differences."""
        centred, scale = centring_on(Y), np.sqrt(self.gamma) if self.name == "rbf" else self.gamma

        def moved(X: Rows) -> Array:
            return np.asarray((centred(X) * scale).clip(-1e6, 1e6), np.float32)

        is_rbf = self.name == "rbf"
        distances = (
            squared_distances_to(moved(Y)) if is_rbf else l1_distances_to(moved(Y), np.float32)
        )
        return lambda X: decay(distances(moved(X)), 1.0)

    def _polynomial(self, products: Array) -> Array:
        with np.errstate(over="ignore"):
            return _checked((self.gamma * products + self.coef0) ** self.degree, products.shape)


def decay(distances: Array, gamma: float, out: Array | None = None) -> Array:
    """exp(-gamma * distances), in place unless `out` is given."""
    out = np.multiply(distances, -gamma, out=distances if out is None else out)
    np.maximum(out, _NEGLIGIBLE_EXPONENT[out.itemsize], out=out)
    return np.asarray(np.exp(out, out=out))


def natural_gamma(name: KernelName, X: Rows) -> float:
    """The gamma at which a typical pair of rows has an exponent, or a product, of size 1."""
    X = evenly_spaced(X, 200)
    size = RADIAL[name](X)(X).mean() if name in RADIAL else squared_norms(X).mean()
    return 1.0 / float(size) if size > 0 else 1.0


def _checked(values: Rows, shape: tuple[int, ...]) -> Array:
    matrix = dense(values).astype(np.float64)
    if matrix.shape != shape:
        raise ValueError(
            f"A kernel function takes two blocks of rows and returns their matrix: expected "
            f"shape {shape}, got {matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        raise ValueError("The kernel gave NaN or infinity. Scale the data or change the kernel.")
    return matrix
