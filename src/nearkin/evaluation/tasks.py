"""What differs between classes and numbers in an evaluation: the models, and their scores."""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.metric.predictors.regressor import MetricRegressor
from nearkin.numerics.arrays import Array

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


Task = Classification | Regression


def task_for(y: Array) -> Task:
    return Regression(y) if y.dtype.kind == "f" else Classification(y)


def _mean_auc(chances: Array, is_own: Array) -> float:
    """Each class against the rest, of those classes that some but not all rows have."""
    n, sizes = len(chances), is_own.sum(axis=0)
    kept = (sizes > 0) & (sizes < n)
    ranks = (rankdata(chances[:, kept], axis=0) * is_own[:, kept]).sum(axis=0)
    sizes = sizes[kept]
    return float(np.mean((ranks / sizes - (sizes + 1) / 2) / (n - sizes))) if kept.any() else np.nan
