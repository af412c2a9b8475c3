"""A weighted sum of kernels, each on its own view of the rows, bound to the training rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Rows, reciprocal, same_format, squared_norms, unit_rows
from nearkin.numerics.distances import BlockFunction, fill_blocks
from nearkin.numerics.kernels.functions import POLYNOMIAL, RADIAL, Kernel
from nearkin.numerics.neighbors.approximate import search
from nearkin.numerics.neighbors.exact import smallest
from nearkin.numerics.scaling import Scaler

_EXACT_ROWS = 20_000


@dataclass(frozen=True)
class Points:
    """Rows as one view sees them. Its values are ((k(i, j) - o_i - o_j) s_i s_j)^power."""

    rows: Rows
    offsets: Array
    scales: Array

    def __getitem__(self, index: Array | slice) -> "Points":
        return Points(self.rows[index], self.offsets[index], self.scales[index])


@dataclass(frozen=True)
class View:
    """A kernel on some scaled columns.

    `centre` moves a linear kernel's origin without making sparse rows dense. With `normalise`,
    values are divided by sqrt(k(x, x) k(y, y)).
    """

    columns: Array | None
    scaler: Scaler | None
    kernel: Kernel
    centre: Array | None = None
    normalise: bool = False
    power: int = 1

    def scaled(self, X: Rows) -> Rows:
        X = X if self.columns is None else X[:, self.columns]
        return X.astype(np.float64, copy=False) if self.scaler is None else self.scaler(X)

    def _scaling(self) -> list[Any]:
        return [self.columns, *(astuple(self.scaler) if self.scaler else ())]

    def scales_like(self, other: "View") -> bool:
        """Whether `scaled` gives the same rows for both."""
        mine, others = self._scaling(), other._scaling()
        return len(mine) == len(others) and all(map(np.array_equal, mine, others))

    def points(self, X: Rows) -> Points:
        """From scaled rows."""
        offsets, scales = np.zeros(X.shape[0]), np.ones(X.shape[0])
        if self.centre is not None:
            offsets = X @ self.centre - self.centre @ self.centre / 2
        if self.normalise:
            own = squared_norms(X) if self.kernel.name == "linear" else self.kernel.diagonal(X)
            lengths = own - 2 * offsets
            scales = reciprocal(np.sqrt(lengths * (lengths > 1e-12 * abs(own))))
        return Points(X, offsets, scales)

    def to(self, B: Points, part: slice) -> Callable[[Points], Array]:
        """The function from points to their values with a part of the training rows."""
        plain, o, s = self.kernel.to(self._references(B)[part]), B.offsets[part], B.scales[part]
        return lambda A: self._finish(plain(A.rows), A.offsets, A.scales, o, s)

    def batched(self, A: Points, a: Array, B: Points, b: Array) -> Array:
        values = self.kernel.batched(A.rows, a, self._references(B), b)
        return self._finish(values, A.offsets[a], A.scales[a], B.offsets[b], B.scales[b])

    def diagonal(self, A: Points) -> Array:
        return (A.scales > 0) * 1.0 if self.normalise else self.kernel.diagonal(A.rows)

    def _finish(self, values: Array, o: Array, s: Array, other_o: Array, other_s: Array) -> Array:
        """From plain kernel values to this view's, in place."""
        if self.centre is not None:
            values -= o[..., :, None] + other_o[..., None, :]
        if self.normalise:
            values *= s[..., :, None]
            values *= other_s[..., None, :]
        return values if self.power == 1 else np.asarray(values**self.power)

    def search_space(self, A: Points) -> Array | None:
        """Dense vectors whose Euclidean neighbours are this kernel's, if there are such."""
        if not isinstance(A.rows, np.ndarray):
            return None
        if self.kernel.name in RADIAL:
            return A.rows
        if self.kernel.name in ("linear", *POLYNOMIAL):
            return np.asarray(unit_rows(A.rows if self.centre is None else A.rows - self.centre))
        return None

    def _references(self, B: Points) -> Rows:
        return np.arange(len(B.scales)) if self.kernel.name == "precomputed" else B.rows


Queries = tuple[Points, ...]
"""The same rows as each view sees them."""


@dataclass(frozen=True)
class KernelMix:
    """K = sum w_v K_v between any rows and the training rows.

    View v sees the scaled training rows `rows[sources[v]]`, so views that scale alike share them.
    """

    views: tuple[View, ...]
    sources: tuple[int, ...]
    rows: tuple[Rows, ...]
    weights: Array

    @classmethod
    def of(cls, views: list[View], X: Rows) -> "KernelMix":
        first = [next(i for i, other in enumerate(views) if v.scales_like(other)) for v in views]
        distinct = sorted(set(first))
        rows = tuple(views[i].scaled(X) for i in distinct)
        return cls(tuple(views), tuple(map(distinct.index, first)), rows, np.ones(len(views)))

    @cached_property
    def training(self) -> Queries:
        return self._points(self.rows)

    @property
    def n(self) -> int:
        return int(self.rows[0].shape[0])

    def queries(self, X: Rows) -> Queries:
        return self._points([self.views[v].scaled(X) for v in self._first_views])

    def side_by_side(self, queries: Queries) -> Rows:
        """All scaled columns of some rows."""
        parts = [queries[v].rows for v in self._first_views]
        return sparse.hstack(parts, format="csr") if sparse.issparse(parts[0]) else np.hstack(parts)

    def only(self, view: int) -> "KernelMix":
        return KernelMix((self.views[view],), (0,), (self.rows[self.sources[view]],), np.ones(1))

    def coordinates(self, queries: Queries | None = None) -> Rows:
        """Of the queries or training rows: where a row like no other can still find its nearest."""
        heaviest = int(self.weights.argmax())
        return same_format((queries or self.training)[heaviest].rows, self.training[heaviest].rows)

    def diagonal(self) -> Array:
        parts = [view.diagonal(A) for view, A in zip(self.views, self.training, strict=True)]
        return np.asarray(self.weights @ parts)

    def matrix(self, queries: Queries) -> Array:
        """All values: (q, n)."""
        numbers = np.arange(len(queries[0].scales))[:, None]
        return fill_blocks(self._to(queries, slice(None)), numbers, self.n)

    def batched(self, queries: Queries, a: Array, b: Array) -> Array:
        """Entry i holds the values between queries `a[i]` and training rows `b[i]`."""
        terms = zip(self.weights, self.views, queries, self.training, strict=True)
        return _weighted_sum((w, view.batched(A, a, B, b)) for w, view, A, B in terms)

    def candidates(self, queries: Queries, count: int) -> Array:
        """About the `count` most similar training rows of each query. A list may repeat a row."""
        spaces = {}
        if self.n > _EXACT_ROWS:
            for v in np.argsort(-self.weights, kind="stable")[:4]:
                if self.weights[v] >= 0.1 * self.weights.max():
                    view = self.views[v]
                    spaces[v] = view.search_space(queries[v]), view.search_space(self.training[v])
        if not spaces or any(X is None for X, _ in spaces.values()):
            numbers = np.arange(len(queries[0].scales))[:, None]

            def costs_to(part: slice) -> BlockFunction:
                values = self._to(queries, part)
                return lambda rows: -values(rows)

            return smallest(costs_to, numbers, self.n, count, "Finding candidates")[1]

        lists = []
        for v, (X, Y) in spaces.items():
            assert X is not None
            assert Y is not None
            if self.views[v].power == 2:  # a row is as similar to y as to -y
                Y = np.vstack([Y, -Y])
            lists.append(search(X, Y, -(-count // len(spaces)), "Finding candidates")[1] % self.n)
        return np.hstack(lists)

    @property
    def _first_views(self) -> list[int]:
        return [self.sources.index(source) for source in range(len(self.rows))]

    def _points(self, rows: Sequence[Rows]) -> Queries:
        return tuple(v.points(rows[s]) for v, s in zip(self.views, self.sources, strict=True))

    def _to(self, queries: Queries, part: slice) -> BlockFunction:
        """From a column of query numbers to their values with a part of the training rows."""
        functions = [view.to(B, part) for view, B in zip(self.views, self.training, strict=True)]
        terms = list(zip(self.weights, functions, queries, strict=True))
        return lambda numbers: _weighted_sum((w, f(A[numbers[:, 0]])) for w, f, A in terms)


def _weighted_sum(terms: Iterable[tuple[float, Array]]) -> Array:
    """Overwrites the arrays."""
    return reduce(
        iadd, (values if w == 1 else np.multiply(values, w, out=values) for w, values in terms)
    )
