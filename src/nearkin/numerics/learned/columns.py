"""The typed columns of a matrix, as the learned kernel sees them.

There are three types. A number falls into one of a few quantile bins. A category is compared by
equality. A vector, such as an embedding, has many numbers that count as one column.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.numerics.arrays import (
    EPS,
    Array,
    Rows,
    dense,
    evenly_spaced,
    row_hashes,
    squared_norms,
)
from nearkin.numerics.distances import l1_distances_to
from nearkin.numerics.scaling import Scaler, Scaling, fit_scaler
from nearkin.numerics.spheres import find_blocks, is_category
from nearkin.runtime.jit import compiled_unless_brief

BINS = 12
"""Slopes for each column: one for each bin of a number, or for a category's commonest levels."""

_SOFT_BOUND = 3.0  # standard deviations, which a softly clipped value approaches
_TAIL = 0.005  # the share at each end that does not count towards a column's mean and spread
_FARTHEST = 1000  # times the span of the middle 80%: further out lie only placeholders like 1e20
_SHORTEST_VECTOR = 12  # a shorter block, such as a date's, is a few separate numbers


class Encoded(NamedTuple):
    """n rows, by typed column: first the numbers, then the categories, then the vectors.

    `bins` and `fractions` have the shape (columns, n), and say which slope applies to a cell and
    how far along its bin the cell lies. `codes` (categories, n) are equal where the levels are.
    `vectors` holds the scaled rows of each vector column.
    """

    bins: Array
    fractions: Array
    codes: Array
    vectors: tuple[Rows, ...]

    def take(self, rows: Array) -> "Encoded":
        bins, fractions, codes = (array.take(rows, axis=1) for array in self[:3])
        return Encoded(bins, fractions, codes, tuple(vector[rows] for vector in self.vectors))


@dataclass(frozen=True)
class TypedColumns:
    """Which columns of a matrix have which type, and what was measured to encode them.

    Attributes
    ----------
    width : int
        The number of columns in the matrix.
    numbers : (a,) column numbers
    standard : Scaler
        Standardises those columns.
    edges : (a, BINS + 1)
        Of the bins, in softly clipped standard units. Unused bins have no width.
    categories : slices of columns
    common_levels : (len(categories), BINS - 1)
        The codes of the levels that have their own slope. All others share the last one.
    vectors : (slice of columns, Scaler) pairs
        Each scaler gives the rows a root mean square radius of 1.
    l1_spreads : (len(vectors),)
        The mean L1 distance between the scaled rows of each.
    """

    width: int
    numbers: Array
    standard: Scaler
    edges: Array
    categories: tuple[slice, ...]
    common_levels: Array
    vectors: tuple[tuple[slice, Scaler], ...]
    l1_spreads: Array

    def __post_init__(self) -> None:
        shapes = (len(self.numbers), BINS + 1), self.numbers.shape  # the compiled loop trusts these
        if (self.edges.shape, self.standard.factor.shape) != shapes:
            raise ValueError("The bins do not match the columns.")

    @classmethod
    def fit(cls, X: Array) -> "TypedColumns":
        """Type the columns of dense rows by the blocks that `TableEncoder` makes.

        A block of indicator columns is a category. Constant columns are left out.
        """
        X = np.asarray(X, np.float64)
        low, high = X.min(axis=0), X.max(axis=0)
        is_number = high - low > 4 * EPS * np.maximum(abs(low), abs(high))
        categories, vectors = [], []
        for block in find_blocks(X):
            if not is_number[block].any():
                continue
            if is_category(X[:, block]):
                categories.append(block)
            elif block.stop - block.start >= _SHORTEST_VECTOR:
                vectors.append((block, _unit_radius_scaler(X[:, block], None)))
            else:
                continue
            is_number[block] = False

        numbers = np.flatnonzero(is_number)
        standard = _robust_scaler(X[:, numbers])
        edges = [_bin_edges(column) for column in _softly_clipped(standard(X[:, numbers])).T]
        levels = [_commonest(_level_codes(X[:, block])) for block in categories]
        return cls(
            X.shape[1],
            numbers,
            standard,
            np.reshape(edges, (-1, BINS + 1)),
            tuple(categories),
            np.array(levels, np.int32).reshape(-1, BINS - 1),
            tuple(vectors),
            np.array([_l1_spread(X[:, block], scaler) for block, scaler in vectors]),
        )

    @classmethod
    def one_vector(cls, X: Rows, scaling: Scaling) -> "TypedColumns":
        """All columns as one vector under this scaling, which leaves few parameters to learn."""
        nothing, scaler = np.zeros(0), _unit_radius_scaler(X, scaling)
        return cls(
            X.shape[1],
            np.zeros(0, np.intp),
            Scaler(nothing, nothing),
            np.zeros((0, BINS + 1)),
            (),
            np.zeros((0, BINS - 1), np.int32),
            ((slice(0, X.shape[1]), scaler),),
            np.array([_l1_spread(X, scaler)]),
        )

    @cached_property
    def n_columns(self) -> int:
        return len(self.numbers) + len(self.categories) + len(self.vectors)

    @property
    def is_one_vector(self) -> bool:
        return self.n_columns == len(self.vectors) == 1

    def require_width(self, d: int) -> None:
        if d != self.width:
            raise ValueError(f"The kernel was learned on {self.width} features, and X has {d}.")

    @property
    def spans(self) -> list[slice]:
        """The columns of the matrix that each typed column stands for."""
        numbers = [slice(column, column + 1) for column in self.numbers.tolist()]
        return [*numbers, *self.categories, *(block for block, _ in self.vectors)]

    def encode(self, X: Rows) -> Encoded:
        n, n_numbers = X.shape[0], len(self.numbers)
        bins, fractions = np.zeros((self.n_columns, n), np.uint8), np.ones((self.n_columns, n))
        if n_numbers:
            z = _softly_clipped(self.standard(X[:, self.numbers]))
            _locate(np.ascontiguousarray(z.T), self.edges, bins, fractions)
        codes = np.empty((len(self.categories), n), np.int32)
        for i, (block, common) in enumerate(zip(self.categories, self.common_levels, strict=True)):
            codes[i] = _level_codes(X[:, block])
            matches = codes[i, :, None] == common
            bins[n_numbers + i] = np.where(matches.any(axis=1), matches.argmax(axis=1), BINS - 1)
        vectors = tuple(scaler(_columns_of(X, block)) for block, scaler in self.vectors)
        return Encoded(bins, fractions, codes, vectors)


def _columns_of(X: Rows, block: slice) -> Rows:
    return X if block == slice(0, X.shape[1]) else X[:, block]


def _softly_clipped(z: Array) -> Array:
    """z / sqrt(1 + (z / 3)^2), which is nearly z for usual values and never exceeds 3."""
    z = z.clip(-1e6, 1e6)
    return np.asarray(z / np.sqrt(1 + (z / _SOFT_BOUND) ** 2))


def _robust_scaler(X: Array) -> Scaler:
    """Standardises by the winsorised mean and deviation, so that no one row can set them."""
    tail = min(int(np.ceil(_TAIL * len(X))), len(X) // 8)
    tenth = len(X) // 10
    low, high, first, last = np.sort(X, axis=0)[[tail, -1 - tail, tenth, -1 - tenth]]
    reach = np.where(last > first, _FARTHEST * (last - first), np.inf)
    low, high = np.maximum(low, first - reach), np.minimum(high, last + reach)
    is_flat = high - low <= 4 * EPS * abs(high)  # such as a rare indicator
    low, high = np.where(is_flat, X.min(axis=0), low), np.where(is_flat, X.max(axis=0), high)
    unit = (X.clip(low, high) - low) / (high - low)
    return Scaler(1 / ((high - low) * unit.std(axis=0)), low + (high - low) * unit.mean(axis=0))


def _bin_edges(z: Array) -> Array:
    """BINS + 1 quantiles, in which a value that many rows share counts for one bin at most."""
    values, counts = np.unique(z, return_counts=True)
    if len(values) > BINS + 1:
        ranks = np.minimum(counts, len(z) / BINS).cumsum()
        values = np.unique(values[ranks.searchsorted(np.linspace(ranks[0], ranks[-1], BINS + 1))])
    return np.pad(values, (0, BINS + 1 - len(values)), "edge")


def _level_codes(block: Rows) -> Array:
    """A hash of each row, which single precision does not change."""
    return row_hashes(dense(block).astype(np.float32)).astype(np.int32)


def _commonest(codes: Array) -> Array:
    levels, counts = np.unique(codes, return_counts=True)
    levels = levels[np.argsort(-counts, kind="stable")[: BINS - 1]]
    return np.pad(levels, (0, BINS - 1 - len(levels)), "edge")


def _unit_radius_scaler(X: Rows, scaling: Scaling) -> Scaler:
    scaler = fit_scaler(X, scaling, centre=True)
    V = scaler(X)
    mean = np.asarray(V.mean(axis=0))
    variance = squared_norms(V).mean() - mean @ mean
    return scaler.times(1 / np.sqrt(variance) if variance > 1e-12 * (mean @ mean) + 1e-200 else 0.0)


def _l1_spread(X: Rows, scaler: Scaler) -> float:
    V = scaler(evenly_spaced(X, 200))
    return float(l1_distances_to(V)(V).mean()) or 1.0


@compiled_unless_brief(lambda z, *_: 6 * z.size)
def _locate(z: Array, edges: Array, bins: Array, fractions: Array) -> None:
    """Each value's bin, and its place in it. The outer bins go on for one more width."""
    for c in range(len(z)):
        inner = edges[c, 1:-1][edges[c, 1:-1] < edges[c, -1]]
        for i in range(z.shape[1]):
            b = 0
            for edge in inner:
                b += z[c, i] > edge
            bins[c, i] = b
            width = max(edges[c, b + 1] - edges[c, b], 1e-300)
            fractions[c, i] = min(max(z[c, i] - edges[c, b], -width), 2 * width) / width
