"""Cross-validation that keeps each row's held-out prediction."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from nearkin.numerics.arrays import Array
from nearkin.runtime.progress import track

FoldFeatures = Callable[[Array], Array]
"""The features of all rows, by an encoder that is fitted on the rows with these numbers."""


@dataclass(frozen=True)
class HeldOutResult:
    """Each row's fold and prediction, the error in each fold, and the mean seconds of a fit."""

    folds: Array
    predictions: Array
    errors: Array
    seconds: float


def cross_validate(
    models: dict[str, Any], features: FoldFeatures, y: Array, folds: Array, subjects: Array
) -> dict[str, HeldOutResult]:
    """Fit each model on the same training folds, and predict the rows left out."""
    predictions = {name: np.empty_like(y) for name in models}
    seconds = dict.fromkeys(models, 0.0)
    n_folds = folds.max() + 1
    for fold in track(range(n_folds), "Cross-validating"):
        held, train = folds == fold, folds != fold
        X = features(np.flatnonzero(train))
        for name, model in models.items():
            start = time.perf_counter()
            fitted = clone(model).fit(X[train], y[train], groups=subjects[train])
            seconds[name] += (time.perf_counter() - start) / n_folds
            predictions[name][held] = fitted.predict(X[held])
    return {
        name: HeldOutResult(
            folds, p, np.bincount(folds, p != y) / np.bincount(folds), seconds[name]
        )
        for name, p in predictions.items()
    }
