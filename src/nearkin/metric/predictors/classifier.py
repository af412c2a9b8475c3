"""Classification and search under a learned distance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_labels, count_rows, is_auto, seeded
from nearkin.metric.doubt.candidates import Settled, settle
from nearkin.metric.doubt.noise import floors_for, trusted
from nearkin.metric.learners.kgmml.estimator import KGMML
from nearkin.metric.predictors import votes
from nearkin.metric.predictors.base import VALIDATION_ROWS, HeldOut, KinPredictor, Learned
from nearkin.metric.predictors.calibration import fit_softmax, trust_in
from nearkin.metric.predictors.kin_mean import KIN_ROWS
from nearkin.metric.predictors.places import Placed
from nearkin.metric.supervision.classes import Classes, encode_labels
from nearkin.metric.supervision.protocol import N_FOLDS
from nearkin.metric.supervision.targets import Counted, check_weights, warn_of_amounts
from nearkin.numerics.arrays import Array, capped
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.neighbors.approximate import search
from nearkin.numerics.sampling import deal_folds, sample_rows
from nearkin.runtime.threads import serial_blas

_SOFTMAX_CELLS = 1 << 19  # rows times classes
_MOST_VOTERS, _KIN_VOTERS = 100, 20
_BLUR = 3

HeldEvidence = tuple[list[Array], list[Array]]
"""For each fold, the evidence for some held-out rows; and their numbers."""


class MetricClassifier(ClassifierMixin, KinPredictor):  # type: ignore[misc]
    """Learns a distance, and predicts the most probable class.

    Under `KGMML`, the probabilities are a logistic regression on each class's score and on the vote
    of rows with like scores. It is fitted on the scores that the training rows get when they are
    left out. With fewer landmarks than rows, the nearness of each class's kin counts too.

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
        The rows that vote.
    classes_ : array
    codes_ : array of shape (n,)
        Each training row's number among the classes, or -1 if its class has no weight.
    doubt_ : array of shape (n,)
        The chance that each training row's label is wrong, under a `KGMML` that has a `doubt_`.
    mapped_ : array of shape (rows, outputs)
        The training rows under `metric_`, if their kin are evidence.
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
        """Learn from (n, d) rows and their n labels.

        `sample_weight` says how many times each row counts. `groups` names each row's subject, such
        as a patient. Subjects are held out whole, so the probabilities are right for new ones.
        Copies of a row stay together without it.
        """
        with self._fitting():
            self._fit(self._check(X, reset=True), y, sample_weight, groups, None)
        return self

    def fit_candidates(
        self, X: Any, candidates: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Learn from rows whose class is one of several, as `KGMML.fit_candidates` does.

        `candidates` holds (n, c) booleans. The class that each row took is in `codes_`.
        """
        with self._fitting():
            X = self._check(X, reset=True)
            judge = (self.metric if isinstance(self.metric, KGMML) else KGMML())._rehearsal()
            settled = settle(judge, X, candidates, sample_weight, groups)
            self._fit(X, settled.labels, settled.weights, groups, settled)
            self.doubt_ = settled.doubts(getattr(self, "doubt_", 0))
        return self

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, settled: Settled | None
    ) -> None:
        y = check_labels(gathered(y)[0], count_rows(X))
        counted = self._count(X, y, self._weights(y, sample_weight), groups)
        self.classes_, codes = encode_labels(y[counted.rows], len(counted.rows))
        warn_of_amounts(self.classes_)
        self.codes_ = np.where(np.isin(y, self.classes_), self.classes_.searchsorted(y), -1)
        learned = self._learn(X, counted, y[counted.rows], Classes(codes), "classes")
        voting = self._judge_labels(learned, counted)

        def observed(rows: Array) -> Array:
            if settled is not None:
                columns = settled.classes.searchsorted(self.classes_)
                return np.asarray(settled.flags[np.ix_(counted.rows[rows], columns)])
            is_given = codes[rows, None] == np.arange(len(self.classes_))
            if (floors := self.floors_) is None:
                return np.asarray(is_given)
            return np.asarray(floors[codes[rows], None] + (1 - floors.sum()) * is_given)

        if learned.scored is None:
            evidence, held = self._fit_vote(replace(learned, supervision=voting))
        else:
            evidence, held = self._fit_scores(learned.scored, voting)
        self._weigh_evidence(learned.supervision, observed, evidence, held)

    def _judge_labels(self, learned: Learned, counted: Counted) -> Classes:
        """Set `doubt_` and `floors_`. Returns the classes, weighed as the metric weighed them."""
        classes: Classes = learned.supervision
        self.floors_: Array | None = None
        if not hasattr(self.metric_, "doubt_"):
            return classes
        doubts = self.metric_.doubt_
        self.doubt_ = self.metric_.doubt_ = counted.for_all(doubts)
        if not self.metric_.robust_:
            return classes
        self.floors_ = floors_for(np.average(doubts, weights=classes.weights), classes.shares)
        return replace(classes, weights=trusted(classes.weights, doubts))

    def predict(self, X: Any) -> Array:
        """The class of the largest probability."""
        check_is_fitted(self)
        with self._running():
            best = np.concatenate([part.argmax(axis=1) for part in self._probabilities(X)])
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Array:
        """(n, n_classes) calibrated probabilities."""
        check_is_fitted(self)
        with self._running():
            return np.vstack(list(self._probabilities(X)))

    def _probabilities(self, X: Any) -> Iterator[Array]:
        references, weights, floors = self.references_, self.evidence_weights_, self.floors_
        voters = references.rows if weights[0] or not self._is_scored else None
        among = (self.mapped_, _KIN_VOTERS) if weights[votes.KIN :].any() else None
        for Z, found, nearest in self._surveys(X, voters, 8 * len(self.classes_), among):
            kin = None if nearest is None else references.kin(*nearest)
            of_classes = references.probabilities(Z, found, kin, weights, self._is_scored)
            yield of_classes if floors is None else floors + (1 - floors.sum()) * of_classes

    def _left_out_accuracy(self) -> float | None:
        """Of the training rows' scores, if the prediction is made from those."""
        known = self.references_
        is_right = known.rows.argmax(axis=1) == known.codes
        return float(np.average(is_right, weights=known.weights)) if self._is_scored else None

    @property
    def _is_scored(self) -> bool:
        return isinstance(self.space_, FeatureMap)

    def _weights(self, y: Array, sample_weight: Any) -> Array | None:
        weights = check_weights(sample_weight, len(y))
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

    def _fit_scores(self, placed: Placed, classes: Classes) -> HeldEvidence:
        """Rows vote from their left-out scores.

        Leaving a row out moves the mean away from its class by 1 / n. Where the scores hold little
        else, that would sort the voters by label, so they are blurred by a few times as much.
        """
        rng, codes, c = seeded(self.random_state), classes.codes, classes.n_classes
        self.space_, n = placed.scores, len(codes)
        voters = placed.shared + _BLUR / n * votes.blur(placed.copies, codes, c, rng)
        self.references_ = votes.References.of(voters, codes, c, classes.weights)
        self.n_neighbors_ = min(round(n**0.5), _MOST_VOTERS)
        asks_kin = self._asks_kin(n)
        self.evidence_weights_ = np.array(votes.BY_SCORES + (0.0,) * asks_kin)
        if asks_kin:
            self.mapped_ = placed.mapped

        # On the line of two classes' scores, or among a row's many copies, a vote only adds noise.
        takes_votes = c > 2 and placed.copies.max() >= 2 * self.n_neighbors_
        fold_of = deal_folds(codes, N_FOLDS, rng, classes.groups)
        most = min(KIN_ROWS if asks_kin else VALIDATION_ROWS, _SOFTMAX_CELLS // c)
        rows, evidence, asked = sample_rows(n, most, rng), [], []
        for fold in np.unique(fold_of[rows]):
            others = np.flatnonzero(fold_of != fold)
            held = self._telling(codes, others, rows[fold_of[rows] == fold])
            if len(held):
                Z, found, kin = placed.left_out[held], None, None
                k = max(round(self.n_neighbors_ * len(others) / n), 1)
                if takes_votes:
                    found = others[search(Z, voters[others], k)[1]]
                if asks_kin:
                    distances, nearest = placed.kin_among(others, held, _KIN_VOTERS)
                    kin = self.references_.kin(distances, others[nearest])
                evidence.append(self.references_.evidence(Z, found, True, kin))
                asked.append(held)
        return evidence, asked

    def _fit_vote(self, learned: Learned) -> HeldEvidence:
        """Vote in the class part, unless the held-out rows clearly favour the whole distance."""
        classes: Classes = learned.supervision
        (by_space, counts), codes, c = self._hold_out(learned), classes.codes, classes.n_classes
        self.n_neighbors_ = 1 if is_auto(self.n_neighbors) else int(self.n_neighbors)
        self.evidence_weights_, space, self.space_ = np.array(votes.BY_VOTES), 0, learned.spaces[0]
        held: HeldEvidence = [], []
        if by_space:
            truth = np.concatenate([codes[fold.held] for fold in by_space[0]])
            found = [np.vstack([codes[fold.found] for fold in folds]) for folds in by_space]
            voters = [each[:, : votes.best_count(each, truth, counts, c)] for each in found]
            gains = votes.credit(voters[-1], truth, c) - votes.credit(voters[0], truth, c)
            space = int(votes.is_clear_gain(gains))
            self.space_ = learned.spaces[space]
            if is_auto(self.n_neighbors):
                self.n_neighbors_ = voters[space].shape[1]
            step = -(-len(truth) * c // _SOFTMAX_CELLS)
            held = self._evidence_in(by_space[space], step, classes)
        self.references_ = votes.References.of(learned.embeddings[space], codes, c, classes.weights)
        return held

    def _evidence_in(self, folds: Sequence[HeldOut], step: int, classes: Classes) -> HeldEvidence:
        evidence = []
        for train, _, known, new, found in folds:
            weights = classes.subset(train).weights
            references = votes.References.of(
                known, classes.codes[train], classes.n_classes, weights
            )
            voters = train.searchsorted(found[::step, : self.n_neighbors_])
            evidence.append(references.evidence(new[::step], voters, with_scores=False))
        return evidence, [fold.held[::step] for fold in folds]

    def _weigh_evidence(
        self,
        classes: Classes,
        observed: Callable[[Array], Array],
        evidence: list[Array],
        rows: list[Array],
    ) -> None:
        if not rows:
            return
        held, stacked = np.concatenate(rows), np.vstack(evidence)
        part, known = classes.subset(held), observed(held)
        weights = None if part.weights is None else _capped_in_classes(part.weights, part.codes)
        least = votes.LEAST_BY_SCORES if self._is_scored else votes.LEAST_BY_VOTES
        with serial_blas():
            found = fit_softmax(
                stacked, known, weights, self.evidence_weights_, least[: stacked.shape[2]]
            )
        guessing = np.eye(len(found))[votes.SIZES]
        n_subjects = len(held) if part.groups is None else len(np.unique(part.groups))
        trust = trust_in(stacked @ found, stacked @ guessing, known, weights, n_subjects)
        self.evidence_weights_ = trust * found + (1 - trust) * guessing

    def _telling(self, y: Array, train: Array, held: Array) -> Array:
        """A row whose class is missing from its fold says nothing about the final model."""
        return np.asarray(held[np.isin(y[held], np.unique(y[train]))])


def _capped_in_classes(weights: Array, codes: Array) -> Array:
    """Each class keeps its total."""
    order = np.argsort(codes, kind="stable")
    shared = np.empty(len(codes))
    for rows in np.split(order, np.bincount(codes).cumsum()[:-1]):
        kept = capped(weights[rows])
        shared[rows] = kept * weights[rows].sum() / kept.sum()
    return shared
