"""The kernel of a fit: learned, named by the user, or given as the `blend_` of an earlier fit."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearkin.inputs.lazy import take_rows
from nearkin.inputs.validation import is_auto
from nearkin.metric.core.learning import (
    Ensemble,
    cross_fitting_folds,
    feature_weights,
    learn_ensemble,
    type_columns,
)
from nearkin.metric.core.plan import FitPlan
from nearkin.metric.core.settings import Settings
from nearkin.metric.core.training_set import Targets
from nearkin.metric.supervision.protocol import Supervision
from nearkin.metric.tuning.grids import require_choosable
from nearkin.metric.tuning.kernel_search import NamedKernel, search_kernel
from nearkin.numerics.arrays import Array, Rows, evenly_spaced, squared_norms
from nearkin.numerics.kernels.blend import BlendedKernel, Member
from nearkin.numerics.kernels.features import FeatureMap, kernel_values, nystroem
from nearkin.numerics.kernels.functions import RADIAL, Kernel, KernelFunction, natural_gamma
from nearkin.numerics.learned.kernel import LearnedKernel
from nearkin.numerics.scaling import Scaler, Scaling, Weighted, fit_scaler
from nearkin.tables.units import has_mixed_units, has_unit_rows, shares_a_unit

_SCALINGS_FOR_PAIRS = ("soft", "range", "quantile")
_PROBED_ROWS = 256  # on which the variance that the landmarks miss is measured


class Sample(NamedTuple):
    """Rows that represent the data, what is known of them, and the landmarks.

    `positions` are the landmarks' numbers among the rows. Scalings are fitted on `reference`.
    The searches on this sample draw from `rng`.
    """

    X: Rows
    supervision: Supervision
    landmarks: Rows
    positions: Array
    reference: Rows
    rng: np.random.Generator


@dataclass(frozen=True)
class KernelChoice:
    """The kernels of a fit, on rows that the `scaler` has scaled. Each gets its own regression.

    Attributes
    ----------
    named : NamedKernel
        The kernel's parameters. For learned kernels, those of a Gaussian one that resembles them.
    shares : array or None
        Of each regression in the average. None leaves them to the leave-one-out errors.
    ensemble : Ensemble or None
        The same kernels, if they are learned ones.
    """

    scaler: Scaler
    kernels: tuple[KernelFunction, ...]
    named: NamedKernel
    shares: Array | None
    ensemble: Ensemble | None = None

    @property
    def ridge(self) -> float:
        return float(self.named.ridge)

    @property
    def ridge_factors(self) -> Array:
        """On the ridge, for each kernel. Learned ones keep the ratios of their noises."""
        noises = np.array([getattr(kernel, "noise", 1.0) for kernel in self.kernels])
        return np.asarray(noises / noises.mean())

    @property
    def feature_weights(self) -> Weighted | None:
        return self.named.scaling if isinstance(self.named.scaling, Weighted) else None

    def only(self, index: int) -> "KernelChoice":
        """One of the kernels alone."""
        ensemble = self.ensemble and Ensemble(self.ensemble.kernels[index : index + 1])
        named = self.named
        if len(self.kernels) > 1:
            named = replace(named, ridge=self.ridge * self.ridge_factors[index])
        return KernelChoice(self.scaler, (self.kernels[index],), named, np.ones(1), ensemble)

    def with_ridge(self, ridge: float) -> "KernelChoice":
        return replace(self, named=replace(self.named, ridge=ridge))

    def values(self, landmarks: Rows, positions: Array) -> FeatureMap:
        """The map from a row to the first kernel's values with the landmarks."""
        return kernel_values(self.scaler, self.kernels[0], landmarks, positions)

    def basis(self, landmarks: Rows, positions: Array) -> FeatureMap:
        """The map to orthonormal coordinates in the span of the Nyström landmarks."""
        values = self.values(landmarks, positions)
        return nystroem(values, values(landmarks)).centred_on(landmarks)

    def as_blend(self, shares: Array) -> tuple[Member, ...] | None:
        """What `blend=` takes to use these kernels again."""
        if self.ensemble is None:
            return getattr(self.kernels[0], "members", None)
        pairs = zip(self.kernels, shares.tolist(), strict=True)
        return tuple(Member(kernel, None, None, share) for kernel, share in pairs)


def draw_sample(X: Rows, supervision: Supervision, plan: FitPlan, settings: Settings) -> Sample:
    rows, rng = supervision.sample(plan.sample_rows, settings.rng()), settings.rng()
    sample = take_rows(X, rows)
    supervision = supervision.subset(rows).with_copies(sample)
    positions = supervision.sample(plan.n_landmarks, rng)
    if (given := settings.landmarks) is not None:
        return Sample(sample, supervision, given, positions, given, rng)
    return Sample(sample, supervision, take_rows(sample, positions), positions, sample, rng)


def learn_kernel(
    X: Rows, supervision: Supervision, sample: Sample, plan: FitPlan, settings: Settings
) -> KernelChoice:
    """Settle the kernel and, unless it is left to the caller as None, the ridge."""
    if isinstance(settings.blend, tuple):
        return _given(settings.blend, supervision, sample, plan, settings)
    if plan.n_kernels and isinstance(supervision, Targets):
        return _learned(X, supervision, sample, plan, settings)
    return _named(X, supervision, sample, plan, settings)


def on_landmarks(
    choice: KernelChoice, sample: Sample, settings: Settings
) -> tuple[KernelChoice, FeatureMap]:
    """The kernel for a fit on Nyström landmarks, and its `basis`.

    What the landmarks miss acts as more noise, so a learned ridge rises by the mean of
    k(x, x) - q(x, x), where q is the Nyström approximation. Without that, a small learned noise
    gives the landmarks leverages near 1, and their leave-one-out residuals are wild.
    """
    basis = choice.basis(sample.landmarks, sample.positions)
    if choice.ensemble is None or not is_auto(settings.ridge):
        return choice, basis
    (kernel,) = choice.ensemble.kernels
    some = evenly_spaced(sample.X, _PROBED_ROWS)
    missed = kernel.to(some)(some).diagonal() - squared_norms(replace(basis, offset=None)(some))
    ridge = choice.ridge * (1 + max(float(missed.mean()), 0) / kernel.noise)
    return choice.with_ridge(ridge), basis


def _learned(
    X: Rows, targets: Targets, sample: Sample, plan: FitPlan, settings: Settings
) -> KernelChoice:
    require_choosable(targets)
    columns = type_columns(sample.X, settings.scaling)
    ensemble = learn_ensemble(X, targets, columns, plan, settings.rng())
    ridge = settings.ridge
    if is_auto(ridge):  # it is relative to the rows' total variance, and each kernel's is 1
        weight = plan.n_rows if targets.weights is None else targets.weights.sum()
        noise = np.mean([kernel.noise for kernel in ensemble.kernels])
        ridge = float(noise / max(weight - targets.natural_rank - 1, 1))
    shares = np.ones(1) if len(ensemble.kernels) == 1 else None
    return _of_ensemble(ensemble, shares, ridge, sample, settings)


def _given(
    blend: tuple[Member, ...],
    supervision: Supervision,
    sample: Sample,
    plan: FitPlan,
    settings: Settings,
) -> KernelChoice:
    first, shares = blend[0], np.array([member.share for member in blend])
    if not isinstance(first.kernel, LearnedKernel):
        kernel = BlendedKernel.fitted(blend, sample.reference)
        named = NamedKernel(first.scaling, first.kernel, first.gamma, settings.ridge)
        return KernelChoice(_unscaled(sample.X), (kernel,), named, np.ones(1))
    first.kernel.columns.require_width(plan.n_columns)
    folds = None
    if plan.solver == "exact" and isinstance(supervision, Targets):
        folds = cross_fitting_folds(sample.X, supervision, len(blend) - 1)
    ensemble = Ensemble(tuple(member.kernel for member in blend), folds)
    choice = _of_ensemble(ensemble, shares, settings.ridge, sample, settings)
    return choice if plan.solver == "exact" else choice.only(int(shares.argmax()))


def _of_ensemble(
    ensemble: Ensemble, shares: Array | None, ridge: Any, sample: Sample, settings: Settings
) -> KernelChoice:
    scaling = settings.scaling
    if is_auto(scaling) or isinstance(settings.blend, tuple):
        warped, known = ensemble.kernels[len(ensemble.kernels) > 1 :], sample.supervision
        weighted = feature_weights(warped, sample.X, known) if isinstance(known, Targets) else None
        scaling = weighted or _usual_scaling(sample.X, warped[0])
    some = evenly_spaced(sample.X, _PROBED_ROWS)
    gamma = natural_gamma("rbf", fit_scaler(sample.X, scaling)(some)) / 2
    named = NamedKernel(scaling, "rbf", gamma, ridge)
    return KernelChoice(_unscaled(sample.X), ensemble.kernels, named, shares, ensemble)


def _named(
    X: Rows, supervision: Supervision, sample: Sample, plan: FitPlan, settings: Settings
) -> KernelChoice:
    """Pairs try a few scalings and kernels. Classes and numbers tune only the width and ridge."""
    gamma = 1 / plan.n_columns if settings.gamma is None else settings.gamma
    asked = NamedKernel(settings.scaling, settings.kernel, gamma, settings.ridge)
    is_targets = isinstance(supervision, Targets)
    names = (asked.name,) if not is_auto(asked.name) else ("rbf",) if is_targets else tuple(RADIAL)
    scalings = _scalings(asked, sample.X)
    if isinstance(supervision, Targets) and len(scalings) > 1:
        scalings = (_scaling_for_targets(X, supervision, sample, plan, settings, names[0]),)
    template = Kernel(names[0], 1.0, settings.degree, settings.coef0)
    named = search_kernel(
        asked, template, names, scalings, sample.X, sample.supervision, plan.n_rows, sample.rng
    )
    scaler = fit_scaler(sample.reference, named.scaling, centre=named.name == "linear")
    if named.name == "precomputed":  # whose values must stay a kernel matrix, extreme or not
        scaler = _unscaled(X)
    kernel = replace(template, name=named.name, gamma=named.gamma or 1.0)
    return KernelChoice(scaler, (kernel,), named, np.ones(1))


def _scalings(asked: NamedKernel, X: Rows) -> tuple[Scaling, ...]:
    if not is_auto(asked.scaling):
        return (asked.scaling,)
    if asked.name == "precomputed" or callable(asked.name) or has_unit_rows(X):
        return (None,)
    # Sparse columns usually share a unit that means something, as in counts of words.
    return ("range", None) if sparse.issparse(X) else _SCALINGS_FOR_PAIRS


def _scaling_for_targets(
    X: Rows, targets: Targets, sample: Sample, plan: FitPlan, settings: Settings, name: Any
) -> Scaling:
    """A radial kernel whose width is free takes the feature weights of a learned kernel."""
    is_one_unit = shares_a_unit(sample.X)
    if name in RADIAL and is_auto(settings.gamma) and not is_one_unit:
        one = replace(plan, n_kernels=1, has_plain_kernel=False)
        return _learned(X, targets, sample, one, settings).feature_weights or "soft"
    return "range" if is_one_unit else "soft"


def _usual_scaling(X: Rows, kernel: LearnedKernel) -> Scaling:
    """The scaling by name, for a kernel that has no weights for separate columns."""
    if kernel.columns.is_one_vector and not has_mixed_units(X):
        return None
    return "range" if sparse.issparse(X) else "soft"


def _unscaled(X: Rows) -> Scaler:
    return Scaler(np.ones(X.shape[1]), None if sparse.issparse(X) else np.zeros(X.shape[1]))
