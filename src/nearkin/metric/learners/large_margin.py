"""What LMNN and GB-LMNN share: their features, and the linear map of least margin loss."""

from typing import Any

import numpy as np

from nearkin.inputs.validation import check_number, check_scaling, is_auto, seeded
from nearkin.metric.learners.base import REFERENCE_ROWS, MetricLearner
from nearkin.metric.learners.linear import LINEAR_SCALINGS, linear_features, scaling_options
from nearkin.metric.supervision.classes import Classes
from nearkin.numerics.arrays import Array, Rows, snapped
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.scaling import Scaling
from nearkin.numerics.solvers.margin import MarginLoss
from nearkin.numerics.solvers.minimise import minimise

_MOST_COMPONENTS = 64
_VALIDATION_ROWS = 2500


class LargeMarginLearner(MetricLearner):
    """A learner that minimises `MarginLoss`, starting with a linear map."""

    n_neighbors: int
    n_components: int | str | None
    mu: float
    scaling: Scaling
    max_iter: int
    tol: float
    random_state: Any

    def _check_parameters(self) -> None:
        check_number("n_neighbors", self.n_neighbors, low=1, whole=True)
        check_number("n_components", self.n_components, "auto", None, low=1, whole=True)
        check_number("mu", self.mu, high=1)
        check_scaling(self.scaling, LINEAR_SCALINGS)
        check_number("max_iter", self.max_iter, low=1, whole=True)
        check_number("tol", self.tol)

    def _features(self, X: Rows, classes: Classes) -> tuple[FeatureMap, Array]:
        """The scaling under which Euclidean neighbours, and so the targets, are most reliable."""
        rng = seeded(self.random_state)
        rows = classes.sample(REFERENCE_ROWS, rng)
        sample, classes = X[rows], classes.subset(rows)
        spaces = {s: linear_features(sample, s) for s in scaling_options(self.scaling, X)}
        rows = classes.sample(_VALIDATION_ROWS, rng)
        classes = classes.subset(rows).with_copies(sample[rows])
        losses = [fold.loss for fold in classes.folds(rng)] if len(spaces) > 1 else []

        def held_out_loss(scaling: Scaling) -> float:
            F = snapped(spaces[scaling](sample[rows]))
            return sum(loss(F) for loss in losses)

        self.scaling_ = min(spaces, key=held_out_loss)
        space = spaces[self.scaling_]
        return space, space(X)

    def _fit_linear(self, F: Array, loss: MarginLoss) -> Array:
        """Descend from the leading principal axes, at a size at which targets lie about 1 apart."""
        F = snapped(F)
        F -= F.mean(axis=0)
        d = F.shape[1]
        asked = _MOST_COMPONENTS if is_auto(self.n_components) else self.n_components
        self.n_components_ = width = min(int(asked or d), d)
        start = np.eye(d) if width == d else np.linalg.eigh(F.T @ F)[1][:, : -width - 1 : -1]
        unit = loss.target_distance(F @ start) or float(F.std()) or 1.0
        F /= unit

        def of_map(L: Array) -> tuple[float, Array]:
            value, gradient = loss(F @ L)
            return value, F.T @ gradient

        best = minimise(of_map, start, self.max_iter, self.tol, "LMNN")
        self.loss_, self.n_iter_ = best.loss, max(best.n_iter, 1)
        return best.point / unit
