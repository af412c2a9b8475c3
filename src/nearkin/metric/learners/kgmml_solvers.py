"""KGMML's three ways from supervision to a map: exact, low-rank from statistics, and full-rank."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nearkin.metric.supervision.protocol import Statistics, Supervision
from nearkin.numerics.arrays import Array, Rows, evenly_spaced
from nearkin.numerics.kernels.features import FeatureMap, principal_axes
from nearkin.numerics.linalg.discriminant import Subspace, exact_discriminant
from nearkin.numerics.linalg.spd import Geodesic
from nearkin.validation import is_auto

_MOST_DISCRIMINANTS = 224
_DETAIL_AXES = 32
_DETAIL_ROWS = 256


@dataclass(frozen=True)
class Geometry:
    """`KGMML`'s parameters of these names. `rank` is "auto" where it follows from the supervision.

    `detail_axes` are principal axes in the coordinates of the solve, with a total variance of 1.
    """

    ridge: float
    t: float
    rank: Any
    n_components: Any
    detail: float
    detail_axes: Array | None = None


@dataclass(frozen=True)
class KernelMetric:
    """A fitted map, and how many of its outputs are discriminants: None at full rank."""

    map: FeatureMap
    rank: int | None


def solve_exact(
    values: FeatureMap,
    K: Array,
    supervision: Supervision,
    geometry: Geometry,
    rng: np.random.Generator,
) -> KernelMetric:
    """The low-rank form with every row a landmark, by one regression. Overwrites K.

    Raises LinAlgError for an indefinite kernel.
    """
    rows = evenly_spaced(np.arange(len(K)), _DETAIL_ROWS)
    mixtures = _detail_mixtures(K[np.ix_(rows, rows)], geometry)
    axes = np.zeros((len(K), mixtures.shape[1]))
    axes[rows] = mixtures
    Y, scatter_of = supervision.targets(), partial(supervision.scatter, rng=rng)
    subspace, centre = exact_discriminant(K, Y, supervision.weights, geometry.ridge, scatter_of)
    rank = _rank(geometry, supervision.natural_rank)
    return _joined(
        replace(values, offset=centre), subspace, rank, replace(geometry, detail_axes=axes)
    )


def solve_low_rank(statistics: Statistics, geometry: Geometry) -> KernelMetric:
    """The geometric mean in the discriminant subspace, and then the detail."""
    rank = _rank(geometry, statistics.natural_rank)
    return _joined(statistics.space, statistics.discriminant(geometry.ridge, rank), rank, geometry)


def solve_full_rank(statistics: Statistics, geometry: Geometry) -> KernelMetric:
    """The paper's (S + ridge I)^-1 #_t D."""
    L = Geodesic.between(*statistics.scatter().means(geometry.ridge)).factor(geometry.t)
    return KernelMetric(statistics.space.then(L).with_fixed_signs(), None)


def with_detail_axes(geometry: Geometry, space: FeatureMap, landmarks: Rows) -> Geometry:
    """What `solve_low_rank` needs for statistics in `space`."""
    F = space(evenly_spaced(landmarks, _DETAIL_ROWS))
    return replace(geometry, detail_axes=F.T @ _detail_mixtures(F @ F.T, geometry))


def _rank(geometry: Geometry, natural: int | None) -> int:
    if is_auto(geometry.rank):
        return min(natural or _MOST_DISCRIMINANTS, _MOST_DISCRIMINANTS)
    return int(geometry.rank)


def _detail_mixtures(gram: Array, geometry: Geometry) -> Array:
    """Mixtures of some rows: their principal axes, scaled to a total variance of 1."""
    wanted = 0 if is_auto(geometry.n_components) else geometry.n_components
    variances, axes = principal_axes(gram, max(wanted, _DETAIL_AXES))
    if not (len(variances) and geometry.detail):
        return axes[:, :0]
    return np.asarray(axes / np.sqrt(variances[:_DETAIL_AXES].sum()))


def _joined(space: FeatureMap, subspace: Subspace, rank: int, geometry: Geometry) -> KernelMetric:
    """The discriminant map, and after it as much detail as there is room for."""
    assert geometry.detail_axes is not None
    most = None if is_auto(geometry.n_components) else geometry.n_components
    discriminant = subspace.mean(min(rank, most or rank), geometry.t)
    share = geometry.detail / np.sqrt(discriminant.shape[1])
    L = np.column_stack([discriminant, geometry.detail_axes * np.sqrt(share)])[:, :most]
    return KernelMetric(space.then(L).with_fixed_signs(), discriminant.shape[1])
