"""The spaces in which a predictor looks for neighbours."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.metric.core.scores import Scores
from nearkin.metric.learners.base import MetricLearner
from nearkin.numerics.arrays import Array, dense
from nearkin.numerics.neighbors.approximate import search_in_blocks

WHOLE, CLASS_PART, SCORES = "whole", "class part", "scores"
"""The metric's output, the discriminant part of a `KGMML`'s, and the regression's scores."""

Search = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True)
class Queries:
    """One block of `n_total` new rows. The blocks share their `searches`, one for each space."""

    metric: Any
    score: Scores | None
    rows: Any
    first_row: int
    n_total: int
    searches: dict[str, Search]

    @cached_property
    def scores(self) -> Array:
        assert self.score is not None
        with self.metric._running():
            return self.score(self.rows, "Mapping rows")

    def nearest(self, space: str, known: Array, k: int) -> tuple[Array, Array, Array]:
        """The rows in a space, and the distances and numbers of their k nearest `known` rows."""
        is_scores = space == SCORES
        Z = self.scores if is_scores else embedded(self.metric, self.rows, space, self.first_row)
        if space not in self.searches:
            k = min(k, len(known))
            self.searches[space] = search_in_blocks(known, k, self.n_total, "Finding neighbours")
        return Z, *self.searches[space](Z)


def embedded(metric: Any, X: Any, space: str = WHOLE, first_row: int = 0) -> Array:
    """Rows in one of the first two spaces. For our own learners, X holds their `features`."""
    if not isinstance(metric, MetricLearner):
        return embed(metric, X, first_row)
    with metric._running():
        mapping = metric.map_.classes if space == CLASS_PART else metric.map_
        return np.ascontiguousarray(mapping(X, "Mapping rows"))


def embedded_in(metric: Any, X: Any, spaces: Collection[str]) -> dict[str, Array]:
    """`embedded` in `WHOLE` and, if asked for, in `CLASS_PART`, from one pass over the kernel."""
    if CLASS_PART not in spaces:
        return {WHOLE: embedded(metric, X)}
    discriminant = embedded(metric, X, CLASS_PART)
    with metric._running():
        return {CLASS_PART: discriminant, WHOLE: metric.map_.from_class_part(X, discriminant)}


def embed(metric: Any, X: Any, first_row: int = 0) -> Array:
    """Any transformer's output, as finite float64."""
    transform = metric._embed if isinstance(metric, MetricLearner) else metric.transform
    Z = np.ascontiguousarray(dense(transform(X)), dtype=np.float64)
    for row in np.flatnonzero(~np.isfinite(Z).all(axis=1))[:1]:
        raise ValueError(
            f"{type(metric).__name__} gives NaN or infinity at row {first_row + row}. "
            "Fill in or drop such values."
        )
    return Z
