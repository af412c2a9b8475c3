"""Nearest-neighbour classification and search under a learned distance."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.base import Estimator, with_chosen_parameters
from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_number, check_plain_rows, check_rows, is_auto, seeded
from nearkin.metric.learners.base import MetricLearner
from nearkin.metric.learners.kgmml.estimator import KGMML, for_stored_rows
from nearkin.metric.learners.kgmml.joined import JoinedMap
from nearkin.metric.predictors import votes
from nearkin.metric.predictors.calibration import fit_softmax
from nearkin.metric.supervision.classes import Classes, encode_labels
from nearkin.metric.supervision.groups import check_groups, fit_in_groups
from nearkin.numerics.arrays import Array, dense, snapped
from nearkin.numerics.neighbors.approximate import Searcher, search
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.threads import blocks, serial_blas, thread_map

_NEIGHBOR_COUNTS = (1, 3, 5, 9, 15, 25, 41, 67)
_VALIDATION_ROWS = 20_000
_SOFTMAX_CELLS = 1 << 20  # rows times classes


class _HeldOut(NamedTuple):
    """A fold in one space: what votes, the rows held out, and the classes of their nearest."""

    references: votes.References
    rows: Array
    neighbor_codes: Array


class MetricClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Learns a distance, and predicts by the vote of the nearest training rows.

    Training rows sit closer to their class than new rows will. So the number of neighbours and
    the probabilities are fitted on rows that were held out while the distance was learned again.

    A `KGMML` whose `balance` and `n_components` are "auto" is balanced for search. Its class part
    usually predicts better, so the vote is held in that part alone, unless those rows clearly
    favour the whole.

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

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Learn the distance from (n, d) rows and their n labels.

        `groups` names each row's subject, such as a patient. Subjects are held out whole, so the
        probabilities are right for new ones. Copies of a row stay together without it.
        """
        with self._fitting():
            check_number("n_neighbors", self.n_neighbors, "auto", low=1, whole=True)
            X = self._check(X, reset=True)
            self.classes_, codes = encode_labels(gathered(y)[0], _count_rows(X))
            if not is_auto(self.n_neighbors):
                _check_count(self.n_neighbors, len(codes))
            metric = for_stored_rows(*X.shape) if self.metric is None else clone(self.metric)
            groups = check_groups(groups, len(codes))
            self.metric_ = fit_in_groups(metric, X, self.classes_[codes], groups)
            if hasattr(metric, "n_features_in_"):
                self.n_features_in_ = metric.n_features_in_
            spaces = self._spaces(metric, X)
            folds = self._folds(X, Classes(codes, groups=groups), spaces[-1])
            voting = spaces[self._calibrate(X, codes, folds)]
            self.references_ = votes.References.of(voting, codes, len(self.classes_))
            self.kin_rows_ = None if voting is spaces[-1] else spaces[-1]
        return self

    def predict(self, X: Any) -> Array:
        """The class with most votes. A tie goes to the class whose centre is nearer."""
        check_is_fitted(self)
        with self._running():
            parts = [votes.winners(*survey) for survey in self._surveys(X)]
        return np.asarray(self.classes_[np.concatenate(parts)])

    def predict_proba(self, X: Any) -> Array:
        """(n, n_classes) calibrated probabilities, from the votes and the classes' centres."""
        check_is_fitted(self)
        with self._running():
            weights = self.evidence_weights_
            return np.vstack([votes.probabilities(*each, weights) for each in self._surveys(X)])

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances to each row's nearest training rows under `metric_`, and their numbers.

        Without X, those of the training rows themselves, of which none is its own neighbour. Above
        10^9 pairs of rows and 5,000 queries, the search is approximate.
        """
        check_is_fitted(self)
        rows = self._kin
        k = min(self.n_neighbors_, len(rows) - (X is None)) if n_neighbors is None else n_neighbors
        _check_count(k, len(rows) - (X is None))
        with self._running():
            Z = rows if X is None else _embed(self.metric_, self._check(X))
            distances, found = search(Z, None if X is None else rows, k, "Finding neighbours")
        return (distances, found) if return_distance else found

    @property
    def _kin(self) -> Array:
        """The training rows under `metric_`."""
        return self.references_.rows if self.kin_rows_ is None else self.kin_rows_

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

    def _spaces(self, metric: Any, X: Any) -> tuple[Array, ...]:
        """The rows in each space where the vote may be held. The last is that of `transform`."""
        final = self.metric_
        if isinstance(getattr(final, "map_", None), JoinedMap) and (
            self.metric is None or (is_auto(final.balance) and is_auto(final.n_components))
        ):
            with metric._running():
                return tuple(metric.map_.with_class_part(check_rows(metric, X, reset=False)))
        return (_embed(metric, X),)

    def _surveys(self, X: Any) -> Iterator[tuple[Array, Array]]:
        """Block by block, the classes of the rows' nearest, and their distances to the centres."""
        X, references, metric = self._check(X), self.references_, self.metric_
        n = _count_rows(X)
        searcher = Searcher(references.rows, self.n_neighbors_, n)
        width = max(references.rows.shape[1], len(self.classes_), self.n_neighbors_)
        for rows in blocks(n, STREAM_BLOCK // width):
            part = _safe_indexing(X, rows)
            if self.kin_rows_ is None:
                Z = _embed(metric, part, rows.start)
            else:
                with metric._running():
                    Z = metric.map_.classes(check_rows(metric, part, reset=False), "Mapping rows")
            found = searcher(Z, "Finding neighbours")[1]
            yield references.codes[found], references.centre_distances(Z)

    def _calibrate(self, X: Any, codes: Array, folds: list[tuple[Array, Array]]) -> int:
        """Store the vote's settings, and return the number of its space."""
        c = len(self.classes_)
        self.n_neighbors_ = 1 if is_auto(self.n_neighbors) else int(self.n_neighbors)
        self.evidence_weights_ = np.array([1.0, 0.0])
        if not folds:
            return 0

        wanted = _NEIGHBOR_COUNTS if is_auto(self.n_neighbors) else (self.n_neighbors_,)
        most = min(wanted[-1], *(len(train) for train, _ in folds))
        by_fold = thread_map(lambda f: self._hold_out(X, codes, *f, most), folds, "Calibrating")
        by_space = list(zip(*by_fold, strict=True))
        truth = np.concatenate([codes[held] for _, held in folds])
        counts, voters = [k for k in wanted if k <= most] or [most], []
        for held in by_space:
            found = np.vstack([fold.neighbor_codes for fold in held])
            voters.append(found[:, : votes.best_count(found, truth, counts, c)])
        gains = votes.credit(voters[-1], truth, c) - votes.credit(voters[0], truth, c)
        space = int(votes.is_clear_gain(gains))
        if is_auto(self.n_neighbors):
            self.n_neighbors_ = voters[space].shape[1]
        self.evidence_weights_ = _weigh_evidence(by_space[space], voters[space], truth)
        return space

    def _folds(self, X: Any, classes: Classes, Z: Array) -> list[tuple[Array, Array]]:
        """Where X may be anything, its copies are found in the embedding Z."""
        rng, codes = seeded(self.random_state), classes.codes
        sample = classes.sample(_VALIDATION_ROWS, rng)
        if isinstance(self.metric_, MetricLearner):
            rows = check_plain_rows(_safe_indexing(X, sample))
        else:
            rows = snapped(Z[sample])
        dealt = classes.subset(sample).with_copies(rows).folds(rng)
        folds = [(sample[fold.train_rows], sample[fold.held_rows]) for fold in dealt]
        # A row whose class is missing from its fold says nothing about the final model.
        folds = [(train, held[np.isin(codes[held], codes[train])]) for train, held in folds]
        return [fold for fold in folds if len(fold[1])]

    def _hold_out(self, X: Any, codes: Array, train: Array, held: Array, k: int) -> list[_HeldOut]:
        X_train, X_held = _safe_indexing(X, train), _safe_indexing(X, held)
        if get_tags(self).input_tags.pairwise:
            X_train, X_held = X_train[:, train], X_held[:, train]
        codes, c = codes[train], len(self.classes_)
        metric = with_chosen_parameters(self.metric_).fit(X_train, codes)
        spaces = zip(self._spaces(metric, X_train), self._spaces(metric, X_held), strict=True)
        return [
            _HeldOut(votes.References.of(known, codes, c), new, codes[search(new, known, k)[1]])
            for known, new in spaces
        ]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(KGMML() if self.metric is None else self.metric).input_tags
        tags.input_tags.sparse, tags.input_tags.pairwise = inner.sparse, inner.pairwise
        return tags


def _count_rows(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def _embed(metric: Any, X: Any, first_row: int = 0) -> Array:
    transform = metric._embed if isinstance(metric, MetricLearner) else metric.transform
    Z = np.ascontiguousarray(dense(transform(X)), dtype=np.float64)
    for row in np.flatnonzero(~np.isfinite(Z).all(axis=1))[:1]:
        raise ValueError(
            f"{type(metric).__name__} gives NaN or infinity at row {first_row + row}. "
            "Fill in or drop such values."
        )
    return Z


def _weigh_evidence(folds: Sequence[_HeldOut], voters: Array, truth: Array) -> Array:
    step = -(-len(truth) * len(folds[0].references.centres) // _SOFTMAX_CELLS)
    kept = np.arange(len(truth)) % step == 0
    by_fold = np.split(kept, np.cumsum([len(fold.rows) for fold in folds[:-1]], dtype=int))
    parts = [f.references.centre_distances(f.rows[k]) for f, k in zip(folds, by_fold, strict=True)]
    with serial_blas():
        return fit_softmax(votes.evidence(voters[kept], np.vstack(parts)), truth[kept])


def _check_count(k: Any, available: int) -> None:
    check_number("n_neighbors", k, low=1, whole=True)
    if k > available:
        raise ValueError(f"n_neighbors is {k}, and there are only {available} rows to choose from.")
