"""The linear learners that map S and D to a metric, and how they choose their settings."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial
from math import prod
from typing import Any

from nearkin.metric.closed_form import ClosedFormLearner, require_choosable
from nearkin.metric.holdout import held_out_losses, lowest
from nearkin.metric.linear import LinearMixin, linear_features, scaling_options
from nearkin.metric.supervision import Supervision
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.features import FeatureMap
from nearkin.numerics.scaling import Scaling
from nearkin.numerics.scatter import Scatter
from nearkin.runtime.threads import serial_blas
from nearkin.validation import seeded

Grid = dict[str, Sequence[Any]]
"""The values to try for each parameter. The first of each wins a tie."""

_VALIDATION_ROWS = 2500


class LinearClosedForm(LinearMixin, ClosedFormLearner):
    """A subclass lists its grid and gives the map at each point. Held-out rows pick one."""

    scaling: Scaling

    def _plan(self, X: Rows, supervision: Supervision) -> tuple[FeatureMap, Rows]:
        sample, supervision = self._sample(X, supervision)
        spaces = {s: self._features(sample, s) for s in scaling_options(self.scaling, sample)}
        first = next(iter(spaces))
        grid = self._grid(spaces[first].n_outputs)
        losses: dict[tuple[Any, ...], float] = {}
        if len(spaces) * prod(map(len, grid.values())) > 1:
            require_choosable(supervision)
            rows = supervision.sample(_VALIDATION_ROWS, seeded(self.random_state))
            for scaling, space in spaces.items():
                maps, rng = partial(self._maps, space, grid), seeded(self.random_state)
                with serial_blas():
                    scored = held_out_losses(
                        space(sample[rows]), supervision.subset(rows), maps, rng
                    )
                losses |= {(scaling, *key): loss for key, loss in scored.items()}
        best = lowest(losses, (first, *(values[0] for values in grid.values())))
        self.scaling_ = best[0]
        for name, value in zip(grid, best[1:], strict=True):
            setattr(self, f"{name}_", value)
        return spaces[self.scaling_].centred_on(sample), sample

    def _solve(self, space: FeatureMap, scatter: Scatter) -> Array:
        chosen: Grid = {name: [getattr(self, f"{name}_")] for name in self._grid(space.n_outputs)}
        ((_, L),) = self._maps(space, chosen, scatter)
        return L

    def _features(self, sample: Rows, scaling: Scaling) -> FeatureMap:
        return linear_features(sample, scaling)

    @abstractmethod
    def _grid(self, width: int) -> Grid:
        """The settings to try on `width` features."""

    @abstractmethod
    def _maps(
        self, space: FeatureMap, grid: Grid, scatter: Scatter
    ) -> Iterable[tuple[tuple[Any, ...], Array]]:
        """Each point of the grid, as values in the grid's order, with its map."""
