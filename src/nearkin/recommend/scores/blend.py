"""One score from similar items, recent popularity and a user's own habits.

    score = slope trend[j] sqrt(S[u, j]) + popularity[j] + habit[u, j]

S is the item model's score of a history in which recent items count for more. The logarithm of the
trend, the popularity and the habit are each linear in the logarithms of decayed counts.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from nearkin.numerics.arrays import Array, Sparse, compact, with_values
from nearkin.numerics.neighbors.ranking import Scoring
from nearkin.recommend.usage.histories import Habits

_OLD_SHARE = 0.3  # of a pair's strength, which does not decay
_FLOOR = 1 / 200  # of an item's chance, so that those far from any list have no say
_PENALTY = 0.005
_SLOPE, _TREND, _POPULARITY, _HABIT = 0, slice(1, 5), slice(5, 8), slice(8, 11)
_FIRST_SLOPES = {False: 10, True: 4}  # without repeats, and with them
_FIRST_GUESSES = (-0.3, 0.1, 0.1, 0.1, 0.15, 0.15, 0.15, 3, 0.7, 1)
_BOUNDS = [(0.01, None), *[(-1, 1)] * 4, *[(0.01, None)] * 3, (None, None), (0, None), (0, None)]


@dataclass(frozen=True)
class Rehearsal:
    """Candidates for held-out users, with the rows of one user together.

    `similar` is S, `habits` has the terms of the habit, and `worth` is the share of its user's
    held-out items that a candidate is.
    """

    owners: Array
    items: Array
    similar: Array
    habits: Array
    worth: Array


@dataclass(frozen=True)
class Blend:
    """`horizon` is the time that the last 15% of the rows took, and the unit of half-lives.

    The trend is not extrapolated below `least_popularity`, the lowest of the items that it was
    fitted on. An item with a single user could otherwise get a larger one than any of those.
    """

    horizon: float
    half_life: float
    coefficients: Array
    least_popularity: Array | float = 0.0

    @classmethod
    def first_guess(cls, horizon: float, half_life: float, repeats: bool) -> "Blend":
        return cls(horizon, half_life, np.r_[_FIRST_SLOPES[repeats], _FIRST_GUESSES])

    def scoring(self, histories: Sparse, habits: Habits, repeats: bool) -> Scoring:
        habit = self.habit_parts(histories, habits).sum(axis=1)
        own = with_values(histories, np.where(repeats & (histories.data > 0), habit, -np.inf))
        gains, bases = _item_terms(self.coefficients, habits.popularity, self.least_popularity)
        return Scoring(aged(histories, habits), own, gains, bases)

    def habit_parts(self, histories: Sparse, habits: Habits) -> Array:
        """For each stored pair, what it gets for having been used at all, and lately."""
        parts = habit_terms(histories, habits) * self.coefficients[_HABIT]
        return np.column_stack([parts[:, :2].sum(axis=1), parts[:, 2]])

    def fitted(self, seen: Rehearsal, popularity: Array) -> tuple["Blend", float]:
        """The multinomial logit that best picks the held-out items, near this one, and its loss."""
        _, starts, owners = np.unique(seen.owners, return_index=True, return_inverse=True)
        roots, hits = np.sqrt(seen.similar), np.flatnonzero(seen.worth)

        def loss(point: Array) -> tuple[float, Array]:
            gains, bases = _item_terms(point, popularity)
            similar = gains[seen.items] * roots
            scores = similar + bases[seen.items] + seen.habits @ point[_HABIT]
            chances = np.exp(scores - np.maximum.reduceat(scores, starts)[owners])
            chances /= np.add.reduceat(chances, starts)[owners]
            pulls, floored = np.zeros(len(scores)), chances[hits] + _FLOOR
            pulls[hits] = seen.worth[hits] * chances[hits] / floored
            errors = chances * np.add.reduceat(pulls, starts)[owners] - pulls
            by_gain, by_base = (
                np.bincount(seen.items, each, len(gains)) for each in (errors * similar, errors)
            )
            gradient = np.r_[
                by_gain.sum() / point[_SLOPE],
                by_gain @ _centred(popularity),
                by_base @ popularity[:, 1:],
                errors @ seen.habits,
            ]
            away = (point - self.coefficients) * firmness
            value = _PENALTY / 2 * away @ away - seen.worth[hits] @ np.log(floored)
            return value, gradient + _PENALTY * firmness * away

        firmness = 10 / np.maximum(abs(self.coefficients), 1)
        found = optimize.minimize(
            loss, self.coefficients, jac=True, bounds=_BOUNDS, options={"ftol": 1e-7}
        )
        led_to = seen.items[hits][roots[hits] > 0]  # the trend multiplies only these hits
        least = popularity[led_to].min(axis=0) if len(led_to) else 0.0
        return replace(self, coefficients=found.x, least_popularity=least), float(found.fun)


def aged(histories: Sparse, habits: Habits) -> Sparse:
    """Histories in which recent items count for more, scaled so that long ones do not shout."""
    values = histories.data * (_OLD_SHARE + np.log2(1 + habits.recent.data))
    scales = (1 + with_values(histories, values).sum(axis=1)) ** -0.5
    return compact(with_values(histories, values * scales.repeat(np.diff(histories.indptr))))


def habit_terms(histories: Sparse, habits: Habits) -> Array:
    """For each stored pair, log(1 + x) of its strength, its count and its decayed count."""
    terms = np.column_stack([histories.data, habits.counts.data, habits.recent.data])
    return np.asarray(np.log1p(terms))


def _item_terms(
    coefficients: Array, popularity: Array, least: Array | float = 0.0
) -> tuple[Array, Array]:
    trend = np.exp(
        (_centred(popularity) + np.maximum(least - popularity, 0)) @ coefficients[_TREND]
    )
    return coefficients[_SLOPE] * trend, popularity[:, 1:] @ coefficients[_POPULARITY]


def _centred(popularity: Array) -> Array:
    """Less the counts of a typical purchase's item, so that the trend is 1 there at any scale."""
    shares = np.expm1(popularity[:, 0])
    return np.asarray(popularity - shares @ popularity / max(shares.sum(), 1))
