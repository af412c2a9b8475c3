"""From users' names for kernels to views fitted on the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.inputs.validation import is_auto
from nearkin.numerics.arrays import Array, Rows, evenly_spaced
from nearkin.numerics.distances import fill_blocks
from nearkin.numerics.kernels.functions import (
    KERNEL_NAMES,
    RADIAL,
    Kernel,
    KernelName,
    natural_gamma,
)
from nearkin.numerics.neighbors.exact import smallest
from nearkin.numerics.sampling import sample_rows
from nearkin.numerics.scaling import Scaler, Scaling, fit_scaler
from nearkin.similarity.kernel_mix import View
from nearkin.similarity.selection.scaling import unsupervised_scaling

_COSINES = {  # whether the rows are centred, and the power
    "cosine": (False, 1),
    "centered_cosine": (True, 1),
    "squared_cosine": (False, 2),
    "centered_squared_cosine": (True, 2),
}
GRAPH_KERNELS = tuple(name for name in _COSINES if name not in KERNEL_NAMES)
"""The kernels that graphs have beyond those of KGMML."""

_SAMPLE = 10_000
_DIAMETER_ROWS = 3000
_PAPER_WIDTHS = (0.01, 0.05, 0.1, 1, 10, 50, 100)


@dataclass(frozen=True)
class ViewBuilder:
    """Some columns of the training rows, from which views are made."""

    X: Rows
    columns: Array | None
    asked_scaling: Scaling

    @cached_property
    def scaling(self) -> Scaling:
        if not is_auto(self.asked_scaling):
            return self.asked_scaling
        return unsupervised_scaling(evenly_spaced(self._selected, _SAMPLE))

    @cached_property
    def rows(self) -> Rows:
        return self._scaler(self._selected)

    def sampled(self, size: int) -> "ViewBuilder":
        """The same columns and scaling, on at most `size` rows."""
        rows = sample_rows(self.X.shape[0], size, np.random.default_rng(0))
        return (
            self
            if len(rows) == self.X.shape[0]
            else ViewBuilder(self.X[rows], self.columns, self.scaling)
        )

    def view(
        self,
        name: KernelName,
        gamma: Any = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        normalise: bool = False,
    ) -> View:
        """A named kernel on these columns."""
        if name == "precomputed":
            return View(None, None, Kernel(name))
        if isinstance(name, str) and name in _COSINES:
            (is_centred, power), linear = _COSINES[name], Kernel("linear")
            if not is_centred:
                return View(self.columns, self._scaler, linear, None, True, power)
            if isinstance(self.rows, np.ndarray):
                return View(self.columns, self._centring_scaler, linear, None, True, power)
            return View(self.columns, self._scaler, linear, self.rows.mean(axis=0), True, power)
        if gamma is None:
            gamma = 1 / self.rows.shape[1]
        elif is_auto(gamma):
            gamma = self._local_gamma(name) if name in RADIAL else natural_gamma(name, self.rows)
        kernel = Kernel(name, float(gamma), degree, coef0)
        return View(self.columns, self._scaler, kernel, None, normalise and name not in RADIAL)

    def paper_bank(self) -> dict[str, Any]:
        """The authors' 12 kernels, by label."""
        rows = evenly_spaced(self.rows, _DIAMETER_ROWS)
        squared_diameter = float(fill_blocks(RADIAL["rbf"](rows), rows, rows.shape[0]).max()) or 1.0
        bank: dict[str, Any] = {
            f"rbf, s={s:g}": ("rbf", {"gamma": 1 / (2 * s**2 * squared_diameter)})
            for s in _PAPER_WIDTHS
        }
        bank["linear"] = "linear"
        for a, b in ((0, 2), (0, 4), (1, 2), (1, 4)):
            bank[f"({a} + x'y)^{b}"] = "poly", {"gamma": 1.0, "degree": b, "coef0": a}
        return bank

    @cached_property
    def _selected(self) -> Rows:
        return self.X if self.columns is None else self.X[:, self.columns]

    @cached_property
    def _scaler(self) -> Scaler:
        """Fitted on all rows, since a sample could miss an extreme value."""
        return fit_scaler(self._selected, self.scaling)

    @cached_property
    def _centring_scaler(self) -> Scaler:
        return self._scaler.centred_at(self.rows.mean(axis=0))

    def _local_gamma(self, name: Any) -> float:
        """One over the usual distance to the tenth neighbour, with the furthest tenth capped."""
        Y, n = self.rows, self.rows.shape[0]
        found = smallest(lambda part: RADIAL[name](Y[part]), evenly_spaced(Y, 500), n, min(11, n))[
            0
        ]
        tenth = found[:, -1]
        usual = float(np.minimum(tenth, np.quantile(tenth, 0.9)).mean())
        overall = natural_gamma(name, Y)
        return 1 / usual if usual * overall > 1e-10 else overall  # else most rows have ten copies


def resolve_views(views: Sequence[Any], d: int, names: Array | None) -> list[Array]:
    """Each view's column numbers, from numbers, names or a slice."""
    resolved = []
    for number, view in enumerate(views):
        if isinstance(view, str) or (not isinstance(view, slice) and not np.iterable(view)):
            raise ValueError(f"views must be a list of column lists; view {number} is {view!r}.")
        indices = {} if names is None else {name: i for i, name in enumerate(names)}
        asked = range(d)[view] if isinstance(view, slice) else list(view)
        columns = [indices.get(c, c) if isinstance(c, str) else c for c in asked]
        for column in columns:
            if (
                isinstance(column, bool)
                or not isinstance(column, int | np.integer)
                or not 0 <= column < d
            ):
                raise ValueError(f"View {number} names {column!r}, not one of X's {d} columns.")
        if not columns:
            raise ValueError(f"View {number} has no columns.")
        resolved.append(np.array(columns, np.intp))
    if not resolved:
        raise ValueError("views is empty. Use None for one view of all columns.")
    return resolved
