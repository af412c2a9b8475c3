"""Where new rows differ from the training rows in ways that make an answer unsafe."""

from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.encode.notes import DriftCounter, Finding


def find_drift(model: Any, table: Any) -> Any:
    """Name the columns in which new rows differ from the training rows by more than is ordinary.

    A column has "shifted" if its distribution has changed by a real amount, as after a change of
    unit or a swap with another. That is judged by effect size, so that an ordinary batch of any
    size gives no finding. It may also have unusually many values that are "missing", "unknown" or
    "far off", which is further outside the training range than that is wide.

    After a fit on under 30 rows nothing is known to be ordinary, so every such value is listed.

    Parameters
    ----------
    model : a fitted TableEncoder, a Pipeline that starts with one, or a model fitted on a table
    table : DataFrame

    Returns
    -------
    DataFrame
        One row for each finding, the commonest first: `column`, `kind` ("shifted", "missing",
        "unknown" or "far off"), the number of `rows`, and a `note` in words.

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
    reader = getattr(getattr(encoder, "metric_", encoder), "reader_", None)
    encoder = encoder if reader is None else reader.encoder or reader.monitor
    if not isinstance(encoder, TableEncoder):
        raise ValueError(
            "Expected a TableEncoder, a Pipeline with one first, or a model that was fitted on a "
            f"table; got {model!r:.80}. For any table, pass TableEncoder().fit(training_rows)."
        )
    findings = pd.DataFrame(
        DriftCounter().add(encoder.parse(table)).findings(), columns=Finding._fields
    )
    return findings[findings.pop("is_unusual").astype(bool)].reset_index(drop=True)
