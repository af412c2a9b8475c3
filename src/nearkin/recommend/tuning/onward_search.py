"""Choosing the weight of the second step on interactions held out of the training data."""

from dataclasses import replace

import numpy as np

from nearkin.numerics.arrays import Sparse, evenly_spaced
from nearkin.numerics.neighbors.ranking import Scoring, hits_in, ranking_scores, top_items
from nearkin.recommend.scores.item_model import ItemModel, ItemParameters, first_step
from nearkin.recommend.tuning.held_out import FEWEST_HELD, LIST_LENGTH, WORTH_A_STEP
from nearkin.recommend.usage.histories import by_popularity
from nearkin.runtime.progress import track

_WEIGHTS = (0.0, 0.75, 1.5)
_MOST_USERS = 4000  # whose lists take about a second on a large catalogue


def for_two_steps(parameters: ItemParameters) -> ItemParameters:
    """The second step smooths the scores, as the ridge does, so it takes half of the ridge."""
    return replace(parameters, ridge=parameters.ridge / 2)


def tune_onward(model: ItemModel, held: Sparse, parameters: ItemParameters) -> float:
    """The least weight whose recall on the held-out interactions is about the best, or 0.

    Recall is the measure because the step is there to reach more items, and not to reorder the
    first few. It may lead through any item, so all are solved for.
    """
    if held.nnz < FEWEST_HELD:
        return 0.0
    users = evenly_spaced(np.flatnonzero(np.diff(held.indptr)), _MOST_USERS)
    histories, held, popular = model.X[users], held[users], by_popularity(model.X)
    scoring, every = Scoring.of_unseen(histories), np.ones(len(popular), bool)
    parameters = parameters.roughly()

    def weights_under(settings: ItemParameters) -> Sparse:
        fit = model.fit(settings)
        return model.scoring_weights(fit, settings.popularity_power_for(fit))

    def recall(sources: Sparse, weights: Sparse) -> float:
        listed = top_items(replace(scoring, sources=sources), weights, LIST_LENGTH, every, popular)[
            0
        ]
        return ranking_scores(hits_in(listed, held), np.diff(held.indptr), LIST_LENGTH)["recall"]

    weights = weights_under(for_two_steps(parameters))
    reached, recalls = first_step(histories, weights), np.empty(len(_WEIGHTS))
    for i, onward in enumerate(track(_WEIGHTS, "Trying a second step")):
        if onward:
            recalls[i] = recall(histories + reached * np.float32(onward), weights)
        else:
            recalls[i] = recall(histories, weights_under(parameters))
    return _WEIGHTS[int(np.argmax(WORTH_A_STEP * recalls >= recalls.max()))]
