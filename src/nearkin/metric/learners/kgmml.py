"""Kernel geometric mean metric learning (Feng et al. 2023)."""

from contextlib import suppress
from typing import Any

import numpy as np

from nearkin.metric.learners.base import REFERENCE_ROWS
from nearkin.metric.learners.closed_form import ClosedFormLearner, Plan, check_pair_rule
from nearkin.metric.learners.kgmml_solvers import (
    Geometry,
    KernelMetric,
    solve_exact,
    solve_full_rank,
    solve_low_rank,
    with_detail_axes,
)
from nearkin.metric.supervision.protocol import Statistics, Supervision
from nearkin.metric.tuning.kernel_parameters import KernelParameters, tune_kernel
from nearkin.numerics.arrays import Rows
from nearkin.numerics.kernels.features import kernel_values, nystroem
from nearkin.numerics.kernels.functions import KernelName, has_gamma
from nearkin.numerics.scaling import Scaling, fit_scaler
from nearkin.runtime.memory import require_memory
from nearkin.runtime.threads import serial_blas
from nearkin.validation import (
    check_kernel,
    check_number,
    check_plain_rows,
    check_scaling,
    check_square,
    is_auto,
    seeded,
)

_SMALL = 2500  # below this, BLAS threads cost more in waiting than they save
_EXACT_ROWS = 8000
_LANDMARKS = 4000
_LANDMARKS_WITH_EIGENVECTORS = 2000


class KGMML(ClosedFormLearner):
    """A non-linear distance, learned in closed form from labels or pairs.

    In a kernel's feature space, let S and D be the scatter matrices of similar and of dissimilar
    pairs. The metric is the weighted geometric mean (S + ridge I)^-1 #_t D. By default it is
    taken in the discriminant subspace, and kernel principal components are appended to keep the
    detail within classes. The paper's own form is ``ridge=0, n_components=None``.

    Every "auto" is chosen from the training data, and kept in the attribute of the same name with
    a trailing underscore.

    Parameters
    ----------
    kernel : "auto", "rbf", "laplacian", "linear", "poly", "cosine", "precomputed" or callable
        "auto" chooses between "rbf" and "laplacian". A callable takes (n, d) and (m, d) rows and
        returns their (n, m) kernel matrix.
    gamma : "auto" or float
        As in `sklearn.metrics.pairwise`, on the scaled rows.
    t : "auto" or float in [0, 1]
        0 only draws similar pairs together, and 1 only pushes dissimilar pairs apart.
    ridge : "auto" or float
        Added to S, relative to the mean squared length of a pair in feature space.
    n_components : "auto", int or None
        The most outputs: discriminant directions first, then detail. "auto" is `rank_` plus 32.
        None is the full-rank metric, with about one output for each landmark.
    scaling : "auto", "standard", "range", "quantile", None or a fitted `scaling_`
        "auto" also weights the columns by relevance where that clearly helps.
    n_landmarks : "auto" or int
        Rows that span the feature space. With all rows the fit is exact. "auto" is all rows up to
        8,000 and 4,000 above that, or at most 2,000 for pairs and at full rank.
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
        The values used.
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
    (178, 34)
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
        check_number("t", self.t, "auto", high=1)
        check_number("ridge", self.ridge, "auto")
        check_number("n_components", self.n_components, "auto", None, low=1, whole=True)
        check_number("n_landmarks", self.n_landmarks, "auto", low=1, whole=True)
        if self.n_components is not None:
            check_number("rank", self.rank, "auto", low=1, whole=True)
        check_number("detail", self.detail)
        check_pair_rule(self.pairs, self.n_neighbors, "auto")
        if self.landmarks is not None and self.kernel == "precomputed":
            raise ValueError("With a precomputed kernel, give n_landmarks and not landmarks.")

    @property
    def _pair_rule(self) -> str | int:
        usual = "all" if self.n_components is None else "pooled"
        return usual if is_auto(self.pairs) else self.pairs

    def _fit(self, X: Rows, supervision: Supervision) -> None:
        plan = self._choose(X, supervision)
        is_exact = self.landmarks is None and self.n_landmarks_ == X.shape[0]
        if is_exact and self._has_shortcut(supervision):
            # It fails for an indefinite kernel, whose positive part the general path takes.
            with suppress(np.linalg.LinAlgError), serial_blas(self.n_landmarks_ < _SMALL):
                K, rng = plan.space(plan.sample), seeded(self.random_state)
                return self._store(solve_exact(plan.space, K, supervision, plan.settings, rng))
        return self._follow(_in_orthonormal_basis(plan), X, supervision)

    def _plan(self, X: Rows, supervision: Supervision) -> Plan:
        return _in_orthonormal_basis(self._choose(X, supervision, in_parts=True))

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
        matrices = 1.2 if m == n and self._has_shortcut(supervision) and not in_parts else 10
        require_memory(matrices * m * m, f"A fit on {m:,} landmarks", "Lower n_landmarks.")
        return m

    def _choose(self, X: Rows, supervision: Supervision, in_parts: bool = False) -> Plan:
        """Choose every "auto". The plan's features are kernel values with its sample."""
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

        chosen = tune_kernel(self._asked(), sample, supervision, n, rng)
        self.scaling_, self.kernel_ = chosen.scaling, chosen.kernel
        self.gamma_ = chosen.gamma if has_gamma(chosen.kernel) else None
        self.ridge_, self.t_, self.n_landmarks_ = chosen.ridge, chosen.t, landmarks.shape[0]
        self.pairs_ = self._pair_rule
        reference = sample if self.landmarks is None else landmarks
        scaler = fit_scaler(reference, chosen.scaling, centre=chosen.kernel == "linear")
        geometry = Geometry(chosen.ridge, chosen.t, chosen.rank, self.n_components, self.detail)
        return Plan(
            kernel_values(scaler, chosen.as_kernel(), landmarks, positions), landmarks, geometry
        )

    def _asked(self) -> KernelParameters:
        rank = None if self.n_components is None else self.rank
        gamma = 1 / self.n_features_in_ if self.gamma is None else self.gamma
        return KernelParameters(
            self.scaling, self.kernel, gamma, self.ridge, self.t, rank, self.degree, self.coef0
        )

    def _solve(self, statistics: Statistics, settings: Geometry) -> None:
        solve = solve_full_rank if settings.n_components is None else solve_low_rank
        self._store(solve(statistics, settings))

    def _store(self, metric: KernelMetric) -> None:
        self.map_, self.rank_ = metric.map, metric.rank
        self.n_components_ = None if metric.rank is None else metric.map.n_outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def _in_orthonormal_basis(plan: Plan) -> Plan:
    """From kernel values with the landmarks to coordinates in their span."""
    landmarks, geometry = plan.sample, plan.settings
    space = nystroem(plan.space, plan.space(landmarks)).centred_on(landmarks)
    if geometry.n_components is not None:
        geometry = with_detail_axes(geometry, space, landmarks)
    return Plan(space, landmarks, geometry)
