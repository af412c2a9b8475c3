"""A fitted regression tree as plain arrays, which can be saved without pickle."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array


@dataclass(frozen=True)
class Tree:
    """Node i sends a row to `children[i, row[feature[i]] > threshold[i]]`, a leaf to itself."""

    feature: Array
    threshold: Array
    children: Array
    values: Array
    depth: int

    def __post_init__(self) -> None:
        if not 0 <= self.depth < len(self.feature):
            raise ValueError(f"A tree of {len(self.feature)} nodes cannot have depth {self.depth}.")

    @classmethod
    def of(cls, fitted: Any) -> "Tree":
        """From the `tree_` of scikit-learn's DecisionTreeRegressor."""
        children = np.column_stack([fitted.children_left, fitted.children_right])
        children = np.where(children < 0, np.arange(len(children))[:, None], children)
        feature, values = np.maximum(fitted.feature, 0), fitted.value[:, :, 0].copy()
        return cls(feature, fitted.threshold.copy(), children, values, int(fitted.max_depth))

    def __call__(self, X: Array) -> Array:
        """Each row's leaf value. X is float32, as the thresholds were found on that."""
        rows, node = np.arange(len(X)), np.zeros(len(X), np.intp)
        for _ in range(self.depth):
            goes_right = X[rows, self.feature[node]] > self.threshold[node]
            node = self.children[node, goes_right.astype(np.intp)]
        return np.asarray(self.values[node])
