"""What SKLM and MKLM share: rebuilding rows from the training rows under a kernel mix."""

from abc import ABC, abstractmethod
from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.estimator import Estimator
from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_number, check_rows, check_scaling, is_auto
from nearkin.numerics.arrays import Array, Rows, Sparse
from nearkin.numerics.scaling import Scaling
from nearkin.numerics.solvers.self_expression import Penalty, Solution, solve_all
from nearkin.runtime.threads import BlockMap, serial_blas
from nearkin.similarity import rebuild
from nearkin.similarity.kernel_mix import KernelMix
from nearkin.similarity.selection.penalties import convex_ridge, matrix_penalties, natural_penalties

ALL_ROWS = 2000
"""Up to this many rows, "auto" rebuilds each from all the others."""

CANDIDATES = 48


class GraphLearner(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    Estimator,
    ABC,
):
    """A sparse graph whose row i holds the weights that rebuild row i from other rows."""

    l1: float | str
    l2: float | str
    scaling: Scaling
    n_candidates: int | str | None
    tol: float
    max_iter: int
    mix_: KernelMix
    n_candidates_: Any

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the graph of (n, d) rows. `y` is ignored.

        The rows of a Dask collection are gathered, and its cluster solves the blocks of rows.
        """
        return self._fit_rows(*gathered(X))

    def transform(self, X: Any) -> Sparse:
        """The sparse (n_new, n) weights that rebuild each row from the training rows.

        A training row may use itself here, which it may not in `similarity_`.
        """
        check_is_fitted(self)
        with self._running():
            queries = self.mix_.queries(check_rows(self, gathered(X)[0], reset=False))
            penalty = self._penalty(self.l1_, self.l2_)
            if self.n_candidates_ is None:
                return rebuild.rebuild_new(self.mix_, queries, penalty).checked(self.tol)
            listed = rebuild.list_candidates(self.mix_, queries, self.n_candidates_)
            return rebuild.rebuild_listed(self.mix_, *listed, penalty).checked(self.tol)

    def _fit_rows(self, X: Any, cluster: BlockMap | None) -> Self:
        with self._fitting(), serial_blas():
            check_number("l1", self.l1, "auto")
            check_number("l2", self.l2, "auto")
            check_scaling(self.scaling)
            check_number("n_candidates", self.n_candidates, "auto", None, low=1, whole=True)
            check_number("tol", self.tol, above=True)
            check_number("max_iter", self.max_iter, low=1, whole=True)
            X = check_rows(self, X, reset=True, min_rows=2)
            usual = None if X.shape[0] <= ALL_ROWS else CANDIDATES
            self.n_candidates_ = usual if is_auto(self.n_candidates) else self.n_candidates
            if self.n_candidates_ is None:
                rebuild.require_whole_matrix(X.shape[0])
            self.mix_, solved = self._learn_kernel(X)
            penalty, solution = solved or self._solve(cluster)
            self.l1_, self.l2_ = penalty.l1, penalty.l2
            self.similarity_, self.n_iter_ = solution.checked(self.tol), solution.most_sweeps
        return self

    @abstractmethod
    def _learn_kernel(self, X: Rows) -> tuple[KernelMix, tuple[Penalty, Solution] | None]:
        """The kernel, and the solution for all rows if finding the kernel gave that too."""

    def _solve(self, cluster: BlockMap | None) -> tuple[Penalty, Solution]:
        mix, n_candidates = self.mix_, self.n_candidates_
        if n_candidates is None:
            K = rebuild.whole_matrix(mix)
            penalty = self._penalty_for(K, all(view.kernel.is_positive for view in mix.views))
            return penalty, solve_all(K, None, penalty, cluster=cluster)
        lists, values = rebuild.list_candidates(mix, None, n_candidates)
        penalty = self._penalty(*natural_penalties(values, mix.diagonal(), lists))
        return penalty, rebuild.rebuild_listed(mix, lists, values, penalty, cluster)

    def _penalty_for(self, K: Array, is_positive: bool) -> Penalty:
        if not (is_auto(self.l1) or is_auto(self.l2)):
            return Penalty(float(self.l1), float(self.l2), self.tol, self.max_iter)
        l1, l2 = matrix_penalties(K)
        if is_auto(self.l2) and not is_positive:
            l2 = convex_ridge(K, l2)
        return self._penalty(l1, l2)

    def _penalty(self, auto_l1: float, auto_l2: float) -> Penalty:
        l1 = auto_l1 if is_auto(self.l1) else float(self.l1)
        l2 = auto_l2 if is_auto(self.l2) else float(self.l2)
        return Penalty(l1, l2, self.tol, self.max_iter)

    @property
    def _n_features_out(self) -> int:
        return self.mix_.n

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
