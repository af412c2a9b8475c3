"""KGMML's parameters: what may be asked for, and what each "auto" becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.inputs.validation import (
    check_kernel,
    check_number,
    check_option,
    check_plain_rows,
    check_scaling,
    check_square,
    check_switch,
    is_auto,
    seeded,
)
from nearkin.metric.learners.base import REFERENCE_ROWS
from nearkin.metric.learners.closed_form import ClosedFormLearner, check_pair_rule
from nearkin.metric.learners.kgmml.balance import FitClassPart, OpenParameters, tune_balance
from nearkin.metric.learners.kgmml.class_part import (
    Geometry,
    small_class_part,
)
from nearkin.metric.learners.kgmml.joined import SCALE_ROWS, Joining, open_columns, open_width
from nearkin.metric.learners.kgmml.landmarks import helpful_landmarks
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.protocol import Supervision, Trial
from nearkin.metric.tuning.kernel_parameters import KernelParameters, tune_kernel
from nearkin.numerics.arrays import Rows, evenly_spaced
from nearkin.numerics.kernels.blend import BlendedKernel, Member
from nearkin.numerics.kernels.features import FeatureMap, kernel_values
from nearkin.numerics.kernels.functions import RADIAL, has_gamma
from nearkin.numerics.scaling import SCALINGS, Scaler, Weighted, fit_scaler
from nearkin.runtime.memory import require_memory

LEARNED = "learned"

_EXACT_ROWS = 8000
_LANDMARKS, _FEWEST_LANDMARKS = 4000, 256
_LANDMARKS_WITH_EIGENVECTORS = 2000
_MOST_CLASS_SUMS = 1 << 24  # numbers; 134 MB
_PROJECTION_ROWS = 4000


@dataclass(frozen=True)
class Recipe:
    """How to solve for the class part, and how to join it with the open part if there is one."""

    geometry: Geometry
    joining: Joining | None

    @property
    def open_spaces(self) -> tuple[FeatureMap, ...]:
        """Where the open part needs statistics."""
        return () if self.joining is None or self.joining.ridge is None else (self.joining.columns,)


class Choosing(ClosedFormLearner):
    """The half of `KGMML` that settles its parameters. Its docstring describes them."""

    kernel: Any
    gamma: Any
    t: Any
    ridge: Any
    n_components: Any
    scaling: Any
    n_landmarks: Any
    blend: Any
    balance: Any
    open_ridge: Any
    open_scaling: Any
    unit_length: Any
    landmarks: Any
    rank: Any
    robust: Any
    solver: str
    detail: float
    degree: int
    coef0: float

    def _check_parameters(self) -> None:
        check_kernel(self.kernel, self.gamma, self.degree, self.coef0, self.scaling)
        check_scaling(self.scaling)
        if not (isinstance(self.blend, tuple) and all(isinstance(m, Member) for m in self.blend)):
            check_option("blend", self.blend, "auto", None)
        elif is_auto(self.ridge):
            raise ValueError("With a blend, give the ridge too, such as the ridge_ of its fit.")
        check_number("t", self.t, "auto", high=1)
        check_number("ridge", self.ridge, "auto")
        check_number("n_components", self.n_components, "auto", None, low=1, whole=True)
        check_number("n_landmarks", self.n_landmarks, "auto", low=1, whole=True)
        if self.n_components is not None:
            check_number("rank", self.rank, "auto", low=1, whole=True)
        check_number("detail", self.detail)
        check_number("balance", self.balance, "auto", high=1)
        check_number("open_ridge", self.open_ridge, "auto", None, above=True)
        check_scaling(self.open_scaling, (*SCALINGS, LEARNED), "open_scaling")
        check_switch("unit_length", self.unit_length)
        check_switch("robust", self.robust)
        check_option("solver", self.solver, "auto", "direct", "iterative")
        if not (self._has_open_part or self.balance in ("auto", 1)):
            raise ValueError(
                f"balance must be 1 at full rank, and for a precomputed kernel or a function; "
                f"got {self.balance!r}."
            )
        check_pair_rule(self.pairs, self.n_neighbors, "auto")
        if self.landmarks is not None and self.kernel == "precomputed":
            raise ValueError("With a precomputed kernel, give n_landmarks and not landmarks.")

    @property
    def _pair_rule(self) -> str | int:
        usual = "all" if self.n_components is None else "pooled"
        return usual if is_auto(self.pairs) else self.pairs

    def _has_shortcut(self, supervision: Supervision) -> bool:
        """Whether one Cholesky solve finds the subspace, with no eigendecomposition."""
        return supervision.has_targets and self.n_components is not None

    def _count_landmarks(self, n: int, supervision: Supervision, in_parts: bool) -> int:
        if not is_auto(self.n_landmarks):
            m = min(n, int(self.n_landmarks))
        elif not self._has_shortcut(supervision):
            m = min(n, _LANDMARKS_WITH_EIGENVECTORS)
        else:
            m = n if n <= _EXACT_ROWS and not in_parts else min(n, _LANDMARKS)
        if is_auto(self.n_landmarks) and not supervision.has_targets:
            m = min(m, max(_MOST_CLASS_SUMS // (supervision.natural_rank or 1), _FEWEST_LANDMARKS))
        matrices = 1.2 if m == n and self._has_shortcut(supervision) and not in_parts else 10
        require_memory(matrices * m * m, f"A fit on {m:,} landmarks", "Lower n_landmarks.")
        return m

    def _choose(
        self, X: Rows, supervision: Supervision, in_parts: bool = False
    ) -> tuple[FeatureMap, Rows, Recipe]:
        """Choose every "auto". Return the map to kernel values, its landmarks, and the rest."""
        n, rng = X.shape[0], seeded(self.random_state)
        m = self._count_landmarks(n, supervision, in_parts)
        if self.kernel == "precomputed":
            check_square(X)
        size = n if self.kernel == "precomputed" else max(REFERENCE_ROWS, m)
        sample, supervision = self._sample(X, supervision, size)
        positions = supervision.sample(m, rng)
        landmarks = sample if len(positions) == sample.shape[0] else sample[positions]
        if self.landmarks is not None:
            landmarks = check_plain_rows(self.landmarks)
            if landmarks.shape[1] != X.shape[1]:
                raise ValueError(f"landmarks has {landmarks.shape[1]} columns, and X {X.shape[1]}.")

        may_blend = self._has_shortcut(supervision) and is_auto(self.n_landmarks) and not in_parts
        chosen = tune_kernel(self._asked(may_blend), sample, supervision, n, rng)
        is_free = may_blend and m < n and self.landmarks is None
        if is_free and isinstance(supervision, Classes) and chosen.kernel in RADIAL:
            positions = helpful_landmarks(chosen, sample, supervision, n, m, rng)
            landmarks = sample[positions]
        self.blend_ = chosen.blend if is_auto(self.blend) else self.blend
        self.scaling_, self.kernel_ = chosen.scaling, chosen.kernel
        self.gamma_ = chosen.gamma if has_gamma(chosen.kernel) else None
        self.ridge_, self.t_, self.n_landmarks_ = chosen.ridge, chosen.t, landmarks.shape[0]
        self.pairs_ = self._pair_rule
        reference = sample if self.landmarks is None else landmarks
        scaler = fit_scaler(reference, chosen.scaling, centre=chosen.kernel == "linear")
        values = kernel_values(scaler, chosen.as_kernel(), landmarks, positions)

        width = "auto" if self._has_open_part else self.n_components
        geometry = Geometry(chosen.ridge, chosen.t, chosen.rank, width, self.detail)
        # With landmarks given, the result must not depend on which rows come first.
        trials = supervision.trials(rng) if self._has_open_part and self.landmarks is None else []
        fit_class_part = partial(small_class_part, values, geometry, n)
        joining = self._choose_joining(reference, trials, fit_class_part, chosen)
        if self.open_scaling == LEARNED and isinstance(self.open_scaling_, Weighted):
            geometry = replace(geometry, detail=0.0)  # in which useless columns would come back
        if self.blend_:  # the rehearsal above had only the best of its kernels
            kernel, d = BlendedKernel.fitted(self.blend_, reference), X.shape[1]
            as_given = Scaler(np.ones(d), None if sparse.issparse(reference) else np.zeros(d))
            values = kernel_values(as_given, kernel, landmarks, positions)
        return values, landmarks, Recipe(geometry, joining)

    @property
    def _has_open_part(self) -> bool:
        has_columns = self.kernel != "precomputed" and not callable(self.kernel)
        return self.balance != 1 and self.n_components is not None and has_columns

    def _choose_joining(
        self,
        rows: Rows,
        trials: Sequence[Trial[Supervision]],
        fit_class_part: FitClassPart,
        kernel: KernelParameters,
    ) -> Joining | None:
        chosen, joining = OpenParameters(None, balance=1.0), None
        if self._has_open_part:
            scaling = self.scaling if self.open_scaling in ("auto", LEARNED) else self.open_scaling
            weighted = kernel.weighted if self.open_scaling == LEARNED else None
            asked = OpenParameters(scaling, self.open_ridge, self.unit_length, self.balance)
            if trials and not kernel.beats_guessing and is_auto(self.balance):
                # The trials would choose by chance.
                asked, trials = replace(asked, balance=0.0), []
            width: Any = None if is_auto(self.n_components) else self.n_components
            chosen = tune_balance(asked, rows, trials, fit_class_part, width, weighted)
            typical = evenly_spaced(rows, SCALE_ROWS if width is None else _PROJECTION_ROWS)
            columns = open_columns(
                rows, chosen.scaling, open_width(rows.shape[1], chosen.ridge, width)
            )
            unit_length = bool(chosen.unit_length)
            joining = Joining(
                columns, chosen.ridge, unit_length, chosen.balance, width, typical.copy()
            )
        self.open_scaling_, self.open_ridge_ = chosen.scaling, chosen.ridge
        self.unit_length_, self.balance_ = chosen.unit_length, chosen.balance
        return joining

    def _asked(self, may_blend: bool) -> KernelParameters:
        rank = None if self.n_components is None else self.rank
        gamma = 1 / self.n_features_in_ if self.gamma is None else self.gamma
        scaling, kernel, blend = self.scaling, self.kernel, self.blend if may_blend else None
        if isinstance(self.blend, tuple):
            best = self.blend[0]
            scaling, kernel, gamma, blend = best.scaling, best.kernel, best.gamma, None
        return KernelParameters(
            scaling, kernel, gamma, self.ridge, self.t, rank, self.degree, self.coef0, blend
        )
