"""Cross-validation that keeps each row's held-out prediction."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from nearkin.numerics.arrays import Array
from nearkin.runtime.progress import track


@dataclass(frozen=True)
class HeldOutResult:
    """Each row's fold and prediction, the error in each fold, and the mean seconds of a fit."""

    folds: Array
    predictions: Array
    errors: Array
    seconds: float


def cross_validate(
    models: dict[str, Any], X: Any, y: Array, folds: Array
) -> dict[str, HeldOutResult]:
    """Fit each model on the same training folds, and predict the rows left out."""
    predictions = {name: np.empty_like(y) for name in models}
    seconds = dict.fromkeys(models, 0.0)
    n_folds = folds.max() + 1
    jobs = [(name, fold) for fold in range(n_folds) for name in models]
    for name, fold in track(jobs, "Cross-validating"):
        held, start = folds == fold, time.perf_counter()
        model = clone(models[name]).fit(_safe_indexing(X, ~held), y[~held])
        seconds[name] += (time.perf_counter() - start) / n_folds
        predictions[name][held] = model.predict(_safe_indexing(X, held))
    return {
        name: HeldOutResult(
            folds, p, np.bincount(folds, p != y) / np.bincount(folds), seconds[name]
        )
        for name, p in predictions.items()
    }
