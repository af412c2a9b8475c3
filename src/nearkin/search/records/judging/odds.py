"""From the odds among marked pairs to the chance of a match among all pairs of a table.

Marked pairs hold far more matches than the table does. But the marked matches are a sample of the
table's own, and so spread over the scores as those do. Where the table has many more pairs than
their share of the marked matches accounts for, the rest are no matches (Elkan and Noto, 2008).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from nearkin.numerics.arrays import Array

_KNOTS = np.linspace(-20, 20, 401)
_LIFTS = np.linspace(0, 3, 31)
_STEEPNESS = np.array([1.5, 3, 6])
_STRAYS = 0.02  # of the marked matches may lie anywhere, as a wrong mark does
_PULL = 0.6  # of a curve's middle towards that of the marks


@dataclass(frozen=True)
class Odds:
    """The log odds at some `scores`, in a table of `n_records`."""

    scores: Array
    log_odds: Array
    n_records: int

    @classmethod
    def of_marks(cls, marked: Array, same: Array, n_records: int) -> "Odds":
        """From the scores of pairs that were picked without knowing whether they match."""
        return cls(_KNOTS - _lift(marked, same), _KNOTS, n_records)

    @classmethod
    def fit(
        cls, marked: Array, same: Array, others: Array, weight: float, n_records: int
    ) -> "Odds":
        """From the scores of the marked pairs, and of others that each stand for `weight` pairs.

        The chance is the posterior mean of logistic curves, by how well each explains where the
        marked matches lie. It is never more than the marks alone would give.
        """
        lift = _lift(marked, same)
        edges = np.r_[-np.inf, (_KNOTS[1:] + _KNOTS[:-1]) / 2, np.inf] - lift
        matches = np.histogram(marked[same], edges)[0]
        everything = matches + weight * np.histogram(others, edges)[0]
        logits = _STEEPNESS[:, None] * (_KNOTS - _KNOTS[:, None, None])
        chances = special.expit(logits.reshape(-1, len(_KNOTS)))
        shares = chances * everything / (chances @ everything)[:, None]
        fits = np.log(shares + _STRAYS / len(_KNOTS)) @ matches
        mean = special.softmax(fits - _PULL * abs(_KNOTS).repeat(len(_STEEPNESS))) @ chances
        log_odds = np.minimum(special.logit(mean.clip(1e-13, 1 - 1e-13)), _KNOTS)
        return cls(_KNOTS - lift, log_odds, n_records)

    def __call__(self, scores: Array, n_records: int) -> Array:
        """Chance likeness grows with a larger table's pairs, and matches only with its rows."""
        dilution = np.log(max(n_records / self.n_records, 1))
        return np.asarray(special.expit(np.interp(scores, self.scores, self.log_odds) - dilution))


def _lift(scores: Array, same: Array) -> float:
    """What the marks alone would add to the scores, which learned from more pairs that differ."""
    fits = special.log_expit(np.where(same, 1, -1) * (scores + _LIFTS[:, None])).sum(axis=1)
    return float(special.softmax(fits) @ _LIFTS)
