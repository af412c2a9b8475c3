"""Kernel geometric mean metric learning (Feng et al. 2023)."""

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
    is_auto,
    seeded,
)
from nearkin.metric.learners.base import REFERENCE_ROWS
from nearkin.metric.learners.closed_form import ClosedFormLearner, Plan, check_pair_rule
from nearkin.metric.learners.kgmml.balance import FitClassPart, OpenParameters, tune_balance
from nearkin.metric.learners.kgmml.class_part import (
    Geometry,
    KernelMetric,
    in_orthonormal_basis,
    small_class_part,
    solve_from,
    try_exact,
)
from nearkin.metric.learners.kgmml.joined import (
    MOST_OPEN_COLUMNS,
    Joining,
    join,
    open_columns,
    open_width,
)
from nearkin.metric.learners.kgmml.left_out import LeaveOut, by_leverage
from nearkin.metric.supervision.protocol import Statistics, Supervision, Trial
from nearkin.metric.tuning.kernel_parameters import KernelParameters, tune_kernel
from nearkin.numerics.arrays import Rows, evenly_spaced
from nearkin.numerics.kernels.blend import BlendedKernel, Member
from nearkin.numerics.kernels.features import FeatureMap, kernel_values
from nearkin.numerics.kernels.functions import KernelName, has_gamma
from nearkin.numerics.scaling import Scaler, Scaling, fit_scaler
from nearkin.runtime.memory import require_memory

_EXACT_ROWS = 8000
_LANDMARKS, _FEWEST_LANDMARKS = 4000, 256
_LANDMARKS_WITH_EIGENVECTORS = 2000
_MOST_CLASS_SUMS = 1 << 24  # numbers; 134 MB
_MOST_STORED, _SHORTEST_STORED = 1 << 26, 64  # numbers in all, and for each row
_SCALE_ROWS, _PROJECTION_ROWS = 256, 4000


@dataclass(frozen=True)
class Recipe:
    """How to solve for the class part, and how to join it with the open part if there is one."""

    geometry: Geometry
    joining: Joining | None

    @property
    def open_spaces(self) -> tuple[FeatureMap, ...]:
        """Where the open part needs statistics."""
        return () if self.joining is None or self.joining.ridge is None else (self.joining.columns,)


class KGMML(ClosedFormLearner):
    """A non-linear distance, learned in closed form from labels, numbers, pairs or triplets.

    In a kernel's feature space, let S and D be the scatter matrices of similar and of dissimilar
    pairs. The metric is the weighted geometric mean (S + ridge I)^-1 #_t D. By default it is
    taken in the discriminant subspace, with a few kernel principal components appended. That is
    the class part. Beside it stands the open part, which keeps every direction of the columns,
    so that the distance holds on classes that were not learned from. The paper's own form is
    ``ridge=0, n_components=None``.

    Every "auto" is chosen from the training data, and kept in the attribute of the same name with
    a trailing underscore.

    Parameters
    ----------
    kernel : "auto", "rbf", "laplacian", "linear", "poly", "cosine", "precomputed" or callable
        "auto" tries "rbf" and "laplacian". A callable takes (n, d) and (m, d) rows and
        returns their (n, m) kernel matrix.
    gamma : "auto" or float
        As in `sklearn.metrics.pairwise`, on the scaled rows.
    t : "auto" or float in [0, 1]
        0 only draws similar pairs together, and 1 only pushes dissimilar pairs apart.
    ridge : "auto" or float
        Added to S, relative to the mean squared length of a pair in feature space.
    n_components : "auto", int or None
        The most outputs. "auto" is `rank_` plus 32 for the class part, and one for each column
        for the open part: up to 2,048, or 8,192 if it is unlearned. A number takes that many
        principal components of the two or, with ``balance=1``, the first outputs. None is the
        full-rank metric, with about one output for each landmark and no open part.
    scaling : "auto", "standard", "soft", "range", "quantile", None or a fitted `scaling_`
        Of the kernel's columns. "auto" is None for rows of length 1, such as embeddings.
        On other rows it also tries weights on the columns. "soft" is "standard" with outliers drawn
        in.
    n_landmarks : "auto" or int
        Rows that span the feature space. With all rows the fit is exact. "auto" is all rows up to
        8,000 and 4,000 above that, or at most 2,000 for pairs and at full rank.
    target : "auto", "classes" or "numbers"
        What `y` holds. "auto" takes whole numbers and text for classes.
    blend : "auto", None or a fitted `blend_`
        "auto" averages the kernels that were tried, if `gamma` and `n_landmarks` are "auto" and the
        fit is from classes or numbers at low rank. None takes the best one. A `blend_` takes the
        place of `kernel`, `gamma` and `scaling`, and needs a `ridge`.
    balance : "auto" or float in [0, 1]
        The class part's share of the squared distance: 0 is the open part alone, and 1 the class
        part alone. "auto" is chosen, with the next three, on classes or pairs that are held out.
        With under four classes it is 0.5, and a precomputed kernel or a function has no open part.
    open_ridge : "auto", float or None
        The open part is the columns times (S + open_ridge I)^-1/2, with S at a mean eigenvalue
        of 1. None leaves them unlearned.
    open_scaling : as `scaling`
        Of the open part's columns. "auto" is `scaling` if that is given, None for columns that
        share a unit, and otherwise the better of "standard" and None.
    unit_length : "auto" or bool
        Whether each part of a row is scaled to length 1.
    landmarks : array of shape (m, d), optional
        The landmarks themselves. The scaling is then fitted on them.
    pairs : "auto", "all", "pooled", "neighbors" or int
        Which pairs labels stand for: all; all, with one covariance for all classes; each row's
        `n_neighbors` nearest of its own and of other classes; or that many at random. "auto" is
        "all" at full rank and "pooled" otherwise.
    n_neighbors : int
    rank : "auto" or int
        Discriminant directions. "auto" is one fewer than the classes (at most 224), or validated
        when learning from pairs.
    detail : float
        The principal components get `detail / sqrt(rank_)` of the discriminant part's variance.
    degree, coef0 : int, float
        Of the polynomial kernel.
    random_state : int, generator or None
        Seeds the samples.
    n_jobs : int, optional
        Threads. By default as many as BLAS has.
    verbose : bool
        Show progress on standard error.

    Attributes
    ----------
    kernel_, gamma_, t_, ridge_, scaling_, n_landmarks_, pairs_
        The values used for the class part. Of a blend, the first two and `scaling_` are the best
        kernel's.
    blend_ : tuple or None
        The `kernel`, `gamma`, `scaling` and `share` of each kernel in the average.
    target_ : str
        After `fit`: what `y` was taken for.
    balance_, open_ridge_, open_scaling_, unit_length_
        Those for the open part.
    rank_, n_components_ : int or None
        The discriminant directions, and all outputs. Both are None at full rank.
    classes_ : array
        After a fit on labels.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> metric = KGMML().fit(X, y)
    >>> metric.transform(X).shape
    (178, 47)
    >>> same, other = metric.pair_distance([X[[0, 1]], X[[0, 177]]])
    >>> bool(same < other)
    True
    """

    def __init__(
        self,
        kernel: KernelName = "auto",
        gamma: float | str | None = "auto",
        t: float | str = "auto",
        ridge: float | str = "auto",
        n_components: int | str | None = "auto",
        scaling: Scaling = "auto",
        n_landmarks: int | str = "auto",
        *,
        target: str = "auto",
        blend: Any = "auto",
        balance: float | str = "auto",
        open_ridge: float | str | None = "auto",
        open_scaling: Scaling = "auto",
        unit_length: bool | str = "auto",
        landmarks: Any = None,
        pairs: int | str = "auto",
        n_neighbors: int = 5,
        rank: int | str | None = "auto",
        detail: float = 0.1,
        degree: int = 3,
        coef0: float = 1.0,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.t = t
        self.ridge = ridge
        self.n_components = n_components
        self.scaling = scaling
        self.n_landmarks = n_landmarks
        self.target = target
        self.blend = blend
        self.balance = balance
        self.open_ridge = open_ridge
        self.open_scaling = open_scaling
        self.unit_length = unit_length
        self.landmarks = landmarks
        self.pairs = pairs
        self.n_neighbors = n_neighbors
        self.rank = rank
        self.detail = detail
        self.degree = degree
        self.coef0 = coef0
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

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
        check_scaling(self.open_scaling, name="open_scaling")
        if not (is_auto(self.unit_length) or isinstance(self.unit_length, bool | np.bool_)):
            raise ValueError(
                f"unit_length must be 'auto', True or False; got {self.unit_length!r}."
            )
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

    def _fit(self, X: Rows, supervision: Supervision) -> LeaveOut | None:
        values, landmarks, recipe = self._choose(X, supervision)
        exact = None
        if self.landmarks is None and self.n_landmarks_ == X.shape[0]:
            rng = seeded(self.random_state)
            exact = try_exact(values, landmarks, supervision, recipe.geometry, rng)
        if exact is None:
            summed = self._follow(_plan_in_basis(values, landmarks, recipe), X, supervision)[0]
            leave_out = partial(by_leverage, summed, self.ridge_, X, supervision)
            return leave_out if self._has_shortcut(supervision) else None
        rest = Plan(recipe.open_spaces, landmarks, recipe)
        self._store(exact, recipe.joining, *self._statistics(rest, X, supervision))
        return exact.leave_out

    def _plan(self, X: Rows, supervision: Supervision) -> Plan:
        return _plan_in_basis(*self._choose(X, supervision, in_parts=True))

    def _solve(self, settings: Recipe, *statistics: Statistics) -> None:
        self._store(solve_from(statistics[0], settings.geometry), settings.joining, *statistics[1:])

    def _store(
        self, metric: KernelMetric, joining: Joining | None, *statistics: Statistics
    ) -> None:
        self.map_ = metric.map if joining is None else join(metric.map, joining, *statistics)
        self.rank_ = metric.rank
        self.n_components_ = None if metric.rank is None else self.map_.n_outputs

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
        joining = self._choose_joining(
            reference, trials, partial(small_class_part, values, geometry, n), chosen.beats_guessing
        )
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
        beats_guessing: bool,
    ) -> Joining | None:
        chosen, joining = OpenParameters(None, balance=1.0), None
        if self._has_open_part:
            scaling = self.scaling if is_auto(self.open_scaling) else self.open_scaling
            asked = OpenParameters(scaling, self.open_ridge, self.unit_length, self.balance)
            if (
                trials and not beats_guessing and is_auto(self.balance)
            ):  # they would choose by chance
                asked, trials = replace(asked, balance=0.0), []
            width: Any = None if is_auto(self.n_components) else self.n_components
            chosen = tune_balance(asked, rows, trials, fit_class_part, width)
            typical = evenly_spaced(rows, _SCALE_ROWS if width is None else _PROJECTION_ROWS)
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
            scaling, kernel, gamma, blend = (
                self.blend[0].scaling,
                self.blend[0].kernel,
                self.blend[0].gamma,
                None,
            )
        return KernelParameters(
            scaling, kernel, gamma, self.ridge, self.t, rank, self.degree, self.coef0, blend
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def for_stored_rows(n: int, d: int) -> KGMML:
    """`KGMML()`, with short vectors if the open parts of n rows would take over half a gigabyte."""
    width = max(_MOST_STORED // n, _SHORTEST_STORED)
    return KGMML(n_components="auto" if min(d, MOST_OPEN_COLUMNS) <= width else width)


def _plan_in_basis(values: FeatureMap, landmarks: Rows, recipe: Recipe) -> Plan:
    space, geometry = in_orthonormal_basis(values, landmarks, recipe.geometry)
    return Plan((space, *recipe.open_spaces), landmarks, replace(recipe, geometry=geometry))
