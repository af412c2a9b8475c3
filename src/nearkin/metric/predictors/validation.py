"""Validation splits for a plain vote or mean, on which the distance is learned again."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing, get_tags

from nearkin.inputs.estimator import with_chosen_parameters
from nearkin.inputs.validation import is_auto
from nearkin.metric.core.training_set import Targets, TrainingSet
from nearkin.metric.learners.base import MetricLearner
from nearkin.metric.learners.kgmml.estimator import KGMML
from nearkin.metric.predictors.spaces import embedded_in
from nearkin.metric.supervision.groups import fit_with
from nearkin.numerics.arrays import Array, snapped
from nearkin.numerics.neighbors.approximate import search
from nearkin.runtime.threads import thread_map

_VALIDATION_ROWS = 20_000
_NEIGHBOR_COUNTS = (1, 3, 5, 9, 15, 25, 41, 67)


class HeldOut(NamedTuple):
    """A fold in one space: the rows on each side, their embeddings, and the held rows' nearest."""

    train: Array
    held: Array
    known: Array
    new: Array
    distances: Array
    found: Array


def hold_out(
    metric: Any,
    data: TrainingSet,
    embeddings: dict[str, Array],
    n_neighbors: int | str,
    rng: np.random.Generator,
) -> tuple[list[list[HeldOut]], list[int]]:
    """The folds in each space of the training rows' `embeddings`, and the counts to try.

    A row whose class is missing from its fold says nothing about the final model, and is left out.
    """
    targets: Targets = data.targets
    sample = targets.sample(_VALIDATION_ROWS, rng)
    if isinstance(metric, MetricLearner):
        rows = data.X[sample]
    else:  # X may be anything, so its copies are found in the embedding
        rows = snapped(next(iter(embeddings.values()))[sample])
    folds = []
    for fold in targets.subset(sample).with_copies(rows).folds(rng):
        train, held = sample[fold.train_rows], sample[fold.held_rows]
        if data.classes is not None:
            held = held[np.isin(data.y[held], np.unique(data.y[train]))]
        if len(held):
            folds.append((train, held))
    wanted = _NEIGHBOR_COUNTS if is_auto(n_neighbors) else (int(n_neighbors),)
    most = min([wanted[-1], *(len(train) for train, _ in folds)])
    spaces = tuple(embeddings)
    by_fold = thread_map(
        lambda fold: _refit(metric, data, spaces, *fold, most), folds, "Calibrating"
    )
    counts = [k for k in wanted if k <= most] or [most]
    return [list(each) for each in zip(*by_fold, strict=True)], counts


def _refit(
    metric: Any, data: TrainingSet, spaces: tuple[str, ...], train: Array, held: Array, k: int
) -> list[HeldOut]:
    X_train, X_held = _safe_indexing(data.X, train), _safe_indexing(data.X, held)
    if get_tags(metric).input_tags.pairwise:
        X_train, X_held = X_train[:, train], X_held[:, train]
    again = with_chosen_parameters(metric)
    if isinstance(metric, KGMML):
        again.set_params(robust=False, verbose=False)  # the weights allow for wrong labels already
        if is_auto(metric.blend) and metric.blend_:  # a learned kernel has seen the held-out rows
            names = "kernel", "gamma", "scaling", "ridge", "blend"
            again.set_params(**{name: getattr(metric, name) for name in names})
    fit_with(again, X_train, data.y[train], data.targets.subset(train).weights, None)
    of_train, of_held = (embedded_in(again, X, spaces) for X in (X_train, X_held))
    folds = []
    for space in spaces:
        known, new = of_train[space], of_held[space]
        distances, found = search(new, known, k)
        folds.append(HeldOut(train, held, known, new, distances, train[found]))
    return folds
