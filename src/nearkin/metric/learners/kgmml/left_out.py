"""The ridge regression behind the class part, and what it says of each row without that row."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from nearkin.metric.supervision.protocol import Statistics, Supervision
from nearkin.numerics.arrays import Array, Rows, squared_norms
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.ridge import RidgeFit, members_by_size
from nearkin.numerics.linalg.scatter import SMALLEST_RIDGE
from nearkin.numerics.linalg.spd import add_ridge
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.threads import blocks

_LARGEST_GROUP = 2000  # a larger one is left out in parts of this size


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
    (gram, products, centre, n), space = statistics.moments(), statistics.space
    Y, width = supervision.targets(), space.n_outputs
    w = np.ones(len(Y)) if supervision.weights is None else supervision.weights
    penalty = max(ridge, SMALLEST_RIDGE) * (gram.trace() or 1.0) * max(n - Y.shape[1], 1) / (n - 1)
    whitener = np.triu(lapack.dtrtri(linalg.cholesky(add_ridge(gram, penalty)))[0])
    # A product of upper triangles is one too, and so keeps the quicker way to map rows.
    white = replace(space.then(whitener), triangular=space.triangular)
    white = replace(white, offset=centre @ whitener)
    slopes, level = whitener.T @ products, w @ Y / n

    residuals, pulls = np.empty_like(Y), np.empty(len(Y))
    for rows, F in white.stream(X, "Leaving rows out"):
        residuals[rows], pulls[rows] = Y[rows] - level - F @ slopes, squared_norms(F) + 1 / n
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


def _in_parts(groups: Array) -> Array:
    order = np.argsort(groups, kind="stable")
    turn = np.empty_like(order)
    turn[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return np.asarray(
        np.unique(groups * len(groups) + turn // _LARGEST_GROUP, return_inverse=True)[1]
    )
