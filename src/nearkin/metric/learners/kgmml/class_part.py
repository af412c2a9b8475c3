"""The discriminant embedding: the geometric mean in a kernel's feature space."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin.inputs.validation import is_auto
from nearkin.metric.core.exact import solve_exactly
from nearkin.metric.core.fit import KernelRidgeFit, Span
from nearkin.metric.core.kernel_choice import KernelChoice
from nearkin.metric.core.nystroem import span_in
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.protocol import Statistics, Supervision
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap, principal_axes
from nearkin.numerics.linalg.discriminant import Subspace
from nearkin.numerics.linalg.spd import Geodesic

MOST_DISCRIMINANTS = 224
"""With the principal components, the discriminant embedding then has at most 256 outputs."""

DETAIL_ROWS = 256
"""On which the kernel principal components are found."""

_DETAIL_AXES = 32
_QUICK_LANDMARKS = 600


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

    def with_detail_from(self, span: Span) -> "Geometry":
        """With the kernel principal components of some rows."""
        if self.n_components is None:
            return self
        wanted = 0 if is_auto(self.n_components) else self.n_components
        variances, axes = principal_axes(span.gram, max(wanted, _DETAIL_AXES))
        if len(variances) and self.detail:
            axes = axes / np.sqrt(variances[:_DETAIL_AXES].sum())
        else:
            axes = axes[:, :0]
        return replace(self, detail_axes=span.coordinates @ axes)


@dataclass(frozen=True)
class KernelMetric:
    """A fitted map, and how many of its outputs are discriminants: None at full rank."""

    map: FeatureMap
    rank: int | None


def embed_fit(fit: KernelRidgeFit, geometry: Geometry) -> KernelMetric:
    """The geometric mean in the span of a regression's functions, and then the detail."""
    return _low_rank(fit.space, fit.subspace(), fit.targets.natural_rank, geometry)


def embed_sums(statistics: Statistics, geometry: Geometry) -> KernelMetric:
    """From the scatter matrices alone. At full rank this is the paper's (S + ridge I)^-1 #_t D."""
    if geometry.n_components is None:
        L = Geodesic.between(*statistics.scatter().means(geometry.ridge)).factor(geometry.t)
        return KernelMetric(statistics.space.then(L).with_fixed_signs(), None)
    subspace = statistics.discriminant(geometry.ridge, _rank(geometry, statistics.natural_rank))
    return _low_rank(statistics.space, subspace, statistics.natural_rank, geometry)


def small_class_part(
    kernel: KernelChoice, geometry: Geometry, n_total: int, X: Rows, supervision: Supervision
) -> FeatureMap:
    """A quick fit with one kernel, on a few of `n_total` rows."""
    if supervision.has_targets and isinstance(supervision, Classes):
        geometry = replace(geometry, ridge=geometry.ridge * n_total / X.shape[0])  # one penalty
        with suppress(np.linalg.LinAlgError):
            fit = solve_exactly(X, supervision, kernel.with_ridge(geometry.ridge))
            return embed_fit(fit, geometry.with_detail_from(fit.span(DETAIL_ROWS))).map
    rng = np.random.default_rng(0)
    rows = supervision.sample(_QUICK_LANDMARKS, rng)
    basis = kernel.basis(X[rows], rows)
    geometry = geometry.with_detail_from(span_in(basis, X[rows], DETAIL_ROWS))
    return embed_sums(supervision.statistics(basis, X, X, geometry.ridge, rng), geometry).map


def _rank(geometry: Geometry, natural: int | None) -> int:
    if is_auto(geometry.rank):
        return min(natural or MOST_DISCRIMINANTS, MOST_DISCRIMINANTS)
    return int(geometry.rank)


def _low_rank(
    space: FeatureMap, subspace: Subspace, natural_rank: int | None, geometry: Geometry
) -> KernelMetric:
    """The discriminant map, and after it as much detail as there is room for."""
    assert geometry.detail_axes is not None
    rank = _rank(geometry, natural_rank)
    most = None if is_auto(geometry.n_components) else geometry.n_components
    discriminant = subspace.mean(min(rank, most or rank), geometry.t)
    share = geometry.detail / np.sqrt(discriminant.shape[1])
    L = np.column_stack([discriminant, geometry.detail_axes * np.sqrt(share)])[:, :most]
    return KernelMetric(space.then(L).with_fixed_signs(), discriminant.shape[1])
