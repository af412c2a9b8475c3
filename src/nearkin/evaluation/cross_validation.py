"""Cross-validation that keeps each row's held-out prediction."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from nearkin.evaluation.tasks import Judged, Task
from nearkin.metric.supervision.groups import fit_with
from nearkin.numerics.arrays import Array
from nearkin.runtime.progress import track
from nearkin.runtime.threads import serial_openmp

FoldFeatures = Callable[[Array], Array]
"""The features of all rows, by an encoder that is fitted on the rows with these numbers."""


@dataclass(frozen=True)
class HeldOutResult:
    """Each fold's `scores` in a DataFrame, the mean seconds of a fit, and the rest of `Judged`."""

    scores: Any
    seconds: float
    predictions: Array
    losses: Array
    details: Array


def cross_validate(
    models: dict[str, Any],
    task: Task,
    features: FoldFeatures,
    y: Array,
    folds: Array,
    subjects: Array,
) -> dict[str, HeldOutResult]:
    """Fit each model on the same training folds, and judge it on the rows left out."""
    judged: dict[str, list[Judged]] = {name: [] for name in models}
    seconds, n_folds = dict.fromkeys(models, 0.0), folds.max() + 1
    for fold in track(range(n_folds), "Cross-validating"):
        held, train = folds == fold, folds != fold
        X = features(np.flatnonzero(train))
        for name, model in models.items():
            with serial_openmp():
                start = time.perf_counter()
                fitted = fit_with(clone(model), X[train], y[train], None, subjects[train])
                seconds[name] += (time.perf_counter() - start) / n_folds
                judged[name].append(task.judge(fitted, X[held], y[held]))

    back, results = np.argsort(np.argsort(folds, kind="stable")), {}
    for name, parts in judged.items():
        scores, *by_row = zip(*parts, strict=True)
        joined = (np.concatenate(each)[back] for each in by_row)
        results[name] = HeldOutResult(pd.DataFrame(scores), seconds[name], *joined)
    return results
