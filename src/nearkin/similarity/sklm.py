"""Single-kernel similarity learning (Kang, Peng and Cheng 2017)."""

from typing import Any

from nearkin.inputs.validation import check_kernel, check_number, check_square, is_auto
from nearkin.numerics.arrays import Rows
from nearkin.numerics.kernels.functions import RADIAL, KernelName, has_gamma
from nearkin.numerics.scaling import Scaling
from nearkin.similarity.base import GraphLearner
from nearkin.similarity.kernel_mix import KernelMix
from nearkin.similarity.selection.kernel import choose_kernel
from nearkin.similarity.views import GRAPH_KERNELS, ViewBuilder


class SKLM(GraphLearner):
    """A sparse similarity graph: each row is rebuilt from similar ones in kernel space.

    With A the transpose of `similarity_`, it minimises::

        tr(K - 2 K A + A'K A) / 2 + l1 |A|_1 + l2 |A|_F^2 / 2,    A >= 0,  diag(A) = 0.

    The paper's model is ``l2=0``, with its lambda equal to 2 l1.

    Parameters
    ----------
    kernel : "auto", name or callable
        A kernel of `KGMML`, "centered_cosine", "squared_cosine" or "centered_squared_cosine".
        "auto" learns small graphs under a local Gaussian and these three, and takes the best.
        "precomputed" is used as given.
    l1, l2 : "auto" or float
        In the kernel's units. "auto" follows the similarities of near rows.
    gamma : "auto" or float
        For "rbf" and "laplacian", "auto" is the scale of a row's tenth neighbour.
    degree, coef0 : int, float
        Of the polynomial kernel.
    scaling : "auto", "standard", "soft", "range", "quantile" or None
        "auto" standardises columns that are in mixed units, and shrinks flags that go with no
        other column. It leaves the rows as they are for a kernel that you have fixed in full,
        such as "linear", or "rbf" with a gamma.
    n_candidates : "auto", int or None
        Rebuild each row from only its most similar rows. None is all, which needs n x n memory.
        "auto" is all up to 2,000 rows and 48 above that.
    n_clusters : int, optional
        The number of groups, if known, which helps ``kernel="auto"``.
    tol, max_iter : float, int
        Stop when no optimality condition is violated by more than `tol` of the row's largest
        similarity, or warn after `max_iter` sweeps.
    n_jobs, verbose
        As in `KGMML`.

    Attributes
    ----------
    similarity_ : sparse array of shape (n, n)
        Row i holds the weights that rebuild row i.
    kernel_, gamma_, l1_, l2_, scaling_, n_candidates_
        The values used.
    n_iter_ : int
        The most sweeps that a row took.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, _ = load_wine(return_X_y=True)
    >>> graph = SKLM().fit(X)
    >>> graph.similarity_.shape, graph.transform(X[:3]).shape
    ((178, 178), (3, 178))
    """

    def __init__(
        self,
        kernel: KernelName = "auto",
        l1: float | str = "auto",
        l2: float | str = "auto",
        *,
        gamma: float | str | None = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        scaling: Scaling = "auto",
        n_candidates: int | str | None = "auto",
        n_clusters: int | None = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.l1 = l1
        self.l2 = l2
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.scaling = scaling
        self.n_candidates = n_candidates
        self.n_clusters = n_clusters
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _learn_kernel(self, X: Rows) -> tuple[KernelMix, None]:
        check_kernel(self.kernel, self.gamma, self.degree, self.coef0, self.scaling, GRAPH_KERNELS)
        check_number("n_clusters", self.n_clusters, None, low=1, whole=True)
        if self.kernel == "precomputed":
            check_square(X)
        adapts = self.kernel in ("auto", *GRAPH_KERNELS) or (
            self.kernel in RADIAL and is_auto(self.gamma)
        )
        columns = ViewBuilder(
            X, None, None if is_auto(self.scaling) and not adapts else self.scaling
        )
        self.scaling_ = columns.scaling
        self.kernel_ = self.kernel
        if is_auto(self.kernel):
            self.kernel_ = choose_kernel(columns, self.gamma, self.n_clusters)
        view = columns.view(self.kernel_, self.gamma, self.degree, self.coef0)
        self.gamma_ = view.kernel.gamma if has_gamma(self.kernel_) else None
        return KernelMix.of([view], X), None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
