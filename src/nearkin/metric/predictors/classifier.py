"""Nearest-neighbour classification and search under a learned distance."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.base import Estimator, with_chosen_parameters
from nearkin.lazy import gathered
from nearkin.metric.learners.base import MetricLearner
from nearkin.metric.learners.kgmml import KGMML
from nearkin.metric.predictors.calibration import brier_score, count_votes, fit_softmax
from nearkin.metric.supervision.classes import Classes, encode_labels
from nearkin.numerics.arrays import Array, dense, indicators
from nearkin.numerics.distances import squared_distances_to
from nearkin.numerics.neighbors.approximate import Searcher, search
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.threads import blocks, serial_blas, thread_map
from nearkin.validation import check_number, check_rows, is_auto, seeded

_NEIGHBOR_COUNTS = (1, 3, 5, 9, 15, 25, 41, 67)
_VALIDATION_ROWS = 20_000
_PRIOR_VOTES = 0.3  # keeps the logarithm of no votes finite


@dataclass(frozen=True)
class References:
    """Embedded training rows with their classes, each class's centre, and the rows' variance."""

    rows: Array
    codes: Array
    centres: Array
    variance: float

    def __post_init__(self) -> None:
        codes = self.codes
        if len(codes) != len(self.rows) or not 0 <= codes.min() <= codes.max() < len(self.centres):
            raise ValueError("The rows, their classes and the centres do not match.")

    @classmethod
    def of(cls, rows: Array, codes: Array, n_classes: int) -> "References":
        counts = np.maximum(np.bincount(codes, minlength=n_classes), 1)
        centres = indicators(codes, n_classes).T @ rows / counts[:, None]
        return cls(rows, codes, centres, float(rows.var(axis=0).sum()) or 1.0)

    def survey(self, Z: Array, searcher: Searcher) -> tuple[Array, Array]:
        """The classes of each row's nearest, and its squared distance to each class's centre."""
        found = searcher(Z, "Finding neighbours")[1]
        return self.codes[found], squared_distances_to(self.centres)(Z) / self.variance


class MetricClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Learns a distance, and predicts by the vote of the nearest training rows.

    Training rows sit closer to their class than new rows will. So the number of neighbours and
    the probabilities are fitted on rows that were held out while the distance was learned again.

    Parameters
    ----------
    metric : transformer, optional
        Any scikit-learn transformer. By default ``KGMML()``.
    n_neighbors : "auto" or int
    random_state : int, generator or None
        Seeds the folds.
    n_jobs : int, optional
        Threads. By default as many as BLAS has.
    verbose : bool
        Show progress on standard error.

    Attributes
    ----------
    metric_ : transformer
        The fitted distance.
    n_neighbors_ : int
    classes_ : array
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MetricClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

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

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the distance from (n, d) rows and their n labels."""
        with self._fitting():
            check_number("n_neighbors", self.n_neighbors, "auto", low=1, whole=True)
            X = self._check(X, reset=True)
            self.classes_, codes = encode_labels(gathered(y)[0], _count_rows(X))
            if not is_auto(self.n_neighbors):
                _check_count(self.n_neighbors, len(codes))
            metric = KGMML() if self.metric is None else clone(self.metric)
            self.metric_ = metric.fit(X, self.classes_[codes])
            if hasattr(metric, "n_features_in_"):
                self.n_features_in_ = metric.n_features_in_
            self.references_ = References.of(_embed(metric, X), codes, len(self.classes_))
            self._calibrate(X, codes)
        return self

    def predict(self, X: Any) -> Array:
        """The class with most votes. A tie goes to the class whose centre is nearer."""
        check_is_fitted(self)
        with self._running():
            parts = [shares.argmax(axis=1) for shares in self._probabilities(X)]
        return np.asarray(self.classes_[np.concatenate(parts)])

    def predict_proba(self, X: Any) -> Array:
        """(n, n_classes) calibrated probabilities, from the votes and the classes' centres."""
        check_is_fitted(self)
        with self._running():
            return np.vstack(list(self._probabilities(X)))

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances to each row's nearest training rows, and their row numbers.

        Without X, those of the training rows themselves, of which none is its own neighbour. Above
        10^9 pairs of rows and 5,000 queries, the search is approximate.
        """
        check_is_fitted(self)
        rows = self.references_.rows
        k = min(self.n_neighbors_, len(rows) - (X is None)) if n_neighbors is None else n_neighbors
        _check_count(k, len(rows) - (X is None))
        with self._running():
            Z = rows if X is None else _embed(self.metric_, self._check(X))
            distances, found = search(Z, None if X is None else rows, k, "Finding neighbours")
        return (distances, found) if return_distance else found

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

    def _probabilities(self, X: Any) -> Iterator[Array]:
        """One block of rows at a time."""
        X = self._check(X)
        n = _count_rows(X)
        searcher = Searcher(self.references_.rows, self.n_neighbors_, n)
        width = max(self.references_.rows.shape[1], len(self.classes_), self.n_neighbors_)
        for rows in blocks(n, STREAM_BLOCK // width):
            Z = _embed(self.metric_, _safe_indexing(X, rows), rows.start)
            yield self._shares(*self.references_.survey(Z, searcher))

    def _shares(self, neighbor_codes: Array, centroid_distances: Array) -> Array:
        votes = count_votes(neighbor_codes, len(self.classes_))
        scores = _evidence(votes, centroid_distances) @ self.evidence_weights_
        # The vote decides, so no other class may come out more probable than its winner.
        leading = votes == votes.max(axis=1, keepdims=True)
        winner = np.arange(len(votes)), np.where(leading, centroid_distances, np.inf).argmin(axis=1)
        scores = np.minimum(scores - scores[winner][:, None], -1e-9)
        scores[winner] = 0
        return np.asarray(special.softmax(scores, axis=1))

    def _calibrate(self, X: Any, codes: Array) -> None:
        rng, c = seeded(self.random_state), len(self.classes_)
        sample = Classes(codes).sample(_VALIDATION_ROWS, rng)
        dealt = Classes(codes).subset(sample).folds(rng)
        folds = [(sample[fold.train_rows], sample[fold.held_rows]) for fold in dealt]
        # A row whose class is missing from its fold says nothing about the final model.
        folds = [(train, held[np.isin(codes[held], codes[train])]) for train, held in folds]
        folds = [fold for fold in folds if len(fold[1])]
        self.n_neighbors_ = 1 if is_auto(self.n_neighbors) else int(self.n_neighbors)
        self.evidence_weights_ = np.array([1.0, 0.0])
        if not folds:
            return

        wanted = _NEIGHBOR_COUNTS[-1] if is_auto(self.n_neighbors) else self.n_neighbors_
        most = min(wanted, *(len(train) for train, _ in folds))
        surveys = thread_map(lambda f: self._survey_fold(X, codes, *f, most), folds, "Calibrating")
        neighbor_codes, centroid_distances = map(np.vstack, zip(*surveys, strict=True))
        truth = np.concatenate([codes[held] for _, held in folds])
        if is_auto(self.n_neighbors):
            self.n_neighbors_ = min(
                (k for k in _NEIGHBOR_COUNTS if k <= most),
                key=lambda k: brier_score(count_votes(neighbor_codes[:, :k], c) / k, truth),
            )
        votes = count_votes(neighbor_codes[:, : self.n_neighbors_], c)
        with serial_blas():
            self.evidence_weights_ = fit_softmax(_evidence(votes, centroid_distances), truth)

    def _survey_fold(
        self, X: Any, codes: Array, train: Array, held: Array, k: int
    ) -> tuple[Array, Array]:
        X_train, X_held = _safe_indexing(X, train), _safe_indexing(X, held)
        if get_tags(self).input_tags.pairwise:
            X_train, X_held = X_train[:, train], X_held[:, train]
        metric = with_chosen_parameters(self.metric_).fit(X_train, codes[train])
        references = References.of(_embed(metric, X_train), codes[train], len(self.classes_))
        return references.survey(_embed(metric, X_held), Searcher(references.rows, k, len(held)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(KGMML() if self.metric is None else self.metric).input_tags
        tags.input_tags.sparse, tags.input_tags.pairwise = inner.sparse, inner.pairwise
        return tags


def _count_rows(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def _embed(metric: Any, X: Any, first_row: int = 0) -> Array:
    Z = np.ascontiguousarray(dense(metric.transform(X)), dtype=np.float64)
    for row in np.flatnonzero(~np.isfinite(Z).all(axis=1))[:1]:
        raise ValueError(
            f"{type(metric).__name__} gives NaN or infinity at row {first_row + row}. "
            "Fill in or drop such values."
        )
    return Z


def _evidence(votes: Array, centroid_distances: Array) -> Array:
    return np.stack([np.log(votes + _PRIOR_VOTES), -centroid_distances], axis=-1)


def _check_count(k: Any, available: int) -> None:
    check_number("n_neighbors", k, low=1, whole=True)
    if k > available:
        raise ValueError(f"n_neighbors is {k}, and there are only {available} rows to choose from.")
