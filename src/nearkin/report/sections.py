"""The sections that the reports share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.report.figures import bars
from nearkin.report.page import Section
from nearkin.tables.encode.column import ID
from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.encode.parsed import ParsedTable

SAMPLE_ROWS, KIN = 6, 3
_SHOWN_COLUMNS = 5
_LISTED_COLUMNS = 200


@dataclass(frozen=True)
class Described:
    """A table, the encoder fitted on it, its parsed values, and each row's class or cluster."""

    frame: Any
    encoder: TableEncoder
    parsed: ParsedTable
    labels: Array
    label_name: str

    @property
    def names(self) -> list[str]:
        """The columns that are features."""
        return [column.name for column in self.parsed.columns]

    def leading(self, importance: Array) -> list[str]:
        """The few most important of those columns."""
        return [self.names[i] for i in np.argsort(-importance, kind="stable")[:_SHOWN_COLUMNS]]

    def importance(self, values: Array, text: str) -> Section:
        return Section("The columns that matter most", text, bars(self.names, values))

    def kin(
        self, rows: Array, found: Array, measures: Array, measure: str, importance: Array
    ) -> Section:
        """Sample `rows`, each above its kin, with the values of the most important columns."""
        ids = [column.name for column in self.encoder.columns_ if column.role == ID][:2]
        shown = ids + self.leading(importance)

        def line(index: int, value: Any) -> Sequence[Any]:
            return [
                self.frame.index[index],
                self.labels[index],
                value,
                *map(shortened, self.frame[shown].iloc[index]),
            ]

        lines = [
            line(index, value)
            for row, indices, values in zip(rows, found, measures, strict=True)
            for index, value in [(row, ""), *zip(indices, values, strict=True)]
        ]
        text = "Each shaded row is followed by its nearest kin. Rows are numbered as in the file."
        header = ["row", self.label_name, measure, *shown]
        return Section("Sample rows and their kin", text, None, header, lines, found.shape[1] + 1)

    def roles(self) -> Section:
        columns = sorted(self.encoder.columns_, key=lambda column: not column.note)
        text = "Ids and columns that are left out play no part in the result."
        if len(columns) > _LISTED_COLUMNS:
            text += f" These are {_LISTED_COLUMNS} of {len(columns):,}."
        rows = [[c.name, c.role, c.note] for c in columns[:_LISTED_COLUMNS]]
        return Section(
            "What was done with each column", text, None, ["column", "role", "note"], rows
        )


def shortened(cell: Any) -> Any:
    """A cell as a table on the page can hold it."""
    if isinstance(cell, list | tuple | np.ndarray):
        return f"{len(cell):,} numbers"
    return "" if pd.isna(cell) else cell
