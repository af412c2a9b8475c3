"""The pairs that are most worth marking."""

import numpy as np
import pandas as pd
from scipy import special

from nearkin.numerics.arrays import Array, turns
from nearkin.search.records.candidates import pairs_besides, pairs_over_ranks, plain_importance
from nearkin.search.records.compare.comparisons import Records
from nearkin.search.records.marks import Marks
from nearkin.search.records.resolving import Resolution

# Far below a half, since a model that has seen only plain matches gives hard ones a low chance.
_DOUBTFUL = 0.001


def first_suggestions(records: Records, marks: Marks, n_left: int | None, count: int) -> Array:
    """Near and far neighbours under the plain distance, from the plainly alike to the unlike."""
    importance = plain_importance(records.tokens.n_columns)
    pairs = pairs_over_ranks(records, importance, n_left, np.random.default_rng(0))
    pairs = pairs_besides(pairs, marks.pairs)
    likeness = records.scores(pairs, lambda compared: records.cosines(compared) @ importance)
    return np.asarray(pairs[_spread_over(likeness, pairs, count)])


def next_suggestions(found: Resolution, count: int) -> Array:
    """Unmarked pairs, evenly over the chances that leave doubt, or else those that leave most."""
    pairs, chances = found.pairs[found.n_marked :], found.chances[found.n_marked :]
    doubts = np.minimum(chances, 1 - chances)
    top = np.argsort(-doubts, kind="stable")[: max((doubts > _DOUBTFUL).sum(), 2 * count)]
    log_odds = special.logit(chances[top].clip(1e-9, 1 - 1e-9))
    return np.asarray(pairs[top[_spread_over(log_odds, pairs[top], count)]])


def _spread_over(values: Array, pairs: Array, count: int) -> Array:
    """The numbers of pairs whose values lie about evenly over their range, from the highest.

    Pairs of records that are taken already come last, since they would teach less.
    """
    if len(values) <= count:
        return np.argsort(-values, kind="stable")
    bands = np.digitize(values, np.linspace(values.min(), values.max(), count // 4 + 2)[1:-1])
    order = np.random.default_rng(0).permutation(len(values))
    order = order[np.argsort(bands[order], kind="stable")]
    queue = order[np.lexsort((-bands[order], turns(bands[order])))][: 20 * count]
    is_repeat = pd.Series(pairs[queue].ravel()).duplicated().to_numpy().reshape(-1, 2).any(axis=1)
    chosen = queue[np.argsort(is_repeat, kind="stable")[:count]]
    return np.asarray(chosen[np.argsort(-values[chosen], kind="stable")])
