"""What the classifier and the regressor share: fitting the distance, and searching under it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.inputs.estimator import Estimator
from nearkin.inputs.lazy import gathered, take_rows
from nearkin.inputs.validation import check_number, check_rows, count_rows, is_auto, seeded
from nearkin.metric.core.regression import RegressionResult
from nearkin.metric.core.scores import LeftOut, Scores, corrected_scores
from nearkin.metric.core.training_set import TrainingSet, prepare
from nearkin.metric.learners.base import MetricLearner
from nearkin.metric.learners.closed_form import ClosedFormLearner
from nearkin.metric.learners.kgmml.class_part import MOST_DISCRIMINANTS
from nearkin.metric.learners.kgmml.estimator import KGMML, Fitted
from nearkin.metric.learners.kgmml.joined import MOST_OPEN_COLUMNS, JoinedMap
from nearkin.metric.learners.kgmml.parameters import LEARNED
from nearkin.metric.predictors.duplicates import Duplicates
from nearkin.metric.predictors.horizon import Decay, fit_decay_of_numbers
from nearkin.metric.predictors.novelty import Familiarity, Novelty, fit_novelty
from nearkin.metric.predictors.places import Places, marks_of, place_left_out
from nearkin.metric.predictors.spaces import (
    CLASS_PART,
    WHOLE,
    Queries,
    Search,
    embedded,
    embedded_in,
)
from nearkin.metric.predictors.validation import hold_out
from nearkin.metric.predictors.votes import NeighborMean, mean_of
from nearkin.metric.supervision.groups import fit_with
from nearkin.metric.supervision.numbers import target_scaler
from nearkin.numerics.arrays import Array, reciprocal
from nearkin.numerics.neighbors.approximate import search
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.threads import blocks
from nearkin.tables.encode.features import most_features

_LISTED = 5
_MOST_STORED, _SHORTEST_STORED = 1 << 26, 64  # numbers in all, and for each row


class KinPredictor(Estimator):
    """Fits a transformer, and keeps the training rows for search.

    A prediction comes from the `scores_` of the regression behind a `KGMML` or, where there are
    none, from the nearest rows.
    """

    metric_: Any
    n_neighbors_: int
    places_: Places
    scores_: Scores | None
    duplicates_: Duplicates | None
    mean_: NeighborMean | None
    novelty_: Novelty | None
    decay_: Decay | None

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

        Under `KGMML`, a training row lies where a fit without its label would put it, so that
        neighbours agree no more often than outcomes do. A stored row still finds itself first.

        Without X, those of the training rows themselves, of which none is its own neighbour. Above
        10^9 pairs of rows and 5,000 queries, the search is approximate.
        """
        check_is_fitted(self)
        rows = self.places_.rows
        k = min(self.n_neighbors_, len(rows) - (X is None)) if n_neighbors is None else n_neighbors
        _check_count(k, len(rows) - (X is None))
        with self._running():
            Z = (
                rows
                if X is None
                else self.places_.of_queries(embedded(self.metric_, self._rows(X)))
            )
            distances, found = search(Z, None if X is None else rows, k, "Finding neighbours")
        return (distances, found) if return_distance else found

    def novelty(self, X: Any) -> Array:
        """For each row, the share of the training rows that are less unusual: (n,), from 0 to 1.

        Rows like the training rows have any value alike. Near 1, probabilities move towards the
        class shares and intervals widen. Dates do not count.
        """
        return self.familiarity(X).novelty

    def familiarity(self, X: Any) -> Familiarity:
        """Each row's `novelty`, and the `trust` from 0 to 1 that its prediction gets for that."""
        check_is_fitted(self)
        if self.novelty_ is None:
            raise ValueError("This model is of an earlier release. Fit it again to get novelty.")
        with self._running():
            parts = [self._familiarity(queries, self.novelty_) for queries in self._queries(X, 1)]
        return Familiarity(*map(np.concatenate, zip(*parts, strict=True)))

    def _familiarity(self, queries: Queries, novelty: Novelty) -> Familiarity:
        if novelty.scaler is not None:
            return novelty(queries.rows)
        return novelty(embedded(self.metric_, queries.rows, first_row=queries.first_row))

    def _trust(self, queries: Queries) -> Array:
        if self.novelty_ is None:
            return np.ones(count_rows(queries.rows))
        return self._familiarity(queries, self.novelty_).trust

    def _given_rows(self, X: Any) -> Any:
        """Training rows in memory. For our own learners, anything but a table becomes a matrix."""
        X = gathered(X)[0]
        is_ours = self.metric is None or isinstance(self.metric, MetricLearner)
        if is_ours and not hasattr(X, "columns"):
            return check_rows(self, X, reset=True, min_rows=2)
        return X if hasattr(X, "__len__") else indexable(X)[0]

    def _fit_metric(self, X: Any, y: Array, sample_weight: Any, groups: Any) -> Fitted:
        """Fit `metric_` to checked labels or (n, t) numbers, and place the rows for search."""
        check_number("n_neighbors", self.n_neighbors, "auto", low=1, whole=True)
        if not is_auto(self.n_neighbors):
            _check_count(self.n_neighbors, len(y))
        self.metric_ = metric = self._unfitted_metric(X, y)
        if isinstance(metric, KGMML):
            data, regression = metric.fit_regression(X, y, sample_weight, groups)
            if self.metric is None:  # a predictor takes no parts, and the sums would swell its file
                metric.__dict__.pop("checkpoint_", None)
        else:
            data, regression = self._fit_transformer(X, y, sample_weight, groups), None
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(metric, name):
                setattr(self, name, getattr(metric, name))
        self.places_ = self._placed(data, regression)
        self.novelty_ = fit_novelty(data, regression, self.places_.rows)
        self.scores_, self.mean_, self.duplicates_, self.decay_ = None, None, None, None
        return Fitted(data, regression)

    def _unfitted_metric(self, X: Any, y: Array) -> Any:
        """Where no vote is taken, the distance only finds neighbours, and useless columns fade."""
        if self.metric is None:
            rank = y.shape[1] if y.ndim == 2 else len(np.unique(y)) - 1
            is_scored = is_auto(self.n_neighbors) and rank <= MOST_DISCRIMINANTS
            metric = for_stored_rows(len(y), most_features(X)).set_params(
                open_scaling=LEARNED if is_scored else "auto", random_state=self.random_state
            )
        else:
            metric = clone(self.metric)
        if self.verbose and isinstance(metric, KGMML):
            metric.set_params(verbose=True)
        target = "numbers" if y.ndim == 2 else "classes"
        return metric.set_params(**dict.fromkeys(_target_parameters(metric), target))

    def _fit_transformer(self, X: Any, y: Array, sample_weight: Any, groups: Any) -> TrainingSet:
        """Any other transformer than ours judges its own input, which may be text."""
        metric = self.metric_
        if isinstance(metric, MetricLearner):
            rows = check_rows(self, X, reset=True, min_rows=2)
        else:
            validate_data(self, X, reset=True, skip_check_array=True, ensure_2d=False)
            (rows,) = indexable(X)
        data = prepare(rows, y, sample_weight, groups, merge=isinstance(metric, ClosedFormLearner))
        has_names = hasattr(X, "columns") and isinstance(metric, MetricLearner)
        named = _safe_indexing(X, data.rows) if has_names else data.X
        fit_with(metric, named, data.y, data.targets.weights, data.targets.groups)
        return data

    def _placed(self, data: TrainingSet, regression: RegressionResult | None) -> Places:
        """A row without weight lies where it maps to."""
        metric, idle = self.metric_, np.flatnonzero(data.position < 0)
        if regression is None:
            places = Places(embedded(metric, data.X))
        else:
            with metric._running():
                places = place_left_out(metric.map_, metric.rank_, regression.fit)
        if data.X is data.given:
            return places
        rows = places.rows[data.position]
        marks = None if places.marks is None else places.marks[data.position]
        if len(idle):
            rows[idle] = embedded(metric, _safe_indexing(data.given, idle))
            if marks is not None:
                marks[idle] = marks_of(rows[idle])
        return Places(rows, marks)

    def _fit_numbers(
        self, data: TrainingSet, regression: RegressionResult | None, t: int
    ) -> tuple[Array, Array, Array | None]:
        """For t targets: some training rows, their held-out `_numbers`, and their weights."""
        if regression is not None and self._predicts_by_scores(regression):
            rows, scores = self._fit_number_scores(data, regression, t)
            return rows, scores, data.calibration_weights(rows)
        rows, scores = self._fit_mean(data)
        return rows, scores, data.targets.subset(rows).weights

    def _fit_number_scores(
        self, data: TrainingSet, regression: RegressionResult, t: int
    ) -> LeftOut:
        """Store the map to the scores, in the targets' own units and with any trend."""
        rng, standard = seeded(self.random_state), target_scaler(data.y)
        scores, left_out = corrected_scores(regression.fit, regression.plan, rng)
        self.decay_ = fit_decay_of_numbers(regression, left_out, t)
        self.n_neighbors_ = min(_LISTED, len(data.y))

        units = reciprocal(standard.factor)
        self.scores_ = scores.in_units(units * regression.spreads, standard.shift)
        predictions = left_out.scores * units * regression.spreads + standard.shift
        if regression.trend is not None:
            trend = regression.trend.times(units)
            self.scores_ = replace(self.scores_, trend=trend)
            predictions += trend(take_rows(data.X, left_out.rows))
        return LeftOut(left_out.rows, predictions)

    def _fit_mean(self, data: TrainingSet) -> LeftOut:
        """Store the space and the number of neighbours whose held-out means do best."""
        Y, weights, standard = data.y, data.targets.weights, data.targets.targets()
        embeddings, rng = self._voting_spaces(data), seeded(self.random_state)
        by_space, counts = hold_out(self.metric_, data, embeddings, self.n_neighbors, rng)
        rows, predictions = np.arange(len(Y)), np.tile(Y.mean(axis=0), (len(Y), 1))
        chosen, k = 0, 1
        if by_space:
            rows = np.concatenate([fold.held for fold in by_space[0]])
            found = [np.vstack([fold.found for fold in folds]) for folds in by_space]

            def loss(space: int, k: int) -> float:
                misses = mean_of(found[space][:, :k], standard, weights) - standard[rows]
                squares = (misses**2).sum(axis=1)
                return float(np.average(squares, weights=data.targets.subset(rows).weights))

            chosen, k = min(product(range(len(found)), counts), key=lambda pair: loss(*pair))
            predictions = mean_of(found[chosen][:, :k], Y, weights)
        self.n_neighbors_ = k if is_auto(self.n_neighbors) else int(self.n_neighbors)
        space = list(embeddings)[chosen]
        self.mean_ = NeighborMean(space, embeddings[space], Y, weights, self.n_neighbors_, 1.0)
        return LeftOut(rows, predictions)

    def _numbers(self, queries: Queries) -> Array:
        """The (n, t) regression scores, or the means of the nearest rows."""
        scores: Any = 0.0 if self.scores_ is None else queries.scores
        if (mean := self.mean_) is not None:
            found = queries.nearest(mean.space, mean.rows, mean.k)[2]
            scores = scores + mean.share * (mean_of(found, mean.targets, mean.weights) - scores)
        return np.asarray(scores)

    def _blocks(self, X: Any) -> Iterator[Queries]:
        mean = self.mean_
        return self._queries(X, 1 if mean is None else mean.k * mean.targets.shape[1])

    def _predicts_by_scores(self, regression: RegressionResult) -> bool:
        """Not if the user has asked for a vote, or has shaped the space for one."""
        metric, rank = self.metric_, regression.fit.targets.natural_rank
        asks_for_vote = not (is_auto(self.n_neighbors) and is_auto(metric.rank))
        shapes_space = metric.balance not in ("auto", 1) or not self._leaves_width_open
        return not (asks_for_vote or shapes_space) and rank <= MOST_DISCRIMINANTS

    @property
    def _leaves_width_open(self) -> bool:
        """Whether the user has given no `n_components`."""
        return self.metric is None or is_auto(self.metric_.n_components)

    def _voting_spaces(self, data: TrainingSet) -> dict[str, Array]:
        """The training rows in each space where a vote may be taken. The first is preferred."""
        metric = self.metric_
        is_joined = isinstance(getattr(metric, "map_", None), JoinedMap)
        has_choice = is_joined and self._leaves_width_open and is_auto(metric.balance)
        return embedded_in(metric, data.X, (CLASS_PART, WHOLE) if has_choice else (WHOLE,))

    def _rows(self, X: Any) -> Any:
        """New rows as the metric's map takes them."""
        X = gathered(X)[0]
        if isinstance(self.metric_, MetricLearner):
            return self.metric_.features(X)
        validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        return indexable(X)[0]

    def _queries(self, X: Any, width: int) -> Iterator[Queries]:
        """New rows in blocks, small enough to hold `width` numbers for each row."""
        rows = self._rows(X)
        n, width = count_rows(rows), max(width, self.places_.rows.shape[1])
        searches: dict[str, Search] = {}
        for part in blocks(n, STREAM_BLOCK // width):
            block = rows if part.stop - part.start == n else _safe_indexing(rows, part)
            yield Queries(self.metric_, self.scores_, block, part.start, n, searches)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(KGMML() if self.metric is None else self.metric).input_tags
        tags.input_tags.sparse, tags.input_tags.pairwise = inner.sparse, inner.pairwise
        return tags


def for_stored_rows(n: int, d: int) -> KGMML:
    """`KGMML()`, with short vectors if the embeddings of n rows would take over half a gigabyte."""
    width = max(_MOST_STORED // max(n, 1), _SHORTEST_STORED)
    return KGMML(n_components="auto" if min(d, MOST_OPEN_COLUMNS) <= width else width)


def _target_parameters(metric: Any) -> Iterator[str]:
    """The names by which to tell our learners, wherever they are nested, what `y` holds."""
    for name, step in {"": metric, **metric.get_params()}.items():
        if isinstance(step, ClosedFormLearner) and hasattr(step, "target"):
            yield f"{name}__target" if name else "target"


def _check_count(k: Any, available: int) -> None:
    check_number("n_neighbors", k, low=1, whole=True)
    if k > available:
        raise ValueError(f"n_neighbors is {k}, and there are only {available} rows to choose from.")
