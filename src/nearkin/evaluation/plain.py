"""The distance that takes no learning, beside which every result is shown."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin

from nearkin.numerics.arrays import Array
from nearkin.tables.units import plain_scaler


class PlainDistance(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`plain_scaler` as a transformer."""

    def fit(self, X: Array, y: Any = None) -> Self:
        self.scaler_ = plain_scaler(X)
        return self

    def transform(self, X: Array) -> Any:
        return self.scaler_(X)
