"""Three ways from supervision to a map in a kernel's space: exact, low-rank and full-rank."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nearkin.inputs.validation import is_auto
from nearkin.metric.learners.kgmml.left_out import LeaveOut, exactly
from nearkin.metric.supervision.protocol import Statistics, Supervision
from nearkin.numerics.arrays import Array, Rows, evenly_spaced
from nearkin.numerics.kernels.features import FeatureMap, kernel_values, nystroem, principal_axes
from nearkin.numerics.linalg.discriminant import Subspace, exact_discriminant
from nearkin.numerics.linalg.spd import Geodesic
from nearkin.runtime.threads import serial_blas

MOST_DISCRIMINANTS = 224
_DETAIL_AXES = 32
_DETAIL_ROWS = 256
_QUICK_LANDMARKS = 600
_SMALL = 2500  # below this many rows, BLAS threads cost more in waiting than they save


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
    leave_out: LeaveOut | None = None


def solve_exact(
    values: FeatureMap,
    K: Array,
    supervision: Supervision,
    geometry: Geometry,
    rng: np.random.Generator,
) -> KernelMetric:
    """The low-rank form with every row a landmark, by one regression. Overwrites K.

    Raises LinAlgError for an indefinite kernel, of which the other ways take the positive part.
    """
    rows = evenly_spaced(np.arange(len(K)), _DETAIL_ROWS)
    mixtures = _detail_mixtures(K[np.ix_(rows, rows)], geometry)
    axes = np.zeros((len(K), mixtures.shape[1]))
    axes[rows] = mixtures
    Y, scatter_of = supervision.targets(), partial(supervision.scatter, rng=rng)
    diagonal = K.diagonal().copy()
    subspace, centre, fit = exact_discriminant(
        K, Y, supervision.weights, geometry.ridge, scatter_of
    )
    rank = _rank(geometry, supervision.natural_rank)
    metric = _joined(
        replace(values, offset=centre), subspace, rank, replace(geometry, detail_axes=axes)
    )
    return replace(metric, leave_out=partial(exactly, values, fit, diagonal, Y))


def solve_low_rank(statistics: Statistics, geometry: Geometry) -> KernelMetric:
    """The geometric mean in the discriminant subspace, and then the detail."""
    rank = _rank(geometry, statistics.natural_rank)
    return _joined(statistics.space, statistics.discriminant(geometry.ridge, rank), rank, geometry)


def solve_full_rank(statistics: Statistics, geometry: Geometry) -> KernelMetric:
    """The paper's (S + ridge I)^-1 #_t D."""
    L = Geodesic.between(*statistics.scatter().means(geometry.ridge)).factor(geometry.t)
    return KernelMetric(statistics.space.then(L).with_fixed_signs(), None)


def solve_from(statistics: Statistics, geometry: Geometry) -> KernelMetric:
    solve = solve_full_rank if geometry.n_components is None else solve_low_rank
    return solve(statistics, geometry)


def try_exact(
    values: FeatureMap,
    X: Rows,
    supervision: Supervision,
    geometry: Geometry,
    rng: np.random.Generator,
) -> KernelMetric | None:
    """`solve_exact` if a regression finds the subspace. X holds the landmarks of `values`."""
    if supervision.has_targets and geometry.n_components is not None:
        with suppress(np.linalg.LinAlgError), serial_blas(X.shape[0] < _SMALL):
            return solve_exact(values, values.among_landmarks(X), supervision, geometry, rng)
    return None


def in_orthonormal_basis(
    values: FeatureMap, landmarks: Rows, geometry: Geometry
) -> tuple[FeatureMap, Geometry]:
    """From kernel values with the landmarks to coordinates in their span, with the detail axes."""
    space = nystroem(values, values(landmarks)).centred_on(landmarks)
    if geometry.n_components is None:
        return space, geometry
    F = space(evenly_spaced(landmarks, _DETAIL_ROWS))
    return space, replace(geometry, detail_axes=F.T @ _detail_mixtures(F @ F.T, geometry))


def small_class_part(
    like: FeatureMap, geometry: Geometry, n_total: int, X: Rows, supervision: Supervision
) -> FeatureMap:
    """A quick fit on a few of `n_total` rows, with the scaling and the kernel of `like`."""
    assert like.kernel is not None
    n, rng = X.shape[0], np.random.default_rng(0)
    if supervision.has_targets:  # for which the ridge was tuned to give one penalty at any size
        geometry = replace(geometry, ridge=geometry.ridge * n_total / n)
    values = kernel_values(like.scaler, like.kernel, X, np.arange(n))
    if exact := try_exact(values, X, supervision, geometry, rng):
        return exact.map
    rows = supervision.sample(_QUICK_LANDMARKS, rng)
    values = kernel_values(like.scaler, like.kernel, X[rows], rows)
    space, geometry = in_orthonormal_basis(values, X[rows], geometry)
    return solve_from(supervision.statistics(space, X, X, geometry.ridge, rng), geometry).map


def _rank(geometry: Geometry, natural: int | None) -> int:
    if is_auto(geometry.rank):
        return min(natural or MOST_DISCRIMINANTS, MOST_DISCRIMINANTS)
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
