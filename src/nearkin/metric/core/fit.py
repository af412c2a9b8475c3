"""A fitted kernel ridge regression: all that the distance and the predictors may ask of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from nearkin.metric.core.kernel_choice import KernelChoice
from nearkin.metric.core.training_set import Targets
from nearkin.metric.doubt.labels import Scorer
from nearkin.metric.supervision.protocol import Statistics
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.discriminant import Subspace


class Span(NamedTuple):
    """A few rows in a kernel's feature space: their Gram matrix and (as columns) coordinates."""

    gram: Array
    coordinates: Array


@dataclass
class KernelRidgeFit(ABC):
    """The regression of the `targets` (class indicators or standardised numbers) on the rows X.

    It minimises the weighted squared error plus a penalty times the function's squared norm in the
    kernel's space, with a free intercept. With several kernels it is the average, by their
    `shares`, of one regression on each.
    """

    X: Rows
    targets: Targets
    kernel: KernelChoice

    @property
    @abstractmethod
    def solver(self) -> str:
        """The one that gave the result, as in `FitPlan`."""

    @property
    @abstractmethod
    def shares(self) -> Array: ...

    @property
    @abstractmethod
    def scores(self) -> FeatureMap:
        """The map from any rows to their (n, c) predicted targets."""

    @property
    @abstractmethod
    def leave_one_out(self) -> Array:
        """Each training row's scores by a fit without it, its duplicates and its group."""

    @property
    @abstractmethod
    def space(self) -> FeatureMap:
        """The coordinates of `subspace` and `span`."""

    @abstractmethod
    def subspace(self) -> Subspace:
        """The span of the fitted functions, which is the discriminant subspace of KGMML."""

    @abstractmethod
    def span(self, size: int) -> Span:
        """Of at most `size` typical rows."""

    def quick_scorer(self) -> Scorer | None:
        """A streaming approximation to `leave_one_out`, if that would be slow."""
        return None

    @property
    def statistics(self) -> Statistics | None:
        """The sums over the rows, if it was solved from sums."""
        return None
