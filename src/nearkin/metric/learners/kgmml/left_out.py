"""The ridge regression behind the class part, and what it says of each row without that row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from nearkin.inputs.lazy import is_lazy
from nearkin.metric.doubt.labels import doubts_from_scores, label_doubts
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.groups import is_split
from nearkin.metric.supervision.protocol import Moments, Statistics, Supervision
from nearkin.numerics.arrays import Array, Rows, squared_norms, turns
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.kernels.single import SingleMap
from nearkin.numerics.linalg.ridge import RidgeFit, members_by_size
from nearkin.numerics.linalg.scatter import SMALLEST_RIDGE
from nearkin.numerics.linalg.spd import add_ridge
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.threads import blocks

_LARGEST_GROUP = 2000  # a larger one is left out in parts of this size
_FEW_PROBES, _PROBES, _MANY_PROBES = 6, 48, 200
_SLIGHT_PULL, _MOST_PULL = 0.33, 0.9
_ROWS_FOR_FEW = 100  # for each feature, from which on pulls are so slight that a rough one will do


@dataclass(frozen=True)
class LeftOut:
    """The map to the `scores` for the targets, and each training row's without its group.

    `map_rows` applies a map on the same landmarks to the training rows.
    """

    scores: FeatureMap
    values: Array
    map_rows: Callable[[FeatureMap], Array]


LeaveOut = Callable[[Array | None], LeftOut]
"""Takes the rows' groups. It may be called once."""


@dataclass(frozen=True)
class Probed:
    """A map to the scores for `n_classes`, and then to random probes of a row's pull on its own."""

    mapping: FeatureMap | SingleMap
    n_classes: int
    total_weight: float

    def __call__(self, X: Rows, codes: Array, weights: Array) -> Array:
        """About the left-out scores of some training rows."""
        scores, probes = np.split(self.mapping(X), [self.n_classes], axis=1)
        pulls = np.minimum(weights * (squared_norms(probes) + 1 / self.total_weight), _MOST_PULL)
        scores[np.arange(len(codes)), codes] -= pulls
        return np.asarray(scores / (1 - pulls)[:, None])


@dataclass(frozen=True)
class Hindsight:
    """What a fit can say of its rows when asked: `left_out` scores and, of classes, `doubts`.

    `quick_doubts` are for when the scores are not wanted otherwise.
    """

    left_out: Callable[[], LeftOut]
    doubts: Callable[[], tuple[Array, bool]]
    quick_doubts: Callable[[], tuple[Array, bool]]

    @classmethod
    def exact(cls, leave_out: LeaveOut, X: Rows, supervision: Any) -> "Hindsight":
        @cache
        def left_out() -> LeftOut:
            groups = supervision.with_copies(X).groups
            return leave_out(groups if is_split(groups) else None)

        def doubts() -> tuple[Array, bool]:
            return doubts_from_scores(left_out().values, supervision)

        return cls(left_out, doubts, doubts)

    @classmethod
    def summed(
        cls, sums: Statistics, ridge: float, X: Rows, supervision: Any, is_single: bool
    ) -> "Hindsight":
        """Exact scores cost as much as a direct fit, so there are quick doubts but for subjects.

        With `is_single`, single precision is known to be enough.
        """
        exact = cls.exact(partial(by_leverage, sums, ridge, X, supervision), X, supervision)
        if is_split(supervision.groups) and not is_lazy(X):
            return exact

        def doubts() -> tuple[Array, bool]:
            return label_doubts(by_probes(sums, ridge, supervision, is_single), X, supervision)

        return replace(exact, quick_doubts=doubts)


def exactly(
    values: FeatureMap, fit: RidgeFit, diagonal: Array, Y: Array, groups: Array | None
) -> LeftOut:
    """From a regression on the kernel `values` with all rows, whose matrix has this `diagonal`."""

    def map_rows(mapping: FeatureMap) -> Array:
        """The factor has left the upper triangle of that matrix as it was."""
        np.fill_diagonal(fit.factor, diagonal)
        return np.asarray(
            blas.dsymm(1.0, fit.factor.T, mapping.weights, lower=True) - mapping.offset
        )

    scores = replace(values, weights=fit.coefficients, offset=-fit.intercept)
    return LeftOut(scores, Y - fit.left_out_residuals(groups), map_rows)


def by_leverage(
    statistics: Statistics, ridge: float, X: Rows, supervision: Supervision, groups: Array | None
) -> LeftOut:
    """From sums in the landmarks' span, by one more pass over the rows.

    In features F that whiten the regression, a row's pull on another's score is its weight times
    1 / n plus their product. A group's residuals without it solve (I - pulls) r = those with it.
    """
    (upper, products, centre, n), space = _factored(statistics, ridge), statistics.space
    Y, width = supervision.targets(), space.n_outputs
    w = np.ones(len(Y)) if supervision.weights is None else supervision.weights
    whitener = np.triu(lapack.dtrtri(upper)[0])
    # A product of upper triangles is one too, and so keeps the quicker way to map rows.
    white = replace(space.then(whitener), triangular=space.triangular)
    white = replace(white, offset=centre @ whitener)
    slopes, level = whitener.T @ products, w @ Y / n

    fitted, pulls = _scores_and_pulls(white, slopes, X, w)
    residuals, pulls = Y - level - fitted, pulls + 1 / n
    without = residuals / np.maximum(1 - w * pulls, 1e-9)[:, None]
    for members in () if groups is None else members_by_size(_in_parts(groups)):
        for part in blocks(len(members), STREAM_BLOCK // (width * members.shape[1])):
            own = members[part]
            F = white(X[own.ravel()]).reshape(*own.shape, width)
            H = (F @ F.swapaxes(1, 2) + 1 / n) * w[own][:, None]
            without[own] = np.linalg.solve((1 + 1e-9) * np.eye(own.shape[1]) - H, residuals[own])
    return LeftOut(
        white.then(slopes).shifted(level), Y - without, lambda mapping: mapping(X, "Mapping rows")
    )


def _scores_and_pulls(white: FeatureMap, slopes: Array, X: Rows, w: Array) -> tuple[Array, Array]:
    """F times the slopes, and each row's squared length in F.

    Many features are probed in a few directions. That finds a length to a tenth, which moves the
    residual of a row with a slight pull by less than a twentieth. Other rows are measured.
    """
    (width, c), n = slopes.shape, len(w)
    fitted, lengths = np.empty((n, c)), np.empty(n)
    is_probed = width > 4 * _MANY_PROBES
    mapping = white.then(np.c_[slopes, _probes(width, _MANY_PROBES)]) if is_probed else white
    for rows, F in mapping.stream(X, "Leaving rows out"):
        fitted[rows], F = (F[:, :c], F[:, c:]) if is_probed else (F @ slopes, F)
        lengths[rows] = squared_norms(F)
    if is_probed and len(strong := np.flatnonzero(w * lengths > _SLIGHT_PULL)):
        for rows, F in white.stream(X[strong]):
            lengths[strong[rows]] = squared_norms(F)
    return fitted, lengths


def _probes(width: int, count: int) -> Array:
    return np.asarray(np.random.default_rng(0).choice([-1, 1], (width, count)) / np.sqrt(count))


def by_probes(statistics: Statistics, ridge: float, classes: Classes, is_single: bool) -> Probed:
    """`by_leverage` for single rows, to about a fifth, at no more than the cost of a prediction."""
    upper, products, centre, n = _factored(statistics, ridge)
    count = _PROBES if n < _ROWS_FOR_FEW * len(upper) else _FEW_PROBES
    probes = _probes(len(upper), count)
    white = linalg.solve_triangular(upper, products, trans="T", check_finite=False)
    weights = linalg.solve_triangular(upper, np.c_[white, probes], check_finite=False)
    level = np.r_[classes.shares, np.zeros(count)]
    mapping = replace(statistics.space.then(weights), offset=centre @ weights - level)
    return Probed(SingleMap(mapping) if is_single else mapping, classes.n_classes, n)


def _factored(statistics: Statistics, ridge: float) -> Moments:
    """The moments, with the upper Cholesky factor of the penalised Gram matrix in its place."""
    gram, products, _, n = moments = statistics.moments()
    freedom = max(n - products.shape[1], 1) / (n - 1)
    penalty = max(ridge, SMALLEST_RIDGE) * (gram.trace() or 1.0) * freedom
    return moments._replace(gram=linalg.cholesky(add_ridge(gram, penalty), check_finite=False))


def _in_parts(groups: Array) -> Array:
    return np.asarray(
        np.unique(groups * len(groups) + turns(groups) // _LARGEST_GROUP, return_inverse=True)[1]
    )
