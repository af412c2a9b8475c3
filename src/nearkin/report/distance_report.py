"""The report on a learned distance."""

import numpy as np

from nearkin.evaluation.comparison import LEARNED, Comparison
from nearkin.evaluation.folds import held_out_share
from nearkin.evaluation.plain import PlainDistance
from nearkin.evaluation.text import RETRIEVAL_TEXT, retrieval_table, score_table, summary_of
from nearkin.metric.learners.kgmml.estimator import KGMML
from nearkin.numerics.arrays import Array, evenly_spaced
from nearkin.numerics.neighbors.exact import nearest
from nearkin.report.figures import before_and_after, single
from nearkin.report.importance import column_importance
from nearkin.report.page import Section, write_page
from nearkin.report.plots import plot_confusion
from nearkin.report.sections import KIN, SAMPLE_ROWS, Described
from nearkin.runtime.files import FilePath


def write_distance_report(path: FilePath, source: str, comparison: Comparison) -> None:
    """The page on a cross-validation of the table called `source`."""
    data, learned = comparison.data, comparison.results[LEARNED]
    text = (
        "The share of held-out rows that a vote of their neighbours gets wrong, and its standard "
        "deviation over the folds. Euclidean distance is on standardised columns, unless they "
        "share a unit. The last column is a corrected t-test at the 5% level."
    )
    held, (header, rows) = held_out_share(learned.folds), retrieval_table(comparison)
    parsed = data.encoded_from(np.flatnonzero(~held))
    described = Described(data.frame, data.encoder, parsed, data.y, data.labels.name)
    sections = [
        Section("Scores", text, None, *score_table(comparison)),
        *([Section("Search", RETRIEVAL_TEXT, None, header, rows)] if rows else []),
        *_sections(described, data.subjects, learned.predictions, held),
    ]
    write_page(path, f"Predicting {data.labels.name} in {source}", summary_of(comparison), sections)


def _sections(data: Described, subjects: Array, predictions: Array, held: Array) -> list[Section]:
    """`predictions` are cross-validated, and the pictures show only the rows that are `held` out.

    Training rows would look better separated than new rows are.
    """
    X, y, train, test = data.parsed.features(), data.labels, ~held, np.flatnonzero(held)
    metric = KGMML().fit(X[train], y[train], groups=subjects[train])
    Z, before = metric.transform(X), PlainDistance().fit(X[train]).transform(X[test])
    importance = column_importance(metric.transform, X[test], data.parsed.spans)
    rows = evenly_spaced(test[np.argsort(y[test], kind="stable")], SAMPLE_ROWS)
    distances, found = nearest(Z[rows], Z[train], min(KIN, train.sum()))
    return [
        Section(
            "The rows before and after learning",
            "Rows that were kept out of the learning, drawn so that neighbours stay neighbours "
            "(t-SNE). The sizes of the gaps between groups mean little.",
            before_and_after(before, Z[test], y[test]),
        ),
        Section(
            "Which classes are confused",
            "Each row was predicted by a model that had not seen it. Up to 20 classes are shown.",
            single(plot_confusion, y, predictions),
        ),
        data.importance(
            importance, "Each column's share of how far rows move when it is shuffled."
        ),
        data.kin(rows, np.flatnonzero(train)[found], distances, "distance", importance),
        data.roles(),
    ]
