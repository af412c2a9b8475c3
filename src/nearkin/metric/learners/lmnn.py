"""Large-margin nearest neighbour metric learning (Weinberger and Saul 2009)."""

from typing import Any

from nearkin.metric.learners.large_margin import LargeMarginLearner
from nearkin.metric.learners.linear import LinearMixin
from nearkin.metric.supervision.classes import Classes
from nearkin.numerics.arrays import Rows
from nearkin.numerics.scaling import Scaling
from nearkin.numerics.solvers.margin import MarginLoss


class LMNN(LinearMixin, LargeMarginLearner):
    """A linear distance that keeps other classes a margin beyond each row's target neighbours.

    Each step takes time in proportion to the rows squared, and memory in proportion to the rows.

    Parameters
    ----------
    n_neighbors : int
        Target neighbours: each row's nearest of its own class, before learning.
    n_components : "auto", int or None
        "auto" is the number of columns, but at most 64. None is all columns.
    mu : float in [0, 1]
        The weight of pulling targets in. Pushing impostors out has the rest.
    scaling : "auto", "standard", "range" or None
    max_iter, tol : int, float
        L-BFGS stops when ten steps gain less than `tol` of the loss, and warns at `max_iter`.
    random_state, n_jobs, verbose
        As in `KGMML`.

    Attributes
    ----------
    n_components_, scaling_
        The values used.
    components_ : array of shape (n_outputs, d)
        The map, in the input's units.
    loss_, n_iter_
        The final loss, and the steps taken.
    classes_ : array
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> LMNN(n_components=2).fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    """

    def __init__(
        self,
        n_neighbors: int = 3,
        n_components: int | str | None = "auto",
        mu: float = 0.5,
        scaling: Scaling = "auto",
        *,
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
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, X: Rows, classes: Classes) -> None:
        space, F = self._features(X, classes)
        L = self._fit_linear(F, MarginLoss.of(F, classes.codes, self.n_neighbors, self.mu))
        self.map_ = space.then(L)
