"""What KGMML needs, beside its sums, to make its map. `partial_fit` keeps it."""

from dataclasses import dataclass

from nearkin.metric.learners.kgmml.class_part import Geometry
from nearkin.metric.learners.kgmml.joined import Joining
from nearkin.numerics.kernels.features import FeatureMap


@dataclass(frozen=True)
class Recipe:
    """How to solve for the class part, and how to join it with the open part if there is one."""

    geometry: Geometry
    joining: Joining | None

    @property
    def open_spaces(self) -> tuple[FeatureMap, ...]:
        """Where the open part needs statistics."""
        return () if self.joining is None or self.joining.ridge is None else (self.joining.columns,)
