"""Kernel geometric mean metric learning (Feng et al. 2023)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from sklearn.base import clone

from nearkin.inputs.lazy import gathered, take_rows
from nearkin.inputs.validation import (
    is_auto,
    seeded,
)
from nearkin.metric.doubt.candidates import settle
from nearkin.metric.doubt.ceiling import within_ceiling
from nearkin.metric.doubt.marks import Judge, mark_doubts
from nearkin.metric.doubt.noise import SLIGHT, trusted
from nearkin.metric.learners.closed_form import Plan
from nearkin.metric.learners.kgmml.choices import Choosing, Recipe
from nearkin.metric.learners.kgmml.class_part import (
    KernelMetric,
    in_orthonormal_basis,
    solve_from,
    try_exact,
)
from nearkin.metric.learners.kgmml.iterative import is_quicker, iterated_statistics
from nearkin.metric.learners.kgmml.joined import (
    Joining,
    join,
)
from nearkin.metric.learners.kgmml.left_out import Hindsight, LeftOut
from nearkin.metric.supervision.alike_pairs import AlikePairs
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.numbers import Numbers
from nearkin.metric.supervision.pairs import Pairs
from nearkin.metric.supervision.protocol import Statistics, Supervision
from nearkin.numerics.arrays import Array, Rows, evenly_spaced
from nearkin.numerics.kernels.features import FeatureMap, nystroem
from nearkin.numerics.kernels.functions import RADIAL, KernelName
from nearkin.numerics.kernels.single import has_single_form
from nearkin.numerics.linalg.discriminant import pair_discriminant
from nearkin.numerics.linalg.scatter import Scatter
from nearkin.numerics.scaling import Scaling

_JUDGING_LANDMARKS = 500


class KGMML(Choosing):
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
        8,000 and 500 to 4,000 above that, or at most 2,000 for pairs and at full rank.
    target : "auto", "classes" or "numbers"
        What `y` holds. "auto" takes whole numbers and text for classes.
    robust : "auto" or bool
        Whether labels and pairs that the rest contradict are weighed down, where there are clearly
        more than a few, and pairs that come from a few classes are turned into those. "auto" does
        so if `ridge` is "auto". False also saves the pass that finds `doubt_`.
    solver : "auto", "direct" or "iterative"
        How the rows are summed for a fit from classes or numbers on fewer landmarks than rows.
        "iterative" needs dense rows and radial kernels, and is "direct" where it cannot reach its
        residual. "auto" takes it where it is quicker. Only "direct" leaves sums for `partial_fit`.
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
    open_scaling : "learned", or as `scaling`
        Of the open part's columns. "auto" is `scaling` if that is given, None for columns that
        share a unit, and otherwise the better of "standard" and None. "learned" first tries the
        columns' weights in the class part, with no `detail`, so that a useless column hardly
        counts. It suits the search for comparable cases, and may lose what new classes differ in.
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
    doubt_ : array of shape (n,) or (m,)
        For each training row or pair, the chance that its label is wrong; NaN without a weight.
        It needs the low-rank form, and pairs or at most 1,000 pooled classes.
    solver_ : str
        The one that gave the result.
    robust_ : bool
        Whether the fit departed from the labels as given.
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
        robust: bool | str = "auto",
        solver: str = "auto",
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
        self.robust = robust
        self.solver = solver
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

    def fit_candidates(
        self, X: Any, candidates: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Learn from rows whose class is known to be one of several.

        Each row takes the likeliest of its candidates, by what the other rows say of it. `doubt_`
        is the chance that it took the wrong one.

        Parameters
        ----------
        X, sample_weight, groups
            As in `fit`. The rows of a Dask collection are gathered.
        candidates : booleans of shape (n, c)
            The classes are the columns' numbers or, of a DataFrame, their names.
        """
        if self.target == "numbers":
            raise ValueError("Candidates are classes, and target is 'numbers'.")
        X = gathered(X)[0]
        settled = settle(self._rehearsal(), X, candidates, sample_weight, groups)
        self.fit(X, settled.labels, settled.weights, groups)
        self.doubt_ = settled.doubts(getattr(self, "doubt_", 0))
        return self

    def _rehearsal(self) -> Self:
        """An unfitted copy that only regresses onto numbers, for `fit_candidates`."""
        plain = dict.fromkeys(("n_components", "rank", "pairs"), "auto")
        copy: Self = clone(self).set_params(target="numbers", balance=1, **plain)
        return copy

    def _fit(
        self, X: Rows, supervision: Supervision, leaves_out: bool = False
    ) -> Callable[[], LeftOut] | None:
        self.robust_, self.solver_ = False, "direct"
        if isinstance(supervision, Pairs | AlikePairs):
            self._fit_marks(X, supervision)
            return None
        fit = self._fit_once(X, supervision)
        if fit is not None and self.robust and isinstance(supervision, Classes):
            # These doubts stand. After the next fit, a label has had a say in its judges' weights.
            self.doubt_, is_noisy = (fit.doubts if leaves_out else fit.quick_doubts)()
            if is_noisy and self._may_be_blurred(X, supervision):
                self.doubt_ = within_ceiling(self.doubt_, X, supervision, self.scaling_)
                is_noisy = self.doubt_.mean() > SLIGHT
            if is_noisy and self._acts_on_doubt:
                del fit  # whose matrix is as large as the next one
                self.__dict__.pop("checkpoint_", None)
                weights, self.robust_ = trusted(supervision.weights, self.doubt_), True
                fit = self._fit_once(X, replace(supervision, weights=weights))
        return None if fit is None else fit.left_out

    def _may_be_blurred(self, X: Rows, classes: Classes) -> bool:
        """The rows of one subject share their wrong labels, so their agreement shows nothing."""
        return self.kernel_ in RADIAL and self.n_landmarks_ < X.shape[0] and classes.groups is None

    @property
    def _acts_on_doubt(self) -> bool:
        return is_auto(self.ridge) if is_auto(self.robust) else bool(self.robust)

    def _fit_once(self, X: Rows, supervision: Supervision) -> Hindsight | None:
        values, landmarks, recipe = self._choose(X, supervision)
        exact = None
        if self.landmarks is None and self.n_landmarks_ == X.shape[0]:
            rng = seeded(self.random_state)
            exact = try_exact(values, landmarks, supervision, recipe.geometry, rng)
        if exact is None:
            return self._fit_in_basis(_plan_in_basis(values, landmarks, recipe), X, supervision)
        rest = Plan(recipe.open_spaces, landmarks, recipe)
        self._store(exact, recipe.joining, *self._statistics(rest, X, supervision))
        assert exact.leave_out is not None
        return Hindsight.exact(exact.leave_out, landmarks, supervision)

    def _fit_in_basis(self, plan: Plan, X: Rows, supervision: Supervision) -> Hindsight | None:
        summed = self._iterated(plan, X, supervision)
        self.solver_ = "direct" if summed is None else "iterative"
        if summed is None:
            summed = self._follow(plan, X, supervision)[0]
        else:
            rest = self._statistics(replace(plan, spaces=plan.spaces[1:]), X, supervision)
            self._solve(plan.settings, summed, *rest)
        if not self._has_shortcut(supervision):
            return None
        return Hindsight.summed(summed, self.ridge_, X, supervision, self.solver_ == "iterative")

    def _iterated(self, plan: Plan, X: Rows, supervision: Any) -> Statistics | None:
        space = plan.spaces[0]
        if self.solver == "direct" or not (
            self._has_shortcut(supervision) and has_single_form(space)
        ):
            return None
        if is_auto(self.solver) and not is_quicker(X, space, supervision.natural_rank + 1):
            return None
        rng = seeded(self.random_state)
        return iterated_statistics(space, X, plan.sample, supervision, self.ridge_, rng)

    def _fit_marks(self, X: Rows, pairs: Pairs | AlikePairs) -> None:
        values, landmarks, recipe = self._choose(X, pairs)
        verdict, ridge = None, self.ridge_
        if self.robust and self.n_components is not None:
            judge, acts = _pair_judge(values, landmarks, recipe), self._acts_on_doubt
            verdict = mark_doubts(judge, X, pairs, acts, seeded(self.random_state))
            self.doubt_ = verdict.doubts
            self.robust_ = acts and bool(verdict.wrong or verdict.classes)
            if acts and verdict.wrong and isinstance(pairs, Pairs):
                pairs = replace(pairs, trust=trusted(None, verdict.doubts))
            ridge *= verdict.ridge_factor if acts else 1
        recipe = replace(recipe, geometry=replace(recipe.geometry, ridge=ridge))
        plan = _plan_in_basis(values, landmarks, recipe)
        if verdict is None or verdict.classes is None:
            self._solve(plan.settings, *self._statistics(plan, X, pairs))
            return
        # The open part keeps to the pairs, which may tell apart more than the classes do.
        rows, shares = verdict.classes
        class_plan, open_plan = (
            replace(plan, spaces=s) for s in (plan.spaces[:1], plan.spaces[1:])
        )
        of_classes = self._statistics(class_plan, take_rows(X, rows), Numbers(shares[:, 1:]))
        self._solve(plan.settings, *of_classes, *self._statistics(open_plan, X, pairs))

    def _plan(self, X: Rows, supervision: Supervision) -> Plan:
        self.solver_ = "direct"
        return _plan_in_basis(*self._choose(X, supervision, in_parts=True))

    def _solve(self, settings: Recipe, *statistics: Statistics) -> None:
        self._store(solve_from(statistics[0], settings.geometry), settings.joining, *statistics[1:])

    def _store(
        self, metric: KernelMetric, joining: Joining | None, *statistics: Statistics
    ) -> None:
        self.map_ = metric.map if joining is None else join(metric.map, joining, *statistics)
        self.rank_ = metric.rank
        self.n_components_ = None if metric.rank is None else self.map_.n_outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def _plan_in_basis(values: FeatureMap, landmarks: Rows, recipe: Recipe) -> Plan:
    space, geometry = in_orthonormal_basis(values, landmarks, recipe.geometry)
    return Plan((space, *recipe.open_spaces), landmarks, replace(recipe, geometry=geometry))


def _pair_judge(values: FeatureMap, landmarks: Rows, recipe: Recipe) -> Judge:
    """The same solve, on a few of the landmarks."""
    geometry, joining = recipe.geometry, recipe.joining
    few = replace(values, landmarks=evenly_spaced(values.landmarks, _JUDGING_LANDMARKS))
    space = nystroem(few, few(evenly_spaced(landmarks, _JUDGING_LANDMARKS)))

    def solve(scatter: Scatter) -> Array:
        subspace = pair_discriminant(scatter, geometry.ridge, geometry.rank)
        return subspace.mean(geometry.rank, geometry.t)

    return Judge(space, solve, geometry.ridge, None if joining is None else joining.columns)
