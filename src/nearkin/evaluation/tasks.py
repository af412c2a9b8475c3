"""What differs between the kinds of target in an evaluation: the models, and their scores."""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import f1_score, label_ranking_average_precision_score
from sklearn.multiclass import OneVsRestClassifier

from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.metric.predictors.regressor import MetricRegressor
from nearkin.numerics.arrays import Array
from nearkin.tables.parse.label_sets import joined_labels, label_indicators

COVERAGE = 0.9

_LEAST_CHANCE = 1e-6  # of a class that the training rows lack


class Judged(NamedTuple):
    """One fold's scores, of which the first decides between methods; and for each row the rest.

    `details` has two columns. For classes, they are a probability and whether it came true. For
    numbers, they are the ends of the interval.
    """

    scores: dict[str, float]
    predictions: Array
    losses: Array
    details: Array


class Classification:
    """`y` holds all rows' labels. Of two classes, the probability shown is the rarer one's."""

    name, predictor, constant, trees = (
        "classes",
        MetricClassifier,
        DummyClassifier,
        HistGradientBoostingClassifier,
    )

    def __init__(self, y: Array) -> None:
        classes, counts = np.unique(y, return_counts=True)
        self.n_outputs = len(classes)
        self.event = classes[counts.argmin()] if len(classes) == 2 else None
        self.facts = {"classes": len(classes), "guessing_error": float(1 - counts.max() / len(y))}

    def targets(self, y: Array) -> Array:
        """As the models take them."""
        return y

    def judge(self, model: Any, X: Array, truth: Array) -> Judged:
        chances, is_own = model.predict_proba(X), truth[:, None] == model.classes_
        predictions = model.classes_[chances.argmax(axis=1)]
        is_right, codes = predictions == truth, np.unique(truth, return_inverse=True)[1]
        losses = -np.log(np.maximum((chances * is_own).sum(axis=1), _LEAST_CHANCE))
        scores = {
            "error": 1 - is_right.mean(),
            "balanced accuracy": np.mean(np.bincount(codes, is_right) / np.bincount(codes)),
            "AUC": _mean_auc(chances, is_own),
            "log loss": losses.mean(),
        }
        details = chances.max(axis=1), is_right
        if self.event is not None:
            details = chances @ (model.classes_ == self.event), truth == self.event
        return Judged(scores, predictions, losses, np.column_stack(details))


class Regression:
    name, predictor, constant, trees = (
        "numbers",
        MetricRegressor,
        DummyRegressor,
        HistGradientBoostingRegressor,
    )
    n_outputs, event = 1, None

    def __init__(self, y: Array) -> None:
        self._variance = float(y.var())
        self.facts = {"mean": float(y.mean()), "spread": float(y.std())}

    def targets(self, y: Array) -> Array:
        return y

    def judge(self, model: Any, X: Array, truth: Array) -> Judged:
        """In a fold of one value, R2 is relative to the variance of all rows."""
        if isinstance(model, MetricRegressor):
            predictions, ends = model.predict_with_interval(X, COVERAGE)
            covered = float(np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])))
        else:
            predictions, ends, covered = model.predict(X), np.full((len(X), 2), np.nan), np.nan
        losses = (predictions - truth) ** 2
        scores = {
            "R2": 1 - losses.mean() / (truth.var() or self._variance),
            "MAE": abs(predictions - truth).mean(),
            "coverage": covered,
        }
        return Judged(scores, predictions, losses, ends)


class LabelSets:
    """Several labels a row. `y` holds the texts of `as_label_sets`."""

    name, predictor, constant, event = "labels", MetricClassifier, DummyRegressor, None

    def __init__(self, y: Array) -> None:
        Y = label_indicators(y)
        self._names, self.n_outputs = Y.columns, Y.shape[1]
        self.facts = {"labels": self.n_outputs, "labels_a_row": float(Y.sum(axis=1).mean())}

    @staticmethod
    def trees(**parameters: Any) -> Any:
        return OneVsRestClassifier(HistGradientBoostingClassifier(**parameters))

    def targets(self, y: Array) -> Array:
        return np.asarray(label_indicators(y, self._names), np.int8)

    def judge(self, model: Any, X: Array, truth: Array) -> Judged:
        """The constant model predicts each label's share."""
        Y, chances = self.targets(truth), getattr(model, "predict_proba", model.predict)(X)
        losses = -np.log(np.where(Y, chances, 1 - chances).clip(_LEAST_CHANCE)).sum(axis=1)
        scores = {
            "average precision": label_ranking_average_precision_score(Y, chances),
            "F1": f1_score(Y, chances > 0.5, average="micro", zero_division=0),
            "all right": np.mean(((chances > 0.5) == Y).all(axis=1)),
            "log loss": losses.mean(),
        }
        details = chances.max(axis=1), Y[np.arange(len(Y)), chances.argmax(axis=1)]
        predictions = joined_labels(chances > 0.5, np.asarray(self._names))
        return Judged(scores, predictions, losses, np.column_stack(details))


Task = Classification | Regression | LabelSets
TASKS: dict[str, type[Task]] = {each.name: each for each in (Classification, Regression, LabelSets)}


def _mean_auc(chances: Array, is_own: Array) -> float:
    """Each class against the rest, of those classes that some but not all rows have."""
    n, sizes = len(chances), is_own.sum(axis=0)
    kept = (sizes > 0) & (sizes < n)
    ranks = (rankdata(chances[:, kept], axis=0) * is_own[:, kept]).sum(axis=0)
    sizes = sizes[kept]
    return float(np.mean((ranks / sizes - (sizes + 1) / 2) / (n - sizes))) if kept.any() else np.nan
