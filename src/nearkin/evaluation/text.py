"""A comparison in words and as a table of text, for the terminal and for the page."""

from nearkin.evaluation.comparison import Comparison


def summary_of(comparison: Comparison) -> str:
    return (
        "{rows:,} rows, {classes:,} classes, {folds}-fold cross-validation. "
        "Always guessing the largest class has an error of {guessing_error:.2%}."
    ).format_map(comparison.facts())


def score_table(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    """The header and the rows."""
    scores = comparison.scores().reset_index()
    rows = [
        [name, f"{error:.2%}", f"{spread:.2%}", f"{seconds:.1f} s", beside]
        for name, error, spread, seconds, beside in scores.itertuples(index=False)
    ]
    return list(scores.columns), rows
