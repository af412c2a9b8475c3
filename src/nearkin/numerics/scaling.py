"""Column scalings that remove the columns' units."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import EPS, Array, Rows, dense, reciprocal, squared_norms
from nearkin.numerics.outliers import (
    Bounds,
    clipped,
    column_bounds,
    shared_bounds,
    without_extremes,
)
from nearkin.numerics.spheres import find_blocks
from nearkin.runtime.jit import compiled_unless_brief

SCALINGS = ("standard", "soft", "range", "quantile")
_KNOTS = 256
_SOFT_KNOTS, _SOFT_BOUND, _SOFT_SLOPE = np.sinh(np.linspace(-3.2, 3.2, 33)), 3.0, 0.02
_LONGEST_STEP = 2.0  # that of a flag which half of the rows have
LARGEST_UNSCALED = 1e75  # products of two scatter matrices hold fourth powers


@dataclass(frozen=True)
class Weighted:
    """A scaling followed by one weight for each column."""

    name: str | None
    weights: tuple[float, ...]

    def __repr__(self) -> str:
        return f"Weighted({self.name!r}, <{len(self.weights)} weights>)"


Scaling = str | Weighted | None


@dataclass(frozen=True)
class Scaler:
    """x -> (x - shift) * factor, after an optional piecewise-linear map of each column.

    That map goes on beyond its `knots` with the `slopes`. `shift` is None if the scaler was fitted
    on sparse rows, which stay sparse. Values outside the `bounds` are clipped before all else.
    """

    factor: Array
    shift: Array | None = None
    knots: Array | None = None
    levels: Array | None = None
    slopes: Array | float = 0.0
    bounds: Bounds | None = None

    def __call__(self, X: Rows) -> Rows:
        if self.shift is None:
            X = clipped(sparse.csr_array(X, dtype=np.float64, copy=True), self.bounds)
            X.data *= self.factor[X.indices]
            return X
        X = clipped(dense(X), self.bounds)
        if self.knots is not None and self.levels is not None:
            slopes = np.broadcast_to(self.slopes, len(self.knots)).astype(float)
            if not (
                X.shape[1] == len(self.knots)
                and self.knots.shape == self.levels.shape
                and self.knots.size
            ):
                raise ValueError("The rows, the knots and the levels do not match.")
            X = _interpolated(np.array(X, float, order="C"), self.knots, self.levels, slopes)
        return np.subtract(X, self.shift, dtype=np.float64, order="C") * self.factor

    def times(self, factor: Array | float) -> "Scaler":
        """This scaler followed by a multiplication."""
        return replace(self, factor=self.factor * factor)

    def centred_at(self, point: Array) -> "Scaler":
        """The scaler that sends to 0 the dense row which this one sends to `point`."""
        assert self.shift is not None
        return replace(self, shift=self.shift + point * reciprocal(self.factor))


def fit_scaler(X: Rows, scaling: Scaling, centre: bool = False, clip: bool = True) -> Scaler:
    """Fit a scaling. A constant column gets the factor 0, since its unit is unknown.

    "standard" gives mean 0 and variance 1, and "soft" then draws outliers in, by about
    z / sqrt(1 + (z/3)^2). "range" maps to [0, 1], and "quantile" replaces values by their ranks in
    [0, 1]. None keeps the rows as they are, or only centres them if `centre`.

    Beside other columns, those of a block (see `find_blocks`) share one factor, which gives them
    together that variance, or about that diameter. A rare flag is not stretched further than a
    common one, which would make outliers of the rows that have it.

    With `clip`, extreme values such as 999999 have no part in the fit, and are clipped. Under
    None, those are only values that are extreme among the values of all columns.
    """
    X = X.astype(np.float64, copy=False)
    d = X.shape[1]
    if isinstance(scaling, Weighted):
        if len(scaling.weights) != d:
            raise ValueError(f"scaling has {len(scaling.weights)} weights, and X has {d} columns.")
        return fit_scaler(X, scaling.name, centre, clip).times(np.array(scaling.weights))
    if scaling is None:
        X = clipped(X, bounds := shared_bounds(X) if clip else None)
        if (size := max(X.max(), -X.min())) > LARGEST_UNSCALED:
            raise ValueError(f"X holds values as large as {size:.3g}, too large unscaled.")
        shift = None if sparse.issparse(X) else np.median(X, 0) if centre else np.zeros(d)
        return Scaler(np.ones(d), shift, bounds=bounds)

    blocks, bounds = find_blocks(X), column_bounds(X) if clip else None
    if bounds is not None:
        for block in blocks:  # whose rows have length 1, and so no extreme values
            bounds[0][block], bounds[1][block] = -np.inf, np.inf
    return replace(_named_scaler(without_extremes(X, bounds), scaling, blocks), bounds=bounds)


def _named_scaler(X: Rows, scaling: str, blocks: list[slice]) -> Scaler:
    d, is_sparse = X.shape[1], sparse.issparse(X)
    low, high = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
    size = np.maximum(abs(low), abs(high))
    varies = high - low > 4 * EPS * size  # a smaller spread is rounding error
    scaler = Scaler(reciprocal((high - low) * varies), None if is_sparse else low)
    by_spread = scaling in ("standard", "soft")
    if by_spread:
        unit = scaler(X)  # whose squares can neither overflow nor cancel
        mean, squares = np.asarray(unit.mean(axis=0)), (unit * unit).mean(axis=0)
        variance = np.maximum(squares - mean**2, 0)
        shift = None if is_sparse else low + mean * (high - low)
        scaler = Scaler(scaler.factor * reciprocal(np.sqrt(variance)), shift)
    runs = [run for run in blocks if varies[run].any() and run != slice(0, d)]
    for run in runs:
        scaler.factor[run] = 1 / _extent(X[:, run], by_spread)
    if by_spread:
        is_flag = varies & (low == 0) & (high == 1) & (squares == mean)
        scaler.factor[is_flag] = scaler.factor[is_flag].clip(max=_LONGEST_STEP)
    if scaling in ("standard", "range"):
        return scaler

    if scaler.shift is None:
        raise ValueError(f'scaling="{scaling}" would make sparse rows dense. Use "range".')
    knots, levels, slopes = _soft_knots(scaler) if by_spread else (*_rank_knots(X), scaler.factor)
    for run in runs:
        levels[run] = (knots[run] - scaler.shift[run, None]) * scaler.factor[run, None]
    return Scaler(np.ones(d), np.zeros(d), knots, levels, slopes)


def _soft_knots(standard: Scaler) -> tuple[Array, Array, Array]:
    """Values of each column, what they are drawn in to, and the slight slope beyond them."""
    assert standard.shift is not None
    z = np.outer(standard.factor > 0, _SOFT_KNOTS)
    knots = (z.T * reciprocal(standard.factor) + standard.shift).T
    return (
        np.ascontiguousarray(knots),
        z / np.sqrt(1 + (z / _SOFT_BOUND) ** 2),
        _SOFT_SLOPE * standard.factor,
    )


@compiled_unless_brief(lambda X, *_: 6 * X.size)
def _interpolated(X: Array, knots: Array, levels: Array, slopes: Array) -> Array:
    """Overwrites X. A call of `np.interp` for each column would cost more than a few rows do."""
    for k in range(X.shape[1]):
        xs, ys = knots[k], levels[k]
        for i in range(len(X)):
            x = X[i, k]
            j = np.searchsorted(xs, x, "right")
            if 0 < j < len(xs):
                X[i, k] = ys[j - 1] + (ys[j] - ys[j - 1]) * ((x - xs[j - 1]) / (xs[j] - xs[j - 1]))
            else:
                X[i, k] = ys[max(j - 1, 0)] + slopes[k] * (x - xs[max(j - 1, 0)])
    return X


def _extent(block: Rows, by_spread: bool) -> float:
    """Of rows of length 1: the root mean square radius, or the distance from the least typical."""
    mean = np.asarray(block.mean(axis=0))
    if by_spread:
        square = squared_norms(block).mean() - mean @ mean
    else:
        square = 2 - 2 * (block @ dense(block[[(block @ mean).argmin()]]).ravel()).min()
    return float(np.sqrt(max(square, 1e-12)))


def _rank_knots(X: Array) -> tuple[Array, Array]:
    """Evenly ranked values of each column, and their ranks. Ties share their middle rank."""
    n = len(X)
    columns = np.sort(np.ascontiguousarray(X.T), axis=1)
    knots = columns[:, np.linspace(0, n - 1, min(n, _KNOTS)).round().astype(int)]
    ranks = [
        column.searchsorted(values, "left") + column.searchsorted(values, "right")
        for column, values in zip(columns, knots, strict=True)
    ]
    return knots, np.array(ranks) / (2 * n)
