"""Multiple-kernel similarity learning (Kang, Peng and Cheng 2017)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nearkin.inputs.validation import check_kernel, check_number, check_option
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.functions import has_gamma, natural_gamma
from nearkin.numerics.kernels.mixing import on_constraint, published_weights, reconstruction_error
from nearkin.numerics.scaling import Scaling
from nearkin.numerics.solvers.self_expression import Penalty, Solution, solve_all
from nearkin.runtime.memory import require_memory
from nearkin.runtime.progress import track
from nearkin.runtime.threads import thread_map
from nearkin.similarity.base import ALL_ROWS, GraphLearner
from nearkin.similarity.kernel_mix import KernelMix
from nearkin.similarity.selection.kernel import usual_kernel
from nearkin.similarity.selection.kernel_weights import agreement_weights, joint_structure
from nearkin.similarity.views import GRAPH_KERNELS, ViewBuilder, resolve_views

_WEIGHT_ROWS = 1500
_SETTLED = 0.005


class MKLM(GraphLearner):
    """`SKLM` on a learned mix of kernels, K = sum w_i K_i with w >= 0 and sum sqrt(w_i) = 1.

    Each kernel is first divided by sqrt(K_ii K_jj). Above 2,000 rows, the weights are learned on
    a sample.

    Parameters
    ----------
    kernels : "auto", "paper" or list
        Applied to each view. "paper" is the authors' bank of 12. A list holds kernels of `SKLM`:
        names, functions, or pairs such as ``("rbf", {"gamma": 0.5})``. "auto" gives each view
        the centred cosine or a local Gaussian. Without views it is both, and a wide Gaussian.
    views : list of column lists, optional
        Columns by number or name, or as a slice.
    weighting : "agreement", "published" or "equal"
        "published" is the authors' closed form, which rewards whichever kernel is easiest to
        rebuild, even a flat one. "agreement" rewards a kernel for rating highly the neighbours
        that the other kernels find.
    max_rounds : int
        Of solving for the graph and then for the weights. They stop once the weights settle.
    l1, l2, scaling, n_candidates, tol, max_iter, n_jobs, verbose
        As in `SKLM`. Each view is scaled on its own.

    Attributes
    ----------
    similarity_ : sparse array of shape (n, n)
        Row i holds the weights that rebuild row i.
    kernel_weights_ : array
        One for each view and kernel, with the views outermost.
    kernels_, kernel_names_ : list
        Each weight's kernel with its parameters, and a label for it.
    view_weights_ : array
        Each view's share of the weights.
    objective_history_ : array
        The objective after each round. Under "published" it never rises.
    l1_, l2_, scaling_, n_candidates_
        The values used.
    n_iter_ : int
        The most sweeps that a row took.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X = np.hstack([load_wine().data, np.random.default_rng(0).normal(size=(178, 5))])
    >>> views = [range(6), range(6, 13), range(13, 18)]
    >>> int(MKLM(views=views).fit(X).view_weights_.argmin())
    2
    """

    def __init__(
        self,
        kernels: str | Sequence[Any] = "auto",
        views: Sequence[Any] | None = None,
        *,
        weighting: str = "agreement",
        max_rounds: int = 15,
        l1: float | str = "auto",
        l2: float | str = "auto",
        scaling: Scaling = "auto",
        n_candidates: int | str | None = "auto",
        tol: float = 1e-6,
        max_iter: int = 10_000,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.kernels = kernels
        self.views = views
        self.weighting = weighting
        self.max_rounds = max_rounds
        self.l1 = l1
        self.l2 = l2
        self.scaling = scaling
        self.n_candidates = n_candidates
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _learn_kernel(self, X: Rows) -> tuple[KernelMix, tuple[Penalty, Solution] | None]:
        check_option("weighting", self.weighting, "agreement", "published", "equal")
        check_number("max_rounds", self.max_rounds, low=1, whole=True)
        n, names = X.shape[0], getattr(self, "feature_names_in_", None)
        groups: Any = [None] if self.views is None else resolve_views(self.views, X.shape[1], names)
        parts = [ViewBuilder(X, columns, self.scaling) for columns in groups]
        self.scaling_ = parts[0].scaling if self.views is None else [p.scaling for p in parts]
        # A local width must suit the rows at hand, so the sample has views of its own.
        samples = [part.sampled(n if n <= ALL_ROWS else _WEIGHT_ROWS) for part in parts]
        self.kernels_, self.kernel_names_, views, sample_views = [], [], [], []
        for number, (part, sample) in enumerate(zip(parts, samples, strict=True)):
            for label, kernel in self._bank(part):
                name, given = _check_listed(kernel)
                views.append(view := part.view(name, normalise=True, **given))
                sample_views.append(
                    view if sample is part else sample.view(name, normalise=True, **given)
                )
                self.kernels_.append(
                    (name, given | ({"gamma": view.kernel.gamma} if has_gamma(name) else {}))
                )
                prefix = "" if self.views is None else f"view {number}: "
                self.kernel_names_.append(prefix + (label or getattr(name, "__name__", str(name))))
        by_view = [joint_structure(s.rows) for s in samples] if len(parts) > 1 else [1.0]
        structure = np.repeat(by_view, len(views) // len(parts))
        weights, solved = self._alternate(KernelMix.of(sample_views, samples[0].X), structure)
        self.kernel_weights_ = weights
        self.view_weights_ = weights.reshape(len(parts), -1).sum(axis=1) / weights.sum()
        is_final = n <= ALL_ROWS and self.n_candidates_ is None
        return replace(KernelMix.of(views, X), weights=weights), solved if is_final else None

    def _bank(self, part: ViewBuilder) -> list[tuple[str | None, Any]]:
        """One view's kernels as `kernels` would list them, each after its label if it has one."""
        if not isinstance(self.kernels, str):
            if not len(self.kernels):
                raise ValueError("kernels is empty.")
            return [(None, kernel) for kernel in self.kernels]
        check_option("kernels", self.kernels, "auto", "paper")
        if self.kernels == "paper":
            return list(part.paper_bank().items())
        if self.views is not None:
            return [(None, usual_kernel(part))]
        wide = "rbf", {"gamma": natural_gamma("rbf", part.rows)}
        return [(None, "centered_cosine"), ("local rbf", "rbf"), ("wide rbf", wide)]

    def _alternate(
        self, mix: KernelMix, structure: Array
    ) -> tuple[Array, tuple[Penalty, Solution]]:
        """The weights, and the graph under them."""
        r, n = len(mix.views), mix.n
        require_memory((r + 6) * n * n, f"Mixing {r} kernels of {n:,} rows", "Use fewer kernels.")
        kernels = [(one := mix.only(v)).matrix(one.training) for v in range(r)]
        is_positive = all(view.kernel.is_positive for view in mix.views)
        proposal, start, history = on_constraint(np.ones(r)), None, []
        for number in track(range(self.max_rounds), "Weighting kernels"):
            weights = proposal
            K: Any = sum(w * kernel for w, kernel in zip(weights, kernels, strict=True))
            if number == 0 or self.weighting != "published":  # whose objective must stay the same
                penalty = self._penalty_for(K, is_positive)
            solution = solve_all(K, None, penalty, start)
            start = A = solution.weights
            cost = penalty.l1 * A.sum() + penalty.l2 * (A.data @ A.data) / 2
            history.append(reconstruction_error(K, A) / 2 + cost)
            if self.weighting == "published":
                errors = thread_map(partial(reconstruction_error, weights=A), kernels)
                proposal = published_weights(np.array(errors))
            elif self.weighting == "agreement" and r > 1:
                proposal = agreement_weights(kernels, K, weights, A, structure)
            if abs(proposal - weights).sum() <= _SETTLED * weights.sum():
                break
        self.objective_history_ = np.array(history)
        return weights, (penalty, solution)


def _check_listed(kernel: Any) -> tuple[Any, dict[str, Any]]:
    """A listed kernel's name or function, and its parameters."""
    name, given = kernel if isinstance(kernel, tuple | list) and len(kernel) == 2 else (kernel, {})
    usual: dict[str, Any] = {"gamma": "auto", "degree": 3, "coef0": 1.0}
    is_name = callable(name) or (isinstance(name, str) and name not in ("auto", "precomputed"))
    if not (is_name and isinstance(given, dict) and set(given) <= set(usual)):
        raise ValueError(
            f"kernels cannot hold {kernel!r:.60}. Name a kernel, with gamma, degree or coef0."
        )
    check_kernel(name, scaling=None, more=GRAPH_KERNELS, **usual | given)
    return name, given
