"""The sections that the reports share."""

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
        text = "Each shaded row is followed by its nearest kin. Rows are numbered as in the file."
        measures = np.column_stack([np.full(len(rows), "", object), measures])
        table = self._with_kin(rows, found, measures, measure, importance)
        return Section("Sample rows and their kin", text, None, *table)

    def doubts(self, rows: Array, found: Array, doubts: Array, importance: Array) -> Section:
        """The doubtful `rows`, each above the kin that speak against it. `doubts` has all rows."""
        if not len(rows):
            return Section("Labels to check", "The other rows give no cause to doubt any label.")
        text = (
            f"About {doubts.sum():,.0f} of the {len(doubts):,} labels may be wrong. Each shaded "
            "row is among the most doubtful, and is followed by its nearest kin of the class that "
            "it more likely has. The command nearkin audit lists them all."
        )
        shares = [[f"{doubts[row]:.0%}", *[""] * found.shape[1]] for row in rows]
        table = self._with_kin(rows, found, shares, "doubt", importance)
        return Section("Labels to check", text, None, *table)

    def _with_kin(
        self, rows: Array, found: Array, measures: Any, measure: str, importance: Array
    ) -> tuple[list[str], list[list[Any]], int]:
        """A section's header, rows and group. `measures` has each row's and then its kin's."""
        ids = [column.name for column in self.encoder.columns_ if column.role == ID][:2]
        shown = ids + self.leading(importance)

        def line(index: int, value: Any) -> list[Any]:
            cells = map(shortened, self.frame[shown].iloc[index])
            return (
                [self.frame.index[index], self.labels[index], value, *cells] if index >= 0 else []
            )

        indices = np.column_stack([rows, found]).ravel()
        lines = list(map(line, indices, np.asarray(measures, object).ravel()))
        return ["row", self.label_name, measure, *shown], lines, found.shape[1] + 1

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
    return "(empty)" if pd.isna(cell) or cell == "" else cell
