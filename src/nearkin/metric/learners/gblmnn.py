"""Gradient-boosted large-margin nearest neighbours (Kedem et al. 2012)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from nearkin.inputs.validation import check_number, is_auto, seeded
from nearkin.metric.learners.large_margin import LargeMarginLearner
from nearkin.metric.supervision.classes import Classes
from nearkin.numerics.arrays import Array, Rows, snapped
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.scaling import Scaling
from nearkin.numerics.solvers.margin import MarginLoss
from nearkin.numerics.trees import Tree
from nearkin.runtime.progress import track
from nearkin.runtime.threads import serial_blas

_MOST_TREES = 200
_PATIENCE = 30
_FIRST_RATE = 0.01
_HALVINGS = 8
_COLUMNS_AT_A_SPLIT = 32


@dataclass(frozen=True)
class BoostedMap:
    """x -> f @ linear + the sum of the trees at f, where f = features(x)."""

    features: FeatureMap
    linear: Array
    trees: tuple[Tree, ...]

    @property
    def n_outputs(self) -> int:
        return int(self.linear.shape[1])

    def __call__(self, X: Rows, task: str | None = None) -> Array:
        parts = []
        for _, F in self.features.stream(X, task):
            inputs = F.astype(np.float32)
            parts.append(sum((tree(inputs) for tree in self.trees), F @ self.linear))
        return np.vstack(parts)


class GBLMNN(LargeMarginLearner):
    """LMNN's linear map, bent by regression trees that follow the same loss downhill.

    Parameters
    ----------
    n_neighbors, n_components, mu, scaling, max_iter, tol
        As in `LMNN`, which gives the starting map.
    n_estimators : "auto" or int
        Trees. "auto" takes as many of 200 as help on held-out rows, which may be none.
    max_depth : int
        Each split considers at most 32 columns, drawn at random.
    learning_rate : "auto" or float
        "auto" starts at 0.01, and halves the rate whenever a tree would raise the loss.
    random_state, n_jobs, verbose
        As in `KGMML`.

    Attributes
    ----------
    n_components_, scaling_, n_estimators_
        The values used.
    loss_, n_iter_
        The final loss, and the steps taken for the linear map.
    classes_ : array
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> GBLMNN(n_estimators=5).fit(*load_wine(return_X_y=True)).n_estimators_
    5
    """

    def __init__(
        self,
        n_neighbors: int = 3,
        n_components: int | str | None = "auto",
        mu: float = 0.5,
        scaling: Scaling = "auto",
        *,
        n_estimators: int | str = "auto",
        max_depth: int = 4,
        learning_rate: float | str = "auto",
        max_iter: int = 1000,
        tol: float = 5e-4,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.mu = mu
        self.scaling = scaling
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("n_estimators", self.n_estimators, "auto", whole=True)
        check_number("max_depth", self.max_depth, low=1, whole=True)
        check_number("learning_rate", self.learning_rate, "auto", above=True)

    def _fit(self, X: Rows, classes: Classes) -> None:
        space, F = self._features(X, classes)
        loss = MarginLoss.of(F, classes.codes, self.n_neighbors, self.mu)
        L = self._fit_linear(F, loss)
        space = replace(space, offset=F[0].copy())  # the origin that `snapped` gives
        F = snapped(F)
        with serial_blas():
            asked = self.n_estimators
            wanted = self._count_trees(F, L, classes) if is_auto(asked) else int(asked)
            trees = tuple(track(islice(self._boost(F, L, loss), wanted), "Boosting", wanted))
        self.map_, self.n_estimators_ = BoostedMap(space, L, trees), len(trees)
        self.loss_ = loss(self.map_(X))[0]

    def _count_trees(self, F: Array, L: Array, classes: Classes) -> int:
        """Boost without a fifth of the rows, until their neighbours stop getting better."""
        for fold in classes.with_copies(F).folds(seeded(self.random_state))[:1]:
            train = fold.train_rows
            loss = MarginLoss.of(F[train], classes.codes[train], self.n_neighbors, self.mu)
            Z, inputs = F @ L, F.astype(np.float32)
            history = [fold.loss(Z)]
            trees = islice(self._boost(F[train], L, loss), _MOST_TREES)
            for tree in track(trees, "Validating trees", _MOST_TREES):
                Z += tree(inputs)
                history.append(fold.loss(Z))
                if len(history) - np.argmin(history) > _PATIENCE:
                    break
            return int(np.argmin(history))
        return 0

    def _boost(self, F: Array, L: Array, loss: MarginLoss) -> Iterator[Tree]:
        """Trees, each fitted to the negative gradient that the earlier ones leave."""
        rng, inputs, Z = seeded(self.random_state), F.astype(np.float32), F @ L
        adapts = is_auto(self.learning_rate)
        rate = _FIRST_RATE if adapts else float(self.learning_rate)
        columns = min(F.shape[1], _COLUMNS_AT_A_SPLIT)
        value, gradient = loss(Z)
        while True:
            regressor = DecisionTreeRegressor(
                max_depth=self.max_depth, max_features=columns, random_state=rng.integers(2**31)
            )
            tree = Tree.of(regressor.fit(inputs, -gradient).tree_)
            direction = tree(inputs)
            for _ in range(_HALVINGS):
                after, gradient = loss(Z + rate * direction)
                if after <= value or not adapts:
                    break
                rate /= 2
            else:
                return
            if not np.isfinite(after):
                raise ValueError(f"Boosting diverged at learning_rate={rate:g}. Lower it.")
            value, Z = after, Z + rate * direction
            yield replace(tree, values=rate * tree.values)
