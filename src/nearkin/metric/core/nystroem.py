"""The solve on Nyström landmarks, from sums that one or a few passes over the rows leave.

The rows may be in a memory map or on Dask. With features F that whiten the penalised Gram matrix,
the hat matrix is (F F' + 1 / n) times the weights, which gives the leave-one-out predictions.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from nearkin.inputs.lazy import is_lazy
from nearkin.metric.core.fit import KernelRidgeFit, Span
from nearkin.metric.core.iterative import iterated_statistics
from nearkin.metric.core.kernel_choice import KernelChoice
from nearkin.metric.core.training_set import Targets, held_out_groups
from nearkin.metric.doubt.labels import Scorer
from nearkin.metric.supervision.protocol import Moments, Statistics
from nearkin.numerics.arrays import Array, Rows, evenly_spaced, squared_norms
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.kernels.single import SingleMap, has_single_form
from nearkin.numerics.linalg.discriminant import Subspace
from nearkin.numerics.linalg.leave_one_out import left_out_residuals
from nearkin.numerics.linalg.scatter import SMALLEST_RIDGE
from nearkin.numerics.linalg.spd import add_ridge

# A leverage is a squared length, which p random projections find to about sqrt(2 / p) of itself.
_FEW_PROBES, _PROBES, _MANY_PROBES = 6, 48, 200
_ROWS_FOR_FEW = 100  # for each landmark, from which on leverages are so slight that few will do
_SLIGHT_LEVERAGE = 0.33  # up to which an error of a tenth moves a residual by under a twentieth
_MOST_PROBED_LEVERAGE = 0.9


@dataclass
class NystroemFit(KernelRidgeFit):
    landmarks: Rows
    sums: Statistics
    is_iterative: bool

    @property
    def solver(self) -> str:
        return "iterative" if self.is_iterative else "direct"

    @property
    def shares(self) -> Array:
        return np.ones(1)

    @property
    def space(self) -> FeatureMap:
        return self.sums.space

    @property
    def statistics(self) -> Statistics:
        return self.sums

    def subspace(self) -> Subspace:
        return self.sums.discriminant(self.kernel.ridge, self.targets.natural_rank)

    def span(self, size: int) -> Span:
        return span_in(self.space, self.landmarks, size)

    @cached_property
    def scores(self) -> FeatureMap:
        return self._with_probes(0)

    @cached_property
    def leave_one_out(self) -> Array:
        X, Y, n = self.X, self.targets.targets(), self._factored.weight
        w = np.ones(len(Y)) if self.targets.weights is None else self.targets.weights
        fitted, lengths = self._scores_and_lengths(w)

        def block_of(rows: Array) -> Array:
            F = self._white(X[rows.ravel()]).reshape(*rows.shape, -1)
            hat = (F @ F.swapaxes(1, 2) + 1 / n) * w[rows][:, None]
            return np.asarray((1 + 1e-9) * np.eye(rows.shape[1]) - hat)

        diagonal = np.maximum(1 - w * (lengths + 1 / n), 1e-9)
        groups, width = held_out_groups(X, self.targets), self._width
        return np.asarray(Y - left_out_residuals(Y - fitted, diagonal, groups, block_of, width))

    def quick_scorer(self) -> Scorer | None:
        """It leaves out single rows, so a fit on groups has none unless it must stream."""
        if self.targets.groups is not None and not is_lazy(self.X):
            return None
        n = self._factored.weight
        mapping = self._with_probes(_FEW_PROBES if n >= _ROWS_FOR_FEW * self._width else _PROBES)
        return _ProbedScorer(SingleMap(mapping) if self.is_iterative else mapping, n)

    @property
    def _width(self) -> int:
        return self.space.n_outputs

    @cached_property
    def _factored(self) -> Moments:
        """The moments, with the upper Cholesky factor of the penalised Gram matrix in its place."""
        gram, _, _, n = moments = self.sums.moments()
        freedom = max(n - self.targets.natural_rank - 1, 1) / (n - 1)
        penalty = max(self.kernel.ridge, SMALLEST_RIDGE) * (gram.trace() or 1.0) * freedom
        return moments._replace(gram=linalg.cholesky(add_ridge(gram, penalty), check_finite=False))

    @cached_property
    def _white(self) -> FeatureMap:
        whitener = np.triu(lapack.dtrtri(self._factored.gram)[0])
        # A product of upper triangles is one too, and so keeps the quicker way to map rows.
        white = replace(self.space.then(whitener), triangular=self.space.triangular)
        return replace(white, offset=self._factored.centre @ whitener)

    def _with_probes(self, count: int) -> FeatureMap:
        """The map to the scores, and then to `count` random projections of the white features."""
        upper, products, centre, _ = self._factored
        signs = np.random.default_rng(0).choice([-1, 1], (self._width, count))
        white = linalg.solve_triangular(upper, products, trans="T", check_finite=False)
        both = np.c_[white, signs / np.sqrt(max(count, 1))]
        weights = linalg.solve_triangular(upper, both, check_finite=False)
        level = np.r_[self.targets.mean_target, np.zeros(count)]
        return replace(self.space.then(weights), offset=centre @ weights - level)

    def _scores_and_lengths(self, w: Array) -> tuple[Array, Array]:
        """Each row's fitted scores and its squared length in the white features.

        Among many landmarks the lengths are probed, and only the large ones are then measured.
        """
        c, is_probed = self.scores.n_outputs, self._width > 4 * _MANY_PROBES
        fitted, lengths = np.empty((len(w), c)), np.empty(len(w))
        mapping = self._with_probes(_MANY_PROBES) if is_probed else self.scores
        for rows, block in mapping.stream(self.X, "Leaving rows out"):
            fitted[rows], lengths[rows] = block[:, :c], squared_norms(block[:, c:])
        measured = np.flatnonzero((w * lengths > _SLIGHT_LEVERAGE) | (not is_probed))
        if len(measured):
            for rows, F in self._white.stream(self.X[measured] if is_probed else self.X):
                lengths[measured[rows]] = squared_norms(F)
        return fitted, lengths


@dataclass(frozen=True)
class _ProbedScorer:
    """Approximate leave-one-out predictions, at about the cost of a prediction."""

    mapping: FeatureMap | SingleMap
    total_weight: float

    def __call__(self, X: Rows, Y: Array, weights: Array) -> Array:
        scores, probes = np.split(self.mapping(X), [Y.shape[1]], axis=1)
        leverages = weights * (squared_norms(probes) + 1 / self.total_weight)
        diagonal = 1 - np.minimum(leverages, _MOST_PROBED_LEVERAGE)
        return np.asarray(Y - left_out_residuals(Y - scores, diagonal))


def solve_on_landmarks(
    X: Rows,
    targets: Targets,
    kernel: KernelChoice,
    basis: FeatureMap,
    landmarks: Rows,
    rng: np.random.Generator,
    *,
    iterate: bool,
) -> NystroemFit:
    """The iterative solver gives way to the direct one where it cannot reach its residual."""
    sums = None
    if iterate and has_single_form(basis):
        sums = iterated_statistics(basis, X, landmarks, targets, kernel.ridge, rng)
    if sums is not None:
        return NystroemFit(X, targets, kernel, landmarks, sums, True)
    sums = targets.statistics(basis, X, landmarks, kernel.ridge, rng)
    return NystroemFit(X, targets, kernel, landmarks, sums, False)


def span_in(basis: FeatureMap, rows: Rows, size: int) -> Span:
    F = basis(evenly_spaced(rows, size))
    return Span(F @ F.T, F.T)
