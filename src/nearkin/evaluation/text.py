"""A comparison in words and as a table of text, for the terminal and for the page."""

from nearkin.evaluation.comparison import RETRIEVAL, Comparison

RETRIEVAL_TEXT = (
    "Held-out rows search among themselves, within classes that the distance was learned from "
    "(seen) and within others (unseen). Recall@1 is how often the nearest row is of the same "
    "class, and MAP@R how well the whole class is ranked first."
)


def summary_of(comparison: Comparison) -> str:
    return (
        "{rows:,} rows, {classes:,} classes, {folds}-fold cross-validation. "
        "Always guessing the largest class has an error of {guessing_error:.2%}."
    ).format_map(comparison.facts())


def score_table(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    """The header and the rows."""
    scores = comparison.scores().drop(columns=RETRIEVAL).reset_index()
    rows = [
        [name, f"{error:.2%}", f"{spread:.2%}", f"{seconds:.1f} s", beside]
        for name, error, spread, seconds, beside in scores.itertuples(index=False)
    ]
    return list(scores.columns), rows


def retrieval_table(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, without the scores that there are too few classes or rows for."""
    scores = comparison.scores()[RETRIEVAL].dropna(axis=1)
    rows = [[name, *(f"{x:.1%}" for x in row)] for name, *row in scores.itertuples()]
    return ["distance", *scores.columns], rows if len(scores.columns) else []
