"""Low-rank geometric mean metric learning (Bhutani et al. 2018)."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from nearkin.inputs.validation import check_number, check_option, check_scaling, seeded
from nearkin.metric.learners.closed_form import check_pair_rule
from nearkin.metric.learners.linear import LINEAR_SCALINGS
from nearkin.metric.learners.linear_closed_form import Grid, LinearClosedForm
from nearkin.metric.tuning.grids import LOW_RANK_STEPS, options, width_options
from nearkin.numerics.arrays import Array
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.discriminant import Subspace
from nearkin.numerics.linalg.metrics import low_rank_maps
from nearkin.numerics.linalg.scatter import Scatter
from nearkin.numerics.scaling import Scaling
from nearkin.numerics.solvers.grassmann import subspace_cost
from nearkin.numerics.solvers.minimise import minimise

_MOST_COMPONENTS = 64


class LowRankGMML(LinearClosedForm):
    """GMML inside a subspace: M = U B U' with U orthonormal and B = (U'SU)^-1 #_t (U'DU).

    Parameters
    ----------
    n_components : "auto" or int
        The subspace's dimension. "auto" tries up to 64.
    t, ridge, scaling
        As in `GMML`.
    objective : "discriminant" or "grassmann"
        "discriminant" spans U by the top generalised eigenvectors of (D, S). "grassmann" is the
        published rule, which minimises sum log^2 eig(U'SU U'DU) from a random start. That cost
        follows the data's units and not its classes, and usually does worse. "auto" settings
        are chosen for the discriminant subspace in both cases.
    max_iter, tol : int, float
        For "grassmann": stop when ten steps gain less than `tol` of the cost.
    pairs, n_neighbors, random_state, n_jobs, verbose
        As in `GMML`.

    Attributes
    ----------
    n_components_, t_, ridge_, scaling_
        The values used.
    components_ : array of shape (n_outputs, d)
        The map, in the input's units.
    n_iter_, loss_
        The steps taken and, under "grassmann", the final cost.
    target_ : str
        After `fit`: what `y` was taken for.
    classes_ : array
        After a fit on labels.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> LowRankGMML(2).fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        t: float | str = "auto",
        ridge: float | str = "auto",
        scaling: Scaling = "auto",
        *,
        objective: str = "discriminant",
        max_iter: int = 1000,
        tol: float = 1e-4,
        pairs: int | str = "all",
        n_neighbors: int = 5,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.t = t
        self.ridge = ridge
        self.scaling = scaling
        self.objective = objective
        self.max_iter = max_iter
        self.tol = tol
        self.pairs = pairs
        self.n_neighbors = n_neighbors
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_number("n_components", self.n_components, "auto", low=1, whole=True)
        check_number("t", self.t, "auto", high=1)
        check_number("ridge", self.ridge, "auto")
        check_scaling(self.scaling, LINEAR_SCALINGS)
        check_option("objective", self.objective, "discriminant", "grassmann")
        check_number("max_iter", self.max_iter, low=1, whole=True)
        check_number("tol", self.tol)
        check_pair_rule(self.pairs, self.n_neighbors)

    def _grid(self, width: int) -> Grid:
        return {
            "ridge": options(self.ridge, (1e-3, 1e-1, 1e-2, 1e-5)),
            "n_components": width_options(self.n_components, width, _MOST_COMPONENTS),
            "t": options(self.t, LOW_RANK_STEPS),
        }

    def _maps(
        self, space: FeatureMap, grid: Grid, scatter: Scatter
    ) -> Iterable[tuple[tuple[Any, ...], Array]]:
        return low_rank_maps(grid["ridge"], grid["n_components"], grid["t"])(scatter)

    def _factor(self, space: FeatureMap, scatter: Scatter, settings: dict[str, Any]) -> Array:
        self.n_iter_ = 1
        if self.objective == "discriminant":
            return super()._factor(space, scatter, settings)
        S, D = scatter.definite_means(settings["ridge"])
        start = seeded(self.random_state).normal(size=(len(S), settings["n_components"]))
        cost = partial(subspace_cost, S=S, D=D)
        best = minimise(cost, start, self.max_iter, self.tol, "LowRankGMML")
        self.n_iter_, self.loss_ = best.n_iter, best.loss
        return Subspace.of(S, D, best.point).mean(settings["n_components"], settings["t"])
