"""Kernels. Names and parameters mean what they mean in `sklearn.metrics.pairwise`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.numerics.arrays import (
    Array,
    Rows,
    dense,
    same_format,
    squared_norms,
    thinned,
    unit_rows,
)
from nearkin.numerics.distances import (
    BlockFunction,
    fill_blocks,
    l1_distances_to,
    products_with,
    squared_distances_to,
)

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

    def to(self, Y: Rows) -> BlockFunction:
        """The function X -> k(X, Y), for one block of rows."""
        name = self.name
        if callable(name):
            return lambda X: _checked(name(X, Y), (X.shape[0], Y.shape[0]))
        if name == "precomputed":
            return lambda X: dense(X[:, Y])
        if name in RADIAL:
            distances = RADIAL[name](Y)
            return lambda X: decay(distances(same_format(X, Y)), self.gamma)
        if name == "cosine":
            cosines = products_with(unit_rows(Y))
            return lambda X: cosines(unit_rows(X))
        products = products_with(Y)
        if name == "linear":
            return products

        def polynomial(X: Rows) -> Array:
            with np.errstate(over="ignore"):
                values = (self.gamma * products(X) + self.coef0) ** self.degree
            return _checked(values, values.shape)

        return polynomial


def decay(distances: Array, gamma: float, out: Array | None = None) -> Array:
    """exp(-gamma * distances), in place unless `out` is given."""
    out = np.multiply(distances, -gamma, out=distances if out is None else out)
    np.maximum(out, _NEGLIGIBLE_EXPONENT[out.itemsize], out=out)
    return np.asarray(np.exp(out, out=out))


def natural_gamma(name: KernelName, X: Rows) -> float:
    """The gamma at which a typical pair of rows has an exponent, or a product, of size 1."""
    X = thinned(X, 200)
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
