"""How KGMML settles its "auto" parameters, from the training rows alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.metric.closed_form import require_choosable
from nearkin.metric.holdout import (
    LOW_RANK_STEPS,
    RIDGES,
    STEPS,
    full_rank_maps,
    held_out_losses,
    low_rank_maps,
    lowest,
    options,
    width_options,
)
from nearkin.metric.search import KernelSearch, first_setting, held_out_pairs, leave_one_out
from nearkin.metric.supervision import Labels, Supervision
from nearkin.numerics.arrays import Rows
from nearkin.numerics.features import kernel_values, nystroem
from nearkin.numerics.kernels import RADIAL, Kernel, has_gamma
from nearkin.numerics.scaling import SCALINGS, Scaling, fit_scaler
from nearkin.validation import is_auto

MOST_DISCRIMINANTS = 224

_MOST_RANK_FROM_PAIRS = 64
_VALIDATION_ROWS = 800
_VALIDATION_ROWS_FOR_PAIRS = 3000


@dataclass(frozen=True)
class Choice:
    """KGMML's settings. `rank` is None at full rank, and a field is "auto" until it is settled."""

    scaling: Any
    kernel: Any
    gamma: Any
    ridge: Any
    t: Any
    rank: Any
    degree: int
    coef0: float

    def as_kernel(self) -> Kernel:
        gamma = self.gamma if has_gamma(self.kernel) else 1.0
        return Kernel(self.kernel, gamma, self.degree, self.coef0)


def settle(
    asked: Choice, X: Rows, supervision: Supervision, n: int, rng: np.random.Generator
) -> Choice:
    """Choose what is "auto" on X, a sample of n training rows.

    The low-rank form from labels needs only the kernel search: its rank follows from the classes,
    and t matters too little there to be told from noise. Other forms then validate their ridge,
    rank and t with the kernel that the search found.
    """
    from_labels = isinstance(supervision, Labels)
    if from_labels and asked.rank is not None:
        t = LOW_RANK_STEPS[0] if is_auto(asked.t) else asked.t
        rank = MOST_DISCRIMINANTS if is_auto(asked.rank) else asked.rank
        return _choose_kernel(replace(asked, t=t, rank=rank), X, supervision, n, rng)
    with_kernel = replace(_choose_kernel(asked, X, supervision, n, rng, False), ridge=asked.ridge)
    return _choose_geometry(with_kernel, X, supervision, rng)


def _scalings(asked: Choice, X: Rows) -> tuple[Scaling, ...]:
    if not is_auto(asked.scaling):
        return (asked.scaling,)
    if asked.kernel == "precomputed" or callable(asked.kernel):
        return (None,)
    # Sparse columns usually share a unit that means something, as in TF-IDF.
    return ("range", None) if sparse.issparse(X) else SCALINGS


def _choose_kernel(
    asked: Choice,
    X: Rows,
    supervision: Supervision,
    n: int,
    rng: np.random.Generator,
    needs_ridge: bool = True,
) -> Choice:
    scalings, names = _scalings(asked, X), options(asked.kernel, tuple(RADIAL))
    free_width = is_auto(asked.gamma) and has_gamma(names[0])
    kernel_is_given = len(scalings) == len(names) == 1 and not free_width
    if kernel_is_given and not (needs_ridge and is_auto(asked.ridge)):
        return replace(asked, scaling=scalings[0])
    require_choosable(supervision)

    if isinstance(supervision, Labels):
        rows = supervision.sample(int(np.clip(n // 4, 1000, 2000)), rng)
        objective = leave_one_out(supervision.subset(rows))
    else:
        rows = supervision.sample(_VALIDATION_ROWS_FOR_PAIRS, rng)
        objective = held_out_pairs(supervision.subset(rows), rng)
    tuning = X[rows][:, rows] if asked.kernel == "precomputed" else X[rows]
    reference = tuning if asked.kernel == "precomputed" else X
    gamma = 1.0 if is_auto(asked.gamma) or asked.gamma is None else asked.gamma
    template = replace(asked, kernel=names[0], gamma=gamma).as_kernel()

    # A ridge is relative to the trace, which grows with the rows. The penalty itself should not.
    growth = n / len(rows)
    free_ridge = is_auto(asked.ridge) or not needs_ridge
    fixed_ridge = 0.0 if free_ridge else max(asked.ridge * growth, 1e-9)
    search = KernelSearch(tuning, reference, objective, template, fixed_ridge)
    starts = [first_setting(scalings[0], name, free_width, free_ridge) for name in names]
    best = search.best(starts, scalings)
    can_weigh = isinstance(supervision, Labels) and best.kernel in RADIAL and X.shape[1] > 1
    if can_weigh and free_width and scalings == SCALINGS:
        best = search.with_column_weights(best)
    ridge = search.ridge(best) / growth if free_ridge else asked.ridge
    gamma = search.kernel(best).gamma
    return replace(asked, scaling=best.scaling, kernel=best.kernel, gamma=gamma, ridge=ridge)


def _choose_geometry(
    asked: Choice, X: Rows, supervision: Supervision, rng: np.random.Generator
) -> Choice:
    if not any(map(is_auto, (asked.ridge, asked.t, asked.rank))):
        return asked
    require_choosable(supervision)
    size = _VALIDATION_ROWS if isinstance(supervision, Labels) else _VALIDATION_ROWS_FOR_PAIRS
    rows = supervision.sample(size, rng)
    supervision = supervision.subset(rows)
    landmarks = rows[supervision.sample(_VALIDATION_ROWS, rng)]
    values = kernel_values(fit_scaler(X, asked.scaling), asked.as_kernel(), X[landmarks], landmarks)
    F = nystroem(values, values(X[landmarks]))(X[rows])

    ridges = options(asked.ridge, RIDGES)
    steps = options(asked.t, STEPS if asked.rank is None else LOW_RANK_STEPS)
    if asked.rank is None:
        losses = held_out_losses(F, supervision, full_rank_maps(ridges, steps), rng)
        ridge, t = lowest(losses, (ridges[0], steps[0]))
        return replace(asked, ridge=ridge, t=t)
    ranks = width_options(asked.rank, F.shape[1], _MOST_RANK_FROM_PAIRS)
    by_rank = held_out_losses(F, supervision, low_rank_maps(ridges, ranks, steps), rng)
    ridge, rank, t = lowest(by_rank, (ridges[0], ranks[0], steps[0]))
    return replace(asked, ridge=ridge, rank=rank, t=t)
