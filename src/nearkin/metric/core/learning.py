"""Learning the plan's kernels from classes or numbers."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearkin.inputs.lazy import take_rows
from nearkin.inputs.validation import is_auto
from nearkin.metric.core.plan import (
    FOLDS,
    MOST_COLUMNS_IN_ONE_UNIT,
    MOST_SEPARATE_COLUMNS,
    PLAIN_SCHEDULE,
    FitPlan,
)
from nearkin.metric.core.training_set import Targets, held_out_groups
from nearkin.metric.supervision.classes import Classes
from nearkin.numerics.arrays import Array, Rows, capped, evenly_spaced, reciprocal
from nearkin.numerics.learned.columns import TypedColumns
from nearkin.numerics.learned.descent import Examples, Schedule, descend
from nearkin.numerics.learned.kernel import LearnedKernel
from nearkin.numerics.sampling import deal_folds
from nearkin.numerics.scaling import Scaling, Weighted, fit_scaler
from nearkin.runtime.threads import serial_blas, thread_map
from nearkin.tables.units import has_mixed_units, has_unit_rows, shares_a_unit

_MOST_CLASSES = 256  # among more, a batch would hold few rows of one class
_WEIGHING_ROWS = 2000


class Ensemble(NamedTuple):
    """Learned kernels, of which the first is the plain one if it `has_plain`.

    If they are cross-fitted, `folds` gives each row's fold. Warped kernel i has not seen fold i.
    """

    kernels: tuple[LearnedKernel, ...]
    has_plain: bool = False
    folds: Array | None = None


def type_columns(sample: Rows, scaling: Scaling) -> TypedColumns:
    """Separate columns each get a warp. Those that are one measurement count as one vector."""
    if not is_auto(scaling):
        return TypedColumns.one_vector(sample, scaling)
    if sparse.issparse(sample):
        return TypedColumns.one_vector(sample, "range" if has_mixed_units(sample) else None)
    is_wide = sample.shape[1] > MOST_COLUMNS_IN_ONE_UNIT
    if (is_wide and shares_a_unit(sample)) or has_unit_rows(sample):
        columns = TypedColumns.fit(sample)  # one category's indicators have unit length too
        return columns if columns.categories else TypedColumns.one_vector(sample, None)
    columns = TypedColumns.fit(sample)
    is_huge = columns.n_columns > MOST_SEPARATE_COLUMNS
    return TypedColumns.one_vector(sample, "soft") if is_huge else columns


def learn_ensemble(
    X: Rows, targets: Targets, columns: TypedColumns, plan: FitPlan, rng: np.random.Generator
) -> Ensemble:
    """Learn the plan's kernels, side by side.

    A kernel with hundreds of parameters overfits a small table, so that its leave-one-out
    predictions look too good. Cross-fitting leaves each row one kernel that has not seen it.
    """
    rows = _learning_rows(targets, plan, rng)
    X, targets = take_rows(X, rows), targets.subset(rows)
    examples = _examples(X, targets, columns)
    if columns.n_columns <= 1 and not len(columns.numbers):  # there is nothing to warp or weigh
        schedule = Schedule(plan.schedule.steps, plan.schedule.batch_rows, 0.0)
        with serial_blas():
            return Ensemble((descend(columns, examples, schedule, rng),))

    jobs, folds = [(columns, examples, plan.schedule)], None
    if plan.n_kernels > 1 and len(np.unique(examples.groups)) >= 2 * FOLDS:
        strata = examples.targets.argmax(axis=1) * examples.is_classes
        own = deal_folds(strata, FOLDS, rng, examples.groups)
        parts = (examples.take(np.flatnonzero(own != fold)) for fold in range(plan.n_kernels))
        jobs, folds = [(columns, part, plan.schedule) for part in parts], np.full(plan.n_rows, -1)
        folds[rows] = own
    if plan.has_plain_kernel:
        plain = TypedColumns.one_vector(X, None) if shares_a_unit(X) else columns
        jobs.insert(0, (plain, _examples(X, targets, plain), PLAIN_SCHEDULE))
    seeds = rng.integers(2**31, size=len(jobs))

    def learn(job: int) -> LearnedKernel:
        return descend(*jobs[job], np.random.default_rng(seeds[job]))

    with serial_blas():
        kernels = thread_map(learn, range(len(jobs)), "Learning the kernel" if jobs[1:] else None)
    return Ensemble(tuple(kernels), plan.has_plain_kernel, folds)


def feature_weights(kernels: tuple[LearnedKernel, ...], sample: Rows) -> Weighted | None:
    """A scaling under which each column counts as much as it does in these kernels.

    A column's spread becomes its share of the kernel's variance. That is the square of its
    relative slope, which the prior keeps well above 0 even if the column is useless. None if all
    columns are one vector.
    """
    spans = kernels[0].columns.spans
    if sparse.issparse(sample) or not spans or spans == [slice(0, sample.shape[1])]:
        return None
    some = evenly_spaced(sample, _WEIGHING_ROWS)
    shares = np.mean([kernel.column_shares(some) for kernel in kernels], axis=0)
    variances = fit_scaler(sample, "soft")(sample).var(axis=0)
    weights = np.zeros(sample.shape[1])
    for span, share in zip(spans, shares, strict=True):
        weights[span] = share * reciprocal(np.sqrt(variances[span].sum(keepdims=True)))
    return Weighted("soft", tuple((weights / (weights.max() or 1)).tolist()))


def _learning_rows(targets: Targets, plan: FitPlan, rng: np.random.Generator) -> Array:
    if isinstance(targets, Classes) and targets.n_classes > _MOST_CLASSES:
        return targets.sample_among(np.arange(plan.n_rows), plan.learning_rows, _MOST_CLASSES, rng)
    return targets.sample(plan.learning_rows, rng)


def _examples(X: Rows, targets: Targets, columns: TypedColumns) -> Examples:
    """The weights are scaled as the solve will have them, but no one row may stand for all."""
    n, groups, rows = X.shape[0], held_out_groups(X, targets), columns.encode(X)
    return Examples(
        rows._replace(vectors=tuple(vector.astype(np.float32) for vector in rows.vectors)),
        targets.targets().astype(np.float32),
        np.ones(n) if targets.weights is None else capped(targets.weights),
        np.arange(n) if groups is None else groups,
        isinstance(targets, Classes),
    )
