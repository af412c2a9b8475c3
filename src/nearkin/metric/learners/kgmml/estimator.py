"""Kernel geometric mean metric learning (Feng et al. 2023)."""

from dataclasses import fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from nearkin.inputs.arrow import as_pandas
from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_plain_rows, check_rows, check_square, is_auto, seeded
from nearkin.metric.core.fit import KernelRidgeFit
from nearkin.metric.core.kernel_choice import (
    KernelChoice,
    Sample,
    draw_sample,
    learn_kernel,
    on_landmarks,
)
from nearkin.metric.core.label_errors import target_doubts
from nearkin.metric.core.nystroem import span_in
from nearkin.metric.core.plan import plan_fit
from nearkin.metric.core.regression import RegressionResult, regress, regress_in_time
from nearkin.metric.core.settings import Settings
from nearkin.metric.core.training_set import TrainingSet
from nearkin.metric.doubt.candidates import settle
from nearkin.metric.doubt.marks import mark_doubts
from nearkin.metric.learners.base import Distance
from nearkin.metric.learners.closed_form import ClosedFormLearner, Setup
from nearkin.metric.learners.kgmml.class_part import (
    DETAIL_ROWS,
    KernelMetric,
    embed_fit,
    embed_sums,
)
from nearkin.metric.learners.kgmml.joined import Joining, join
from nearkin.metric.learners.kgmml.pair_errors import pair_judge
from nearkin.metric.learners.kgmml.parameters import check_kgmml
from nearkin.metric.learners.kgmml.recipe import Recipe, choose_recipe
from nearkin.metric.supervision.alike_pairs import AlikePairs
from nearkin.metric.supervision.pairs import Pairs
from nearkin.metric.supervision.protocol import Statistics, Supervision
from nearkin.metric.tuning.geometry_search import search_geometry
from nearkin.metric.tuning.grids import LOW_RANK_STEPS, options
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.functions import KernelName
from nearkin.numerics.scaling import Scaling
from nearkin.runtime.progress import announce
from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.encode.features import TableReader


class Fitted(NamedTuple):
    """What `KGMML.fit_regression` learned from, and its regression if its form has one."""

    data: TrainingSet
    regression: RegressionResult | None


class KGMML(ClosedFormLearner):
    """A non-linear distance, learned in closed form from labels, numbers, pairs or triplets.

    In a kernel's feature space, let S and D be the scatter matrices of similar and of dissimilar
    pairs. The metric is the weighted geometric mean (S + ridge I)^-1 #_t D. By default it is
    taken in the discriminant subspace, with a few kernel principal components appended. That is
    the discriminant embedding. Beside it stands the linear embedding, which keeps every direction
    of the columns, so that the distance holds on classes that were not learned from. The paper's
    own algorithm is `nearkin.papers.kgmml`.

    From classes or numbers, the kernel is learned by gradient descent, and the discriminant
    subspace is that of a kernel ridge regression. X may be a pandas, Polars or Arrow table with
    categories, missing values, dates and text, which is read as by `TableEncoder`.

    Every "auto" is chosen from the training data, and kept in the attribute of the same name with
    a trailing underscore.

    Parameters
    ----------
    kernel : "auto", "rbf", "laplacian", "linear", "poly", "cosine", "precomputed" or callable
        From classes or numbers, "auto" is the learned kernel, or "rbf" if `gamma` is given or
        `blend` is None. From pairs it tries "rbf" and "laplacian". A callable takes (n, d) and
        (m, d) rows and returns their (n, m) kernel matrix.
    gamma : "auto" or float
        As in `sklearn.metrics.pairwise`, on the scaled rows.
    t : "auto" or float in [0, 1]
        0 only draws similar pairs together, and 1 only pushes dissimilar pairs apart.
    ridge : "auto" or float
        Added to S, relative to the mean squared length of a pair in feature space.
    n_components : "auto", int or None
        The most outputs. "auto" is `rank_` plus 32 for the discriminant embedding, and one for each
        column for the linear embedding: up to 2,048, or 8,192 if it is unlearned. A number takes
        that many principal components of the two or, with ``balance=1``, the first outputs. None is
        the full-rank metric, with about one output for each landmark and no linear embedding.
    scaling : "auto", "standard", "soft", "range", "quantile", None or a fitted `scaling_`
        Of the kernel's columns. "auto" learns a warp or a weight for each column, and is None for
        rows of length 1, such as embeddings. Under a given scaling, a learned kernel has only a few
        global parameters. "soft" is "standard" with outliers drawn in.
    n_landmarks : "auto" or int
        Nyström landmarks. With all rows the fit is exact. "auto" is all rows up to 8,000, and
        from 3,000 down to 2,000 above that, or at most 2,000 for pairs and at full rank.
    target : "auto", "classes" or "numbers"
        What `y` holds. "auto" takes whole numbers and text for classes.
    robust : "auto" or bool
        Whether class labels that the rest contradict are weighed down, where there are clearly
        more than a few. "auto" does so if `ridge` is "auto". False also saves the pass that finds
        `doubt_`.
    solver : "auto", "direct" or "iterative"
        How the rows are summed for a fit from classes or numbers on fewer landmarks than rows.
        "iterative" needs dense rows and a learned or radial kernel, and is "direct" where it cannot
        reach its residual. "auto" takes it where it is quicker. Only "direct" leaves sums for
        `partial_fit`.
    blend : "auto", None or a fitted `blend_`
        "auto" learns the kernel, as an ensemble on small tables. None takes one named kernel. A
        `blend_` takes the place of `kernel`, `gamma` and `scaling`, and needs a `ridge`.
    balance : "auto" or float in [0, 1]
        The discriminant embedding's share of the squared distance: 0 is the linear embedding alone,
        and 1 the discriminant one alone. "auto" is chosen, with the next three, on classes or pairs
        that are held out. With under four classes it is 0.5, and a precomputed kernel or a function
        has no linear embedding.
    open_ridge : "auto", float or None
        The linear embedding is the columns times (S + open_ridge I)^-1/2, with S at a mean
        eigenvalue of 1. None leaves them unlearned.
    open_scaling : "learned", or as `scaling`
        Of the linear embedding's columns. "auto" is `scaling` if that is given, None for columns
        that share a unit, and otherwise the better of "standard" and None. "learned" first tries
        the columns' weights in the discriminant embedding, with no `detail`, so that a useless
        column hardly counts. It suits the search for comparable cases, and may lose what new
        classes differ in.
    unit_length : "auto" or bool
        Whether each part of a row is scaled to length 1.
    landmarks : array of shape (m, d), optional
        The landmarks themselves. The scaling is then fitted on them.
    pairs : "auto", "all", "pooled", "neighbors", "random" or int
        Which pairs labels stand for: all; all, with one covariance for all classes; each row's
        `n_neighbors` nearest of its own and of other classes; 40 c (c - 1) at random, for c
        classes; or that many at random. "auto" is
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
        Print the plan of the fit, and show progress, on standard error.

    Attributes
    ----------
    kernel_, gamma_, t_, ridge_, scaling_, n_landmarks_, pairs_
        The values used for the discriminant embedding. For a learned kernel, the first two and
        `scaling_` describe a Gaussian kernel like it, and `scaling_.weights` are the feature
        weights.
    blend_ : tuple or None
        The `kernel`, `gamma`, `scaling` and `share` of each kernel in the ensemble.
    doubt_ : array of shape (n,) or (m,)
        For each training row or pair, the chance that its label is wrong; NaN without a weight.
        It needs the low-rank form, and pairs, at most 1,000 pooled classes, or an exact solve. It
        is (n, t) for several targets.
    solver_ : str
        The one that gave the result.
    robust_ : bool
        Whether the fit departed from the labels as given.
    target_ : str
        After `fit`: what `y` was taken for.
    balance_, open_ridge_, open_scaling_, unit_length_
        Those for the linear embedding.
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn a distance under which rows of one class, or with like numbers, are near.

        Parameters
        ----------
        X : table, array, memory map, sparse matrix or Dask collection of shape (n, d)
        y : array of shape (n,), or (n, t) for several numbers or for 0/1 labels
            Class labels of any type, or numbers: see `target`. No value means "unlabelled".
        sample_weight : array of shape (n,), optional
            How many times each row counts.
        groups : array of shape (n,), optional
            Each row's group, such as a patient. Groups are held out whole. So are the
            duplicates of a row, without this.
        """
        self._fit_targets(X, y, sample_weight, groups, for_predictor=False)
        return self

    def fit_regression(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Fitted:
        """`fit`, and return the kernel ridge regression behind the distance, for the predictors.

        They screen the targets themselves. The regression knows its dates, and any steady trend.
        """
        return self._fit_targets(X, y, sample_weight, groups, for_predictor=True)

    def _fit_targets(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, for_predictor: bool
    ) -> Fitted:
        with self._fitting():
            data = self._prepare(X, y, sample_weight, groups, screens=not for_predictor)
            targets = self._supervision(data)
            if not self._is_regression(targets):
                self._fit(data.X, targets)
                return Fitted(data, None)
            solve = regress_in_time if for_predictor else regress
            regression = solve(data.X, targets, self._settings(data.X))
            self._embed_regression(regression)
            if (errors := regression.label_errors) is not None:
                self.doubt_ = data.for_given_rows(errors.doubts)
            elif self.robust and not for_predictor and regression.fit.solver == "exact":
                self.doubt_ = data.for_given_rows(target_doubts(regression.fit, data.y))
        return Fitted(data, regression)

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
        settled = settle(self._for_numbers(), X, candidates, sample_weight, groups)
        self.fit(X, settled.labels, settled.weights, groups)
        self.doubt_ = settled.doubts(getattr(self, "doubt_", 0))
        return self

    @property
    def table_encoder(self) -> TableEncoder | None:
        """The fitted encoder, after a fit on a table that holds more than numbers."""
        reader: TableReader | None = getattr(self, "reader_", None)
        return None if reader is None else reader.encoder

    def features(self, X: Any) -> Rows:
        """X as the checked matrix that the learned map takes. A table is encoded."""
        if self.reader_ is None:
            return super().features(X)
        X = self.reader_(X, getattr(self, "feature_names_in_", None))
        return super().features(X) if self.reader_.encoder is None else X

    def get_metric(self) -> Distance:
        """The distance as a function of two rows. It can be pickled, and outlives a refit."""
        return replace(super().get_metric(), encoder=self.table_encoder)

    def _for_numbers(self) -> Self:
        """An unfitted copy that only regresses onto numbers, for `fit_candidates`.

        Its kernel is not learned, since that would fit the guessed classes and so confirm them.
        """
        plain: dict[str, Any] = dict.fromkeys(("n_components", "rank", "pairs"), "auto")
        plain["blend"] = None if is_auto(self.blend) else self.blend
        copy: Self = clone(self).set_params(target="numbers", balance=1, **plain)
        return copy

    # Checking the input

    def _check_parameters(self) -> None:
        check_kgmml(self)

    def _check_training_rows(self, X: Any, in_pairs: bool = False) -> Rows:
        self.reader_: TableReader | None = None
        return super()._check_training_rows(X, in_pairs)

    def _check_first_rows(self, X: Any, min_rows: int = 1, in_pairs: bool = False) -> Rows:
        X, self.reader_ = as_pandas(X), None
        if isinstance(X, pd.DataFrame) and self.kernel != "precomputed":
            self.reader_, X = TableReader.fit(X, rare_tokens=in_pairs)
        rows = check_rows(self, X, reset=True, min_rows=min_rows)
        if (encoder := self.table_encoder) is not None:
            self.n_features_in_ = encoder.n_features_in_
            self.feature_names_in_ = encoder.feature_names_in_
        return rows

    @property
    def _pair_rule(self) -> str | int:
        usual = "all" if self.n_components is None else "pooled"
        return usual if is_auto(self.pairs) else self.pairs

    def _settings(self, X: Rows) -> Settings:
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        if self.kernel == "precomputed":
            check_square(X)
        if self.landmarks is None:
            return settings
        is_encoded = self.table_encoder is not None
        landmarks = (self.features if is_encoded else check_plain_rows)(self.landmarks)
        if landmarks.shape[1] != X.shape[1]:
            raise ValueError(f"landmarks has {landmarks.shape[1]} columns, and X {X.shape[1]}.")
        return replace(settings, landmarks=landmarks)

    # The default form: the distance from a regression

    def _is_regression(self, supervision: Supervision) -> bool:
        """Whether one Cholesky solve finds the subspace, with no eigendecomposition."""
        return supervision.has_targets and self.n_components is not None

    def _embed_regression(self, regression: RegressionResult) -> None:
        fit, sample = regression.fit, regression.sample
        t = options(self.t, LOW_RANK_STEPS)[0]  # which matters too little here to be validated
        recipe = self._recipe(fit.kernel, sample, fit.X.shape[0], self.rank, t, fit)
        geometry = recipe.geometry.with_detail_from(fit.span(DETAIL_ROWS))
        recipe = replace(recipe, geometry=geometry)
        of_open_part = self._statistics(
            Setup(recipe.open_spaces, sample.landmarks, recipe), fit.X, fit.targets
        )
        self._store(embed_fit(fit, geometry), recipe.joining, *of_open_part)
        self._store_choices(fit.kernel, fit.shares, sample, t)
        self.robust_ = regression.is_robust
        self.solver_ = "iterative" if fit.solver == "iterative" else "direct"
        if fit.solver == "direct" and fit.statistics is not None:
            self._keep_sums(recipe, [fit.statistics, *of_open_part])

    # The other forms: the distance from scatter matrices on landmarks

    def _fit(self, X: Rows, supervision: Supervision) -> None:
        kernel, sample, setup = self._choose(X, supervision, in_parts=False)
        if not isinstance(supervision, Pairs | AlikePairs):
            self._follow(setup, X, supervision)
            return
        self._solve(setup.settings, *self._statistics(setup, X, supervision))
        if self.robust and self.n_components is not None:
            judge = pair_judge(kernel, sample, setup.settings)
            self.doubt_ = mark_doubts(judge, X, supervision, seeded(self.random_state))

    def _set_up(self, X: Rows, supervision: Supervision) -> Setup:
        return self._choose(X, supervision, in_parts=True)[2]

    def _choose(
        self, X: Rows, supervision: Supervision, *, in_parts: bool
    ) -> tuple[KernelChoice, Sample, Setup]:
        """Choose every "auto", and store what was chosen."""
        settings, is_regression = self._settings(X), self._is_regression(supervision)
        plan = plan_fit(X, supervision, settings, is_regression=is_regression, in_parts=in_parts)
        if self.verbose:
            announce(str(plan))
        sample = draw_sample(X, supervision, plan, settings)
        rank = None if self.n_components is None else self.rank
        is_validated = rank is None or supervision.natural_rank is None
        if is_validated and not isinstance(self.blend, tuple):
            settings = replace(settings, ridge=None)
        kernel = learn_kernel(X, supervision, sample, plan, settings)
        kernel, basis = on_landmarks(kernel, sample, settings)
        t = options(self.t, LOW_RANK_STEPS)[0]
        if is_validated:
            ridge, rank, t = search_geometry(
                kernel.values, sample.X, sample.supervision, sample.rng,
                ridge=self.ridge, rank=rank, t=self.t,
            )  # fmt: skip
            kernel = kernel.with_ridge(ridge)

        recipe = self._recipe(kernel, sample, X.shape[0], rank, t)
        geometry = recipe.geometry.with_detail_from(span_in(basis, sample.landmarks, DETAIL_ROWS))
        self._store_choices(kernel, np.ones(1), sample, t)
        self.robust_, self.solver_ = False, "direct"
        spaces = basis, *recipe.open_spaces
        return kernel, sample, Setup(spaces, sample.landmarks, replace(recipe, geometry=geometry))

    def _solve(self, settings: Recipe, *statistics: Statistics) -> None:
        self._store(embed_sums(statistics[0], settings.geometry), settings.joining, *statistics[1:])

    # What both forms share

    def _recipe(
        self,
        kernel: KernelChoice,
        sample: Sample,
        n_rows: int,
        rank: Any,
        t: float,
        fit: KernelRidgeFit | None = None,
    ) -> Recipe:
        """`choose_recipe`, and store what was chosen."""
        recipe, chosen = choose_recipe(self, kernel, sample, n_rows, rank, t, fit)
        self.ridge_ = kernel.ridge
        self.open_scaling_, self.open_ridge_ = chosen.scaling, chosen.ridge
        self.unit_length_, self.balance_ = chosen.unit_length, chosen.balance
        return recipe

    def _store_choices(self, kernel: KernelChoice, shares: Array, sample: Sample, t: float) -> None:
        named = kernel.named
        self.kernel_, self.gamma_, self.scaling_ = named.name, named.gamma, named.scaling
        self.blend_, self.t_, self.pairs_ = kernel.as_blend(shares), t, self._pair_rule
        self.n_landmarks_ = sample.landmarks.shape[0]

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
