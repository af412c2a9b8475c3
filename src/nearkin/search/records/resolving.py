"""From records to scored pairs, and from those to entities."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.numerics.graph.linkage import affinities, average_linkage, components, likeliest_links
from nearkin.search.records.candidates import (
    candidate_pairs,
    distinct_pairs,
    pairs_besides,
    pairs_between_groups,
    pairs_in_groups,
)
from nearkin.search.records.compare.comparisons import Records
from nearkin.search.records.marks import Marks

EVEN_CHANCE = 0.5
_MOST_ROUNDS = 6  # each can join about nine parts of a large entity


@dataclass(frozen=True)
class Resolution:
    """The compared `pairs` with their `chances`, and a number for each record's entity.

    The marked pairs come first, with a chance of 1 or 0.
    """

    pairs: Array
    chances: Array
    n_marked: int
    groups: Array

    @cached_property
    def confidence(self) -> Array:
        """The lesser of a record's mean chance with its entity, and of not being in another."""
        own, others = affinities(self.pairs, self.chances, self.groups)
        return np.asarray(np.fmin(own, 1 - others))

    def listed(self, least: float, one_to_one_of: tuple[int, int] | None = None) -> Array:
        """The numbers of the pairs that have at least this chance, from the likeliest.

        Given the sizes of two tables, they are the one-to-one links between those.
        """
        is_marked = np.arange(len(self.pairs)) < self.n_marked
        is_yes, is_open = is_marked & (self.chances > 0), ~is_marked
        if one_to_one_of is None:
            is_open &= self.chances >= least
        else:
            is_open &= ~np.isin(self.pairs, self.pairs[is_yes]).any(axis=1)
            free = tuple(size - is_yes.sum() for size in one_to_one_of)
            is_open[is_open] = likeliest_links(
                self.pairs[is_open], self.chances[is_open], least, free
            )
        kept = np.flatnonzero(is_yes | is_open)
        return np.asarray(kept[np.lexsort((*self.pairs[kept].T[::-1], -self.chances[kept]))])

    def expected_scores(self, listed: Array | None = None) -> tuple[float, float]:
        """The precision and recall, if the chances are right: of the entities, or these pairs."""
        if listed is not None:
            right = float(self.chances[listed].sum())
            return right / max(len(listed), 1), right / max(float(self.chances.sum()), 1e-9)
        ends, sizes = self.groups[self.pairs], np.bincount(self.groups)
        is_inside = ends[:, 0] == ends[:, 1]
        own, n_pairs = ends[is_inside, 0], sizes * (sizes - 1) / 2
        stands_for = n_pairs[own] / np.bincount(own)[own]  # a large entity's pairs are a sample
        right, missed = stands_for @ self.chances[is_inside], self.chances[~is_inside].sum()
        return float(right / max(n_pairs.sum(), 1)), float(right / max(right + missed, 1e-9))


def resolve_records(
    records: Records,
    importance: Array,
    judge: Callable[[Array], Array],
    marks: Marks,
    n_left: int | None,
    cut: float = EVEN_CHANCE,
) -> Resolution:
    """Group the records by average linkage on the chances that `judge` gives their pairs.

    Near pairs alone would chain strangers together, and leave a large entity in parts. So a round
    also compares pairs within the groups and between the large ones, and groups all records anew.
    """
    n, rng = len(records), np.random.default_rng(0)
    pairs, values = marks.pairs, np.where(marks.same, 1.0, -np.inf)
    marked = components(marks.pairs[marks.same], n)
    new, groups = candidate_pairs(records, importance, n_left), np.arange(n)
    for _ in range(_MOST_ROUNDS):
        new = pairs_besides(new, pairs)
        pairs, values = np.vstack([pairs, new]), np.r_[values, judge(new)]
        before, groups = groups, average_linkage(pairs, values, marked, cut)
        if not (is_changed := _is_in_new_group(before, groups)).any():
            break
        new = pairs_in_groups(groups, is_changed, rng)
        if n_left is None:
            new = np.vstack([new, pairs_between_groups(records, importance, groups, rng)])
        new = distinct_pairs(new)
        new = new if n_left is None else new[(new[:, 0] < n_left) & (new[:, 1] >= n_left)]
    return Resolution(pairs, values.clip(0), len(marks.same), groups)


def _is_in_new_group(before: Array, after: Array) -> Array:
    """Whether each record's group now has records that were apart before."""
    first = np.unique(after, return_index=True)[1]
    return np.asarray(np.bincount(after, before != before[first][after])[after] > 0)
