"""The distance that takes no learning, beside which every result is shown."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin

from nearkin.numerics.arrays import Array
from nearkin.numerics.scaling import fit_scaler
from nearkin.tables.units import shares_a_unit


class PlainDistance(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Standardises each column, and each block as one, unless they all share a unit."""

    def fit(self, X: Array, y: Any = None) -> Self:
        self.scaler_ = fit_scaler(X, None if shares_a_unit(X) else "standard")
        return self

    def transform(self, X: Array) -> Any:
        return self.scaler_(X)
