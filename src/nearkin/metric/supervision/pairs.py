"""Pairs of rows, each marked similar or dissimilar."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.metric.supervision.listed import Listed, check_entries
from nearkin.numerics.arrays import Array


@dataclass(frozen=True)
class Pairs(Listed):
    """A pair counts `trust` times."""

    similar: Array
    trust: Array | None = None

    @property
    def is_informative(self) -> bool:
        return bool(self.similar.any() and not self.similar.all())

    @property
    def strata(self) -> Array:
        return self.similar

    def only(self, keep: Array | slice) -> Self:
        trust = None if self.trust is None else self.trust[keep]
        return replace(self, entries=self.entries[keep], similar=self.similar[keep], trust=trust)

    def pair_weights(self) -> Array:
        weights = super().pair_weights()
        return weights if self.trust is None else weights * self.trust

    def marked_pairs(self) -> tuple[Array, Array]:
        return self.entries, self.similar

    def disagreement(self, lengths: Array) -> float:
        """1 - AUC: how often a similar pair is longer than a dissimilar one. A tie counts half."""
        near, far, weights = lengths[self.similar], lengths[~self.similar], self.pair_weights()
        order = far.argsort()
        far, below = far[order], np.r_[0, weights[~self.similar][order].cumsum()]
        beaten = below[far.searchsorted(near, "left")] + below[far.searchsorted(near, "right")]
        return float(np.average(beaten, weights=weights[self.similar]) / (2 * below[-1]))


def check_pairs(pairs: Any, similar: Any, n_rows: int) -> Pairs:
    """Require (m, 2) row numbers, each with a score, True or +1 (similar), or False, 0 or -1."""
    pairs, similar = check_entries("pair", pairs, 2, n_rows), np.asarray(similar)
    if similar.shape != (len(pairs),):
        raise ValueError(f"There are {len(pairs)} pairs, and their marks have {similar.shape=}.")
    marks = set(similar.tolist())
    if similar.dtype.kind in "iuf" and len(marks) > 2 and not marks <= {-1, 0, 1}:
        return _graded(pairs, similar, n_rows)
    if not (marks <= {0, 1} or marks <= {-1, 1}):
        found = sorted(map(repr, marks))[:5]
        raise ValueError(
            f"Mark pairs with booleans, +1 and -1, or graded scores; got {', '.join(found)}."
        )
    checked = Pairs(pairs, n_rows, similar == 1)
    if not checked.similar.any():
        raise ValueError("There is no similar pair.")
    if checked.similar.all():
        raise ValueError(
            "There is no dissimilar pair. To learn from similar pairs alone, leave out the marks "
            "in a file of pairs or in fit_pairs."
        )
    return checked


def _graded(pairs: Array, scores: Array, n_rows: int) -> Pairs:
    """A pair is similar if it ranks above the middle, and counts by how far from there it ranks."""
    for number in np.flatnonzero(~np.isfinite(scores))[:1]:
        raise ValueError(f"Pair {number} has no score.")
    ordered = np.sort(scores)
    leads = (ordered.searchsorted(scores) + ordered.searchsorted(scores, "right")) / len(scores) - 1
    trust = abs(leads) + 1 / len(scores)
    return Pairs(pairs, n_rows, leads > 0, trust / trust.mean())
