"""How KGMML chooses its "auto" parameters, from the training rows alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.inputs.validation import is_auto
from nearkin.metric.supervision.objectives import held_out_losses
from nearkin.metric.supervision.protocol import Supervision
from nearkin.metric.tuning.column_weights import weigher
from nearkin.metric.tuning.grids import (
    LOW_RANK_STEPS,
    RIDGES,
    STEPS,
    lowest,
    options,
    require_choosable,
    width_options,
)
from nearkin.metric.tuning.kernel_search import KernelSearch, first_point
from nearkin.numerics.arrays import Rows
from nearkin.numerics.kernels.features import kernel_values, nystroem
from nearkin.numerics.kernels.functions import RADIAL, Kernel, has_gamma
from nearkin.numerics.linalg.metrics import full_rank_maps, low_rank_maps
from nearkin.numerics.scaling import Scaling, Weighted, fit_scaler
from nearkin.tables.units import has_unit_rows, shares_a_unit

_DENSE_SCALINGS = ("soft", "range", "quantile")
_WORTH_LEARNING = 0.96
_MOST_RANK_FROM_PAIRS = 64
_VALIDATION_LANDMARKS = 800


@dataclass(frozen=True)
class KernelParameters:
    """KGMML's settings. `rank` is None at full rank, and a field is "auto" until it is chosen."""

    scaling: Any
    kernel: Any
    gamma: Any
    ridge: Any
    t: Any
    rank: Any
    degree: int
    coef0: float
    blend: Any = None
    loss_share: float = 0.5
    """The best kernel's loss over that of guessing, where that is known."""
    weighted: Weighted | None = None
    """The best scaling with learned weights for the columns, even if another was chosen."""

    @property
    def beats_guessing(self) -> bool:
        return self.loss_share < _WORTH_LEARNING

    def as_kernel(self) -> Kernel:
        gamma = self.gamma if has_gamma(self.kernel) else 1.0
        return Kernel(self.kernel, gamma, self.degree, self.coef0)


def tune_kernel(
    asked: KernelParameters, X: Rows, supervision: Supervision, n: int, rng: np.random.Generator
) -> KernelParameters:
    """Choose what is "auto" on X, a sample of n training rows.

    Where the supervision has a natural rank, the low-rank form needs only the kernel search: t
    matters too little there to be told from noise. Other forms then validate their ridge, rank
    and t with the kernel that the search found.
    """
    if supervision.natural_rank is not None and asked.rank is not None:
        t = LOW_RANK_STEPS[0] if is_auto(asked.t) else asked.t
        return _choose_kernel(replace(asked, t=t), X, supervision, n, rng)
    with_kernel = replace(_choose_kernel(asked, X, supervision, n, rng, False), ridge=asked.ridge)
    return _choose_geometry(with_kernel, X, supervision, rng)


def _scalings(asked: KernelParameters, X: Rows) -> tuple[Scaling, ...]:
    if not is_auto(asked.scaling):
        return (asked.scaling,)
    if asked.kernel == "precomputed" or callable(asked.kernel) or has_unit_rows(X):
        return (None,)
    # Sparse columns usually share a unit that means something, as in counts of words.
    return ("range", None) if sparse.issparse(X) else _DENSE_SCALINGS


def _choose_kernel(
    asked: KernelParameters,
    X: Rows,
    supervision: Supervision,
    n: int,
    rng: np.random.Generator,
    needs_ridge: bool = True,
) -> KernelParameters:
    scalings, names = _scalings(asked, X), options(asked.kernel, tuple(RADIAL))
    may_blend, asked = is_auto(asked.blend), replace(asked, blend=None)
    free_width = is_auto(asked.gamma) and has_gamma(names[0])
    kernel_is_given = len(scalings) == len(names) == 1 and not free_width
    if kernel_is_given and not (needs_ridge and is_auto(asked.ridge)):
        return replace(asked, scaling=scalings[0])
    require_choosable(supervision)

    objective = supervision.objective(n, rng)
    rows = objective.rows
    tuning = X[rows][:, rows] if asked.kernel == "precomputed" else X[rows]
    reference = tuning if asked.kernel == "precomputed" else X
    gamma = 1.0 if is_auto(asked.gamma) or asked.gamma is None else asked.gamma
    template = replace(asked, kernel=names[0], gamma=gamma).as_kernel()

    # A ridge is relative to the trace, which grows with the rows. The penalty itself should not.
    growth = n / len(rows)
    free_ridge = is_auto(asked.ridge) or not needs_ridge
    fixed_ridge = 0.0 if free_ridge else max(asked.ridge * growth, 1e-9)
    search = KernelSearch(tuning, reference, objective, template, fixed_ridge)
    starts = [first_point(scalings[0], name, free_width, free_ridge) for name in names]
    is_regression = objective.regress is not None and names[0] in RADIAL and free_width
    can_weigh = is_regression and scalings == _DENSE_SCALINGS and not shares_a_unit(X)
    points = search.candidates(
        starts, scalings, weigher(X, supervision, rng) if can_weigh else None
    )
    best = search.best(points)
    ridge = search.ridge(best) / growth if free_ridge else asked.ridge
    gamma = search.kernel(best).gamma
    chosen = replace(asked, scaling=best.scaling, kernel=best.kernel, gamma=gamma, ridge=ridge)
    if objective.regress is not None:
        chosen = replace(chosen, loss_share=search.loss(best) / max(objective.guessing, 1e-300))
    by_loss = (point.scaling for point in sorted(points, key=search.loss) if chosen.beats_guessing)
    weighted = next((each for each in by_loss if isinstance(each, Weighted)), None)
    chosen = replace(chosen, weighted=weighted)
    if not (may_blend and is_regression and search.loss(best) < np.inf):
        return chosen
    members, ridge = search.blend(points)
    ridge = ridge / growth if free_ridge else asked.ridge
    return replace(chosen, blend=members, ridge=ridge) if len(members) > 1 else chosen


def _choose_geometry(
    asked: KernelParameters, X: Rows, supervision: Supervision, rng: np.random.Generator
) -> KernelParameters:
    if not any(map(is_auto, (asked.ridge, asked.t, asked.rank))):
        return asked
    require_choosable(supervision)
    rows = supervision.sample(supervision.validation_size, rng)
    supervision = supervision.subset(rows)
    landmarks = rows[supervision.sample(_VALIDATION_LANDMARKS, rng)]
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
