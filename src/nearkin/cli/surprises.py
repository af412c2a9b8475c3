"""Where new rows differ from the training rows in ways that make an answer unsafe."""

from collections import Counter
from typing import Any

import numpy as np

from nearkin.cli.console import note
from nearkin.io.columns import NUMBER, Column, as_categories
from nearkin.io.encoder import TableEncoder
from nearkin.io.header import listed

_MOST_NOTES = 12


class Surprises:
    """Counts gaps, unknown categories and far-off numbers over the blocks of a table."""

    def __init__(self) -> None:
        self._n_rows = 0
        self._counts: Counter[tuple[str, str]] = Counter()
        self._unknown: dict[str, list[str]] = {}

    def add(self, parsed: Any, encoder: TableEncoder) -> None:
        """Count in a block, as the encoder's `parse_numbers` gives it."""
        self._n_rows += len(parsed)
        used = (column for column in encoder.columns_ if column.feature_names)
        for column, (name, cells) in zip(used, parsed.items(), strict=True):
            add = self._add_numbers if column.role == NUMBER else self._add_categories
            add(column, name, cells)

    def tell(self) -> None:
        found = (+self._counts).most_common()
        for (name, what), count in found[:_MOST_NOTES]:
            note(f"Column {name!r}: {count:,} of {self._n_rows:,} rows {what}.")
        if len(found) > _MOST_NOTES:
            note(f"There are {len(found) - _MOST_NOTES:,} more such notes, on fewer rows each.")

    def _add_numbers(self, column: Column, name: str, values: Any) -> None:
        self._counts[name, f"have no number, and get {column.fill:g}"] += np.isnan(values).sum()
        low, high = column.span
        is_far = (values < low - (high - low)) | (values > high + (high - low))
        what = f"lie far outside the training range, {low:g} to {high:g}. Check the unit"
        self._counts[name, what] += is_far.sum()

    def _add_categories(self, column: Column, name: str, cells: Any) -> None:
        codes, texts = as_categories(cells)
        is_unknown = column.places_of(texts) < 0
        if is_unknown.any():
            examples = self._unknown.setdefault(
                name, [texts[i] for i in is_unknown.nonzero()[0][:3]]
            )
            what = f"hold a value that the model does not know, such as {listed(examples)}"
            self._counts[name, what] += is_unknown[codes].sum()
