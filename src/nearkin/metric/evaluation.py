"""Cross-validation that keeps each row's held-out prediction."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from nearkin.numerics.arrays import Array
from nearkin.numerics.sampling import deal_folds
from nearkin.runtime.progress import track


@dataclass(frozen=True)
class Evaluation:
    """Each row's fold and prediction, the error in each fold, and the mean seconds of a fit."""

    folds: Array
    predictions: Array
    errors: Array
    seconds: float


def assign_folds(y: Array, n_folds: int, subjects: Array) -> Array:
    """A repeatable, stratified fold number for each row. Rows of one subject share theirs."""
    _, first, subject_of_row = np.unique(subjects, return_index=True, return_inverse=True)
    if len(first) < 2 * n_folds:
        what = "rows" if len(first) == len(y) else "groups of rows"
        raise ValueError(f"{len(first)} {what} are too few for {n_folds} folds.")
    codes = np.unique(y[first], return_inverse=True)[1]
    return deal_folds(codes, n_folds, np.random.default_rng(0))[subject_of_row]


def cross_validate(models: dict[str, Any], X: Any, y: Array, folds: Array) -> dict[str, Evaluation]:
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
        name: Evaluation(folds, p, np.bincount(folds, p != y) / np.bincount(folds), seconds[name])
        for name, p in predictions.items()
    }
