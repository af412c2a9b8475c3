"""The linear learners that map S and D to a metric, and how they choose their settings."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial
from math import prod
from typing import Any

from nearkin.inputs.validation import seeded
from nearkin.metric.learners.closed_form import ClosedFormLearner, Setup
from nearkin.metric.learners.linear import LinearMixin, linear_features, scaling_options
from nearkin.metric.supervision.objectives import held_out_losses
from nearkin.metric.supervision.protocol import Statistics, Supervision
from nearkin.metric.tuning.grids import lowest, require_choosable
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.scatter import Scatter
from nearkin.numerics.scaling import Scaling
from nearkin.runtime.threads import serial_blas

Grid = dict[str, Sequence[Any]]
"""The values to try for each parameter. The first of each wins a tie."""

_VALIDATION_ROWS = 2500
_WIDE, _FEW_STEPS = 200, 2  # beyond both, t is chosen after the rest, and not together with it
_ROUGH_FOLDS, _ROUGH_RIDGES = 2, 4


class LinearClosedForm(LinearMixin, ClosedFormLearner):
    """A subclass lists its grid and gives the map at each point. Held-out rows pick one."""

    scaling: Scaling

    def _set_up(self, X: Rows, supervision: Supervision) -> Setup:
        sample, supervision = self._sample(X, supervision)
        spaces = {s: self._features(sample, s) for s in scaling_options(self.scaling, sample)}
        first = next(iter(spaces))
        grid = self._grid(spaces[first].n_outputs)
        best = (first, *(values[0] for values in grid.values()))
        if len(spaces) * prod(map(len, grid.values())) > 1:
            require_choosable(supervision)
            rows = supervision.sample(_VALIDATION_ROWS, seeded(self.random_state))
            losses = partial(self._losses, sample[rows], supervision.subset(rows))
            if spaces[first].n_outputs > _WIDE and len(grid.get("t", ())) > _FEW_STEPS:
                few = grid | {"t": grid["t"][:1], "ridge": grid["ridge"][:_ROUGH_RIDGES]}
                rough = losses(spaces, few, _ROUGH_FOLDS)
                scaling, *values = best = lowest(rough, best)
                spaces = {scaling: spaces[scaling]}
                grid = {name: [v] for name, v in zip(grid, values, strict=True)} | {"t": grid["t"]}
            best = lowest(losses(spaces, grid, None), best)
        self.scaling_, settings = best[0], dict(zip(grid, best[1:], strict=True))
        for name, value in settings.items():
            setattr(self, f"{name}_", value)
        return Setup((spaces[self.scaling_].centred_on(sample),), sample, settings)

    def _losses(
        self,
        X: Rows,
        supervision: Supervision,
        spaces: dict[Scaling, FeatureMap],
        grid: Grid,
        most_folds: int | None,
    ) -> dict[tuple[Any, ...], float]:
        """The held-out loss of each scaling and point of the grid."""
        losses: dict[tuple[Any, ...], float] = {}
        for scaling, space in spaces.items():
            maps, rng = partial(self._maps, space, grid), seeded(self.random_state)
            with serial_blas():
                scored = held_out_losses(space(X), supervision, maps, rng, most_folds)
            losses |= {(scaling, *key): loss for key, loss in scored.items()}
        return losses

    def _solve(self, settings: dict[str, Any], *statistics: Statistics) -> None:
        (summed,) = statistics
        L = self._factor(summed.space, summed.scatter(), settings)
        self.map_ = summed.space.then(L).with_fixed_signs()

    def _factor(self, space: FeatureMap, scatter: Scatter, settings: dict[str, Any]) -> Array:
        """The map at one point of the grid."""
        ((_, L),) = self._maps(space, {name: [value] for name, value in settings.items()}, scatter)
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
