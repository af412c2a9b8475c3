"""Numbers, however they are spelled."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import InputError, Parameter, warn
from nearkin.runtime.threads import blocks
from nearkin.tables.frames import each_column
from nearkin.tables.parse.durations import DURATION, in_seconds
from nearkin.tables.parse.labels import distinct_text, is_gap, matches, text_and_typed
from nearkin.tables.parse.spellings import OTHER_MARK, Spellings, plain_numbers

PLAIN_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")

_SHORT_COLUMN, _CELLS_TOGETHER = 1000, 100_000
_TELLING_ROWS, _TELLING_COLUMNS = 1000, 200
_MOST_NAMED = 8
_MARK_BESIDE = {",": ".", ";": ","}  # the decimal mark that usually goes with a delimiter


class Notation(NamedTuple):
    """A column's decimal mark, and whether it also writes the other mark between thousands."""

    decimal: str | None = None
    has_thousands: bool = False


UNKNOWN_NOTATION = Notation()


@dataclass(frozen=True)
class ParsedNumbers:
    """A column read as numbers: NaN where a cell is missing or `bad`.

    `bounded` flags cells such as "5+", "<0.5" and "10 - 20". `unclear` is the position of a cell
    such as "1,250", if nothing tells its decimal mark. `notation` is empty if no cell shows it.
    """

    values: Array
    bad: Array
    bounded: Array | np.bool_ = np.False_
    unclear: int | None = None
    notation: Notation = UNKNOWN_NOTATION


class NumberReader:
    """Reads the columns of one table, whose cells together tell its decimal mark.

    `usual_mark` settles what the table itself leaves open. `mark` is the one that was given, or
    that some column had to take from the others. A column that is in `fitted` keeps that notation,
    whatever the other cells of this table show.
    """

    def __init__(
        self,
        frame: Any,
        mark: str | None = None,
        usual_mark: str | None = None,
        fitted: Mapping[str, Notation] | None = None,
    ) -> None:
        self._frame, self._usual, self._fitted = frame, usual_mark, fitted or {}
        self._given = mark or frame.attrs.get("decimal")
        self.mark: str | None = self._given

    def read(self, names: Sequence[str]) -> dict[str, ParsedNumbers]:
        """Short columns are read many at a time, since each call to Arrow has a cost of its own."""
        n, types = len(self._frame), dict(zip(self._frame.columns, self._frame.dtypes, strict=True))
        size = _CELLS_TOGETHER // n if n < _SHORT_COLUMN else 1
        typed = [name for name in names if types[name].kind in "biuf"]
        others = [name for name in names if types[name].kind not in "biuf"]
        values = self._frame[typed].to_numpy(np.float64, na_value=np.nan).T if typed else ()
        found = {name: ParsedNumbers(v, np.isinf(v)) for name, v in zip(typed, values, strict=True)}
        parts = [others[part] for part in blocks(len(others), size)]
        for part, read in zip(parts, each_column(self._read_together, parts, n), strict=True):
            found.update(zip(part, read, strict=True))
        return found

    def with_unit(self, name: str, unit: str) -> ParsedNumbers:
        """A column whose numbers may each be followed by `unit`."""
        return self._parse(self._frame[name], [name], unit)[0]

    def strictly(self, names: Sequence[str]) -> dict[str, Array]:
        """The columns' numbers, with NaN where one is missing. Any other cell is an error."""
        return self.checked(self.read(names))

    def checked(self, read: Mapping[str, ParsedNumbers], *remedy: object) -> dict[str, Array]:
        """The values, or one error that names every column with a cell that is no number."""
        for name, numbers in read.items():
            if numbers.unclear is not None:
                raise InputError(
                    f"Column {name!r}: {self._frame[name].iloc[numbers.unclear]!r} could hold a "
                    "decimal mark or a thousands separator. Give the decimal mark: ",
                    *(Parameter("decimal", "."), " or ", Parameter("decimal", ","), "."),
                )
        if spoilt := [name for name, numbers in read.items() if numbers.bad.any()]:
            slips = [self._slip(name, read[name].bad) for name in spoilt[:_MOST_NAMED]]
            if len(spoilt) > _MOST_NAMED:
                slips.append(f"{len(spoilt) - _MOST_NAMED:,} more columns have such cells.")
            raise InputError(" ".join(slips), " Mend or empty each such cell", *remedy, ".")
        return {name: numbers.values for name, numbers in read.items()}

    def _slip(self, name: str, bad: Array) -> str:
        row, cell = self._frame.index[bad.argmax()], str(self._frame[name].iloc[bad.argmax()])[:60]
        more = f", nor are {bad.sum() - 1:,} more" if bad.sum() > 1 else ""
        return f"Row {row}, column {name!r}: {cell!r} is not a finite number{more}."

    def _read_together(self, names: list[str]) -> list[ParsedNumbers]:
        cells = self._frame[names[0]] if len(names) == 1 else _end_to_end(self._frame[names])
        return self._parse(cells, names)

    def _parse(self, cells: Any, names: list[str], unit: str = "") -> list[ParsedNumbers]:
        """`cells` holds one column after another."""
        (text, typed), n_columns = text_and_typed(cells), len(names)
        if unit and unit != DURATION:
            bare = pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(text, 0, -len(unit)))
            text = pc.if_else(pc.ends_with(text, unit), bare, text)
        if unit == DURATION:
            codes, distinct = distinct_text(text)
            seconds = in_seconds(distinct)
            read = [ParsedNumbers(seconds[codes], (np.isnan(seconds) & ~is_gap(distinct))[codes])]
        elif (values := plain_numbers(text)) is not None and (
            all(map(self._is_point_decimal, names)) or not matches(text, r"\.").any()
        ):
            read = [ParsedNumbers(v, np.isinf(v)) for v in values.reshape(n_columns, -1)]
        else:
            codes, distinct = distinct_text(text)
            spelled, by_column = Spellings.of(distinct), codes.reshape(n_columns, -1)
            read = [
                self._read_column(spelled, *each) for each in zip(by_column, names, strict=True)
            ]
        if not len(typed):
            return read
        known = np.full(len(cells), np.nan)
        known[typed] = [_typed_number(cell) for cell in cells.iloc[typed].tolist()]
        return [
            replace(each, values=np.where(np.isnan(v), each.values, v), bad=each.bad | np.isinf(v))
            for each, v in zip(read, known.reshape(n_columns, -1), strict=True)
        ]

    def _read_column(self, spelled: Spellings, codes: Array, name: str) -> ParsedNumbers:
        fitted = self._fitted_notation(name)
        # Cells such as "1,250" are open to two readings, unless the fit has met their separator.
        is_open = spelled.has_two_readings[codes] & ~spelled.is_settled_by(*fitted)[codes]
        mark, unclear = self._given or spelled.mark_shown(codes), None
        if mark is None and is_open.any():
            self.mark = mark = self._table_mark
            if mark is None and (self._has_semicolons or spelled.has_comma[codes].any()):
                unclear = int(is_open.argmax())
        values = spelled.readings[mark or "."][codes]
        if fitted.decimal is not None:
            if is_open.any() and mark not in (None, fitted.decimal):
                cells, first = self._frame[name], is_open.argmax()
                warn(
                    f"Row {cells.index[first]}, column {name!r}: {cells.iloc[first]!r} is read as "
                    f"{values[first]:g}, since other cells have another decimal mark than the "
                    "training rows. If that is wrong, pass ",
                    Parameter("decimal", fitted.decimal), ".",
                )  # fmt: skip
            values = np.where(
                is_open, values, self._as_fitted(spelled, codes, name, fitted.decimal)
            )
        bad = ~(np.isfinite(values) | spelled.is_gap[codes])
        notation = Notation(mark, spelled.has_thousands(mark or ".", codes[~bad]))
        return ParsedNumbers(values, bad, spelled.is_bound[codes] & ~bad, unclear, notation)

    def _as_fitted(self, spelled: Spellings, codes: Array, name: str, mark: str) -> Array:
        """The values under the fitted decimal mark. A cell that needs the other one gets it."""
        other = OTHER_MARK[mark]
        values, others = spelled.readings[mark][codes], spelled.readings[other][codes]
        is_odd = np.isnan(values) & ~np.isnan(others)
        is_kept = (spelled.has_two_readings & spelled.is_settled_by(*self._fitted[name]))[codes]
        if is_odd.any() and is_kept.any():
            cells, odd, kept = self._frame[name], is_odd.argmax(), is_kept.argmax()
            warn(
                f"Row {cells.index[odd]}, column {name!r}: {cells.iloc[odd]!r} has another decimal "
                f"mark than the training rows. {cells.iloc[kept]!r} is still read as "
                f"{values[kept]:g}. If that is wrong, pass ", Parameter("decimal", other), ".",
            )  # fmt: skip
        return np.where(is_odd, others, values)

    def _fitted_notation(self, name: str) -> Notation:
        """It gives way to an option, and to a whole file that was saved in the other locale.

        Such a file has that locale's delimiter as well as its decimal mark.
        """
        fitted = self._fitted.get(name, UNKNOWN_NOTATION)
        if self._given or fitted.decimal is None:
            return UNKNOWN_NOTATION
        local_mark = _MARK_BESIDE.get(self._frame.attrs.get("delimiter"))
        is_foreign = local_mark not in (None, fitted.decimal) and self._table_mark == local_mark
        return UNKNOWN_NOTATION if is_foreign else fitted

    @property
    def _has_semicolons(self) -> bool:
        return bool(self._frame.attrs.get("delimiter") == ";")

    def _is_point_decimal(self, name: str) -> bool:
        if fitted := self._fitted_notation(name).decimal:
            return fitted == "."
        return self._table_mark == "." or not (self._table_mark or self._has_semicolons)

    @cached_property
    def _table_mark(self) -> str | None:
        if self._given:
            return str(self._given)
        columns = [i for i, dtype in enumerate(self._frame.dtypes) if dtype.kind in "OU"]
        cells = _end_to_end(self._frame.iloc[:, columns[:_TELLING_COLUMNS]].iloc[:_TELLING_ROWS])
        codes, distinct = distinct_text(text_and_typed(cells)[0])
        spelled, by_column = Spellings.of(distinct), min(len(self._frame), _TELLING_ROWS)
        shown = {spelled.mark_shown(column) for column in codes.reshape(-1, by_column)} - {None}
        return shown.pop() if len(shown) == 1 else self._usual


def numbers_in(frame: Any, name: str) -> ParsedNumbers:
    """One column, with a point for its decimal mark unless the table shows another."""
    return NumberReader(frame, usual_mark=".").read([name])[name]


def _end_to_end(frame: Any) -> Any:
    return pd.Series(frame.to_numpy(object).ravel("F"), dtype=object)


def _typed_number(cell: Any) -> float:
    """A duration counts in seconds, and a cell of any other type is as bad as infinity."""
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    return float(cell) if isinstance(cell, Real | Decimal | np.bool_) else np.inf
