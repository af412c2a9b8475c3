"""Cross-validation that keeps each row's held-out prediction."""

import time
from collections.abc import Callable, Sequence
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


Split = tuple[Array, Array]
"""The numbers of the rows to fit on, and of those to judge on."""


def mean_scores(results: dict[str, HeldOutResult]) -> Any:
    """A DataFrame with a row for each method."""
    return pd.DataFrame({name: result.scores.mean() for name, result in results.items()}).T


def fold_splits(folds: Array) -> list[Split]:
    return [
        (np.flatnonzero(folds != i), np.flatnonzero(folds == i)) for i in range(folds.max() + 1)
    ]


def cross_validate(
    models: dict[str, Any],
    task: Task,
    features: FoldFeatures,
    y: Array,
    splits: Sequence[Split],
    groups: Array,
) -> dict[str, HeldOutResult]:
    """Fit each model on the same training rows, and judge it on the rows held out.

    The results for single rows are in the order of the table.
    """
    judged: dict[str, list[Judged]] = {name: [] for name in models}
    seconds = dict.fromkeys(models, 0.0)
    for train, held in track(splits, "Cross-validating"):
        X = features(train)
        for name, model in models.items():
            with serial_openmp():
                start = time.perf_counter()
                fitted = fit_with(
                    clone(model), X[train], task.targets(y[train]), None, groups[train]
                )
                seconds[name] += (time.perf_counter() - start) / len(splits)
                judged[name].append(task.judge(fitted, X[held], y[held]))

    order, results = np.concatenate([held for _, held in splits]).argsort(), {}
    for name, parts in judged.items():
        scores, *by_row = zip(*parts, strict=True)
        joined = (np.concatenate(each)[order] for each in by_row)
        results[name] = HeldOutResult(pd.DataFrame(scores), seconds[name], *joined)
    return results
