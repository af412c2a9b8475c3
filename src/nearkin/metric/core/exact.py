"""The exact solve: one Cholesky factorisation of each kernel's matrix on all rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin.metric.core.fit import KernelRidgeFit, Span
from nearkin.metric.core.kernel_choice import KernelChoice
from nearkin.metric.core.training_set import Targets, held_out_groups
from nearkin.numerics.arrays import Array, Rows, capped, evenly_spaced
from nearkin.numerics.kernels.blend import StackedKernels
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.discriminant import Subspace
from nearkin.numerics.linalg.ridge import RidgeFit, fit_ridge, total_scatter
from nearkin.numerics.linalg.scatter import SMALLEST_RIDGE
from nearkin.numerics.linalg.spd import add_ridge, positive_spectrum
from nearkin.runtime.threads import serial_blas, thread_map

_SERIAL_ROWS = 2500  # below this, BLAS threads cost more in waiting than they save
_LEAST_WARPED_SHARE = 0.25  # the average of the warped kernels is better than its members look


@dataclass
class _Member:
    """One kernel's regression. `centre` holds its matrix's row means, and `fitted` is centred.

    `rho` is the ridge in the kernel's own units.
    """

    ridge_fit: RidgeFit
    centre: Array
    fitted: Array
    rho: float


@dataclass
class ExactFit(KernelRidgeFit):
    """Every row is a landmark. `first` maps to the first kernel's values with them."""

    first: FeatureMap
    members: list[_Member]

    @property
    def solver(self) -> str:
        return "exact"

    @cached_property
    def shares(self) -> Array:
        """The warped kernels count alike. The plain one's share minimises the squared error."""
        if self.kernel.shares is not None:
            return self.kernel.shares
        plain, warped = self._residuals[0], self._warped_residuals
        weights = self.targets.weights
        gain = (plain - warped) * (1 if weights is None else capped(weights)[:, None])
        best = np.vdot(gain, plain) / (np.vdot(gain, plain - warped) or 1)
        share, count = np.clip(best, _LEAST_WARPED_SHARE, 1), len(self.members) - 1
        return np.array([1 - share, *[share / count] * count])

    @cached_property
    def scores(self) -> FeatureMap:
        intercept = self.shares @ [member.ridge_fit.intercept for member in self.members]
        return replace(self.space, weights=self._coefficients, offset=-intercept)

    @cached_property
    def leave_one_out(self) -> Array:
        residuals = self._residuals[0]
        if len(self.members) > 1:
            residuals = self.shares[0] * residuals + (1 - self.shares[0]) * self._warped_residuals
        return np.asarray(self.targets.targets() - residuals)

    @cached_property
    def space(self) -> FeatureMap:
        kernels, centre = self.kernel.kernels, np.concatenate([m.centre for m in self.members])
        stacked = kernels[0] if len(kernels) == 1 else StackedKernels(kernels)
        return replace(self.first, kernel=stacked, offset=centre)

    def subspace(self) -> Subspace:
        """The functions' inner products are their coefficients times their fitted values."""
        shared = list(zip(self.shares, self.members, strict=True))
        gram = sum(share * m.ridge_fit.coefficients.T @ m.fitted for share, m in shared)
        lengths, axes = positive_spectrum(np.asarray(gram), 1e-10, self.targets.natural_rank)
        orthonormal = axes / np.sqrt(lengths)
        fitted = sum(share * member.fitted for share, member in shared) @ orthonormal
        S, D = self.targets.scatter(fitted, np.random.default_rng(0)).means()
        rho = sum(share * member.rho for share, member in shared)
        return Subspace(self._coefficients @ orthonormal, add_ridge(S, rho), D).ordered()

    def span(self, size: int) -> Span:
        """In the first kernel's space, which the targets have shaped least."""
        rows = evenly_spaced(np.arange(self.X.shape[0]), size)
        coordinates = np.zeros((self.space.n_inputs, len(rows)))
        coordinates[rows, np.arange(len(rows))] = 1
        gram = self.kernel.values(self.X[rows], rows)(self.X[rows])
        return Span(gram, coordinates)

    @cached_property
    def _coefficients(self) -> Array:
        pairs = zip(self.shares, self.members, strict=True)
        return np.vstack([share * member.ridge_fit.coefficients for share, member in pairs])

    @cached_property
    def _residuals(self) -> Array:
        """(members, n, c), each row left out."""
        groups = held_out_groups(self.X, self.targets)
        with serial_blas(self.X.shape[0] < _SERIAL_ROWS):
            return np.array(
                thread_map(lambda m: m.ridge_fit.left_out_residuals(groups), self.members)
            )

    @cached_property
    def _warped_residuals(self) -> Array:
        """Each row's under the kernel that has not seen it or, failing one, under their average."""
        assert self.kernel.ensemble is not None
        residuals, folds = self._residuals[1:], self.kernel.ensemble.folds
        honest = residuals.mean(axis=0)
        for fold, own in enumerate(() if folds is None else residuals):
            honest[folds == fold] = own[folds == fold]
        return np.asarray(honest)


def solve_exactly(X: Rows, targets: Targets, kernel: KernelChoice) -> ExactFit:
    """Raises LinAlgError if a kernel is indefinite, or the classes have one mean under it."""
    n, Y = X.shape[0], targets.targets()
    first = kernel.values(X, np.arange(n))
    w = np.ones(n) if targets.weights is None else targets.weights
    total, c = w.sum(), targets.natural_rank + 1

    def solve(index: int) -> _Member:
        K = replace(first, kernel=kernel.kernels[index])(X)
        centre, mean_pair = K @ w / total, 2 * total_scatter(K, targets.weights) / (total - 1)
        ridge = max(kernel.ridge * kernel.ridge_factors[index], SMALLEST_RIDGE)
        rho = ridge * (mean_pair if mean_pair > 0 else 1.0)
        penalty = rho * max(total - c, 1) / 2  # since S is 2 / (n - c) times the residual scatter
        fit = fit_ridge(K, Y, penalty, targets.weights)
        fitted = Y - w @ Y / total - penalty * fit.coefficients / w[:, None]
        if not np.vdot(fit.coefficients, fitted) > 0:
            raise np.linalg.LinAlgError("The classes have one mean.")
        return _Member(fit, centre, fitted, rho)

    with serial_blas(n < _SERIAL_ROWS):
        members = thread_map(solve, range(len(kernel.kernels)), "Solving")
    return ExactFit(X, targets, kernel, first, members)
