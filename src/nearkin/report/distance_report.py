"""The report on a learned distance."""

from typing import Any

import numpy as np

from nearkin.evaluation.audit.judges import doubtful_rows
from nearkin.evaluation.audit.listing import WORTH_A_LOOK, most_doubtful
from nearkin.evaluation.comparison import LEARNED, Comparison
from nearkin.evaluation.folds import held_out_share
from nearkin.evaluation.forward import NAIVE
from nearkin.evaluation.labelled import LabelledTable
from nearkin.evaluation.plain import PlainDistance
from nearkin.evaluation.text import score_tables, summary_of
from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.metric.supervision.groups import fit_with
from nearkin.numerics.arrays import Array, evenly_spaced
from nearkin.report.figures import before_and_after, single
from nearkin.report.importance import column_importance
from nearkin.report.page import Section, write_page
from nearkin.report.plots import (
    plot_calibration,
    plot_confusion,
    plot_errors_in_time,
    plot_predictions,
)
from nearkin.report.sections import KIN, SAMPLE_ROWS, Described
from nearkin.runtime.files import FilePath
from nearkin.tables.target import CLASSES, NUMBERS


def write_distance_report(path: FilePath, source: str, comparison: Comparison) -> None:
    """The page on a cross-validation of the table called `source`."""
    sections = [
        *(Section(t.title, t.text, None, t.header, t.rows) for t in score_tables(comparison)),
        *_on_time(comparison),
        *_on_predictions(comparison),
        *_on_the_distance(comparison),
    ]
    title = f"Predicting {comparison.data.labels.name} in {source}"
    write_page(path, title, " ".join(summary_of(comparison)), sections)


def _on_time(comparison: Comparison) -> list[Section]:
    """The error by period, of later rows beside shuffled ones."""
    if (forward := comparison.forward) is None:
        return []
    y, times = comparison.data.y, forward.timeline.times
    is_classes = comparison.task.name == CLASSES

    def errors(rows: Array, predictions: Array) -> tuple[Array, Array]:
        return times[rows], 1.0 * (predictions != y[rows]) if is_classes else abs(
            predictions - y[rows]
        )

    rows = forward.rows
    lines = {
        "fitted on earlier rows": errors(rows, forward.results[LEARNED].predictions),
        "fitted on shuffled rows": errors(rows, comparison.results[LEARNED].predictions[rows]),
        NAIVE: errors(rows, forward.results[NAIVE].predictions),
    }
    starts = [times[held[0]] for _, held in forward.splits]
    label = "share predicted wrongly" if is_classes else "mean absolute error"
    figure = single(
        plot_errors_in_time, lines, starts, forward.timeline.clock.has_dates, label, size=(8, 4)
    )
    text = "At each dotted line, the model is fitted again on all rows before it."
    return [Section("The error over time", text, figure)]


def _on_predictions(comparison: Comparison) -> list[Section]:
    y, learned = comparison.data.y, comparison.results[LEARNED]
    unseen = "Each row was predicted by a model that had not seen it."
    if comparison.task.name == NUMBERS:
        figure = single(plot_predictions, y, learned.predictions, learned.details)
        return [Section("Predictions", f"{unseen} The band holds the 90% intervals.", figure)]
    event = comparison.task.event
    of = "its likeliest label" if event is None else repr(event)
    sections = [
        Section(
            "Whether the probabilities are true",
            f"Rows are grouped by their probability of {of}. True ones lie on the diagonal, within "
            "the bars, which show two standard errors.",
            single(plot_calibration, *learned.details.T, size=(5, 5)),
        ),
        Section(
            "Which classes are confused",
            f"{unseen} Up to 20 classes are shown.",
            single(plot_confusion, y, learned.predictions),
        ),
    ]
    return sections if comparison.task.name == CLASSES else sections[:1]


def _on_the_distance(comparison: Comparison) -> list[Section]:
    """Only rows that were held out are shown. Training rows would look better separated."""
    table, held = comparison.data, held_out_share(comparison.folds)
    train, test, y = np.flatnonzero(~held), np.flatnonzero(held), table.y
    data = Described(table.frame, table.encoder, table.encoded_from(train), y, table.labels.name)
    X, groups = data.parsed.features(), table.fitting_groups
    model = fit_with(
        comparison.task.predictor(),
        X[train],
        comparison.task.targets(y[train]),
        None,
        groups[train],
    )
    before = PlainDistance().fit(X[train]).transform(X[test])
    sections = [
        Section(
            "The rows before and after learning",
            "Rows that were kept out of the learning, drawn so that neighbours stay neighbours "
            "(t-SNE). The sizes of the gaps between groups mean little.",
            before_and_after(before, model.metric_.transform(X[test]), y[test]),
        )
    ]
    importance = np.zeros(len(data.names))
    if comparison.beats_guessing:  # or any order of the columns would be chance
        answer: Any = getattr(model, "predict_proba", model.predict)
        importance = column_importance(answer, X[test], data.parsed.spans)
        text = "Each column's share of how far the predictions move when it is shuffled."
        sections.append(data.importance(importance, text))
    rows = evenly_spaced(test[np.argsort(y[test], kind="stable")], SAMPLE_ROWS)
    distances, found = model.kneighbors(X[rows], min(KIN, len(train)))
    return [
        *sections,
        data.kin(rows, train[found], distances, "distance", importance),
        *(_on_labels(table, data, importance) if comparison.task.name == CLASSES else ()),
        data.roles(),
    ]


def _on_labels(table: LabelledTable, data: Described, importance: Array) -> list[Section]:
    """A label is judged by all other rows, so this takes a fit on the whole table."""
    X = table.parsed.features()
    model = MetricClassifier().fit(X, table.y, groups=table.id_groups)
    if not hasattr(model, "doubt_"):  # with over a thousand classes
        return []
    rows = most_doubtful(model.doubt_, WORTH_A_LOOK)[:SAMPLE_ROWS]
    return [data.doubts(rows, doubtful_rows(model, X, rows).kin, model.doubt_, importance)]
