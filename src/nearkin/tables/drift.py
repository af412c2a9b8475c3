"""Where new rows differ from the training rows in ways that make an answer unsafe."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from nearkin.tables.encode.columns import NUMBER, Column, as_categories
from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.names import listed

_EXAMPLES = 3


def find_drift(model: Any, table: Any) -> Any:
    """Count each column's gaps, unknown categories and far-off numbers in new rows.

    A number is far off if it lies further outside the training range than that is wide.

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
    check_is_fitted(encoder)
    counter = DriftCounter(encoder)
    counter.add(encoder.parse_numbers(table))
    return counter.findings()


class DriftCounter:
    """`find_drift` over the blocks of a table."""

    def __init__(self, encoder: TableEncoder) -> None:
        self._columns = [column for column in encoder.columns_ if column.feature_names]
        self._n_rows = 0
        self._counts: Counter[tuple[str, str]] = Counter()
        self._words: dict[tuple[str, str], str] = {}

    def add(self, parsed: Any) -> None:
        """Count in a block, as the encoder's `parse_numbers` gives it."""
        self._n_rows += len(parsed)
        for column, (name, cells) in zip(self._columns, parsed.items(), strict=True):
            oddities = _odd_numbers if column.role == NUMBER else _odd_categories
            for kind, count, words in oddities(column, cells):
                if count:
                    self._counts[name, kind] += int(count)
                    self._words.setdefault((name, kind), words)

    def findings(self) -> Any:
        rows = []
        for (name, kind), count in self._counts.most_common():
            share, words = f"{count:,} of {self._n_rows:,} rows", self._words[name, kind]
            rows.append((name, kind, count, f"Column {name!r}: {share} {words}."))
        return pd.DataFrame(rows, columns=["column", "kind", "rows", "note"])


def _odd_numbers(column: Column, values: Any) -> Iterator[tuple[str, int, str]]:
    yield "missing", np.isnan(values).sum(), f"have no number, and get {column.fill:g}"
    low, high = column.span
    is_far = (values < low - (high - low)) | (values > high + (high - low))
    words = f"lie far outside the training range, {low:g} to {high:g}. Check the unit"
    yield "far off", is_far.sum(), words


def _odd_categories(column: Column, cells: Any) -> Iterator[tuple[str, int, str]]:
    codes, texts = as_categories(cells)
    is_unknown = column.indices_of(texts) < 0
    examples = listed([texts[i] for i in np.flatnonzero(is_unknown)[:_EXAMPLES]])
    words = f"hold a value that the model does not know, such as {examples}"
    yield "unknown", is_unknown[codes].sum(), words
