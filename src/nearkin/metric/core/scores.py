"""A fit's predictions, with the detail that Nyström landmarks miss put back from nearby rows.

The correction is a small Gaussian process on the leave-one-out residuals r of a row's nearest
training rows N. Its covariance should be K - Q, where Q is the Nyström approximation: that is the
kernel given that the function is 0 at the landmarks. The landmarks L nearest to the row stand in
for all of them, so with J the union of N and L,

    correction(x) = k(x, J) (K_JJ + noise on N)^-1 (r on N, and 0 on L).
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearkin.metric.core.fit import KernelRidgeFit
from nearkin.metric.core.kernel_choice import KernelChoice
from nearkin.metric.core.plan import FitPlan
from nearkin.metric.core.training_set import held_out_groups
from nearkin.metric.core.trend import Trend
from nearkin.numerics.arrays import Array, Rows, capped, evenly_spaced, stack_rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.kernels.functions import KernelFunction
from nearkin.numerics.linalg.ridge import local_ridge_weights, total_scatter
from nearkin.numerics.neighbors.approximate import Searcher
from nearkin.numerics.neighbors.exact import nearest
from nearkin.numerics.sampling import deal_folds, sample_rows
from nearkin.runtime.threads import blocks, thread_map

_FOLDS = 20  # a training row looks for neighbours among the 95% outside its fold
_ROWS_A_TASK = 128
_JITTER = 1e-8  # of the diagonal, since a smooth kernel's landmarks are nearly dependent


@dataclass(frozen=True)
class LocalCorrection:
    """The scaled training `rows`, their leave-one-out `residuals`, and their `noises`.

    `scale` is the least-squares factor on the correction, fitted on the training rows.
    """

    kernel: KernelFunction
    rows: Rows
    residuals: Array
    noises: Array
    landmarks: Rows
    n_neighbors: int
    scale: float

    def __call__(self, X: Rows) -> Array:
        """The (n, c) corrections of scaled rows."""
        queries = self.kernel.coordinates(X)
        searcher = Searcher.for_queries(self.coordinates, self.n_neighbors, queries, X.shape[0])
        return self.from_neighbors(X, queries, searcher(queries, self.n_neighbors)[1])

    def from_neighbors(self, X: Rows, coordinates: Rows, neighbors: Array) -> Array:
        count = min(self.n_neighbors // 2, self.landmarks.shape[0])
        anchors, k = nearest(coordinates, self._landmark_coordinates, count)[1], neighbors.shape[1]

        def correct(part: slice) -> Array:
            near, own = neighbors[part], np.arange(part.stop - part.start)[:, None]
            rows, lists = _gathered(
                (self.rows, near), (self.landmarks, anchors[part]), (X[part], own)
            )
            K = self.kernel.batched(rows, lists[:, :-1], rows, lists)
            penalties = _JITTER * (np.einsum("nii->ni", K[..., :-1]) + self.noises[near[:, :1]])
            penalties[:, :k] += self.noises[near]
            weights = local_ridge_weights(K, penalties)[:, :k]
            return np.asarray(np.einsum("nk,nkc->nc", weights, self.residuals[near]))

        parts = thread_map(correct, blocks(X.shape[0], _ROWS_A_TASK))
        return np.asarray(self.scale * np.vstack(parts))

    @cached_property
    def _landmark_coordinates(self) -> Rows:
        return self.kernel.coordinates(self.landmarks)

    @cached_property
    def coordinates(self) -> Rows:
        return self.kernel.coordinates(self.rows)

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached coordinates."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Scores:
    """The map from checked rows to their (n, c) scores."""

    map: FeatureMap
    correction: LocalCorrection | None
    trend: Trend | None = None

    def __call__(self, X: Rows, task: str | None = None) -> Array:
        scores = self.map(X, task)
        if self.correction is not None:
            scores = scores + self.correction(self.map.scaler(X))
        return scores if self.trend is None else scores + self.trend(X)

    def in_units(self, factors: Array, shifts: Array | None) -> "Scores":
        """These scores, which have no trend yet, times the factors and plus the shifts."""
        correction = self.correction
        if correction is not None:
            correction = replace(correction, residuals=correction.residuals * factors)
        return Scores(self.map.then(np.diag(factors)).shifted(shifts), correction)


class LeftOut(NamedTuple):
    """The numbers of some training rows, and the scores that they would get as new rows."""

    rows: Array
    scores: Array


def corrected_scores(
    fit: KernelRidgeFit, plan: FitPlan, rng: np.random.Generator
) -> tuple[Scores, LeftOut]:
    """The map to the scores, and the leave-one-out scores of the plan's calibration rows."""
    n, weights = plan.n_rows, fit.targets.weights
    rows = sample_rows(n, plan.calibration_rows, rng)
    plain = Scores(fit.scores, None), LeftOut(rows, fit.leave_one_out[rows])
    if not (plan.n_neighbors and (kernel := fit.kernel.kernels[0]).is_positive):
        return plain
    folds = deal_folds(np.zeros(n, np.intp), _FOLDS, rng, held_out_groups(fit.X, fit.targets))
    k = min(plan.n_neighbors, n - np.bincount(folds).max())

    X, w = fit.kernel.scaler(fit.X), np.ones(n) if weights is None else weights
    residuals = fit.targets.targets() - fit.leave_one_out
    noises, landmarks = exact_penalty(fit.kernel, X, weights, n) / w, fit.scores.landmarks
    correction = LocalCorrection(kernel, X, residuals, noises, landmarks, int(k), 1.0)
    coordinates, neighbors = correction.coordinates, np.empty((len(rows), k), np.intp)
    searcher = Searcher.for_queries(coordinates, k, coordinates[rows], len(rows))
    for fold in np.unique(folds[rows]):
        is_own = folds[rows] == fold
        neighbors[is_own] = searcher(coordinates[rows[is_own]], k, among=folds != fold)[1]
    changes = correction.from_neighbors(X[rows], coordinates[rows], neighbors)
    weighted = capped(w[rows])[:, None] * changes
    scale = float(np.vdot(weighted, residuals[rows]) / (np.vdot(weighted, changes) or 1))
    if scale <= 0:  # the landmarks miss nothing
        return plain
    scale = min(scale, 1.0)
    left_out = LeftOut(rows, fit.leave_one_out[rows] + scale * changes)
    return Scores(fit.scores, replace(correction, scale=scale)), left_out


def _gathered(*sources: tuple[Rows, Array]) -> tuple[Rows, Array]:
    """From rows with (n, k) lists of their numbers, to those in use and the joined lists."""
    parts: list[Rows] = []
    lists = []
    for rows, numbers in sources:
        used, renumbered = np.unique(numbers, return_inverse=True)
        lists.append(renumbered.reshape(numbers.shape) + sum(part.shape[0] for part in parts))
        parts.append(rows[used])
    return stack_rows(parts), np.hstack(lists)


def exact_penalty(choice: KernelChoice, X: Rows, weights: Array | None, n: int) -> float:
    """The penalty of an exact solve on n rows, of which X are some after scaling.

    It is a learned kernel's own, or else that which the ridge stands for.
    """
    if choice.ensemble is not None:
        return choice.ensemble.kernels[0].noise
    some = evenly_spaced(X, _ROWS_A_TASK)
    K = choice.kernels[0].to(some)(some)
    penalty = choice.ridge * (n if weights is None else weights.sum()) * total_scatter(K) / len(K)
    return float(penalty + 1e-8 * (K.diagonal().mean() or 1))
