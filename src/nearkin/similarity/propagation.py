"""A few labels spread over a learned similarity graph."""

from typing import Any

import numpy as np

from nearkin.inputs.validation import is_blank
from nearkin.numerics.arrays import Array, Sparse, indicators, reciprocal, scale_rows
from nearkin.numerics.graph.diffusion import spread
from nearkin.numerics.neighbors.exact import nearest
from nearkin.numerics.sampling import deal_folds
from nearkin.similarity.on_graph import UNLINKED, OnGraph

_FOLDS = 5


class Spreading(OnGraph):
    """The half of `SimilarityPropagation` that has only the graph."""

    alpha: float
    spread_: Array

    def _spread(self, known: Array, codes: Array) -> None:
        """`codes` are the classes of the rows that are `known`."""
        W, labels = self._affinity(), indicators(codes, codes.max() + 1)
        seeds = indicators(self.node_of_row_[known], W.shape[0]).T @ labels
        self.spread_ = self._shares(W, seeds.toarray())[self.node_of_row_]
        self.spread_[known] = labels.toarray()

    def _spread_to(self, X: Any) -> Array:
        """The label shares of the rows that rebuild each new row."""
        return _filled(self._links_from(X) @ self._of_nodes(self.spread_))

    def _of_nodes(self, shares: Array) -> Array:
        """The mean of each node's rows, since copies of a row may differ in their labels."""
        sums = indicators(self.node_of_row_, len(self.distinct_rows_)).T @ shares
        return np.asarray(scale_rows(sums, reciprocal(sums.sum(axis=1))))

    def _held_out_accuracy(self, known: Array, codes: Array) -> float:
        """How many of the labels the others reach."""
        W, nodes, c = self._affinity(), self.node_of_row_[known], codes.max() + 1
        fold_of, hits = deal_folds(codes, _FOLDS, np.random.default_rng(0), nodes), 0
        for held in (fold_of == fold for fold in np.unique(fold_of)):
            seeds = indicators(nodes[~held], W.shape[0]).T @ indicators(codes[~held], c)
            scores = _scores(W, seeds.toarray(), self.alpha)[nodes[held]]
            hits += ((scores.argmax(axis=1) == codes[held]) & scores.any(axis=1)).sum()
        return float(hits / len(codes))

    def _shares(self, W: Sparse, seeds: Array) -> Array:
        scores, is_seed = _scores(W, seeds, self.alpha), seeds.any(axis=1)
        scores[is_seed] = seeds[is_seed]
        is_reached = scores.sum(axis=1) > 1e-11
        shares = scale_rows(scores, reciprocal(scores.sum(axis=1)))
        if not is_reached.all():
            X, reached = self.graph_.mix_.coordinates(), np.flatnonzero(is_reached)
            found = reached[nearest(X[~is_reached], X[reached], 1)[1][:, 0]]
            shares[~is_reached] = _filled(UNLINKED * shares[found])
        return np.asarray(shares)


def _scores(W: Sparse, seeds: Array, alpha: float) -> Array:
    """Left alone, the class with most labels floods the graph. It keeps only a slight lead."""
    scores = spread(W, seeds, alpha)
    return np.asarray(scores * reciprocal(scores.sum(axis=0)) * seeds.sum(axis=0) ** 0.25)


def _filled(shares: Array) -> Array:
    """What a row's shares lack of 1 goes to all classes alike."""
    return np.asarray(shares + (1 - shares.sum(axis=1, keepdims=True)).clip(0) / shares.shape[1])


def has_label(y: Array) -> Array:
    """Flags the rows that have one."""
    known = ~is_blank(y)
    is_minus_one = np.array([value in (-1, "-1", "-1.0") for value in y[known].tolist()], bool)
    others = set(y[known][~is_minus_one].tolist())
    if others not in ({1}, {"1"}, {"+1"}, {"1.0"}):  # one class alone could not be what is meant
        if is_minus_one.any() and not known.all():
            raise ValueError(
                "y holds both -1 and blanks, so -1 could be a class or no label. If it is a class, "
                "give it another name. If it is not, mark all rows without a label in one way."
            )
        known[known] = ~is_minus_one
    if not known.any():
        raise ValueError("No row has a label: all of y is -1, blank, None or NaN.")
    return np.asarray(known)
