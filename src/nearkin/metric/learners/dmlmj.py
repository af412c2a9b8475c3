"""Distance metric learning by maximising the Jeffrey divergence (Nguyen et al. 2017)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from nearkin.inputs.validation import check_number, check_scaling
from nearkin.metric.learners.linear import LINEAR_SCALINGS
from nearkin.metric.learners.linear_closed_form import Grid, LinearClosedForm
from nearkin.metric.tuning.grids import options, width_options
from nearkin.numerics.arrays import Array
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.scatter import Scatter
from nearkin.numerics.linalg.spd import generalised_axes
from nearkin.numerics.scaling import Scaling


class DMLMJ(LinearClosedForm):
    """A linear distance along which near rows of the same and of other classes differ most.

    S and D come from each row's nearest rows of its own and of other classes. Of the solutions
    of D v = l S v with v'Sv = 1, those with the largest l + 1/l are kept.

    Parameters
    ----------
    n_neighbors : int
    n_components : "auto", int or None
        None keeps all directions.
    ridge : "auto" or float
        Added to both S and D, relative to the mean squared length of a pair.
    scaling, random_state, n_jobs, verbose
        As in `GMML`.

    Attributes
    ----------
    n_components_, ridge_, scaling_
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
    >>> DMLMJ(n_components=2).fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        n_components: int | str | None = "auto",
        ridge: float | str = "auto",
        scaling: Scaling = "auto",
        *,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.ridge = ridge
        self.scaling = scaling
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_number("n_neighbors", self.n_neighbors, low=1, whole=True)
        check_number("n_components", self.n_components, "auto", None, low=1, whole=True)
        check_number("ridge", self.ridge, "auto")
        check_scaling(self.scaling, LINEAR_SCALINGS)

    @property
    def _pair_rule(self) -> str:
        return "neighbors"

    def _grid(self, width: int) -> Grid:
        ridges = options(self.ridge, (1e-3, 1e-2, 1e-5))
        return {"ridge": ridges, "n_components": width_options(self.n_components, width)}

    def _maps(
        self, space: FeatureMap, grid: Grid, scatter: Scatter
    ) -> Iterable[tuple[tuple[Any, ...], Array]]:
        for ridge in grid["ridge"]:
            S, D = scatter.definite_means(ridge)
            values, vectors = generalised_axes(D, S)
            vectors = vectors[:, np.argsort(-(values + 1 / values), kind="stable")]
            yield from (((ridge, width), vectors[:, :width]) for width in grid["n_components"])
