"""Choosing the blend and the half-life on the last part of the training rows."""

from dataclasses import replace

import numpy as np

from nearkin.numerics.arrays import Array, Sparse, evenly_spaced
from nearkin.numerics.neighbors.ranking import hits_in, top_items
from nearkin.recommend.scores.blend import Blend, Rehearsal, aged, habit_terms
from nearkin.recommend.scores.item_model import stepped
from nearkin.recommend.tuning.held_out import Earlier
from nearkin.recommend.usage.histories import Habits, by_popularity
from nearkin.recommend.usage.interactions import keys_of, positions_in
from nearkin.runtime.threads import blocks, thread_map

HALF_LIVES = (2.0, 0.7, 6.0)
"""Those to try for a history, in horizons, with the first guess first."""

_FEWEST_HITS = 50
_MOST_USERS = 3000
_CANDIDATES = 250


def tune_blend(
    guesses: list[Blend], earlier: Earlier, weights: Sparse, onward: float, repeats: bool
) -> Blend:
    """Fit each guess to the later rows, and keep the best. The `weights` have not seen those rows.

    The candidates are each user's best items under the first guess.
    """
    wanted, n_items = earlier.wanted(repeats), weights.shape[1]
    if wanted.nnz < _FEWEST_HITS:
        return guesses[0]
    users = evenly_spaced(np.flatnonzero(np.diff(wanted.indptr)), _MOST_USERS)
    histories, wanted = earlier.histories[users], wanted[users]
    habits = [
        Habits.of(earlier.occasions, earlier.histories, guess.horizon, guess.half_life)[users]
        for guess in guesses
    ]
    scoring = guesses[0].scoring(histories, habits[0], repeats)
    scoring = replace(scoring, sources=stepped(scoring.sources, weights, onward))
    every, popular = np.ones(n_items, bool), by_popularity(earlier.histories)
    listed = top_items(scoring, weights, _CANDIDATES, every, popular)[0]
    owners, items = np.nonzero(listed >= 0)[0], listed[listed >= 0]
    worth = hits_in(listed, wanted)[listed >= 0] / np.diff(wanted.indptr)[owners]
    if np.count_nonzero(worth) < _FEWEST_HITS:
        return guesses[0]
    own = positions_in(keys_of(histories, n_items), owners * n_items + items)

    def fitted(index: int) -> tuple[Blend, float]:
        sources = stepped(aged(histories, habits[index]), weights, onward)
        similar = _scores_at(sources, weights, listed)[listed >= 0]
        terms = np.pad(habit_terms(histories, habits[index]), ((0, 1), (0, 0)))[own]
        rehearsal = Rehearsal(owners, items, similar, terms, worth)
        return guesses[index].fitted(rehearsal, habits[index].popularity)

    results = thread_map(fitted, range(len(guesses)), "Blending")
    return min(results, key=lambda result: result[1])[0]


def _scores_at(sources: Sparse, weights: Sparse, listed: Array) -> Array:
    size = (1 << 22) // weights.shape[1]
    parts = (
        np.take_along_axis((sources[rows] @ weights).toarray(), listed[rows], 1)
        for rows in blocks(len(listed), size)
    )
    return np.vstack(list(parts)).astype(float)
