"""What KGMML needs, beside its sums, to make its map. `partial_fit` keeps it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from nearkin.inputs.validation import is_auto
from nearkin.metric.core.fit import KernelRidgeFit
from nearkin.metric.core.kernel_choice import KernelChoice, Sample
from nearkin.metric.core.label_errors import beats_guessing
from nearkin.metric.learners.kgmml.balance import OpenParameters, joining_for, tune_balance
from nearkin.metric.learners.kgmml.class_part import Geometry, small_class_part
from nearkin.metric.learners.kgmml.joined import Joining
from nearkin.metric.learners.kgmml.parameters import LEARNED, has_open_part
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.scaling import Weighted


@dataclass(frozen=True)
class Recipe:
    """How to solve for the discriminant embedding, and how to join it with any linear one."""

    geometry: Geometry
    joining: Joining | None

    @property
    def open_spaces(self) -> tuple[FeatureMap, ...]:
        """Where the linear embedding needs statistics."""
        return () if self.joining is None or self.joining.ridge is None else (self.joining.columns,)


def choose_recipe(
    asked: Any,
    kernel: KernelChoice,
    sample: Sample,
    n_rows: int,
    rank: Any,
    t: float,
    fit: KernelRidgeFit | None,
) -> tuple[Recipe, OpenParameters]:
    """Choose the linear embedding and its balance, under the parameters of the `KGMML` `asked`.

    `fit` is the regression behind the discriminant embedding, if there is one.
    """
    if not has_open_part(asked):
        geometry = Geometry(kernel.ridge, t, rank, asked.n_components, asked.detail)
        return Recipe(geometry, None), OpenParameters(None, balance=1.0)

    geometry = Geometry(kernel.ridge, t, rank, "auto", asked.detail)
    scaling = asked.scaling if asked.open_scaling in ("auto", LEARNED) else asked.open_scaling
    weighted = kernel.feature_weights if asked.open_scaling == LEARNED else None
    given = OpenParameters(scaling, asked.open_ridge, asked.unit_length, asked.balance)
    # With landmarks given, the result must not depend on which rows come first.
    splits = sample.supervision.trials(sample.rng) if asked.landmarks is None else []
    if splits and is_auto(asked.balance) and fit is not None and not beats_guessing(fit):
        given, splits = replace(given, balance=0.0), []  # they would choose by chance
    one = kernel.only(len(kernel.kernels) - 1)  # which has warps, if any has
    quick = partial(small_class_part, one, replace(geometry, ridge=one.ridge), n_rows)
    most = None if is_auto(asked.n_components) else asked.n_components
    chosen = tune_balance(given, sample.reference, splits, quick, most, weighted)
    if asked.open_scaling == LEARNED and isinstance(chosen.scaling, Weighted):
        geometry = replace(geometry, detail=0.0)  # in which useless columns would come back
    return Recipe(geometry, joining_for(chosen, sample.reference, most)), chosen
