"""Choosing the recommender's parameters on interactions held out of the training data."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from nearkin.numerics.arrays import Sparse, evenly_spaced
from nearkin.numerics.neighbors.ranking import Scoring, hits_in, ranking_scores, top_items
from nearkin.recommend.scores.item_model import ItemModel, ItemParameters
from nearkin.recommend.tuning.held_out import FEWEST_HELD, LIST_LENGTH, WORTH_A_STEP
from nearkin.recommend.usage.histories import by_popularity
from nearkin.runtime.progress import track

_MOST_WORK = 200_000  # items in the scored histories, times the share of all items that is ranked
_MOST_ITEMS = 4000
_LADDERS = {
    "ridge": (0.25, 0.6, 1.5, 4.0, 10.0, 25.0, 60.0, 150.0),
    "item_power": (0.0, 0.125, 0.25, 0.375, 0.5),
    "feature_weight": (0.01, 0.1, 0.5, 2.0),
    "user_power": (0.0, 0.25, 0.5, 0.75, 1.0),
}
_POPULARITY_SHARES = (0.75, 0.5, 1.0)  # of the item power


def tune_recommender(
    model: ItemModel, held: Sparse, start: ItemParameters, free: Collection[str]
) -> ItemParameters:
    """Walk each free setting along its ladder while NDCG on the held-out interactions rises.

    With many items, only an even sample of them is solved for and ranked.
    """
    train, held = model.X, held.copy()
    popular = by_popularity(train)
    items = np.sort(evenly_spaced(popular, _MOST_ITEMS))
    allowed = np.isin(np.arange(train.shape[1]), items)
    held.data *= allowed[held.indices]
    held.eliminate_zeros()
    if held.nnz < FEWEST_HELD:
        return start
    users = np.flatnonzero(np.diff(held.indptr))
    work = np.diff(train.indptr)[users].sum() * len(items) / train.shape[1]
    users = evenly_spaced(users, max(int(len(users) * _MOST_WORK / max(work, 1)), FEWEST_HELD))
    scoring, held = Scoring.of_unseen(train[users]), held[users]
    n = max(round(LIST_LENGTH * len(items) / train.shape[1]), 3)

    def score(parameters: ItemParameters) -> tuple[float, float]:
        """The best NDCG, and the popularity power that gives it."""
        fit = model.fit(parameters.roughly(), items)
        powers = dict.fromkeys(share * fit.item_power for share in _POPULARITY_SHARES)
        results = []
        for power in (
            powers if parameters.popularity_power is None else [parameters.popularity_power]
        ):
            listed = top_items(scoring, model.scoring_weights(fit, power), n, allowed, popular)[0]
            results.append(
                (ranking_scores(hits_in(listed, held), np.diff(held.indptr), n)["ndcg"], power)
            )
        return max(results, key=lambda result: result[0])

    best, (ndcg, power) = start, score(start)
    for name in track([name for name in _LADDERS if name in free], "Choosing parameters"):
        ladder = _LADDERS[name]
        index = ladder.index(getattr(best, name))
        for values in (ladder[index + 1 :], ladder[:index][::-1]):
            before = best
            for value in values:
                candidate = replace(best, **{name: value})  # type: ignore[arg-type]
                if (result := score(candidate))[0] <= WORTH_A_STEP * ndcg:
                    break
                best, (ndcg, power) = candidate, result
            if best is not before:
                break
    return replace(best, popularity_power=power)
