"""For each kind of target: the probability that it is wrong, and what it would then be."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.evaluation.audit.slips import typing_slips
from nearkin.metric.doubt.noise import trusted
from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.metric.predictors.regressor import MetricRegressor
from nearkin.numerics.arrays import Array
from nearkin.numerics.linalg.discriminant import MANY_CLASSES
from nearkin.numerics.neighbors.approximate import search
from nearkin.numerics.neighbors.exact import without_own
from nearkin.runtime.messages import InputWarning
from nearkin.tables.limits import require_within
from nearkin.tables.parse.label_sets import joined_labels, label_indicators

_KIN = 3


class Doubtful(NamedTuple):
    """For some training rows, the class that each has if its own is wrong.

    `kin` are its nearest rows of that class, which are -1 where the class has too few.
    """

    likely: Array
    kin: Array


def doubtful_rows(
    model: MetricClassifier, X: Array, rows: Array, meant: Array | int = -1
) -> Doubtful:
    """Of these rows of X, on which the model was fitted. Where a class is `meant`, it is not -1."""
    likely, kin = np.empty(len(rows), np.intp), np.full((len(rows), _KIN), -1)
    if len(rows):
        # A row's own label has raised its own score, but has left the order of the others alone.
        scores = (model.scores_ or model.predict_proba)(X[rows])
        scores[np.arange(len(rows)), model.codes_[rows]] = -np.inf
        likely = np.where(np.less(meant, 0), scores.argmax(axis=1), meant)
    places = model.places_.rows
    for code in np.unique(likely):
        members = np.flatnonzero(model.codes_ == code)
        doubts = model.doubt_[members]
        members = members[doubts <= max(0.5, doubts.min())]
        k = min(_KIN, len(members))
        kin[likely == code, :k] = members[
            search(places[rows[likely == code]], places[members], k)[1]
        ]
    return Doubtful(model.classes_[likely], kin)


class Judgement(NamedTuple):
    """Each row's doubt, and a function from some rows' numbers to what is likely of them."""

    doubts: Array
    explain: Callable[[Array], Doubtful]


def judge_classes(X: Array, labels: Any, groups: Array) -> Judgement:
    """A typing slip is wrong for certain, unless its rows lie together as those of a class do."""
    require_within(len(labels.cat.categories), MANY_CLASSES, "classes to audit")
    y = np.asarray(labels, object)
    model = MetricClassifier().fit(X, y, groups=groups)
    doubts, meant = model.doubt_.copy(), np.full(len(y), -1)
    for slip, label in typing_slips(labels.value_counts().to_dict()).items():
        rows = np.flatnonzero(y == slip)
        if np.mean(y[_nearest_others(model, rows, np.arange(len(y)))[:, 0]] == slip) <= 0.5:
            doubts[rows], meant[rows] = 1, model.classes_.searchsorted(label)
    return Judgement(doubts, lambda rows: doubtful_rows(model, X, rows, meant[rows]))


def judge_numbers(X: Array, labels: Any, groups: Array) -> Judgement:
    """A wrong number spoils its neighbours' predictions, so those of a second fit count."""
    model = MetricRegressor().fit(X, labels, groups=groups)
    if (is_wrong := model.doubt_ > 0.5).any():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InputWarning)  # they were all given the first time
            model.fit(X, labels, trusted(None, 1.0 * is_wrong), groups)

    def predictions(rows: Array) -> Array:
        assert model.scores_ is not None
        return np.array([float(f"{each:.4g}") for each in model.scores_(X[rows])[:, 0]])

    return Judgement(model.doubt_, partial(_with_sound_kin, model, model.doubt_, predictions))


def judge_label_sets(X: Array, labels: Any, groups: Array) -> Judgement:
    """A row's doubt is that of its most doubtful label, which its likely labels reverse."""
    Y = label_indicators(labels)
    model = MetricClassifier().fit(X, Y, groups=groups)
    doubts, likely = model.doubt_, Y.to_numpy()
    likely = likely ^ ((doubts > 0.5) | (doubts == doubts.max(axis=1, keepdims=True)))
    row_doubts = doubts.max(axis=1)
    for slip, label in typing_slips(Y.sum().to_dict()).items():
        rows, columns = Y[slip].to_numpy(), Y.columns.get_indexer([slip, label])
        likely[rows], row_doubts[rows] = Y.to_numpy()[rows], 1
        likely[np.ix_(rows, columns)] = False, True
    cells = partial(_with_sound_kin, model, row_doubts)
    return Judgement(
        row_doubts, partial(cells, lambda rows: joined_labels(likely[rows], model.classes_))
    )


def _with_sound_kin(
    model: Any, doubts: Array, likely: Callable[[Array], Array], rows: Array
) -> Doubtful:
    """With their nearest rows that are not doubted themselves."""
    kin = np.full((len(rows), _KIN), -1)
    if not len(rows):
        return Doubtful(np.empty(0), kin)
    found = _nearest_others(model, rows, np.flatnonzero(doubts <= max(0.5, np.median(doubts))))
    kin[:, : found.shape[1]] = found
    return Doubtful(likely(rows), kin)


def _nearest_others(model: Any, rows: Array, among: Array) -> Array:
    """Up to three for each of some training rows."""
    places = model.places_.rows
    found = among[search(places[rows], places[among], min(_KIN + 1, len(among)))[1]]
    return without_own(found, rows)
