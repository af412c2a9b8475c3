"""The parsed values of the columns that are features, and the encoder for each role."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.runtime.memory import require_memory
from nearkin.tables.distribution import FEWEST_ROWS, Distribution
from nearkin.tables.encode.amounts import DateEncoder, NumberEncoder, VectorEncoder
from nearkin.tables.encode.categories import BooleanEncoder, CategoryEncoder
from nearkin.tables.encode.column import (
    BOOLEAN,
    CATEGORY,
    DATE,
    NUMBER,
    TEXT,
    VECTOR,
    Column,
    ColumnEncoder,
)
from nearkin.tables.encode.ngrams import HashedTextEncoder, NgramEncoder
from nearkin.tables.encode.sentences import SentenceEncoder
from nearkin.tables.frames import each_column


@dataclass(frozen=True)
class ParsedTable:
    """For each column, an array of numbers, days or vectors, or else its `Labels`."""

    columns: Sequence[Column]
    values: Sequence[Any]
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def take(self, rows: Array) -> "ParsedTable":
        """The rows with these numbers."""
        return ParsedTable(self.columns, [v.take(rows, 0) for v in self.values], len(rows))

    def without(self, names: Collection[str]) -> "ParsedTable":
        kept = [i for i, column in enumerate(self.columns) if column.name not in names]
        return ParsedTable(
            [self.columns[i] for i in kept], [self.values[i] for i in kept], self.n_rows
        )

    def fitted(
        self, text_model: str | None, max_categories: int, rare_tokens: bool
    ) -> "ParsedTable":
        """With each column's encoder fitted on these rows, and its note extended."""
        fits: dict[str, Callable[[Any], tuple[ColumnEncoder, str]]] = {
            NUMBER: NumberEncoder.fit,
            BOOLEAN: BooleanEncoder.fit,
            CATEGORY: partial(CategoryEncoder.fit, most=max_categories),
            DATE: DateEncoder.fit,
            TEXT: HashedTextEncoder.fit if rare_tokens else NgramEncoder.fit,
            VECTOR: VectorEncoder.fit,
        }
        if text_model is not None:
            fits[TEXT] = lambda _: SentenceEncoder.fit(text_model)

        def fit(index: int) -> Column:
            column = self.columns[index]
            encoder, note = fits[column.role](self.values[index])
            note = "; ".join(filter(None, [column.note, note]))
            usual = _distribution(column, encoder, self.values[index], self.n_rows)
            return replace(column, encoder=encoder, note=note, distribution=usual)

        return replace(self, columns=each_column(fit, range(len(self.columns)), self.n_rows))

    @cached_property
    def encoders(self) -> list[ColumnEncoder]:
        return [column.encoder for column in self.columns if column.encoder is not None]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each column's features are."""
        ends = accumulate((len(encoder.suffixes) for encoder in self.encoders), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    def features(self) -> Array:
        n, width = self.n_rows, self.spans[-1].stop
        job = f"A table of {n:,} x {width:,} features"
        require_memory(n * width, job, "Drop columns with text or with many categories.")
        out = np.empty((n, width), order="F")

        def fill(index: int) -> None:
            out[:, self.spans[index]] = self.encoders[index].encode(self.values[index])

        each_column(fill, range(len(self.columns)), n)
        return out


def _distribution(
    column: Column, encoder: ColumnEncoder, values: Any, n: int
) -> Distribution | None:
    if n < FEWEST_ROWS:
        return None
    odd_shares = {kind: int(rows) / n for kind, rows, *_ in encoder.oddities(values)}
    if column.role == CATEGORY:  # new values come as often as those that stand once (Good 1953)
        odd_shares["unknown"] = float(np.mean(values.counts()[values.codes] == 1))
    return Distribution.of(encoder.comparable(values), column.role == NUMBER, odd_shares)
