"""What pairs and triplets share: a list whose entries each name a few rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, ClassVar, Self

import numpy as np

from nearkin.inputs.lazy import take_rows
from nearkin.metric.supervision.objectives import held_out_objective
from nearkin.metric.supervision.protocol import (
    N_FOLDS,
    N_TRIALS,
    Fold,
    Merits,
    Moments,
    Objective,
    Trial,
)
from nearkin.numerics.arrays import Array, Rows, evenly_spaced, squared_norms
from nearkin.numerics.distances import squared_distances_to
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.discriminant import Subspace, pair_discriminant
from nearkin.numerics.linalg.scatter import Scatter, pair_scatter
from nearkin.numerics.neighbors.retrieval import log_ranks
from nearkin.numerics.repeats import copy_groups
from nearkin.numerics.sampling import deal_folds
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks

_VALIDATION_ROWS = 3000
_QUERIES, _GALLERY = 600, 600


@dataclass(frozen=True)
class Listed(ABC):
    """Entries of row numbers below `n_rows`. A pair counts as the product of its rows' weights."""

    entries: Array
    n_rows: int
    weights: Array | None = field(default=None, kw_only=True)

    groups = None
    natural_rank = None
    has_targets = False
    validation_size = _VALIDATION_ROWS
    enough_held_out: ClassVar[int] = 2000

    @property
    def is_informative(self) -> bool:
        return bool(len(self.entries))

    @property
    def strata(self) -> Array:
        """A flag for each entry, of which samples and folds keep both values."""
        return np.ones(len(self.entries), bool)

    @abstractmethod
    def marked_pairs(self) -> tuple[Array, Array]:
        """The pairs that the entries stand for, and whether each is similar."""

    @abstractmethod
    def disagreement(self, lengths: Array) -> float:
        """From 0 to 1, how far the squared lengths of `marked_pairs` contradict the entries."""

    def targets(self) -> Array:
        raise TypeError("A list gives a row no target of its own.")

    def only(self, keep: Array | slice) -> Self:
        """Some of the entries."""
        return replace(self, entries=self.entries[keep])

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Rows are taken by whole entries, with the strata taking turns."""
        if self.n_rows <= size:
            return np.arange(self.n_rows)
        shuffled = self.only(rng.permutation(len(self.entries)))
        turn = np.where(shuffled.strata, shuffled.strata.cumsum(), (~shuffled.strata).cumsum())
        rows = shuffled.entries[np.argsort(turn, kind="stable")].ravel()
        return np.sort(rows[np.sort(np.unique(rows, return_index=True)[1])[:size]])

    def subset(self, rows: Array) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        kept = self.only(np.isin(self.entries, rows).min(axis=1))
        entries = rows.searchsorted(kept.entries)
        return replace(kept, entries=entries, n_rows=len(rows), weights=weights)

    def with_copies(self, X: Rows) -> Self:
        if (copies := copy_groups(X)) is None:
            return self
        return replace(self, entries=np.unique(copies, return_index=True)[1][copies[self.entries]])

    def folds(self, rng: np.random.Generator) -> list[Fold[Self]]:
        """Each held-out entry has a row that no training entry has.

        If the entries are too entangled for that, they are split as they come.
        """
        by_row = (rng.permutation(self.n_rows) % N_FOLDS)[self.entries]
        by_entry, rows = deal_folds(self.strata, N_FOLDS, rng)[:, None], np.arange(self.n_rows)
        for fold_of in (by_row, by_entry):
            masks = [(fold_of == fold).any(axis=1) for fold in range(N_FOLDS)]
            splits = [(self.only(~held), self.only(held)) for held in masks]
            folds = [
                Fold(train, rows, held, rows, held.loss)
                for train, held in splits
                if train.is_informative and held.is_informative
            ]
            if folds:
                return folds[: -(-self.enough_held_out // len(folds[0].held.entries))]
        return []

    def trials(self, rng: np.random.Generator) -> list[Trial[Self]]:
        rows = self.sample(self.validation_size, rng)
        return [
            Trial(rows, fold.train, fold.train_rows, fold.held._search, fold.held._merits)
            for fold in self.subset(rows).folds(rng)[:N_TRIALS]
        ]

    def objective(self, n_total: int, rng: np.random.Generator) -> Objective:
        rows = self.sample(self.validation_size, rng)
        return held_out_objective(rows, self.subset(rows), rng)

    def scatter(self, F: Array, rng: np.random.Generator) -> Scatter:
        return self._listed_scatter(F)

    def statistics(
        self, space: FeatureMap, X: Rows, sample: Rows, ridge: float, rng: np.random.Generator
    ) -> "PairStatistics":
        def scatter_of(part: slice) -> Scatter:
            rows = np.unique(self.entries[part])
            return self.only(part).subset(rows)._listed_scatter(space(take_rows(X, rows)))

        most_rows, (count, each) = 2 * STREAM_BLOCK // space.n_outputs, self.entries.shape
        parts = blocks(count, count if self.n_rows <= most_rows else most_rows // each)
        return PairStatistics(space, reduce(add, map(scatter_of, track(parts, "Summing pairs"))))

    def squared_lengths(self, embedding: Array) -> Array:
        """Of `marked_pairs`."""
        pairs = self.marked_pairs()[0]
        parts = (pairs[part] for part in blocks(len(pairs), STREAM_BLOCK // embedding.shape[1]))
        return np.concatenate(
            [squared_norms(embedding[p[:, 0]] - embedding[p[:, 1]]) for p in parts]
        )

    def loss(self, embedding: Array) -> float:
        return self.disagreement(self.squared_lengths(embedding))

    def pair_weights(self) -> Array:
        pairs = self.marked_pairs()[0]
        return np.ones(len(pairs)) if self.weights is None else 1.0 * self.weights[pairs].prod(1)

    def partner_distances(self, embedding: Array) -> Array:
        """Squared distances from one row of some similar pairs to many rows."""
        queries, _, gallery = self._partner_search
        return squared_distances_to(embedding[gallery])(embedding[queries]).ravel()

    def partner_loss(self, distances: Array) -> float:
        """The mean `log_ranks` of their other rows. Unlike an AUC, it tells first from fifth."""
        queries, partners, gallery = self._partner_search
        is_own = (gallery == queries[:, None]) & (queries != partners)[:, None]
        others = np.where(is_own, np.inf, distances.reshape(is_own.shape))
        return float(log_ranks(others, gallery.searchsorted(partners)).mean())

    @cached_property
    def _partner_search(self) -> tuple[Array, Array, Array]:
        """The gallery has only rows of these entries. Rows that were learned from lie otherwise."""
        pairs, similar = self.marked_pairs()
        both_ways = np.vstack([pairs[similar], pairs[similar, ::-1]])
        queries, partners = evenly_spaced(both_ways, _QUERIES).T
        return queries, partners, np.union1d(partners, evenly_spaced(np.unique(pairs), _GALLERY))

    def _search(self, embedding: Array) -> Array:
        return np.concatenate([self.squared_lengths(embedding), self.partner_distances(embedding)])

    def _merits(self, distances: Array) -> Merits:
        lengths, to_many = np.split(distances, [len(self.marked_pairs()[0])])
        return Merits(
            1 - np.array([self.disagreement(lengths), self.partner_loss(to_many)]), np.zeros(2)
        )

    def _listed_scatter(self, F: Array) -> Scatter:
        return pair_scatter(F, *self.marked_pairs(), self.pair_weights())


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

    def moments(self) -> Moments:
        raise TypeError("A list gives a row no target of its own.")

    def resumable(self) -> None:
        return None


def check_entries(name: str, entries: Any, each: int, n_rows: int) -> Array:
    """Require (m, `each`) row numbers. `name` is that of one entry."""
    entries = np.asarray(entries)
    if entries.ndim != 2 or entries.shape[1] != each or entries.dtype.kind not in "iu":
        raise ValueError(
            f"{name}s must be whole row numbers of shape (m, {each}); "
            f"got {entries.dtype} {entries.shape}."
        )
    if not len(entries):
        raise ValueError(f"There are no {name}s.")
    for number, side in np.argwhere((entries < 0) | (entries >= n_rows))[:1]:
        row = entries[number, side]
        raise ValueError(f"{name.title()} {number} names row {row}, and X has {n_rows} rows.")
    return np.asarray(entries, np.intp)
