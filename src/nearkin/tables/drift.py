"""Where new rows differ from the training rows in ways that make an answer unsafe."""

from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.encode.notes import DriftCounter


def find_drift(model: Any, table: Any) -> Any:
    """Count each column's gaps, unknown categories and far-off numbers in new rows.

    A number or a date is far off if it lies further outside the training range than that is wide.

    Parameters
    ----------
    model : a fitted TableEncoder, or a Pipeline that starts with one
    table : DataFrame

    Returns
    -------
    DataFrame
        One row for each finding, the commonest first: `column`, `kind` ("missing", "unknown" or
        "far off"), the number of `rows`, and a `note` in words.

    Examples
    --------
    >>> encoder = TableEncoder().fit(pd.DataFrame({"kg": [1.5, 2.5], "tint": ["red", "blue"]}))
    >>> new = pd.DataFrame({"kg": [2000, 1800], "tint": ["red", "teal"]})
    >>> find_drift(encoder, new)[["column", "kind", "rows"]]
      column     kind  rows
    0     kg  far off     2
    1   tint  unknown     1
    """
    encoder = model[0] if isinstance(model, Pipeline) else model
    if not isinstance(encoder, TableEncoder):
        raise ValueError(
            f"Expected a TableEncoder or a Pipeline with one first; got {model!r:.80}."
        )
    findings = DriftCounter().add(encoder.parse(table)).findings()
    return pd.DataFrame(findings, columns=["column", "kind", "rows", "note"])
