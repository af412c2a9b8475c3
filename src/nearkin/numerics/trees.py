"""Fitted regression trees as plain arrays, which can be saved without pickle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.runtime.jit import compiled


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


@dataclass(frozen=True)
class Forest:
    """Trees of one output, as the `nodes` of one, in which each starts at one of the `roots`."""

    nodes: Tree
    roots: Array

    @classmethod
    def of(cls, trees: Sequence[Tree], factor: float) -> "Forest":
        """The sum of the trees, times a factor."""
        roots = np.cumsum([0, *(len(tree.feature) for tree in trees[:-1])])
        nodes = Tree(
            np.concatenate([tree.feature for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.vstack([tree.children + root for tree, root in zip(trees, roots, strict=True)]),
            factor * np.vstack([tree.values for tree in trees]),
            max(tree.depth for tree in trees),
        )
        return cls(nodes, roots)

    def __call__(self, X: Array) -> Array:
        """X is float32, as in `Tree`."""
        nodes, n = self.nodes, len(self.nodes.feature)
        # Indexing raises IndexError for any number that the compiled loop could not follow.
        features = np.arange(X.shape[1])[nodes.feature]
        children, roots = (
            np.arange(n)[each] for each in (nodes.children.reshape(n, 2), self.roots)
        )
        thresholds, values = nodes.threshold.reshape(n), nodes.values.reshape(n)
        return _summed(X, roots, features, thresholds, children, values, nodes.depth)


@compiled
def _summed(
    X: Array,
    roots: Array,
    features: Array,
    thresholds: Array,
    children: Array,
    values: Array,
    depth: int,
) -> Array:
    """All trees take each step together, so that none waits for its own last one."""
    out, nodes = np.zeros(len(X)), roots.copy()
    for i in range(len(X)):
        nodes[:] = roots
        for _ in range(depth):
            for t in range(len(nodes)):
                node = nodes[t]
                nodes[t] = children[node, np.intp(X[i, features[node]] > thresholds[node])]
        for node in nodes:
            out[i] += values[node]
    return out
