"""A table's cells, read in the way that each column's role asks for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import InputError, Parameter
from nearkin.tables.encode.amounts import VectorEncoder
from nearkin.tables.encode.column import (
    CATEGORY,
    DATE,
    NUMBER,
    VECTOR,
    Column,
)
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.frames import each_column
from nearkin.tables.parse.dates import Dates, read_dates
from nearkin.tables.parse.labels import Labels, as_labels
from nearkin.tables.parse.numbers import Notation, NumberReader, ParsedNumbers
from nearkin.tables.parse.vectors import read_vectors

_OTHER_ROLE = ", or pass the column to ", Parameter("categories"), " or ", Parameter("drop")


class Cells:
    """One table's columns, each parsed at most once in each way.

    `decimal` and `date_order` are as in `TableEncoder`, and a file's own options take their place.
    Without them, a column that is in `fitted` is read as it was at the fit.
    """

    def __init__(
        self,
        frame: Any,
        decimal: str | None,
        date_order: str | None,
        fitted: Mapping[str, Column] | None = None,
        usual_decimal: str | None = None,
    ) -> None:
        notations = {
            name: Notation(c.decimal, c.has_thousands) for name, c in (fitted or {}).items()
        }
        self.frame, self.reader = frame, NumberReader(frame, decimal, usual_decimal, notations)
        self._date_order = frame.attrs.get("date_order") or date_order
        self._known: dict[tuple[str, str], Any] = {}

    def read_numbers(self, names: Sequence[str]) -> None:
        """Ahead of `numbers`, which would read them one by one."""
        new = [name for name in names if (name, "") not in self._known]
        self._known |= {(name, ""): numbers for name, numbers in self.reader.read(new).items()}

    def numbers(self, name: str, unit: str = "", gap_words: Sequence[str] = ()) -> ParsedNumbers:
        numbers: ParsedNumbers = self._once(name, unit, lambda: self.reader.with_unit(name, unit))
        if not gap_words:
            return numbers
        codes, texts = self.labels(name)
        is_gap = np.array([text in gap_words for text in texts])
        return replace(numbers, bad=numbers.bad & ~is_gap[codes])

    def labels(self, name: str) -> Labels:
        labels: Labels = self._once(name, "as labels", lambda: as_labels(self.frame[name]))
        return labels

    def dates(self, name: str, fitted_order: str | None = None) -> Dates:
        read = partial(read_dates, self.frame[name], self._date_order or fitted_order)
        dates: Dates = self._once(name, "as dates", read)
        return dates

    def vectors(self, name: str, length: int | None = None) -> Array:
        return np.asarray(
            self._once(name, "as vectors", partial(read_vectors, self.frame[name], length))
        )

    def parsed(self, columns: Sequence[Column], names: Sequence[str]) -> ParsedTable:
        """The values of `columns`, which this table calls by `names`."""
        pairs = list(zip(names, columns, strict=True))
        amounts = {name: column for name, column in pairs if column.role == NUMBER}
        self.read_numbers([name for name, column in amounts.items() if not column.unit])
        read = {name: self.numbers(name, c.unit, c.gap_words) for name, c in amounts.items()}
        is_fitting = columns[0].encoder is None
        values = self.reader.checked(read, *(_OTHER_ROLE if is_fitting else ()))
        others = [pair for pair in pairs if pair[0] not in amounts]
        found = each_column(lambda pair: self._values(*pair), others, len(self.frame))
        values.update(zip((name for name, _ in others), found, strict=True))
        return ParsedTable(columns, [values[name] for name in names], len(self.frame))

    def _values(self, name: str, column: Column) -> Any:
        if column.role == DATE:
            dates = self.dates(name, column.date_order)
            if dates.unclear:
                raise InputError(f"Column {name!r}: ", *dates.doubt(), ".")
            return dates.values
        if column.role == VECTOR:
            fitted = column.encoder
            return self.vectors(
                name, len(fitted.centre) if isinstance(fitted, VectorEncoder) else None
            )
        return _in_one_case(self.labels(name)) if column.role == CATEGORY else self.labels(name)

    def _once(self, name: str, way: str, read: Callable[[], Any]) -> Any:
        if (name, way) not in self._known:
            self._known[name, way] = read()
        return self._known[name, way]


def _in_one_case(labels: Labels) -> Labels:
    """Spreadsheets rewrite true and false."""
    folded = [text.lower() if text.lower() in ("true", "false") else text for text in labels.texts]
    if folded == labels.texts:
        return labels
    texts, merged = np.unique(np.array(folded, object), return_inverse=True)
    return Labels(merged[labels.codes], texts.tolist())
