"""What the classifier and the regressor share: learning the distance, and finding kin under it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.base import Estimator, with_chosen_parameters
from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import (
    check_number,
    check_plain_rows,
    check_rows,
    count_rows,
    is_auto,
    seeded,
)
from nearkin.metric.learners.base import MetricLearner
from nearkin.metric.learners.closed_form import ClosedFormLearner
from nearkin.metric.learners.kgmml.choices import LEARNED
from nearkin.metric.learners.kgmml.class_part import MOST_DISCRIMINANTS
from nearkin.metric.learners.kgmml.estimator import KGMML
from nearkin.metric.learners.kgmml.joined import MOST_OPEN_COLUMNS, JoinedMap
from nearkin.metric.predictors.kin_mean import KIN_ROWS
from nearkin.metric.predictors.places import Placed, Places, marks_of, place_left_out
from nearkin.metric.supervision.groups import fit_with, is_split
from nearkin.metric.supervision.targets import Counted, counted_rows
from nearkin.numerics.arrays import Array, dense, snapped
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.neighbors.approximate import search, search_in_blocks
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.threads import blocks, thread_map

WHOLE, CLASS_PART = "whole", "class part"
VALIDATION_ROWS = 20_000

_MOST_STORED, _SHORTEST_STORED = 1 << 26, 64  # numbers in all, and for each row
_NEIGHBOR_COUNTS = (1, 3, 5, 9, 15, 25, 41, 67)

Space = FeatureMap | str
"""Where a prediction is made: in a regression's scores, or in one or both parts of the metric."""


@dataclass(frozen=True)
class Learned:
    """The rows that count, after the metric has been fitted on them and on `y`.

    `scored` is given if the prediction comes from the scores. Otherwise it is a vote in one of the
    `spaces`, for which the rows are in `embeddings`.
    """

    X: Any
    y: Array
    supervision: Any
    scored: Placed | None
    spaces: tuple[str, ...] = ()
    embeddings: tuple[Array, ...] = ()


class HeldOut(NamedTuple):
    """A fold in one space: the rows on each side, their embeddings, and the held rows' nearest."""

    train: Array
    held: Array
    known: Array
    new: Array
    found: Array


class KinPredictor(Estimator):
    """Fits a transformer, and keeps the training rows for search."""

    metric_: Any
    n_neighbors_: int
    places_: Places
    space_: Space

    def __init__(
        self,
        metric: Any = None,
        n_neighbors: int | str = "auto",
        *,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def set_params(self, **parameters: Any) -> Self:
        """Without a metric, `metric__gamma` and the like are those of a `KGMML`."""
        if parameters.get("metric", self.metric) is None and any(
            "metric__" in p for p in parameters
        ):
            parameters["metric"] = KGMML()
        super().set_params(**parameters)
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances to each row's nearest training rows under `metric_`, and their numbers.

        Under `KGMML`, a training row lies where a fit without its label would put it, so that kin
        agree no more often than outcomes do. A row that is among them still finds itself first.

        Without X, those of the training rows themselves, of which none is its own neighbour. Above
        10^9 pairs of rows and 5,000 queries, the search is approximate.
        """
        check_is_fitted(self)
        rows = self.places_.rows
        k = min(self.n_neighbors_, len(rows) - (X is None)) if n_neighbors is None else n_neighbors
        _check_count(k, len(rows) - (X is None))
        with self._running():
            Z = rows if X is None else self.places_.of_queries(embed(self.metric_, self._check(X)))
            distances, found = search(Z, None if X is None else rows, k, "Finding neighbours")
        return (distances, found) if return_distance else found

    def _count(self, X: Any, y: Array, sample_weight: Any, groups: Any) -> Counted:
        """Copies are merged only for a metric that takes their weight."""
        check_number("n_neighbors", self.n_neighbors, "auto", low=1, whole=True)
        if not is_auto(self.n_neighbors):
            _check_count(self.n_neighbors, len(y))
        takes_weights = self.metric is None or isinstance(self.metric, ClosedFormLearner)
        merges = takes_weights and not get_tags(self).input_tags.pairwise
        return counted_rows(check_plain_rows(X) if merges else None, y, sample_weight, groups)

    def _learn(
        self, X_all: Any, counted: Counted, y: Array, supervision: Any, target: str
    ) -> Learned:
        """Fit the metric on the counted rows, whose targets are `y`, and place all rows."""
        X = X_all if counted.is_all else _safe_indexing(X_all, counted.rows)
        metric = self._unfitted_metric(X, supervision.natural_rank)
        metric.set_params(**dict.fromkeys(_target_parameters(metric), target))
        self.metric_, weights, groups = metric, counted.weights, counted.groups
        if isinstance(metric, KGMML):
            leave_out = metric.fit_leaving_out(X, y, weights, groups if is_split(groups) else None)
        else:
            leave_out, metric = None, fit_with(metric, X, y, weights, groups)
        if self.metric is None:  # a predictor takes no parts, and the sums would swell its file
            metric.__dict__.pop("checkpoint_", None)
        if hasattr(metric, "n_features_in_"):
            self.n_features_in_ = metric.n_features_in_

        supervision, placed = replace(supervision, weights=weights, groups=groups), None
        if leave_out is not None:
            rows = check_rows(metric, X, reset=False)
            supervision = supervision.with_copies(rows)
            with metric._running():
                placed = place_left_out(metric.map_, metric.rank_ or 0, rows, leave_out())
        if placed is not None and self._predicts_by_scores(supervision.natural_rank):
            learned = Learned(X, y, supervision, placed)
        else:
            spaces = (CLASS_PART, WHOLE) if self._may_vote_in_class_part() else (WHOLE,)
            learned = Learned(X, y, supervision, None, spaces, _embeddings(metric, X, spaces))
        places = Places(learned.embeddings[-1]) if placed is None else placed.places
        self.places_ = places if counted.is_all else self._with_all_rows(places, X_all, counted)
        return learned

    def _unfitted_metric(self, X: Any, rank: int) -> Any:
        """Where no vote is taken, the distance only finds kin, and useless columns can fade."""
        if self.metric is not None:
            return clone(self.metric)
        is_scored = is_auto(self.n_neighbors) and rank <= MOST_DISCRIMINANTS
        return for_stored_rows(*X.shape).set_params(open_scaling=LEARNED if is_scored else "auto")

    def _with_all_rows(self, places: Places, X: Any, counted: Counted) -> Places:
        """A row of no weight lies where it maps to."""
        rows, idle = places.rows[counted.position], np.flatnonzero(counted.position < 0)
        marks = None if places.marks is None else places.marks[counted.position]
        if len(idle):
            rows[idle] = embed(self.metric_, _safe_indexing(X, idle))
            if marks is not None:
                marks[idle] = marks_of(rows[idle])
        return Places(rows, marks)

    def _is_default_shape(self) -> bool:
        """Whether the user has left the make-up of a `KGMML`'s output alone."""
        metric = self.metric_
        return isinstance(metric, KGMML) and (self.metric is None or is_auto(metric.n_components))

    def _predicts_by_scores(self, rank: int) -> bool:
        metric = self.metric_
        is_free = (
            is_auto(self.n_neighbors) and is_auto(metric.rank) and metric.balance in ("auto", 1)
        )
        return is_free and self._is_default_shape() and rank <= MOST_DISCRIMINANTS

    def _asks_kin(self, n: int) -> bool:
        """Landmarks blur what lies between them, and the nearest rows know that."""
        return bool(n > KIN_ROWS and self.metric_.n_landmarks_ < n)

    def _may_vote_in_class_part(self) -> bool:
        is_joined = isinstance(getattr(self.metric_, "map_", None), JoinedMap)
        return is_joined and self._is_default_shape() and is_auto(self.metric_.balance)

    def _check(self, X: Any, reset: bool = False) -> Any:
        """Rows that can be taken by number. A DataFrame stays one, for its columns' names.

        Any other transformer than ours judges its own input, which may be text or have gaps.
        """
        X = gathered(X)[0]
        metric = self.metric if reset else self.metric_
        if metric is None or isinstance(metric, MetricLearner):
            rows = check_rows(self, X, reset=reset, min_rows=2 if reset else 1)
        else:
            validate_data(self, X, reset=reset, skip_check_array=True, ensure_2d=False)
            (rows,) = indexable(X)
        return X if hasattr(X, "columns") and not get_tags(self).input_tags.pairwise else rows

    def _surveys(
        self, X: Any, known: Array | None, width: int = 0, kin: tuple[Array, int] | None = None
    ) -> Iterator[tuple[Array, Any, Any]]:
        """For each block of X: its rows in `space_`, their nearest among those `known`, and kin.

        `kin` gives rows under `metric_`, and how many to find. They come with their distances.
        """
        X, metric, space = self._check(X), self.metric_, self.space_
        n, k = count_rows(X), min(self.n_neighbors_, 1 if known is None else len(known))
        find = None if known is None else search_in_blocks(known, k, n, "Finding neighbours")
        find_kin = None if kin is None else search_in_blocks(*kin, n)
        width = max(width, k, 1 if known is None else known.shape[1])
        for rows in blocks(n, STREAM_BLOCK // width):
            part = _safe_indexing(X, rows)
            if space == WHOLE:
                Z = embed(metric, part, rows.start)
            else:
                mapping = space if isinstance(space, FeatureMap) else metric.map_.classes
                with metric._running():
                    Z = mapping(check_rows(metric, part, reset=False), "Mapping rows")
            yield Z, find and find(Z)[1], find_kin and find_kin(embed(metric, part, rows.start))

    def _hold_out(self, learned: Learned) -> tuple[list[list[HeldOut]], list[int]]:
        """For each space, the folds on which the metric is learned again; and the counts to try."""
        rng, X = seeded(self.random_state), learned.X
        sample = learned.supervision.sample(VALIDATION_ROWS, rng)
        if isinstance(self.metric_, MetricLearner):
            rows = check_plain_rows(_safe_indexing(X, sample))
        else:  # X may be anything, so its copies are found in the embedding
            rows = snapped(learned.embeddings[-1][sample])
        dealt = learned.supervision.subset(sample).with_copies(rows).folds(rng)
        folds = [(sample[fold.train_rows], sample[fold.held_rows]) for fold in dealt]
        folds = [(train, self._telling(learned.y, train, held)) for train, held in folds]
        folds = [fold for fold in folds if len(fold[1])]
        wanted = _NEIGHBOR_COUNTS if is_auto(self.n_neighbors) else (int(self.n_neighbors),)
        most = min([wanted[-1], *(len(train) for train, _ in folds)])
        by_fold = thread_map(lambda fold: self._refit(learned, *fold, most), folds, "Calibrating")
        counts = [k for k in wanted if k <= most] or [most]
        return [list(each) for each in zip(*by_fold, strict=True)], counts

    def _telling(self, y: Array, train: Array, held: Array) -> Array:
        """The held rows that say something of the final model."""
        return held

    def _refit(self, learned: Learned, train: Array, held: Array, k: int) -> list[HeldOut]:
        X_train, X_held = _safe_indexing(learned.X, train), _safe_indexing(learned.X, held)
        if get_tags(self).input_tags.pairwise:
            X_train, X_held = X_train[:, train], X_held[:, train]
        weights = learned.supervision.subset(train).weights
        metric = with_chosen_parameters(self.metric_)
        if isinstance(metric, KGMML):  # the weights hold its doubts already
            metric.set_params(robust=False)
        fit_with(metric, X_train, learned.y[train], weights, None)
        sides = (_embeddings(metric, each, learned.spaces) for each in (X_train, X_held))
        return [
            HeldOut(train, held, known, new, train[search(new, known, k)[1]])
            for known, new in zip(*sides, strict=True)
        ]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(KGMML() if self.metric is None else self.metric).input_tags
        tags.input_tags.sparse, tags.input_tags.pairwise = inner.sparse, inner.pairwise
        return tags


def for_stored_rows(n: int, d: int) -> KGMML:
    """`KGMML()`, with short vectors if the open parts of n rows would take over half a gigabyte."""
    width = max(_MOST_STORED // n, _SHORTEST_STORED)
    return KGMML(n_components="auto" if min(d, MOST_OPEN_COLUMNS) <= width else width)


def _target_parameters(metric: Any) -> Iterator[str]:
    """The names by which to tell our learners, wherever they are nested, what `y` holds."""
    for name, step in {"": metric, **metric.get_params()}.items():
        if isinstance(step, ClosedFormLearner) and hasattr(step, "target"):
            yield f"{name}__target" if name else "target"


def _embeddings(metric: Any, X: Any, spaces: tuple[str, ...]) -> tuple[Array, ...]:
    if CLASS_PART not in spaces:
        return (embed(metric, X),)
    with metric._running():
        return tuple(metric.map_.with_class_part(check_rows(metric, X, reset=False)))


def embed(metric: Any, X: Any, first_row: int = 0) -> Array:
    """Any transformer's output, as finite float64."""
    transform = metric._embed if isinstance(metric, MetricLearner) else metric.transform
    Z = np.ascontiguousarray(dense(transform(X)), dtype=np.float64)
    for row in np.flatnonzero(~np.isfinite(Z).all(axis=1))[:1]:
        raise ValueError(
            f"{type(metric).__name__} gives NaN or infinity at row {first_row + row}. "
            "Fill in or drop such values."
        )
    return Z


def _check_count(k: Any, available: int) -> None:
    check_number("n_neighbors", k, low=1, whole=True)
    if k > available:
        raise ValueError(f"n_neighbors is {k}, and there are only {available} rows to choose from.")
