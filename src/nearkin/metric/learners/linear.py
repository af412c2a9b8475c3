"""What the linear learners share: their features, and their matrix in the input's units."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.validation import is_auto
from nearkin.numerics.arrays import Array, Rows, evenly_spaced
from nearkin.numerics.kernels.features import FeatureMap, kernel_values, nystroem
from nearkin.numerics.kernels.functions import Kernel
from nearkin.numerics.scaling import Scaling, fit_scaler
from nearkin.runtime.memory import require_memory
from nearkin.tables.units import has_unit_rows, shares_a_unit

LINEAR_SCALINGS = ("standard", "range")
_MOST_COLUMNS = 2000


def scaling_options(scaling: Scaling, X: Rows) -> tuple[Scaling, ...]:
    """The scalings to choose from."""
    if not is_auto(scaling):
        return (scaling,)
    if has_unit_rows(X):
        return (None,)
    return (None, "range") if shares_a_unit(X) else LINEAR_SCALINGS


def linear_features(sample: Rows, scaling: Scaling, in_span: bool = True) -> FeatureMap:
    """The scaled columns or, above 2,000 of them, coordinates in the span of up to 2,000 rows."""
    scaler = fit_scaler(sample, scaling, centre=True)
    if sample.shape[1] <= _MOST_COLUMNS or not in_span:
        return FeatureMap(scaler)
    rows = evenly_spaced(sample, _MOST_COLUMNS)
    values = kernel_values(scaler, Kernel("linear"), rows, np.arange(rows.shape[0]))
    return nystroem(values, values(rows))


class LinearMixin:
    """A distance of the form sqrt((x - y)' M (x - y))."""

    map_: Any

    @property
    def components_(self) -> Array:
        """L of shape (n_outputs, d) with M = L'L, in the input's units."""
        check_is_fitted(self)
        fitted = self.map_
        weights = fitted.weights if fitted.kernel is None else fitted.landmarks.T @ fitted.weights
        return np.asarray(weights.T * fitted.scaler.factor)

    def get_mahalanobis_matrix(self) -> Array:
        """M of shape (d, d), in the input's units."""
        L = self.components_
        d = L.shape[1]
        require_memory(d * d, f"A {d:,} x {d:,} matrix", "Use components_, its factor.")
        return np.asarray(L.T @ L)
