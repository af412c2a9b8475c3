"""What a distance learns from: class labels, or pairs marked similar and dissimilar.

Both kinds can be sampled, turned into scatter matrices and split for validation, so the learners
and their tuning need not know which they have.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.neighbors import class_neighbors, nearest
from nearkin.numerics.sampling import deal_folds, sample_classes, sample_pairs
from nearkin.numerics.scatter import Scatter, label_sums, pair_scatter
from nearkin.validation import check_labels

Loss = Callable[[Array], float]
"""Scores an embedding of all rows on held-out supervision. Lower is better."""

_FOLDS = 5
_ENOUGH_HELD_OUT = 1000


@dataclass(frozen=True)
class Pairs:
    """Pairs of row numbers below `n_rows`, and whether each is similar."""

    pairs: Array
    similar: Array
    n_rows: int

    @property
    def has_both_kinds(self) -> bool:
        return bool(self.similar.any() and not self.similar.all())

    def only(self, keep: Array | slice) -> "Pairs":
        return Pairs(self.pairs[keep], self.similar[keep], self.n_rows)

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """At most `size` rows, taken by whole pairs, with the two kinds taking turns."""
        if self.n_rows <= size:
            return np.arange(self.n_rows)
        shuffled = self.only(rng.permutation(len(self.pairs)))
        turn = np.where(shuffled.similar, shuffled.similar.cumsum(), (~shuffled.similar).cumsum())
        rows = shuffled.pairs[np.argsort(turn, kind="stable")].ravel()
        return np.sort(rows[np.sort(np.unique(rows, return_index=True)[1])[:size]])

    def subset(self, rows: Array) -> "Pairs":
        """The pairs within `rows`, numbered by their place there."""
        place = np.full(self.n_rows, -1)
        place[rows] = np.arange(len(rows))
        pairs = place[self.pairs]
        return Pairs(pairs, self.similar, len(rows)).only(pairs.min(axis=1) >= 0)

    def scatter(self, F: Array, rng: np.random.Generator) -> Scatter:
        return pair_scatter(F, self.pairs, self.similar)

    def folds(self, rng: np.random.Generator) -> list[tuple["Pairs", "Pairs"]]:
        """Training and held-out pairs. Each held-out pair has a row that no training pair has.

        If the pairs are too entangled for that, they are split as they come.
        """
        by_row = (rng.permutation(self.n_rows) % _FOLDS)[self.pairs]
        by_pair = deal_folds(self.similar, _FOLDS, rng)[:, None]
        for fold_of in (by_row, by_pair):
            masks = [(fold_of == fold).any(axis=1) for fold in range(_FOLDS)]
            folds = [(self.only(~held), self.only(held)) for held in masks]
            if usable := [fold for fold in folds if all(p.has_both_kinds for p in fold)]:
                return usable[: max(1, -(-2 * _ENOUGH_HELD_OUT // len(usable[0][1].pairs)))]
        return []

    def trials(self, F: Array, rng: np.random.Generator) -> Iterator[tuple[Scatter, Loss]]:
        for train, held in self.folds(rng):
            yield train.scatter(F, rng), held.disorder

    def distances(self, embedding: Array) -> Array:
        first, second = self.pairs.T
        return np.asarray(np.linalg.norm(embedding[first] - embedding[second], axis=1))

    def disorder(self, embedding: Array) -> float:
        """1 - AUC: how often a similar pair is further apart than a dissimilar one."""
        distances = self.distances(embedding)
        near, far = distances[self.similar], np.sort(distances[~self.similar])
        beaten = far.searchsorted(near, "left") + far.searchsorted(near, "right")
        return float(beaten.mean() / (2 * len(far)))


@dataclass(frozen=True)
class Labels:
    """Class numbers without gaps, and the rule that makes pairs of them.

    The rule is "all", "pooled", "neighbors" or a number of random pairs.
    """

    codes: Array
    rule: str | int = "all"
    n_neighbors: int = 5

    @property
    def n_classes(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def has_both_kinds(self) -> bool:
        return 1 < self.n_classes < len(self.codes)

    @property
    def in_closed_form(self) -> bool:
        return self.rule in ("all", "pooled")

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return sample_classes(self.codes, size, rng)

    def subset(self, rows: Array) -> "Labels":
        return replace(self, codes=np.unique(self.codes[rows], return_inverse=True)[1])

    def listed(self, X: Rows, rng: np.random.Generator) -> Pairs:
        """The pairs of a rule that has no closed form. Neighbours are those in X."""
        n = len(self.codes)
        if not isinstance(self.rule, str):
            return Pairs(*sample_pairs(self.codes, self.rule, rng), n)
        own, other = (class_neighbors(X, self.codes, self.n_neighbors, s) for s in (True, False))
        return Pairs(np.vstack([own, other]), np.arange(len(own) + len(other)) < len(own), n)

    def scatter(self, F: Array, rng: np.random.Generator) -> Scatter:
        if self.in_closed_form:
            return label_sums(F, self.codes, self.rule == "pooled").scatter()
        return self.listed(F, rng).scatter(F, rng)

    def folds(self, rng: np.random.Generator) -> list[tuple[Array, Array]]:
        """Training and held-out rows, for as many folds as it takes to hold out enough."""
        fold_of = deal_folds(self.codes, _FOLDS, rng)
        masks = [fold_of == fold for fold in range(_FOLDS)]
        folds = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in masks if held.any()]
        usable = [fold for fold in folds if self.subset(fold[0]).has_both_kinds]
        return usable[: -(-_ENOUGH_HELD_OUT // len(folds[0][1]))]

    def trials(self, F: Array, rng: np.random.Generator) -> Iterator[tuple[Scatter, Loss]]:
        for train, held in self.folds(rng):
            yield self.subset(train).scatter(F[train], rng), self.vote_loss(train, held)

    def vote_loss(self, train: Array, held: Array) -> Loss:
        """How far the vote of a held-out row's 5 nearest falls short of unanimity, squared."""

        def loss(embedding: Array) -> float:
            found = nearest(embedding[held], embedding[train], min(5, len(train)))[1]
            wrong = self.codes[train][found] != self.codes[held, None]
            return float((wrong.mean(axis=1) ** 2).mean())

        return loss


Supervision = Labels | Pairs


def encode_labels(y: Any, n_rows: int) -> tuple[Array, Array]:
    """The sorted classes and each row's number among them. They must give pairs of both kinds."""
    classes, codes = np.unique(check_labels(y, n_rows), return_inverse=True)
    if len(classes) == 1:
        raise ValueError(
            f"y has only one class ({classes.tolist()[0]!r}), so there is no dissimilar pair."
        )
    if len(classes) == n_rows:
        raise ValueError(
            "Every row has a class of its own, so there is no similar pair. "
            "Is y an id or a continuous value?"
        )
    return classes, codes


def check_pairs(pairs: Any, similar: Any, n_rows: int) -> Pairs:
    """Require (m, 2) row numbers, each marked True or +1 (similar), or False, 0 or -1."""
    pairs, similar = np.asarray(pairs), np.asarray(similar)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise ValueError(
            f"pairs must be whole row numbers of shape (m, 2); got {pairs.dtype} {pairs.shape}."
        )
    if similar.shape != (len(pairs),):
        raise ValueError(f"There are {len(pairs)} pairs, and their marks have {similar.shape=}.")
    for place, side in np.argwhere((pairs < 0) | (pairs >= n_rows))[:1]:
        raise ValueError(f"Pair {place} names row {pairs[place, side]}, and X has {n_rows} rows.")
    marks = set(similar.tolist())
    if not (marks <= {0, 1} or marks <= {-1, 1}):
        found = sorted(map(repr, marks))[:5]
        raise ValueError(f"Mark pairs with booleans or with +1 and -1; got {', '.join(found)}.")
    checked = Pairs(pairs.astype(np.intp), similar == 1, n_rows)
    if not checked.has_both_kinds:
        absent = "dissimilar" if checked.similar.any() else "similar"
        raise ValueError(f"There is no {absent} pair. A distance needs pairs of both kinds.")
    return checked
