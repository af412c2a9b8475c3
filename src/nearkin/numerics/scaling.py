"""Column scalings that remove the columns' units."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import EPS, Array, Rows, dense, reciprocal

SCALINGS = ("standard", "range", "quantile")
_KNOTS = 256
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

    `shift` is None if the scaler was fitted on sparse rows, which stay sparse.
    """

    factor: Array
    shift: Array | None = None
    knots: Array | None = None
    levels: Array | None = None

    def __call__(self, X: Rows) -> Rows:
        if self.shift is None:
            X = sparse.csr_array(X, dtype=np.float64, copy=True)
            X.data *= self.factor[X.indices]
            return X
        X = dense(X)
        if self.knots is not None and self.levels is not None:
            X = np.column_stack(list(map(np.interp, X.T, self.knots, self.levels)))
        return np.subtract(X, self.shift, dtype=np.float64, order="C") * self.factor

    def centred_at(self, point: Array) -> "Scaler":
        """The scaler that sends to 0 the dense row which this one sends to `point`."""
        assert self.shift is not None
        return replace(self, shift=self.shift + point * reciprocal(self.factor))


def fit_scaler(X: Rows, scaling: Scaling, centre: bool = False) -> Scaler:
    """Fit a scaling. A constant column gets the factor 0, since its unit is unknown.

    "standard" gives mean 0 and variance 1, "range" maps to [0, 1], and "quantile" replaces values
    by their ranks in [0, 1]. None keeps the rows as they are, or only centres them if `centre`.
    """
    X = X.astype(np.float64, copy=False)
    d = X.shape[1]
    if isinstance(scaling, Weighted):
        if len(scaling.weights) != d:
            raise ValueError(f"scaling has {len(scaling.weights)} weights, and X has {d} columns.")
        scaler = fit_scaler(X, scaling.name, centre)
        return replace(scaler, factor=scaler.factor * scaling.weights)

    is_sparse = sparse.issparse(X)
    low, high = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
    size = np.maximum(abs(low), abs(high))
    if scaling is None:
        if size.max() > LARGEST_UNSCALED:
            raise ValueError(f"X holds values as large as {size.max():.3g}, too large unscaled.")
        return Scaler(np.ones(d), None if is_sparse else np.median(X, 0) if centre else np.zeros(d))
    if scaling == "quantile":
        if is_sparse:
            raise ValueError('scaling="quantile" would make sparse rows dense. Use "range".')
        return Scaler(np.ones(d), np.zeros(d), *_rank_knots(X))

    varies = high - low > 4 * EPS * size  # a smaller spread is rounding error
    in_range = Scaler(reciprocal((high - low) * varies), None if is_sparse else low)
    if scaling == "range":
        return in_range
    unit = in_range(X)  # whose squares can neither overflow nor cancel
    mean = np.asarray(unit.mean(axis=0))
    variance = np.maximum((unit * unit).mean(axis=0) - mean**2, 0)
    shift = None if is_sparse else low + mean * (high - low)
    return Scaler(in_range.factor * reciprocal(np.sqrt(variance)), shift)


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
