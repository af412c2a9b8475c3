"""Geometric mean metric learning (Zadeh, Hosseini and Sra 2016)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from nearkin.inputs.validation import check_number, check_option, check_scaling
from nearkin.metric.learners.closed_form import check_pair_rule
from nearkin.metric.learners.linear import LINEAR_SCALINGS, linear_features
from nearkin.metric.learners.linear_closed_form import Grid, LinearClosedForm
from nearkin.metric.tuning.grids import RIDGES, STEPS, options
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.metrics import full_rank_maps
from nearkin.numerics.linalg.scatter import Scatter
from nearkin.numerics.scaling import Scaling


class GMML(LinearClosedForm):
    """A Mahalanobis distance in closed form: M = S^-1 #_t D.

    S and D are the mean scatter matrices of similar and of dissimilar pairs, and #_t is the
    weighted geometric mean. At t = 1/2, M S M = D.

    Parameters
    ----------
    t : "auto" or float in [0, 1]
        0 only draws similar pairs together, and 1 only pushes dissimilar pairs apart.
    ridge : "auto" or float
        The weight of the regulariser, relative to the mean squared length of a pair.
    scaling : "auto", "standard", "range" or None
    target : "auto", "classes" or "numbers"
        As in `KGMML`.
    prior : None, "identity" or positive definite array of shape (d, d)
        None adds the ridge to S alone, as `KGMML` does. With a prior A, S gains a multiple of
        A^-1 and D the same multiple of A, so a large ridge gives a multiple of A. An array is
        in the input's units, and "identity" is in the scaled ones.
    pairs : "all", "pooled", "neighbors", "random" or int
    n_neighbors, random_state, n_jobs, verbose
        As in `KGMML`.

    Attributes
    ----------
    t_, ridge_, scaling_
        The values used.
    components_ : array of shape (n_outputs, d)
        The map, in the input's units.
    target_ : str
        After `fit`: what `y` was taken for.
    classes_ : array
        After a fit on labels.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> GMML().fit(X, y).get_mahalanobis_matrix().shape
    (13, 13)
    """

    def __init__(
        self,
        t: float | str = "auto",
        ridge: float | str = "auto",
        scaling: Scaling = "auto",
        *,
        target: str = "auto",
        prior: Any = None,
        pairs: int | str = "all",
        n_neighbors: int = 5,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.t = t
        self.ridge = ridge
        self.scaling = scaling
        self.target = target
        self.prior = prior
        self.pairs = pairs
        self.n_neighbors = n_neighbors
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_number("t", self.t, "auto", high=1)
        check_number("ridge", self.ridge, "auto")
        check_scaling(self.scaling, LINEAR_SCALINGS)
        check_pair_rule(self.pairs, self.n_neighbors)
        if isinstance(self.prior, str):
            check_option("prior", self.prior, "identity")

    def _features(self, sample: Rows, scaling: Scaling) -> FeatureMap:
        if self.prior is not None and not isinstance(self.prior, str):
            _check_prior(np.asarray(self.prior, dtype=float), sample.shape[1])
        return linear_features(sample, scaling, in_span=self.prior is None)

    def _grid(self, width: int) -> Grid:
        return {"ridge": options(self.ridge, RIDGES), "t": options(self.t, STEPS)}

    def _maps(
        self, space: FeatureMap, grid: Grid, scatter: Scatter
    ) -> Iterable[tuple[tuple[Any, ...], Array]]:
        if self.prior is None:
            return full_rank_maps(grid["ridge"], grid["t"])(scatter)
        prior = inverse = np.eye(space.n_outputs)
        if not isinstance(self.prior, str):
            units = np.where(space.scaler.factor > 0, space.scaler.factor, 1)
            prior = np.asarray(self.prior) / np.outer(units, units)
            inverse = np.linalg.inv(prior)
            balance = np.sqrt(inverse.trace() / prior.trace())  # a prior's own size means nothing
            prior, inverse = prior * balance, inverse / balance

        def with_prior(scatter: Scatter, ridge: float) -> tuple[Array, Array]:
            S, D = scatter.means()
            return S + ridge * scatter.trace * inverse, D + ridge * scatter.trace * prior

        return full_rank_maps(grid["ridge"], grid["t"], with_prior)(scatter)


def _check_prior(prior: Array, d: int) -> None:
    if prior.shape != (d, d):
        raise ValueError(f"prior has shape {prior.shape}, and X has {d} columns.")
    if np.isfinite(prior).all() and prior.diagonal().min() > 0:
        unitless = prior / np.sqrt(np.outer(prior.diagonal(), prior.diagonal()))
        if np.allclose(unitless, unitless.T) and np.linalg.eigvalsh(unitless)[0] > 0:
            return
    raise ValueError("prior must be symmetric and positive definite.")
