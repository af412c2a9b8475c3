"""`nearkin predict`, `transform` and `neighbors`: a saved model on a table, block by block."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.cli.models import SavedModel
from nearkin.cli.notes import note
from nearkin.cli.options import Source
from nearkin.metric.learners.base import MetricLearner
from nearkin.metric.predictors.base import KinPredictor
from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.metric.predictors.regressor import MetricRegressor
from nearkin.numerics.neighbors.approximate import search
from nearkin.runtime.progress import show_progress, track
from nearkin.tables.encode.encoder import id_columns
from nearkin.tables.encode.notes import DriftCounter
from nearkin.tables.frames import beside
from nearkin.tables.read.source import open_table
from nearkin.tables.write import write_csv


def predict(
    path: Path,
    source: Source,
    ids: list[str] | None,
    output: Path | None,
    proba: bool,
    interval: float | None,
) -> None:
    model = SavedModel(path)
    model.require(hasattr(model.last, "predict"), "predict. Fit with --target")
    model.require(not proba or hasattr(model.last, "predict_proba"), "give probabilities")
    model.require(interval is None or isinstance(model.last, MetricRegressor), "give intervals")
    if interval is not None and not 0 < interval <= 1:
        raise ValueError(f"--interval is a share, such as 0.9; got {interval:g}.")

    def results(X: Any) -> Any:
        if isinstance(model.last, MetricRegressor):
            return _numbers(model.last, X, interval)
        if not proba:
            return pd.DataFrame({"prediction": model.last.predict(X)})
        classes, shares = model.last.classes_, model.last.predict_proba(X)
        table = pd.DataFrame(shares, columns=[f"p_{name}" for name in classes]).round(6)
        table.insert(0, "prediction", classes[shares.argmax(axis=1)])
        return table

    each_block(model, source, ids, output, results)


def _numbers(model: MetricRegressor, X: Any, interval: float | None) -> Any:
    predictions = model.predict(X)
    parts = [_named(predictions, "prediction")]
    if interval is not None:
        ends = model.intervals_around(predictions, interval)
        parts += [_named(ends[..., 0], "low"), _named(ends[..., 1], "high")]
    return pd.concat(parts, axis=1)


def _named(values: Any, name: str) -> Any:
    """One column, or several that are numbered from 1."""
    names = [name] if values.ndim == 1 else [f"{name}_{i + 1}" for i in range(values.shape[1])]
    return pd.DataFrame(values, columns=names)


def transform(path: Path, source: Source, ids: list[str] | None, output: Path | None) -> None:
    model = SavedModel(path)
    metric = _metric_of(model)
    names = metric.get_feature_names_out()
    each_block(
        model, source, ids, output, lambda X: pd.DataFrame(metric.transform(X), columns=names)
    )


def neighbors(
    path: Path, source: Source, ids: list[str] | None, output: Path | None, k: int
) -> None:
    model = SavedModel(path)
    metric, last = _metric_of(model), model.last
    is_predictor = isinstance(last, KinPredictor)
    known = last.places_.rows if is_predictor else getattr(model.whole, "embedding_", None)
    model.require(known is not None, "list training rows. Use nearkin fit")
    assert known is not None
    k = min(k, len(known))
    about = getattr(model.whole, "row_ids_", pd.DataFrame({"row": np.arange(len(known)) + 1}))
    about = about.add_prefix("neighbor_").reset_index(drop=True)
    if isinstance(last, MetricClassifier):
        labels = pd.Categorical.from_codes(last.codes_, last.classes_)
        about = beside(about, pd.DataFrame({"neighbor_label": labels}))
    elif is_predictor:
        about = beside(about, _named(last.targets_, "neighbor_label"))

    def results(X: Any) -> Any:
        if is_predictor:
            distances, found = last.kneighbors(X, k)
        else:
            distances, found = search(
                np.asarray(metric.transform(X)), known, k, "Finding neighbours"
            )
        table = about.iloc[found.ravel()].assign(distance=distances.ravel().round(9))
        table.insert(0, "rank", np.tile(np.arange(1, k + 1), len(found)))
        return table

    each_block(model, source, ids, output, results, repeat=k)


def each_block(
    model: SavedModel,
    source: Source,
    ids: list[str] | None,
    output: Path | None,
    results: Callable[[Any], Any],
    repeat: int | None = None,
) -> None:
    """Write each row's ids and its results, of which it has `repeat` if that is given."""

    def answer(frame: Any) -> Any:
        known = id_columns(frame, model.encoder, ids)
        if repeat is not None:
            known = known if known.shape[1] else frame.index.to_frame(name="row")
            known = known.iloc[np.arange(len(frame)).repeat(repeat)]
        if model.encoder is None:
            frame = frame.drop(columns=known.columns, errors="ignore")
        return beside(known, results(model.features(frame, drift)))

    drift = DriftCounter()
    with (
        open_table(source.file, **source.options) as table,
        show_progress(output is not None or not sys.stdout.isatty()),
    ):
        write_csv(map(answer, track(table.blocks(), "Reading")), output)
    for text in drift.notes():
        note(text)


def _metric_of(model: SavedModel) -> Any:
    model.require(isinstance(model.last, MetricLearner | KinPredictor), "map rows to vectors")
    return model.last.metric_ if isinstance(model.last, KinPredictor) else model.last
