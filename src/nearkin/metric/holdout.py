"""Choosing among linear maps of fixed features by their loss on held-out supervision."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from nearkin.metric.supervision import Loss, Supervision
from nearkin.numerics.arrays import Array
from nearkin.numerics.discriminant import pair_discriminant
from nearkin.numerics.scatter import Scatter
from nearkin.numerics.spd import Geodesic
from nearkin.runtime.threads import thread_map
from nearkin.validation import is_auto

Key = TypeVar("Key", bound=Hashable)
Candidates = Callable[[Scatter], Iterable[tuple[Key, Array]]]
"""Gives each candidate's settings and its map, from a training fold's scatter."""

# The first of each list wins a tie, and is used when there are too few rows to hold any out.
RIDGES = (1e-3, 1e-1, 1e-2, 1e-4, 1e-5, 1e-7)
STEPS = (0.5, 0.3, 0.1, 0.0, 0.7, 0.9)
LOW_RANK_STEPS = (0.05, 0.5)
_WIDTHS = (128, 64, 48, 32, 24, 16, 12, 8, 6, 4, 3, 2, 1)


def options(value: Any, grid: Sequence[Any]) -> Sequence[Any]:
    """The grid if `value` is "auto", and otherwise that value alone."""
    return grid if is_auto(value) else (value,)


def width_options(asked: int | str | None, available: int, most: int | None = None) -> list[int]:
    """The numbers of directions to try, widest first. None is all, and "auto" is up to `most`."""
    if not is_auto(asked):
        return [min(int(asked or available), available)]
    widest = min(available, most or available)
    return [widest, *(width for width in _WIDTHS if width < widest)]


def held_out_losses(
    F: Array, supervision: Supervision, candidates: Candidates[Key], rng: np.random.Generator
) -> dict[Key, float]:
    """Each candidate's mean loss over the folds. Empty if no fold can be made."""

    def score(trial: tuple[Scatter, Loss]) -> dict[Key, float]:
        scatter, loss = trial
        return {key: loss(F @ L) for key, L in candidates(scatter)}

    folds = thread_map(score, supervision.trials(F, rng), "Validating")
    return {key: float(np.mean([fold[key] for fold in folds])) for key in folds[0]} if folds else {}


def lowest(losses: dict[Key, float], default: Key) -> Key:
    """The first key of least loss."""
    return min(losses, key=losses.__getitem__, default=default)


def full_rank_maps(
    ridges: Sequence[float],
    steps: Sequence[float],
    regularise: Callable[[Scatter, float], tuple[Array, Array]] = Scatter.means,
) -> Candidates[tuple[float, float]]:
    """S^-1 #_t D for each (ridge, t)."""

    def maps(scatter: Scatter) -> Iterable[tuple[tuple[float, float], Array]]:
        for ridge in ridges:
            geodesic = Geodesic.between(*regularise(scatter, ridge))
            yield from (((ridge, t), geodesic.factor(t)) for t in steps)

    return maps


def low_rank_maps(
    ridges: Sequence[float], ranks: Sequence[int], steps: Sequence[float]
) -> Candidates[tuple[float, int, float]]:
    """The geometric mean in the discriminant subspace, for each (ridge, rank, t)."""

    def maps(scatter: Scatter) -> Iterable[tuple[tuple[float, int, float], Array]]:
        for ridge in ridges:
            subspace = pair_discriminant(scatter, ridge, max(ranks))
            for rank in ranks:
                yield from (((ridge, rank, t), subspace.mean(rank, t)) for t in steps)

    return maps
