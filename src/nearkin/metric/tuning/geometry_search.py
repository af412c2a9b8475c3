"""Validating the ridge, the rank and t, for the forms of KGMML that are no regression."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.inputs.validation import is_auto
from nearkin.metric.supervision.objectives import held_out_losses
from nearkin.metric.supervision.protocol import Supervision
from nearkin.metric.tuning.grids import (
    LOW_RANK_STEPS,
    RIDGES,
    STEPS,
    lowest,
    options,
    require_choosable,
    width_options,
)
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap, nystroem
from nearkin.numerics.linalg.metrics import full_rank_maps, low_rank_maps

_MOST_RANK_FROM_PAIRS = 64
_VALIDATION_LANDMARKS = 800


def search_geometry(
    values_with: Callable[[Rows, Array], FeatureMap],
    X: Rows,
    supervision: Supervision,
    rng: np.random.Generator,
    *,
    ridge: Any,
    rank: Any,
    t: Any,
) -> tuple[float, Any, float]:
    """The ridge, the rank (None at full rank) and t, with each "auto" chosen on held-out rows of X.

    `values_with` gives the map to the kernel's values with some rows of X, at their positions.
    """
    if not any(map(is_auto, (ridge, t, rank))):
        return ridge, rank, t
    require_choosable(supervision)
    rows = supervision.sample(supervision.validation_size, rng)
    supervision = supervision.subset(rows)
    landmarks = rows[supervision.sample(_VALIDATION_LANDMARKS, rng)]
    values = values_with(X[landmarks], landmarks)
    F = nystroem(values, values(X[landmarks]))(X[rows])

    ridges, steps = options(ridge, RIDGES), options(t, STEPS if rank is None else LOW_RANK_STEPS)
    if rank is None:
        losses = held_out_losses(F, supervision, full_rank_maps(ridges, steps), rng)
        ridge, t = lowest(losses, (ridges[0], steps[0]))
        return ridge, None, t
    ranks = width_options(rank, F.shape[1], _MOST_RANK_FROM_PAIRS)
    by_rank = held_out_losses(F, supervision, low_rank_maps(ridges, ranks, steps), rng)
    return lowest(by_rank, (ridges[0], ranks[0], steps[0]))
