"""Every choice of a kernel fit that depends on the size of the data.

Each quantity changes gradually with the rows, and where the method changes, the two sides do about
the same work. So neither accuracy nor time has a step.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearkin.inputs.validation import is_auto
from nearkin.metric.core.settings import Settings
from nearkin.metric.core.training_set import MERGED_ROWS
from nearkin.metric.supervision.protocol import Supervision
from nearkin.numerics.arrays import Rows
from nearkin.numerics.learned.descent import Schedule
from nearkin.runtime.memory import require_memory

FOLDS = 4
"""A cross-fitted kernel is learned without one of this many parts of the rows."""

PLAIN_SCHEDULE = Schedule(steps=30, batch_rows=256, freedom=0.0)
"""The plain kernel has eight parameters, which settle quickly."""

VECTOR_SCHEDULE = Schedule(steps=30, batch_rows=512, freedom=0.0)
"""So has the one kernel on a vector, such as an embedding, which can afford larger batches."""

PRECONDITIONER_ROWS = 12
"""For each landmark: the sample whose Gram matrix starts the iterative solver."""

MOST_COLUMNS_IN_ONE_UNIT = 100
MOST_SEPARATE_COLUMNS = 2000
"""More columns than these count as one vector: they would cost much time, and overfit."""

_SAMPLE_ROWS = 10_000  # for scalings, landmarks and searches
_LEARNING_ROWS, _LEARNING_CELLS = 50_000, 1 << 24  # from which the batches are drawn

_EXACT_ROWS = 8000  # a matrix of half a gigabyte, solved in a few seconds
_FULL_ENSEMBLE_ROWS = 3000  # beyond which the members thin out, to keep the work of the solves
_MOST_LANDMARKS = 3000  # which at `_EXACT_ROWS` take about as long as the exact solve
_THINNING_ROWS = 16_000  # beyond which the landmarks thin out, to keep the work of the sums
_USUAL_LANDMARKS, _FEWEST_LANDMARKS = 2000, 256
_MOST_CLASS_SUMS = 1 << 24  # numbers in the classes' means on the landmarks: 134 MB
_NEIGHBORS = 32  # with half as many landmarks. Twice as many gain under 1%, in four times the time
_MOST_KEPT_CELLS = 1 << 26  # the correction keeps all rows and their coordinates: 1 GB at most

# The iterative solver's cost, in multiplications.
_USUAL_PASSES, _COST_OF_EXP, _WORTH_ITERATING = 4, 30, 0.4


@dataclass(frozen=True)
class FitPlan:
    """How a fit will go.

    Attributes
    ----------
    sample_rows, learning_rows : int
        The sizes of the sample for scalings and landmarks, and of that for learning the kernel.
    n_kernels : int
        Learned kernels with a warp for each column. If there are several, they are cross-fitted.
    has_plain_kernel : bool
        Whether one with only global parameters joins them.
    solver : "exact", "direct" or "iterative"
        The last two work on Nyström landmarks.
    n_neighbors : int
        On which a predictor corrects a fit on landmarks, or 0.
    calibration_rows : int
        The rows whose corrected leave-one-out predictions calibrate a predictor.
    """

    n_rows: int
    n_columns: int
    sample_rows: int
    learning_rows: int
    n_kernels: int
    has_plain_kernel: bool
    schedule: Schedule
    n_landmarks: int
    solver: str
    n_neighbors: int
    calibration_rows: int

    def __str__(self) -> str:
        kernel = "named or given"
        if self.n_kernels:
            kernel = (
                f"{self.n_kernels} learned{', cross-fitted' * (self.n_kernels > 1)}"
                f"{', and a plain one' * self.has_plain_kernel}; {self.schedule.steps} steps on "
                f"batches of {min(self.schedule.batch_rows, self.n_rows):,} "
                f"from {self.learning_rows:,} rows"
            )
        solve = f"{self.solver}, on {self.n_landmarks:,} Nyström landmarks"
        lines = [
            f"Plan for {self.n_rows:,} rows of {self.n_columns:,} features",
            f"kernel: {kernel}",
            f"solve: {'exact' if self.solver == 'exact' else solve}",
        ]
        if self.n_neighbors:
            lines.append(f"predictions: corrected on each row's {self.n_neighbors} nearest rows")
        return "\n  ".join(lines)


def plan_fit(
    X: Rows, supervision: Supervision, settings: Settings, *, is_regression: bool, in_parts: bool
) -> FitPlan:
    """Plan a fit on the rows X, of which only the shape and the format count.

    Unless it `is_regression`, the fit takes eigenvectors of scatter matrices on the landmarks. One
    that is `in_parts` must keep sums to which more rows can be added.
    """
    (n, d), rank = X.shape, supervision.natural_rank
    may_be_exact = is_regression and not in_parts and settings.landmarks is None
    m = _count_landmarks(n, supervision, settings, is_regression, may_be_exact)
    is_exact = may_be_exact and m == n
    n_cells = (1.2 if is_exact else 10) * m * m
    require_memory(n_cells, f"A fit on {m:,} landmarks", "Lower n_landmarks.")

    members = 1
    if is_exact and is_auto(settings.n_landmarks):
        members = int(np.clip((FOLDS + 1) * (_FULL_ENSEMBLE_ROWS / n) ** 3, 1, FOLDS + 1))
    solver = "exact" if is_exact else "direct"
    if is_regression and not (is_exact or in_parts or sparse.issparse(X)):
        pays = is_auto(settings.solver) and _iterating_pays(n, d, m, (rank or 0) + 1)
        solver = "iterative" if pays or settings.solver == "iterative" else "direct"
    has_columns = settings.kernel != "precomputed"
    can_keep_rows = (X.nnz if sparse.issparse(X) else n * d) <= _MOST_KEPT_CELLS
    learns = settings.learns_kernel and rank is not None
    return FitPlan(
        n_rows=n,
        n_columns=d,
        sample_rows=min(n, max(_SAMPLE_ROWS, m)) if has_columns else n,
        learning_rows=min(n, _LEARNING_ROWS, max(_LEARNING_CELLS // d, _SAMPLE_ROWS)),
        n_kernels=max(members - 1, 1) if learns else 0,
        has_plain_kernel=learns and members > 1,
        schedule=_schedule(n),
        n_landmarks=m,
        solver=solver,
        n_neighbors=_NEIGHBORS if is_regression and m < n and has_columns and can_keep_rows else 0,
        calibration_rows=min(n, MERGED_ROWS),
    )


def _count_landmarks(
    n: int, supervision: Supervision, settings: Settings, is_regression: bool, may_be_exact: bool
) -> int:
    if settings.landmarks is not None:
        return int(settings.landmarks.shape[0])
    if not is_auto(settings.n_landmarks):
        return min(n, int(settings.n_landmarks))
    if not is_regression:
        room = max(_MOST_CLASS_SUMS // (supervision.natural_rank or 1), _FEWEST_LANDMARKS)
        return min(n, _USUAL_LANDMARKS, room)
    if may_be_exact and n <= _EXACT_ROWS:
        return n
    same_work = _MOST_LANDMARKS * (_THINNING_ROWS / n) ** 0.5  # of rows times landmarks squared
    return min(n, int(np.clip(same_work, _USUAL_LANDMARKS, _MOST_LANDMARKS)))


def _schedule(n: int) -> Schedule:
    """More rows repay more steps on larger batches, and can bear freer warps."""

    def between(small: float, large: float, most_rows: int) -> float:
        return float(np.interp(np.log(n), np.log([2000, most_rows]), [small, large]))

    return Schedule(
        steps=round(between(50, 140, 10_000)),
        batch_rows=round(between(256, 448, 5000)),
        freedom=between(0.6, 1.0, 4000),
    )


def _iterating_pays(n: int, d: int, m: int, n_outputs: int) -> bool:
    """Whether the sample and the passes take clearly fewer operations than the Gram matrix."""
    a_value = d + _COST_OF_EXP
    direct_row = m / 2 + a_value
    iterative_row = _USUAL_PASSES * (a_value + 2 * n_outputs) / 2  # single precision costs half
    iterative = PRECONDITIONER_ROWS * m * direct_row + n * iterative_row
    return iterative < _WORTH_ITERATING * n * direct_row
