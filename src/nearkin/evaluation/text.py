"""A comparison in words and as tables of text, for the terminal and for the page."""

from typing import Any, NamedTuple

import pandas as pd

from nearkin.evaluation.comparison import BESIDE, LEARNED, RETRIEVAL, Comparison
from nearkin.tables.target import CLASSES, NUMBERS

_ERRORS = (
    "The share of held-out rows that are predicted wrongly, and its standard deviation over the "
    "folds."
)
_FIT = (
    "R2 is the share of the target's variance that is explained in held-out rows, and the spread "
    "its standard deviation over the folds. MAE is the mean size of a miss, and coverage the share "
    "of rows inside their 90% interval."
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
_SUMMARIES = {
    CLASSES: "{rows:,} rows, {classes:,} classes, {folds}-fold cross-validation. "
    "Always guessing the largest class has an error of {guessing_error:.2%}.",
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


def summary_of(comparison: Comparison) -> str:
    facts = comparison.facts()
    verdict = "" if facts["beats_guessing"] else "The model is no better than guessing. "
    summary = _SUMMARIES[comparison.task.name].format_map(facts)
    if not comparison.known:
        return verdict + summary
    known, new = (
        each[LEARNED].scores.iloc[:, 0] for each in (comparison.known, comparison.results)
    )
    form, names = _FORMS[known.name], _subject_names(comparison)
    verdict = " That is no better than guessing." * bool(verdict)
    return (
        f"{summary} The {known.name} is {known.mean():{form}} on rows with a known {names}, and "
        f"{new.mean():{form}} on rows with a new one.{verdict} Unless a table says otherwise, its "
        "scores are for new ones."
    )


def score_tables(comparison: Comparison) -> list[ScoreTable]:
    """Without the scores that there are too few classes or rows for."""
    scores = comparison.scores()
    if comparison.task.name == CLASSES:
        first = _table("Scores", _ERRORS + _METHODS, scores[["error", "spread", "fit", BESIDE]])
        others = [
            _table("Probabilities", _CHANCES, scores[["balanced accuracy", "AUC", "log loss"]]),
            _table("Search", _SEARCH, scores[RETRIEVAL].dropna(how="all").dropna(axis=1)),
        ]
    else:
        names = ["R2", "spread", "MAE", "coverage", "fit", BESIDE]
        first, others = _table("Scores", _FIT + _METHODS, scores[names]), []
    if comparison.known:
        known = pd.DataFrame({name: each.scores.mean() for name, each in comparison.known.items()})
        others.insert(0, _table("Known values", _KNOWN.format(_subject_names(comparison)), known.T))
    return [table for table in (first, *others) if table.rows]


def _subject_names(comparison: Comparison) -> str:
    return " or ".join(map(repr, comparison.data.subject_features))


def _table(title: str, text: str, scores: Any) -> ScoreTable:
    def cell(name: str, value: Any) -> str:
        form = _FORMS.get(scores.columns[0] if name == "spread" else name, ".1%")
        if pd.isna(value) or name == "fit":
            return "" if pd.isna(value) else f"{value:.1f} s"
        return format(value, ",.0f" if name == "MAE" and value >= 1000 else form)

    rows = [[name, *(cell(*item) for item in row.items())] for name, row in scores.iterrows()]
    return ScoreTable(title, text, ["method", *scores.columns], rows if scores.size else [])
