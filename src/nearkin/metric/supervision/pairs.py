"""Pairs of rows, each marked similar or dissimilar."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np

from nearkin.lazy import take_rows
from nearkin.metric.supervision.objectives import held_out_objective
from nearkin.metric.supervision.protocol import N_FOLDS, Fold, Objective
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.discriminant import Subspace, pair_discriminant
from nearkin.numerics.linalg.scatter import Scatter, pair_scatter
from nearkin.numerics.sampling import deal_folds
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks

_ENOUGH_HELD_OUT = 2000
_VALIDATION_ROWS = 3000


@dataclass(frozen=True)
class Pairs:
    """Pairs of row numbers below `n_rows`, and whether each is similar.

    A pair counts as the product of its rows' weights.
    """

    pairs: Array
    similar: Array
    n_rows: int
    weights: Array | None = None

    natural_rank = None
    has_targets = False
    validation_size = _VALIDATION_ROWS

    @property
    def is_informative(self) -> bool:
        return bool(self.similar.any() and not self.similar.all())

    def targets(self) -> Array:
        raise TypeError("Pairs give a row no target of its own.")

    def only(self, keep: Array | slice) -> Self:
        """Some of the pairs."""
        return replace(self, pairs=self.pairs[keep], similar=self.similar[keep])

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Rows are taken by whole pairs, with the two kinds taking turns."""
        if self.n_rows <= size:
            return np.arange(self.n_rows)
        shuffled = self.only(rng.permutation(len(self.pairs)))
        turn = np.where(shuffled.similar, shuffled.similar.cumsum(), (~shuffled.similar).cumsum())
        rows = shuffled.pairs[np.argsort(turn, kind="stable")].ravel()
        return np.sort(rows[np.sort(np.unique(rows, return_index=True)[1])[:size]])

    def subset(self, rows: Array) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        kept = self.only(np.isin(self.pairs, rows).min(axis=1))
        return replace(kept, pairs=rows.searchsorted(kept.pairs), n_rows=len(rows), weights=weights)

    def folds(self, rng: np.random.Generator) -> list[Fold[Self]]:
        """Each held-out pair has a row that no training pair has.

        If the pairs are too entangled for that, they are split as they come.
        """
        by_row = (rng.permutation(self.n_rows) % N_FOLDS)[self.pairs]
        by_pair, rows = deal_folds(self.similar, N_FOLDS, rng)[:, None], np.arange(self.n_rows)
        for fold_of in (by_row, by_pair):
            masks = [(fold_of == fold).any(axis=1) for fold in range(N_FOLDS)]
            splits = [(self.only(~held), self.only(held)) for held in masks]
            folds = [
                Fold(train, rows, held, rows, held.one_minus_auc)
                for train, held in splits
                if train.is_informative and held.is_informative
            ]
            if folds:
                return folds[: -(-_ENOUGH_HELD_OUT // len(folds[0].held.pairs))]
        return []

    def objective(self, n_total: int, rng: np.random.Generator) -> Objective:
        rows = self.sample(self.validation_size, rng)
        return held_out_objective(rows, self.subset(rows), rng)

    def scatter(self, F: Array, rng: np.random.Generator) -> Scatter:
        return pair_scatter(F, self.pairs, self.similar, self._pair_weights())

    def statistics(
        self, space: FeatureMap, X: Rows, sample: Rows, ridge: float, rng: np.random.Generator
    ) -> "PairStatistics":
        def scatter_of(part: slice) -> Scatter:
            rows = np.unique(self.pairs[part])
            return self.only(part).subset(rows).scatter(space(take_rows(X, rows)), rng)

        most_rows, n_pairs = 2 * STREAM_BLOCK // space.n_outputs, len(self.pairs)
        parts = blocks(n_pairs, n_pairs if self.n_rows <= most_rows else most_rows // 2)
        return PairStatistics(space, reduce(add, map(scatter_of, track(parts, "Summing pairs"))))

    def distances(self, embedding: Array) -> Array:
        """The length of each pair."""
        first, second = self.pairs.T
        return np.asarray(np.linalg.norm(embedding[first] - embedding[second], axis=1))

    def one_minus_auc(self, embedding: Array) -> float:
        """How often a similar pair is further apart than a dissimilar one. A tie counts half."""
        distances, weights = self.distances(embedding), self._pair_weights()
        near, far = distances[self.similar], distances[~self.similar]
        order = far.argsort()
        far, below = far[order], np.r_[0, weights[~self.similar][order].cumsum()]
        beaten = below[far.searchsorted(near, "left")] + below[far.searchsorted(near, "right")]
        return float(np.average(beaten, weights=weights[self.similar]) / (2 * below[-1]))

    def _pair_weights(self) -> Array:
        if self.weights is None:
            return np.ones(len(self.pairs))
        return np.asarray(self.weights[self.pairs].prod(axis=1), float)


@dataclass(frozen=True)
class PairStatistics:
    """The scatter of listed pairs in the features `space`."""

    space: FeatureMap
    summed: Scatter
    natural_rank: int | None = None

    def scatter(self) -> Scatter:
        return self.summed

    def discriminant(self, ridge: float, rank: int) -> Subspace:
        return pair_discriminant(self.summed, ridge, rank)

    def resumable(self) -> None:
        return None


def check_pairs(pairs: Any, similar: Any, n_rows: int) -> Pairs:
    """Require (m, 2) row numbers, each marked True or +1 (similar), or False, 0 or -1."""
    pairs, similar = np.asarray(pairs), np.asarray(similar)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise ValueError(
            f"pairs must be whole row numbers of shape (m, 2); got {pairs.dtype} {pairs.shape}."
        )
    if similar.shape != (len(pairs),):
        raise ValueError(f"There are {len(pairs)} pairs, and their marks have {similar.shape=}.")
    for number, side in np.argwhere((pairs < 0) | (pairs >= n_rows))[:1]:
        raise ValueError(f"Pair {number} names row {pairs[number, side]}, and X has {n_rows} rows.")
    marks = set(similar.tolist())
    if not (marks <= {0, 1} or marks <= {-1, 1}):
        found = sorted(map(repr, marks))[:5]
        raise ValueError(f"Mark pairs with booleans or with +1 and -1; got {', '.join(found)}.")
    checked = Pairs(pairs.astype(np.intp), similar == 1, n_rows)
    if not checked.is_informative:
        absent = "dissimilar" if checked.similar.any() else "similar"
        raise ValueError(f"There is no {absent} pair. A distance needs pairs of both kinds.")
    return checked
