"""A comparison in words and as tables of text, for the terminal and for the page."""

from typing import Any, NamedTuple

import pandas as pd

from nearkin.evaluation.comparison import BESIDE, LEARNED, RETRIEVAL, Comparison
from nearkin.evaluation.cross_validation import HeldOutResult, mean_scores
from nearkin.tables.leaks import about_leaks
from nearkin.tables.target import CLASSES, LABELS, NUMBERS

SCORES = "Scores"

_ERRORS = (
    "The share of held-out rows that are predicted wrongly, and its standard deviation over the "
    "folds."
)
_FIT = (
    "R2 is the share of the target's variance that is explained in held-out rows, and the spread "
    "its standard deviation over the folds. MAE is the mean size of a miss, and coverage the share "
    "of rows inside their 90% interval."
)
_LABEL_SETS = (
    "Average precision is how well a held-out row's own labels are ranked first, and the spread "
    "its standard deviation over the folds."
)
_METHODS = (
    " Euclidean neighbours are found on standardised columns, unless those share a unit. The last "
    "column is a corrected t-test at the 5% level."
)
_CHANCES = (
    "Balanced accuracy counts each class alike. AUC is how well the probabilities rank a class's "
    "rows first, from 0.5 by chance to 1. Log loss is low if they are also true."
)
_KNOWN = (
    "Known values: the scores on held-out rows whose {} also occurs in the training rows. These "
    "hold if new rows will mostly have values that the model has seen."
)
_FORWARD = (
    "Forward in time, by {!r}: each method is scored on a period after a fit on the rows before "
    "it. The periods start at {}. The naive forecast repeats what the latest rows had."
)
_SUMMARIES = {
    CLASSES: "{rows:,} rows, {classes:,} classes, {folds}-fold cross-validation. "
    "Always guessing the largest class has an error of {guessing_error:.2%}.",
    LABELS: "{rows:,} rows, {labels:,} labels, {folds}-fold cross-validation. "
    "A row has {labels_a_row:.1f} labels on average.",
    NUMBERS: "{rows:,} rows, {folds}-fold cross-validation. "
    "The target has a mean of {mean:,.6g} and a spread of {spread:,.6g}.",
}
_SEARCH = (
    "Held-out rows search among themselves, within classes that the distance was learned from "
    "(seen) and within others (unseen). Recall@1 is how often the nearest row is of the same "
    "class, and MAP@R how well the whole class is ranked first."
)
_FORMS = {"error": ".2%", "R2": "z.3f", "AUC": ".3f", "log loss": ".3f", "MAE": ",.4g", BESIDE: ""}


class ScoreTable(NamedTuple):
    title: str
    text: str
    header: list[str]
    rows: list[list[str]]


def summary_of(comparison: Comparison) -> list[str]:
    """A few paragraphs, which start with any leak and any score that will not hold."""
    facts, paragraphs = comparison.facts(), []
    if comparison.leaks:
        paragraphs.append(about_leaks(comparison.leaks, comparison.data.labels.name))
    if comparison.forward is not None and comparison.forward_is_worse:
        name = "error" if comparison.task.name == CLASSES else "MAE"
        later, shuffled = (
            _learned(each, name) for each in (comparison.forward.results, comparison.results)
        )
        paragraphs.append(
            f"Later rows are harder to predict than shuffled ones. Expect an {name} of {later} in "
            f"the next period, and not the {shuffled} of cross-validation."
        )
    if not (facts["beats_guessing"] or comparison.known):
        paragraphs.append("The model is no better than guessing.")
    paragraphs.append(_SUMMARIES[comparison.task.name].format_map(facts))
    if comparison.known:
        name = comparison.results[LEARNED].scores.columns[0]
        known, new = (_learned(each, name) for each in (comparison.known, comparison.results))
        verdict = "" if facts["beats_guessing"] else ", which is no better than guessing"
        paragraphs.append(
            f"The {name} is {known} on rows with a known {_subject_names(comparison)}, and {new} "
            f"on rows with a new one{verdict}. The cross-validation is for new ones."
        )
    return paragraphs


def score_tables(comparison: Comparison) -> list[ScoreTable]:
    """Without the scores that there are too few classes or rows for."""
    scores = comparison.scores().loc[list(comparison.results)]
    if comparison.task.name == CLASSES:
        tables = [
            _table(SCORES, _ERRORS + _METHODS, scores[["error", "spread", "fit", BESIDE]]),
            _table("Probabilities", _CHANCES, scores[["balanced accuracy", "AUC", "log loss"]]),
            _table("Search", _SEARCH, scores[RETRIEVAL].dropna(how="all").dropna(axis=1)),
        ]
    elif comparison.task.name == LABELS:
        tables = [
            _table(
                SCORES,
                _LABEL_SETS + _METHODS,
                scores[["average precision", "spread", "fit", BESIDE]],
            ),
            _table(
                "Whole rows",
                "All right is the share of rows with exactly their labels.",
                scores[["F1", "all right", "log loss"]],
            ),
        ]
    else:
        tables = [
            _table(
                SCORES, _FIT + _METHODS, scores[["R2", "spread", "MAE", "coverage", "fit", BESIDE]]
            )
        ]
    if comparison.known:
        text = _KNOWN.format(_subject_names(comparison))
        tables.insert(1, _table("Known values", text, mean_scores(comparison.known)))
    if (forward := comparison.forward) is not None:
        starts = (forward.timeline.times[held[0]] for _, held in forward.splits)
        text = _FORWARD.format(
            forward.timeline.name, ", ".join(map(forward.timeline.clock.moment, starts))
        )
        table = _table("Forward in time", text, mean_scores(forward.results))
        tables.insert(0 if comparison.forward_is_worse else 1, table)
    return [table for table in tables if table.rows]


def _learned(results: dict[str, HeldOutResult], name: str) -> str:
    return _number(name, results[LEARNED].scores[name].mean())


def _subject_names(comparison: Comparison) -> str:
    return " or ".join(map(repr, comparison.data.subject_features))


def _table(title: str, text: str, scores: Any) -> ScoreTable:
    def cell(name: str, value: Any) -> str:
        return _number(scores.columns[0] if name == "spread" else name, value)

    rows = [[name, *(cell(*item) for item in row.items())] for name, row in scores.iterrows()]
    return ScoreTable(title, text, ["method", *scores.columns], rows if scores.size else [])


def _number(name: str, value: Any) -> str:
    if pd.isna(value) or name == "fit":
        return "" if pd.isna(value) else f"{value:.1f} s"
    return format(value, ",.0f" if name == "MAE" and value >= 1000 else _FORMS.get(name, ".1%"))
