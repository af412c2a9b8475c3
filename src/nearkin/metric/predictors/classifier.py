"""Classification and search under a learned distance."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_labels, count_rows, is_auto, seeded
from nearkin.metric.core.label_errors import target_doubts
from nearkin.metric.core.regression import RegressionResult
from nearkin.metric.core.scores import corrected_scores
from nearkin.metric.core.training_set import TrainingSet
from nearkin.metric.doubt.candidates import Settled, settle
from nearkin.metric.doubt.noise import floors_for
from nearkin.metric.learners.kgmml.estimator import KGMML
from nearkin.metric.predictors import votes
from nearkin.metric.predictors.base import KinPredictor
from nearkin.metric.predictors.calibration import Calibration, LabelSetCalibration, calibrate
from nearkin.metric.predictors.duplicates import fit_duplicates
from nearkin.metric.predictors.horizon import fit_decay_of_classes
from nearkin.metric.predictors.spaces import Queries
from nearkin.metric.predictors.validation import HeldOut, hold_out
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.targets import (
    check_numbers,
    check_weights,
    holds_label_sets,
    warn_of_amounts,
)
from nearkin.numerics.arrays import Array, capped, dense, evenly_spaced
from nearkin.numerics.solvers.logistic import fit_logistic

_CALIBRATION_CELLS = 1 << 19  # rows times classes, which bounds the time of a logistic regression
_MOST_LISTED = 100


class MetricClassifier(ClassifierMixin, KinPredictor):  # type: ignore[misc]
    """Learns a distance, and predicts the most probable class.

    Under `KGMML`, the probabilities are a logistic regression on the scores of the kernel ridge
    regression behind the distance. It is fitted on the training rows' leave-one-out scores. X may
    be a matrix, or a pandas, Polars or Arrow table with categories, missing values, dates and text.

    The prediction is the plain vote of the nearest rows under any other transformer, above 225
    classes, and if `n_neighbors` or the metric's `balance`, `rank` or `n_components` is given. Its
    probabilities are then fitted on rows that were held out while the distance was learned again.

    Parameters
    ----------
    metric : transformer, optional
        Any scikit-learn transformer. By default a `KGMML`, in which useless columns fade.
    n_neighbors : "auto" or int
    class_weight : "balanced", dict or None
        A factor on each class's `sample_weight`. The probabilities are those of the weighted rows.
    random_state : int, generator or None
        Seeds the folds, and the default metric.
    n_jobs : int, optional
        Threads. By default as many as BLAS has.
    verbose : bool
        Print the plan of the fit, and show progress, on standard error.

    Attributes
    ----------
    metric_ : transformer
        The fitted distance.
    n_neighbors_ : int
        The rows that `kneighbors` finds, and that vote if a vote is taken.
    classes_ : array
        With several labels a row, the names of y's columns, or their numbers.
    class_shares_ : array of shape (n_classes,)
        Their weighted shares of the training rows.
    codes_ : array of shape (n,)
        Each training row's number among the classes, or -1 if its class has no weight. With
        several labels a row, the (n, c) labels.
    doubt_ : array of shape (n,)
        The chance that each training row's label is wrong, under a `KGMML` that has a `doubt_`.
        With several labels a row it is (n, c).
    left_out_accuracy_ : float
        The training rows' leave-one-out accuracy, if the prediction comes from the scores.
    floors_ : array of shape (n_classes,) or None
        The chance that a row of any class gets each label, if the fit found wrong ones. The
        probabilities include it, and so hold for labels that are given as these were.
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

    calibration_: Calibration | LabelSetCalibration | None
    votes_: tuple[votes.Vote, ...]
    floors_: Array | None

    def __init__(
        self,
        metric: Any = None,
        n_neighbors: int | str = "auto",
        *,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            metric, n_neighbors, random_state=random_state, n_jobs=n_jobs, verbose=verbose
        )
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from (n, d) rows and their n labels, or (n, c) of 0 and 1 for several a row.

        `sample_weight` says how many times each row counts. `groups` names each row's group, such
        as a patient. Groups are held out whole, so the probabilities are right for new ones.
        """
        with self._fitting():
            X, y = self._given_rows(X), gathered(y)[0]
            if holds_label_sets(y):
                self._fit_label_sets(X, y, sample_weight, groups)
            else:
                self._fit(X, y, sample_weight, groups, None)
        return self

    def fit_candidates(
        self, X: Any, candidates: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Learn from rows whose class is one of several, as `KGMML.fit_candidates` does.

        `candidates` holds (n, c) booleans. The class that each row took is in `codes_`.
        """
        with self._fitting():
            X = self._given_rows(X)
            judge = (self.metric if isinstance(self.metric, KGMML) else KGMML())._for_numbers()
            settled = settle(judge, X, candidates, sample_weight, groups)
            self._fit(X, settled.labels, settled.weights, groups, settled)
            self.doubt_ = settled.doubts(getattr(self, "doubt_", 0))
        return self

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, settled: Settled | None
    ) -> None:
        if getattr(y, "ndim", 1) == 2 and y.shape[1] > 1:
            raise ValueError("For several labels a row, y must hold only 0 and 1, with no NaN.")
        y = check_labels(y, count_rows(X))
        sample_weight = check_weights(sample_weight, len(y))
        data, regression = self._fit_metric(X, y, self._weights(y, sample_weight), groups)
        self._store_labels(y, data, regression)
        self.calibration_, self.votes_ = None, ()
        if regression is not None and self._predicts_by_scores(regression):
            self._fit_scores(data, regression, settled, sample_weight)
        else:
            voters = data if regression is None else replace(data, targets=regression.fit.targets)
            self._fit_vote(data, voters, settled)

    def _fit_label_sets(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        """One regression onto all labels' indicators, under one kernel."""
        if self.class_weight is not None:
            raise ValueError("class_weight is for one label a row. Use sample_weight for several.")
        Y = check_numbers(y, count_rows(X))
        data, regression = self._fit_metric(X, Y, check_weights(sample_weight, len(Y)), groups)
        self.classes_ = np.array(list(getattr(y, "columns", range(Y.shape[1]))))
        self.codes_ = Y.astype(bool if (kind := dense(y).dtype).kind == "O" else kind)
        self.votes_, self.floors_ = (), None
        rows, scores, weights = self._fit_numbers(data, regression, Y.shape[1])
        some = evenly_spaced(np.arange(len(rows)), _CALIBRATION_CELLS // Y.shape[1])
        self.calibration_ = LabelSetCalibration.fit(
            scores[some], data.y[rows[some]], None if weights is None else weights[some]
        )
        self.class_shares_, self.decay_ = self.calibration_.shares, None
        if regression is not None and self.metric_.robust:
            self.doubt_ = data.for_given_rows(target_doubts(regression.fit, data.y))

    def predict(self, X: Any) -> Array:
        """The class of the largest probability. After a fit on a table, X may be a dict.

        With several labels a row it is (n, c), with 1 for each label that is likelier than not.
        """
        check_is_fitted(self)
        if self.codes_.ndim == 2:
            return (self.predict_proba(X) > 0.5).astype(self.codes_.dtype)
        with self._running():
            best = np.concatenate([part.argmax(axis=1) for part in self._probabilities(X)])
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Array:
        """(n, n_classes) calibrated probabilities."""
        check_is_fitted(self)
        with self._running():
            return np.vstack(list(self._probabilities(X)))

    def _probabilities(self, X: Any) -> Iterator[Array]:
        if isinstance(calibration := self.calibration_, LabelSetCalibration):
            for queries in self._blocks(X):
                probabilities = calibration.probabilities(self._numbers(queries))
                yield self._towards_class_shares(probabilities, queries)
            return
        width = max([8 * len(self.classes_), *(vote.k for vote in self.votes_)])
        for queries in self._queries(X, width):
            logits: Any = 0.0
            if calibration is not None:
                logits = calibration.logits(queries.scores)
            for vote in self.votes_:
                nearest = queries.nearest(vote.space, vote.references.rows, vote.k)
                evidence = vote.references.evidence(*nearest)
                logits = logits + evidence @ vote.weights
                if self.calibration_ is None:
                    logits = votes.led_by_the_winner(logits, evidence)
            probabilities = self._of_labels(logits)
            if self.duplicates_ is not None:
                self.duplicates_.apply(queries.rows, probabilities)
            yield self._towards_class_shares(probabilities, queries)

    def _towards_class_shares(self, probabilities: Array, queries: Queries) -> Array:
        """A mixture with the shares, for unfamiliar rows and for those after the last date."""
        trust = self._trust(queries)[:, None]
        if self.decay_ is not None:
            trust = trust / (1 + self.decay_(queries.rows))
        return np.asarray(trust * probabilities + (1 - trust) * self.class_shares_)

    def _of_labels(self, logits: Array) -> Array:
        """The probabilities of the labels, of which some may be given wrongly."""
        of_classes, floors = special.softmax(logits, axis=1), self.floors_
        return np.asarray(
            of_classes if floors is None else floors + (1 - floors.sum()) * of_classes
        )

    def _store_labels(
        self, y: Array, data: TrainingSet, regression: RegressionResult | None
    ) -> None:
        assert data.classes is not None
        self.classes_, self.floors_ = data.classes, None
        self.class_shares_ = data.targets.mean_target
        warn_of_amounts(self.classes_)
        self.codes_ = np.where(np.isin(y, self.classes_), self.classes_.searchsorted(y), -1)
        if regression is not None and (errors := regression.label_errors) is not None:
            self.doubt_ = data.for_given_rows(errors.doubts)
            if regression.is_robust:  # the calibration takes up the confusions of two classes
                wrong = float(np.average(errors.doubts, weights=data.targets.weights))
                self.floors_ = floors_for(wrong * errors.even_share, data.targets.mean_target)

    def _fit_scores(
        self,
        data: TrainingSet,
        regression: RegressionResult,
        settled: Settled | None,
        sample_weight: Array | None,
    ) -> None:
        """Calibrate the leave-one-out scores, and then the rows that have duplicates."""
        rng, c = seeded(self.random_state), len(self.classes_)
        self.scores_, left_out = corrected_scores(regression.fit, regression.plan, rng)
        self.n_neighbors_ = min(round(len(data.y) ** 0.5), _MOST_LISTED)

        rows, scores = (evenly_spaced(each, _CALIBRATION_CELLS // c) for each in left_out)
        codes = _classes_of(data).codes
        sizes = np.bincount(codes, data.targets.weights)
        weights = _capped_in_classes(data.calibration_weights(rows), codes[rows])
        self.calibration_ = calibrate(scores, self._observed(data, rows, settled), weights, sizes)

        self.decay_ = fit_decay_of_classes(regression)
        probabilities = self._of_labels(self.calibration_.logits(left_out.scores))
        is_right = probabilities.argmax(axis=1) == codes[left_out.rows]
        self.left_out_accuracy_ = float(
            np.average(is_right, weights=data.targets.subset(left_out.rows).weights)
        )
        if settled is None and not self.__sklearn_tags__().input_tags.pairwise:
            found = fit_duplicates(data, probabilities, sample_weight)
            self.duplicates_ = found and found.duplicates

    def _fit_vote(self, data: TrainingSet, voters: TrainingSet, settled: Settled | None) -> None:
        """Vote in the discriminant embedding, unless held-out rows clearly favour the whole one.

        `voters` are the same rows, with the lower weights that the metric gave to doubtful labels.
        """
        classes, c = _classes_of(voters), len(self.classes_)
        embeddings, rng = self._voting_spaces(data), seeded(self.random_state)
        by_space, counts = hold_out(self.metric_, voters, embeddings, self.n_neighbors, rng)
        self.n_neighbors_ = 1 if is_auto(self.n_neighbors) else int(self.n_neighbors)
        chosen, weights = 0, votes.VOTE_PRIOR.guess
        if by_space:
            truth = np.concatenate([classes.codes[fold.held] for fold in by_space[0]])
            found = [np.vstack([classes.codes[fold.found] for fold in each]) for each in by_space]
            ballots = [each[:, : votes.best_count(each, truth, counts, c)] for each in found]
            gains = votes.credit(ballots[-1], truth, c) - votes.credit(ballots[0], truth, c)
            chosen = int(votes.is_clear_gain(gains))
            if is_auto(self.n_neighbors):
                self.n_neighbors_ = ballots[chosen].shape[1]
            step = -(-len(truth) * c // _CALIBRATION_CELLS)
            rows = np.concatenate([fold.held[::step] for fold in by_space[chosen]])
            weights = fit_logistic(
                np.vstack([self._evidence(fold, step, classes) for fold in by_space[chosen]]),
                self._observed(data, rows, settled),
                votes.VOTE_PRIOR,
                weights=_capped_in_classes(data.targets.subset(rows).weights, classes.codes[rows]),
                smoothing=1 / (len(rows) + 1),
            ).shared
        space = list(embeddings)[chosen]
        references = votes.References.of(embeddings[space], classes.codes, c, classes.weights)
        self.votes_ = (votes.Vote(space, references, self.n_neighbors_, weights),)

    def _evidence(self, fold: HeldOut, step: int, classes: Classes) -> Array:
        """For every `step`-th held-out row."""
        weights, k = classes.subset(fold.train).weights, self.n_neighbors_
        known = votes.References.of(
            fold.known, classes.codes[fold.train], classes.n_classes, weights
        )
        voters = fold.train.searchsorted(fold.found[::step, :k])
        return known.evidence(fold.new[::step], fold.distances[::step, :k], voters)

    def _observed(self, data: TrainingSet, rows: Array, settled: Settled | None) -> Array:
        """The probability of each row's label or candidates, were the row of each class."""
        if settled is not None:
            columns = settled.classes.searchsorted(self.classes_)
            return np.asarray(settled.flags[np.ix_(data.rows[rows], columns)])
        codes = _classes_of(data).codes[rows]
        is_given = codes[:, None] == np.arange(len(self.classes_))
        if (floors := self.floors_) is None:
            return np.asarray(is_given)
        return np.asarray(floors[codes, None] + (1 - floors.sum()) * is_given)

    def _weights(self, y: Array, weights: Array | None) -> Array | None:
        """The rows' weights times those of their classes."""
        if self.class_weight is None:
            return weights
        classes, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if weights is None else weights
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            totals = np.bincount(codes, weights)
            return np.asarray(
                weights * totals[totals > 0].mean() / np.where(totals, totals, 1)[codes]
            )
        return np.asarray(
            weights * compute_class_weight(self.class_weight, classes=classes, y=y)[codes]
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _classes_of(data: TrainingSet) -> Classes:
    assert isinstance(data.targets, Classes)
    return data.targets


def _capped_in_classes(weights: Array | None, codes: Array) -> Array | None:
    """Capped so that no one row decides a calibration. Each class keeps its total."""
    if weights is None:
        return None
    codes = np.unique(codes, return_inverse=True)[1]
    order = np.argsort(codes, kind="stable")
    shared = np.empty(len(codes))
    for rows in np.split(order, np.bincount(codes).cumsum()[:-1]):
        kept = capped(weights[rows])
        shared[rows] = kept * weights[rows].sum() / kept.sum()
    return shared
