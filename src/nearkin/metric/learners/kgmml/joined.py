"""The whitened linear embedding, and its union with the discriminant embedding.

The discriminant embedding knows only what tells the training classes apart. The linear one is GMML
at t = 0, shrunk towards the identity: it damps the directions in which similar rows differ, and
drops none.
"""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.metric.supervision.protocol import Statistics
from nearkin.numerics.arrays import (
    Array,
    Rows,
    evenly_spaced,
    rms_radius,
    squared_norms,
    unit_rows,
)
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.sketch import count_sketch
from nearkin.numerics.linalg.spd import principal_directions, shrunk_whitener
from nearkin.numerics.outliers import without_outliers
from nearkin.numerics.scaling import Scaling, fit_scaler
from nearkin.runtime.memory import STREAM_BLOCK, require_memory
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks

MOST_OPEN_COLUMNS, _MOST_IN_A_MATRIX = 8192, 2048
SCALE_ROWS, _CENTRE_ROWS = 256, 2000


def open_width(d: int, ridge: float | None, n_components: int | None) -> int:
    """A sketch blurs distances, so it is narrow only where a square matrix must be solved."""
    widest = min(d, MOST_OPEN_COLUMNS)
    is_whole = n_components is None or n_components >= widest
    return widest if ridge is None and is_whole else min(d, _MOST_IN_A_MATRIX)


def open_columns(rows: Rows, scaling: Scaling, width: int) -> FeatureMap:
    """The scaled and centred columns or, if there are more than `width`, a count sketch of them."""
    scaler, sketch = fit_scaler(rows, scaling, centre=True), None
    if rows.shape[1] > width:
        sizes = squared_norms(scaler(evenly_spaced(rows, _CENTRE_ROWS)).T)
        sketch = count_sketch(sizes, width, np.random.default_rng(0))
    columns = FeatureMap(scaler, weights=sketch)
    typical = without_outliers(columns(evenly_spaced(rows, _CENTRE_ROWS)))
    return replace(columns, offset=typical.mean(axis=0))


def side_by_side(C: Array, F: Array, balance: float) -> Array:
    """The discriminant embedding, with the share `balance`, and then the linear one."""
    return np.hstack([np.sqrt(balance) * C, np.sqrt(1 - balance) * F]) if balance else F


@dataclass(frozen=True)
class Joining:
    """The linear embedding's parameters, and typical `rows` to scale and to shorten it by."""

    columns: FeatureMap
    ridge: float | None
    unit_length: bool
    balance: float
    n_components: int | None
    rows: Rows


@dataclass(frozen=True)
class JoinedMap:
    """x -> (sqrt(b) classes(x), sqrt(1 - b) columns(x) @ whitener / scale), then `projection`.

    With `unit_length`, each part has length 1 before it is weighted, and so has a projection.
    """

    classes: FeatureMap
    columns: FeatureMap
    whitener: Array | None
    scale: float
    unit_length: bool
    balance: float
    projection: Array | None = None
    centre: Array | None = None

    @property
    def n_outputs(self) -> int:
        if self.projection is not None:
            return int(self.projection.shape[1])
        return self.columns.n_outputs + self.classes.n_outputs * (self.balance > 0)

    def __call__(self, X: Rows, task: str | None = None) -> Array:
        return self._mapped(X, None if self.balance else np.empty((X.shape[0], 0)), task)

    def from_class_part(self, X: Rows, C: Array) -> Array:
        """The map of the rows, with C in place of their discriminant embedding."""
        return self._mapped(X, C, None)

    def _mapped(self, X: Rows, C: Array | None, task: str | None) -> Array:
        n, width = X.shape[0], self.columns.n_outputs + self.classes.n_outputs
        require_memory(n * self.n_outputs, f"Mapping {n:,} rows", "Pass the rows in parts.")
        out = np.empty((n, self.n_outputs))
        for rows in track(blocks(n, STREAM_BLOCK // (4 * width)), task):
            part = X[rows]
            out[rows] = self._beside(self.classes(part) if C is None else C[rows], part)
        return out

    def _beside(self, C: Array, X: Rows) -> Array:
        F = self.whitened(X) / self.scale
        if self.unit_length:
            C, F = unit_rows(C), unit_rows(F)
        Z = side_by_side(C, F, self.balance)
        if self.projection is None:
            return Z
        Z = (Z - self.centre) @ self.projection
        return np.asarray(unit_rows(Z) if self.unit_length else Z)

    def whitened(self, X: Rows) -> Array:
        F = self.columns(X)
        return F if self.whitener is None else F @ self.whitener


def join(classes: FeatureMap, joining: Joining, statistics: Statistics | None = None) -> JoinedMap:
    """`statistics` are in the joining's columns, and are needed only if it has a ridge."""
    whitener = None
    if statistics is not None and joining.ridge is not None:
        whitener = shrunk_whitener(statistics.scatter().means()[0], joining.ridge)
    joined = JoinedMap(
        classes, joining.columns, whitener, 1.0, joining.unit_length, joining.balance
    )
    typical = without_outliers(joined.whitened(evenly_spaced(joining.rows, SCALE_ROWS)))
    joined = replace(joined, scale=rms_radius(typical))
    if joining.n_components is None or joining.n_components >= joined.n_outputs:
        return joined
    Z = without_outliers(joined(joining.rows))
    projection = principal_directions(Z, joining.n_components)
    return replace(joined, projection=projection, centre=Z.mean(axis=0))
