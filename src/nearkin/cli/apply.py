"""`nearkin predict` and `transform`: a saved model on a table, block by block."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.cli.shared.models import SavedModel
from nearkin.cli.shared.notes import note
from nearkin.cli.shared.options import Source
from nearkin.metric.learners.base import MetricLearner
from nearkin.metric.predictors.base import KinPredictor
from nearkin.metric.predictors.regressor import MetricRegressor
from nearkin.runtime.jit import brief_loops_in_python
from nearkin.runtime.progress import show_progress, track
from nearkin.tables.encode.encoder import id_columns
from nearkin.tables.encode.notes import DriftCounter
from nearkin.tables.frames import beside
from nearkin.tables.parse.label_sets import joined_labels
from nearkin.tables.read.source import open_table
from nearkin.tables.write import write_csv

_LITTLE_TRUST = 0.1


def predict(
    path: Path,
    source: Source,
    ids: list[str] | None,
    output: Path | None,
    proba: bool,
    interval: float | None,
    novelty: bool,
    text_model: str | None,
) -> None:
    model = SavedModel(path, text_model)
    model.require(not hasattr(model.last, "duplicates"), "predict for rows. Use nearkin match")
    model.require(hasattr(model.last, "predict"), "predict. Fit with --target")
    model.require(not proba or hasattr(model.last, "predict_proba"), "give probabilities")
    model.require(interval is None or isinstance(model.last, MetricRegressor), "give intervals")
    if interval is not None and not 0 < interval <= 1:
        raise ValueError(f"--interval is a share, such as 0.9; got {interval:g}.")

    knows_novelty = getattr(model.last, "novelty_", None) is not None
    model.require(
        not novelty or knows_novelty, "give novelty. Fit it with this release and --target"
    )
    counts = np.zeros(2, int)  # of the very unfamiliar rows, and of all

    def results(X: Any) -> Any:
        table = predictions(X)
        if not knows_novelty:
            return table
        familiarity = model.last.familiarity(X)
        counts[:] += np.count_nonzero(familiarity.trust < _LITTLE_TRUST), len(table)
        return table.assign(novelty=familiarity.novelty.round(4)) if novelty else table

    def predictions(X: Any) -> Any:
        if isinstance(model.last, MetricRegressor):
            return _numbers(model.last, X, interval)
        has_sets = np.ndim(getattr(model.last, "codes_", 0)) == 2
        if not (proba or has_sets):
            return pd.DataFrame({"prediction": model.last.predict(X)})
        classes, shares = model.last.classes_, model.last.predict_proba(X)
        table = pd.DataFrame(shares, columns=[f"p_{name}" for name in classes]).round(6)
        best = joined_labels(shares > 0.5, classes) if has_sets else classes[shares.argmax(axis=1)]
        table.insert(0, "prediction", best)
        return table if proba else table[["prediction"]]

    each_block(model, source, ids, output, results)
    if counts[0]:
        advice = "" if novelty else " --novelty shows which."
        note(
            "Rows that are very unlike the training rows, so that their predictions are unsure: "
            f"{counts[0]:,} of {counts[1]:,}.{advice}"
        )


def _numbers(model: MetricRegressor, X: Any, interval: float | None) -> Any:
    if interval is None:
        return named_columns(model.predict(X), "prediction")
    predictions, ends = model.predict_with_interval(X, interval)
    parts = {"prediction": predictions, "low": ends[..., 0], "high": ends[..., 1]}
    return pd.concat([named_columns(values, name) for name, values in parts.items()], axis=1)


def named_columns(values: Any, name: str) -> Any:
    """One column, or several that are numbered from 1."""
    names = [name] if values.ndim == 1 else [f"{name}_{i + 1}" for i in range(values.shape[1])]
    return pd.DataFrame(values, columns=names)


def transform(
    path: Path, source: Source, ids: list[str] | None, output: Path | None, text_model: str | None
) -> None:
    model = SavedModel(path, text_model)
    metric = metric_of(model)
    names = metric.get_feature_names_out()
    each_block(
        model, source, ids, output, lambda X: pd.DataFrame(metric.transform(X), columns=names)
    )


def each_block(
    model: SavedModel,
    source: Source,
    ids: list[str] | None,
    output: Path | None,
    results: Callable[[Any], Any],
) -> None:
    """Write each row's ids and the `results` for its features."""

    def answer(frame: Any, drift: DriftCounter) -> Any:
        known = id_columns(frame, model.encoder, ids)
        return beside(known, results(model.features(model.rows(frame, known, drift))))

    write_answers(source, output, answer)


def write_answers(
    source: Source, output: Path | None, answer: Callable[[Any, DriftCounter], Any]
) -> None:
    """Write the `answer` to each block of the table, and then say what was odd in its rows."""
    drift = DriftCounter()
    with (
        open_table(source.file, **source.options) as table,
        brief_loops_in_python(),
        show_progress(output is not None or not sys.stdout.isatty()),
    ):
        write_csv((answer(frame, drift) for frame in track(table.blocks(), "Reading")), output)
    for text in drift.notes():
        note(text)


def metric_of(model: SavedModel) -> Any:
    model.require(isinstance(model.last, MetricLearner | KinPredictor), "map rows to vectors")
    return model.last.metric_ if isinstance(model.last, KinPredictor) else model.last
