"""The values of rows, kept so that their distances can be explained."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array, Rows, stack_rows
from nearkin.tables.encode.amounts import VectorEncoder
from nearkin.tables.encode.column import DATE, NUMBER, VECTOR, Column
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.parse.dates import day_text
from nearkin.tables.parse.labels import Labels


@dataclass(frozen=True)
class KeptValues:
    """All `numbers` side by side and, for each other column of a table, its `Labels` in two."""

    numbers: Rows
    codes: tuple[Array, ...] = ()
    texts: tuple[list[str], ...] = ()

    @classmethod
    def of(cls, table: ParsedTable) -> "KeptValues":
        numbers = [each for each in table.values if not isinstance(each, Labels)]
        labels = [each for each in table.values if isinstance(each, Labels)]
        return cls._with(np.column_stack([np.empty((table.n_rows, 0)), *numbers]), labels)

    @classmethod
    def stacked(cls, parts: Sequence["KeptValues"]) -> "KeptValues":
        def joined(labels: Sequence[Labels]) -> Labels:
            starts = accumulate((len(each.texts) for each in labels), initial=0)
            codes = [each.codes + start for each, start in zip(labels, starts, strict=False)]
            return Labels(np.concatenate(codes), list(chain(*(each.texts for each in labels))))

        by_column = zip(*(part._labels for part in parts), strict=True)
        return cls._with(stack_rows([part.numbers for part in parts]), [*map(joined, by_column)])

    def take(self, rows: Array) -> "KeptValues":
        return self._with(self.numbers[rows], [each.take(rows) for each in self._labels])

    def has_text(self, column: int, text: str, among: Array | None) -> bool:
        """Whether any of the flagged rows has this text in that column of labels."""
        numbers = [i for i, each in enumerate(self.texts[column]) if each == text]
        return bool(
            np.isin(self.codes[column], numbers).any(where=True if among is None else among)
        )

    def as_table(self, columns: Sequence[Column]) -> ParsedTable:
        """`columns` are those of the table that was kept."""
        labels, start = iter(self._labels), 0
        values: list[Any] = []
        for column in columns:
            if isinstance(column.encoder, VectorEncoder):
                values.append(
                    self.numbers[:, start : (start := start + len(column.encoder.centre))]
                )
            elif column.role in (NUMBER, DATE):
                values.append(self.numbers[:, start])
                start += 1
            else:
                values.append(next(labels))
        return ParsedTable(columns, values, len(self.numbers))

    @property
    def _labels(self) -> list[Labels]:
        return list(map(Labels, self.codes, self.texts))

    @classmethod
    def _with(cls, numbers: Rows, labels: Sequence[Labels]) -> "KeptValues":
        codes = tuple(each.codes.astype(np.int32) for each in labels)
        return cls(numbers, codes, tuple(each.texts for each in labels))


def readable(column: Column, values: Any) -> Array:
    """A parsed column as people write it. A vector is too long to show."""
    if isinstance(values, Labels):
        return np.array(values.texts, object)[values.codes]
    if column.role == DATE:
        return np.array([day_text(day) if np.isfinite(day) else "" for day in values], object)
    return np.full(len(values), "", object) if column.role == VECTOR else np.asarray(values)
