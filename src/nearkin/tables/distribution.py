"""A column's distribution in the training rows, and whether new rows depart from it.

A distribution is kept as the shares of some events, such as "at most 80" or "is Oslo". New rows
depart from it if a share has changed by a real amount, and not only by a significant one: in a
large batch every slight change is significant.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from nearkin.numerics.arrays import Array, evenly_spaced

FEWEST_ROWS = 30
"""Fewer training rows do not show what is usual."""

_QUANTILES = np.array([0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98])
_SIDES = (-1e-3, 2e-7)  # the second is the rounding of float32
_MOST_LEVELS = 20
_COUNTED_ROWS = 20_000
_SMALL_EFFECT = 0.2  # in Cohen's h, which is 2 arcsin(sqrt(p)) - 2 arcsin(sqrt(q))
_LEAST_EVIDENCE = 8.0  # chance gives this much less than once in 3,000 tries
_LEAST_EXCESS = 5.0  # the same for odd values, of which a column has three kinds and not 26 shares


@dataclass(frozen=True)
class Distribution:
    """The `shares` of the `n_rows` values that are at most each of the `points`, or equal to it.

    `odd_shares` are those of missing, unknown and far-off values that new rows can expect.
    """

    n_rows: int
    points: Array
    is_ordered: bool
    shares: Array
    odd_shares: dict[str, float]

    @classmethod
    def of(cls, values: Array, is_ordered: bool, odd_shares: dict[str, float]) -> "Distribution":
        """From numbers, or from the codes of levels. NaN is neither."""
        n_rows, values = len(values), _known(values)
        if is_ordered and len(values):
            # A point on either side of each quantile, which shows where many rows share its value.
            quantiles = np.quantile(values, _QUANTILES, method="lower")
            points = np.unique(quantiles + np.outer(_SIDES, abs(quantiles)))
        else:
            levels, counts = np.unique(values, return_counts=True)
            points = np.sort(levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        shares = _count(values, points, is_ordered) / max(len(values), 1)
        return cls(n_rows, points, is_ordered, shares, odd_shares)

    def count(self, values: Array) -> Array:
        """How many new values show each event, and last how many were counted."""
        values = _known(values)
        return np.append(_count(values, self.points, self.is_ordered), len(values))

    def largest_change(self, counts: Array) -> int | None:
        """The event whose share has changed most, if that is a real change."""
        if not (len(self.points) and counts[-1]):
            return None
        n_known = self.n_rows * (1 - self.odd_shares.get("missing", 0))
        found = _evidence(counts[:-1] / counts[-1], counts[-1], self.shares, n_known, _SMALL_EFFECT)
        return int(found.argmax()) if found.max() > _LEAST_EVIDENCE else None

    def is_unusual(self, kind: str, count: int, n: int) -> bool:
        """Whether so many of n new rows are clearly more than an ordinary batch has of this kind.

        Of a kind that the training rows lack, one more row is allowed for, and any excess counts.
        """
        seen = self.odd_shares.get(kind, 0.0)
        usual, effect = seen or 1 / self.n_rows, _SMALL_EFFECT * bool(seen)
        evidence = _evidence(np.array(count / n), n, np.array(usual), self.n_rows, effect)
        return bool(count / n > usual and evidence > _LEAST_EXCESS)


def _known(values: Array) -> Array:
    values = evenly_spaced(values, _COUNTED_ROWS)
    return np.asarray(values[~np.isnan(values)])


def _count(values: Array, points: Array, is_ordered: bool) -> Array:
    values = np.sort(values)
    at_most = values.searchsorted(points, "right")
    return np.asarray(at_most if is_ordered else at_most - values.searchsorted(points))


def _evidence(new: Array, n_new: float, old: Array, n_old: float, effect: float) -> Array:
    """Minus the log of Chernoff's bound on the chance of new shares this far from the old ones.

    The old shares may first move towards the new ones by the `effect`.
    """
    angles = np.arcsin(np.sqrt([new, old]))
    nearest = np.sin(angles[0].clip(angles[1] - effect / 2, angles[1] + effect / 2)) ** 2
    divergence = special.rel_entr(new, nearest) + special.rel_entr(1 - new, 1 - nearest + 1e-12)
    return np.asarray(n_new * n_old / (n_new + n_old) * divergence)
