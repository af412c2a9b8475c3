"""The sums of a fit on landmarks, without the Gram matrix of all rows.

With few targets, the discriminant is a ridge solve with the scatter W that the targets leave. A
sample gives an estimate of W, and a few passes in single precision make it right where the solve
needs it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from nearkin.inputs.lazy import is_lazy, sum_blocks, take_rows
from nearkin.metric.core.plan import PRECONDITIONER_ROWS
from nearkin.metric.core.training_set import Targets
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.protocol import Statistics
from nearkin.metric.supervision.sums import NumberSums, RunningSums
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.kernels.single import SingleMap
from nearkin.numerics.linalg.scatter import SMALLEST_RIDGE, ClassSums
from nearkin.numerics.linalg.spd import add_ridge
from nearkin.numerics.solvers.refinement import Preconditioner, orthonormal_span, refined

_TOLERANCE = 0.03  # of each target's residual, which moves predictions far less than noise does
_MOST_PASSES = 8


def iterated_statistics(
    space: FeatureMap,
    X: Rows,
    landmarks: Rows,
    supervision: Targets,
    ridge: float,
    rng: np.random.Generator,
) -> Statistics | None:
    """None where single precision is too coarse for the ridge, or the sample too poor a guide."""
    rows = supervision.sample(PRECONDITIONER_ROWS * space.n_outputs, rng)
    sample, whole, part = (
        take_rows(X, rows),
        _RowTargets.of(supervision),
        _RowTargets.of(supervision, rows),
    )
    gram, m = _gram(space, sample, landmarks, part, ridge), space.n_outputs
    guessed = _Regression(gram[:m, m:], gram[m:, m:])
    within = gram[:m, :m] - guessed.explained()
    del gram
    total = within.trace() + (guessed.centred() * guessed.slopes().T[:, :-1]).sum()
    penalty = max(ridge, SMALLEST_RIDGE) * total
    try:
        start = Preconditioner.of(add_ridge(within, penalty))
    except np.linalg.LinAlgError:
        return None
    del within
    P = start.directions(orthonormal_span(start.whitened(guessed.centred())))
    if not P.shape[1]:
        return None

    def first_pass(rows: Rows, targets: _RowTargets) -> tuple[_Regression, Array]:
        c = len(guessed.of_targets)
        sums = targets.products(space, rows, P, np.c_[-guessed.slopes() @ P, np.eye(c)])
        found = _Regression(sums[:m, -c:], sums[m:, -c:])
        return found, found.residual_products(sums[:, :-c]) + penalty * P

    coarse, products = first_pass(sample, part)
    exact = np.c_[guessed.centred(), start.estimate @ P]
    if not start.is_small(np.c_[coarse.centred(), products] - exact, exact, _TOLERANCE):
        return None
    found, products = first_pass(X, whole)

    def multiply(P: Array) -> Array:
        sums = whole.products(space, X, P, -found.slopes() @ P)
        return np.asarray(found.residual_products(sums) + penalty * P)

    mended = refined(start, found.centred(), (P, products), multiply, _TOLERANCE, _MOST_PASSES)
    if mended is None:
        return None
    return _as_statistics(space, supervision, add_ridge(mended, -penalty), found)


@dataclass(frozen=True)
class _Regression:
    """Of the features on the targets, from F'Y and Y'Y. The targets' last column is 1."""

    products: Array
    of_targets: Array

    def slopes(self) -> Array:
        units = np.maximum(self.of_targets.diagonal(), 1e-300)[:, None] ** -0.5
        inverse = linalg.pinvh(units * self.of_targets * units.T, rtol=1e-6)
        return np.asarray(units * inverse * units.T @ self.products.T)

    def explained(self) -> Array:
        return np.asarray(self.products @ self.slopes())

    def centred(self) -> Array:
        """F'Y about the means, for the targets that vary."""
        means = self.of_targets[-1, :-1] / self.of_targets[-1, -1]
        return np.asarray(self.products[:, :-1] - np.outer(self.products[:, -1], means))

    def residual_products(self, sums: Array) -> Array:
        """W P, from [F, Y]' (F P + Y C) for any C."""
        m = len(self.products)
        return np.asarray(sums[:m] - self.slopes().T @ sums[m:])


@dataclass(frozen=True)
class _RowTargets:
    """Each row's class or numbers, its weight, and how a block of those becomes targets."""

    values: Array
    weights: Array
    n_classes: int

    @classmethod
    def of(cls, supervision: Targets, rows: Array | None = None) -> "_RowTargets":
        """Of a sample, each class is weighted to stand for all its rows."""
        is_classes = isinstance(supervision, Classes)
        values = supervision.codes if isinstance(supervision, Classes) else supervision.values
        c, given = supervision.natural_rank + 1 if is_classes else 0, supervision.weights
        weights = np.broadcast_to(1.0, len(values)) if given is None else given
        if rows is None:
            return cls(values, weights, c)
        factors: Array = weights.sum() / weights[rows].sum()
        if is_classes:
            kept = np.bincount(values[rows], weights[rows], c)[values[rows]]
            factors = np.bincount(values, given)[values[rows]] / kept
        return cls(values[rows], weights[rows] * factors, c)

    def products(self, space: FeatureMap, X: Rows, P: Array, C: Array) -> Array:
        """[F, Y]' diag(weights) (Y C, with F P added to its first columns), in one pass."""
        summed = partial(_products, SingleMap(space), partial(_expanded, self.n_classes), P, C)
        aligned = self.values, self.weights
        return sum_blocks(summed, X, *aligned) if is_lazy(X) else summed(X, *aligned)


def _expanded(n_classes: int, values: Array) -> Array:
    """The indicators of the classes, or the numbers, and then a 1."""
    Y = np.eye(n_classes)[values] if n_classes else values
    return np.column_stack([Y, np.ones(len(Y))])


def _products(
    features: SingleMap,
    expand: Callable[[Array], Array],
    P: Array,
    C: Array,
    X: Array,
    values: Array,
    weights: Array,
) -> Array:
    def terms(rows: slice) -> tuple[Array, Array, Array]:
        Y = expand(values[rows])
        return Y, Y @ C, weights[rows]

    return features.products(P, terms, X)


def _gram(space: FeatureMap, X: Rows, landmarks: Rows, targets: _RowTargets, ridge: float) -> Array:
    """The upper blocks of that of the features and then the targets, in double precision."""
    Y = _expanded(targets.n_classes, targets.values)[:, :-1]
    sums = NumberSums.start(space, landmarks, ridge, Y).with_more_rows(X, Y, targets.weights)
    weight, m = targets.weights.sum(), space.n_outputs
    moments = sums.moments()
    mean = np.r_[moments.centre - space.offset, targets.weights @ Y / weight, 1]
    gram = weight * np.outer(mean, mean)
    gram[:m, :m] += moments.gram
    gram[:m, m:-1] += moments.products
    gram[m:, m:] = (Z := _expanded(0, Y)).T * targets.weights @ Z
    return np.asarray(gram)


def _as_statistics(
    space: FeatureMap, supervision: Targets, within: Array, found: _Regression
) -> Statistics:
    within += found.explained()
    FY, YY, one_pool = found.products, found.of_targets, np.zeros(len(found.of_targets) - 1, int)
    if isinstance(supervision, Classes):
        sums = ClassSums(one_pool, YY[-1, :-1], FY.T[:-1], np.tril(within)[None])
        return RunningSums(space, space, sums, pooled=True)
    gram = np.block([[within, FY[:, :-1]], [FY[:, :-1].T, YY[:-1, :-1]]])
    totals = np.r_[FY[:, -1], YY[:-1, -1]]
    sums = ClassSums(one_pool[:1], YY[-1, -1:], totals[None], np.tril(gram)[None])
    return NumberSums(space, space, sums, np.zeros(len(one_pool)))
