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
    VECTOR_SCHEDULE,
    FitPlan,
)
from nearkin.metric.core.training_set import Targets, held_out_groups
from nearkin.metric.supervision.classes import Classes
from nearkin.numerics.arrays import Array, Rows, capped, reciprocal, turns
from nearkin.numerics.learned.columns import TypedColumns
from nearkin.numerics.learned.descent import Examples, descend
from nearkin.numerics.learned.kernel import LearnedKernel
from nearkin.numerics.sampling import deal_folds
from nearkin.numerics.scaling import Scaling, Weighted, fit_scaler
from nearkin.numerics.spheres import block_numbers
from nearkin.runtime.threads import serial_blas, thread_map
from nearkin.tables.units import has_mixed_units, has_unit_rows, shares_a_unit

_MOST_CLASSES = 256  # among more, a batch would hold few rows of one class
_WEIGHING_ROWS = 600  # for feature weights: three quarters are fitted, and the rest shuffled


class Ensemble(NamedTuple):
    """Learned kernels. Of several, the first is the plain one, and the others have warps.

    If those are cross-fitted, `folds` gives each row's fold. Warped kernel i has not seen fold i.
    """

    kernels: tuple[LearnedKernel, ...]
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
    folds = cross_fitting_folds(X, targets, plan.n_kernels)
    rows = _learning_rows(targets, plan, rng)
    X, targets = take_rows(X, rows), targets.subset(rows)
    examples = _examples(X, targets, columns)
    # A row that is repeated far more often than the others would fill every batch.
    sizes = np.bincount(examples.groups)
    is_kept = turns(examples.groups) < capped(sizes[sizes > 0]).max()
    kept = np.flatnonzero(is_kept)
    if columns.n_columns <= 1 and not len(columns.numbers):  # there is nothing to warp or weigh
        with serial_blas():
            return Ensemble((descend(columns, examples.take(kept), VECTOR_SCHEDULE, rng),))

    parts = [kept]
    if folds is not None:
        parts = [np.flatnonzero(is_kept & (folds[rows] != fold)) for fold in range(plan.n_kernels)]
    jobs = [(columns, examples.take(part), plan.schedule) for part in parts]
    if plan.has_plain_kernel:
        plain = TypedColumns.one_vector(X, None) if shares_a_unit(X) else columns
        jobs.insert(0, (plain, _examples(X, targets, plain).take(kept), PLAIN_SCHEDULE))
    seeds = rng.integers(2**31, size=len(jobs))

    def learn(job: int) -> LearnedKernel:
        return descend(*jobs[job], np.random.default_rng(seeds[job]))

    with serial_blas():
        kernels = thread_map(learn, range(len(jobs)), "Learning the kernel" if jobs[1:] else None)
    return Ensemble(tuple(kernels), folds)


def cross_fitting_folds(X: Rows, targets: Targets, n_kernels: int) -> Array | None:
    """Each row's fold, or None if there is one warped kernel, or too few groups to split.

    They follow from the data alone, so that a fit with the `blend_` of another finds the same.
    """
    groups = held_out_groups(X, targets) if n_kernels > 1 else None
    if n_kernels < 2 or (X.shape[0] if groups is None else len(np.unique(groups))) < 2 * FOLDS:
        return None
    strata = targets.codes if isinstance(targets, Classes) else np.zeros(X.shape[0], np.intp)
    return deal_folds(strata, FOLDS, np.random.default_rng(0), groups)


def feature_weights(
    kernels: tuple[LearnedKernel, ...], sample: Rows, targets: Targets
) -> Weighted | None:
    """A scaling under which a column's spread is its effect on the predictions of these kernels.

    The columns of a block share one weight. None if all columns are one vector.
    """
    columns = kernels[0].columns
    if not columns.n_columns or columns.is_one_vector:
        return None
    rng = np.random.default_rng(0)
    rows = rng.permutation(targets.sample(_WEIGHING_ROWS, rng))
    known, new = np.sort(rows[len(rows) // 4 :]), rows[: max(len(rows) // 4, 2)]
    X, Y = sample[known], targets.subset(known).targets()
    with serial_blas():
        effects = thread_map(lambda kernel: kernel.importances(X, Y, sample[new]), kernels)
    variances = fit_scaler(sample, "soft")(sample).var(axis=0)
    blocks, firsts = block_numbers(sample), [span.start for span in columns.spans]
    squares = np.bincount(blocks[firsts], np.mean(effects, axis=0) ** 2, blocks[-1] + 1)
    weights = np.sqrt(squares * reciprocal(np.bincount(blocks, variances)))[blocks]
    return Weighted("soft", tuple((weights / weights.max()).tolist())) if weights.any() else None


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
