"""Geometric means over a grid of settings, sharing the decompositions that they can."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from nearkin.numerics.arrays import Array
from nearkin.numerics.linalg.discriminant import pair_discriminant
from nearkin.numerics.linalg.scatter import Scatter
from nearkin.numerics.linalg.spd import Geodesic

Key = TypeVar("Key", bound=Hashable)
Candidates = Callable[[Scatter], Iterable[tuple[Key, Array]]]
"""Gives each candidate's settings and its map, from a scatter."""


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
