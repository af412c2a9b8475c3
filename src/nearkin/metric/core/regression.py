"""The supervised fit from top to bottom. docs/architecture.md has the picture."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from nearkin.inputs.lazy import take_rows
from nearkin.metric.core.dates import DateBlock, find_dates
from nearkin.metric.core.exact import solve_exactly
from nearkin.metric.core.fit import KernelRidgeFit
from nearkin.metric.core.kernel_choice import (
    KernelChoice,
    Sample,
    draw_sample,
    learn_kernel,
    on_landmarks,
)
from nearkin.metric.core.label_errors import label_errors
from nearkin.metric.core.nystroem import solve_on_landmarks
from nearkin.metric.core.plan import FitPlan, plan_fit
from nearkin.metric.core.settings import Settings
from nearkin.metric.core.training_set import Targets
from nearkin.metric.core.trend import Trend, steady_trend
from nearkin.metric.doubt.labels import LabelErrors
from nearkin.metric.doubt.noise import trusted
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.numbers import Numbers
from nearkin.numerics.arrays import Array, Rows
from nearkin.runtime.progress import announce

_DATED_ROWS = 5000  # the sample in which dates and trends are looked for
_LEAST_SPREAD = 1e-6  # of targets of unit variance, which a trend may explain to the last digit


@dataclass(frozen=True)
class RegressionResult:
    """A fit, with the plan and the sample behind it.

    `label_errors` are there if they were sought among classes. The fit
    `is_robust` if it has weighed the rows by them. If there is a `trend`, the fit's targets are
    what it leaves of the given ones, divided by their `spreads`.
    """

    fit: KernelRidgeFit
    plan: FitPlan
    sample: Sample
    label_errors: LabelErrors | None = None
    is_robust: bool = False
    dates: tuple[DateBlock, ...] = ()
    trend: Trend | None = None
    spreads: Array | float = 1.0


def regress_in_time(X: Rows, targets: Targets, settings: Settings) -> RegressionResult:
    """`regress`, for a predictor: find the dates, and take any steady trend out of numbers."""
    rows = targets.sample(_DATED_ROWS, settings.rng())
    sample = take_rows(X, rows)
    dates = () if settings.kernel == "precomputed" else tuple(find_dates(X, sample))
    trend = None
    if dates and isinstance(targets, Numbers):
        trend = steady_trend(sample, targets.subset(rows), dates)
    if trend is None or not isinstance(targets, Numbers):
        return replace(regress(X, targets, settings), dates=dates)
    rest = targets.values - trend(X)
    spreads = np.maximum(rest.std(axis=0), _LEAST_SPREAD)
    result = regress(X, replace(targets, values=rest / spreads), settings)
    return replace(result, dates=dates, trend=trend, spreads=spreads)


def regress(X: Rows, targets: Targets, settings: Settings) -> RegressionResult:
    """Plan, learn the kernel and solve. If many labels look wrong, weigh them down and repeat."""
    plan = plan_fit(X, targets, settings, is_regression=True, in_parts=False)
    if settings.verbose:
        announce(str(plan))
    result = _learn_and_solve(X, targets, plan, settings)
    if not (settings.robust and isinstance(targets, Classes)):
        return result

    errors = label_errors(result.fit)
    if not (errors.is_noisy and settings.acts_on_label_errors):
        return replace(result, label_errors=errors)
    del result  # whose matrices are as large as the next fit's
    targets = replace(targets, weights=trusted(targets.weights, errors.doubts))
    # Keep the first fit's probabilities. The second fit's weights depend on each row's label, so
    # computing them again would leak it.
    return replace(
        _learn_and_solve(X, targets, plan, settings), label_errors=errors, is_robust=True
    )


def _learn_and_solve(
    X: Rows, targets: Targets, plan: FitPlan, settings: Settings
) -> RegressionResult:
    sample = draw_sample(X, targets, plan, settings)
    kernel = learn_kernel(X, targets, sample, plan, settings)
    return RegressionResult(solve(X, targets, kernel, sample, plan.solver, settings), plan, sample)


def solve(
    X: Rows, targets: Targets, kernel: KernelChoice, sample: Sample, solver: str, settings: Settings
) -> KernelRidgeFit:
    """An indefinite kernel has no exact solve. The landmarks' basis keeps its positive part."""
    if solver == "exact":
        with suppress(np.linalg.LinAlgError):
            return solve_exactly(sample.X, targets, kernel)
        kernel = kernel.only(0)
    kernel, basis = on_landmarks(kernel, sample, settings)
    return solve_on_landmarks(
        X, targets, kernel, basis, sample.landmarks, settings.rng(), iterate=solver == "iterative"
    )
