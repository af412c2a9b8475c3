"""CSV and TSV files, as blocks of text cells."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from statistics import mode
from typing import Any, NamedTuple

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import InputError, Parameter
from nearkin.tables.limits import LONGEST_LINE
from nearkin.tables.parse.labels import least_byte, matches
from nearkin.tables.read.header import find_header
from nearkin.tables.read.text_file import TextFile

_MOST_BYTES_AT_ONCE = 1 << 27
_DIALECT_CHARACTERS = 20_000
_BREAKS_BY_CHANCE = 7
_DELIMITERS = "\t,;|"
_OPEN_BRACKET = re.compile(r"[(\[{][^()\[\]{}]*$")


class UnevenRows(InputError):
    """A row has more or fewer cells than the others."""

    @classmethod
    def at(cls, number: int, found: int, expected: int, text: str) -> "UnevenRows":
        return cls(
            f"Row {number} has {found} cell{'s' * (found > 1)}, not {expected}: {text[:80]!r}. "
            "Mend or delete that row, or check ",
            *(Parameter("delimiter"), " and ", Parameter("header_row"), "."),
        )


class DelimitedFile:
    """A text table whose header has been found in its first `lines`."""

    def __init__(
        self, file: TextFile, lines: list[str], delimiter: str, header_row: int | None
    ) -> None:
        self._file, self.delimiter = file, delimiter
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
        self._has_spaced_quotes = any(f'{delimiter} "' in line for line in lines)
        head = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        self._skip, self.names = find_header(head, header_row)
        above = csv.reader(lines, delimiter=delimiter)
        list(islice(above, self._skip))
        self._skip_lines = above.line_num  # more than the rows, if a name holds a line break
        self._has_rows = len(lines) > self._skip_lines
        self._is_utf8 = file.encoding in ("utf-8", "utf-8-sig")  # Arrow skips the mark itself

    def blocks(self) -> Iterator[tuple[Any, Array]]:
        """Arrow tables of text, each with its rows' numbers in the file."""
        skipped: list[int] = []
        misfits: list[UnevenRows] = []

        def on_misfit(row: Any) -> str:
            number = row.number - self._skip_lines + self._skip
            if not row.text.replace(self.delimiter, "").strip():
                skipped.append(number)
                return "skip"
            misfits.append(
                UnevenRows.at(number, row.actual_columns, row.expected_columns, row.text)
            )
            return "error"

        if not self._has_rows:
            return
        try:
            with self._file.open_bytes() as stream:
                last = self._skip
                batches = self._all_at_once() or pyarrow.csv.open_csv(
                    stream, *self._options(on_misfit)
                )
                for batch in batches:
                    numbers = np.arange(last + 1, last + 1 + len(batch) + len(skipped))
                    numbers = numbers[~np.isin(numbers, skipped)][: len(batch)]
                    last = numbers[-1] if len(batch) else last
                    self._refuse_stray_quotes(batch, numbers)
                    yield self._unquoted(pa.table(batch)), numbers
        except pa.ArrowInvalid as error:
            raise (misfits[0] if misfits else ValueError(f"{error}")) from None

    def _all_at_once(self) -> list[Any]:
        """Parse a file of middling size on all cores. Only the serial reader numbers a misfit."""
        if self._is_utf8 and LONGEST_LINE < self._file.size <= _MOST_BYTES_AT_ONCE:
            # Arrow's own stream, since its threads would outlive a failed read of a Python one.
            stream = pa.input_stream(self._file.path, "gzip" if self._file.is_gzip else None)
            with suppress(pa.ArrowInvalid, OSError):
                return list(pyarrow.csv.read_csv(stream, *self._options(None)).to_batches())
        return []

    def _options(self, on_misfit: Any) -> tuple[Any, Any, Any]:
        return (
            pyarrow.csv.ReadOptions(
                use_threads=on_misfit is None,
                block_size=LONGEST_LINE,
                skip_rows=self._skip_lines,
                column_names=self.names,
                encoding="utf-8" if self._is_utf8 else self._file.encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=self._file.n_quotes > 0,  # allowing for them doubles the time
                ignore_empty_lines=False,
                invalid_row_handler=on_misfit,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.large_string())),
        )

    def _unquoted(self, table: Any) -> Any:
        """Arrow takes a quote after a space as part of the cell."""
        if not self._has_spaced_quotes:
            return table
        columns = [pc.replace_substring_regex(c, r'^ +"(.*)" *$', r"\1") for c in table.columns]
        return pa.table(columns, self.names)

    def _refuse_stray_quotes(self, batch: Any, numbers: Array) -> None:
        """A quote that is not meant swallows the rows below it, up to the next quote or the end.

        The cell then has a row's worth of delimiters for each line break. So may a few lines of
        prose by chance, but it has spaces after its commas, or breaks in several cells.
        """
        width = len(self.names)
        for column in batch.columns if self._file.n_quotes else ():
            if least_byte(column, np.uint8) > ord("\r"):
                continue
            broken = np.flatnonzero(matches(column, "[\r\n]"))
            for index, cell in zip(broken, column.take(broken).to_pylist(), strict=True):
                breaks, count = (
                    len(re.findall("[\r\n]+", cell.rstrip())),
                    cell.count(self.delimiter),
                )
                is_prose = breaks <= _BREAKS_BY_CHANCE and (
                    len(broken) > 2 or f"{self.delimiter} " in cell
                )
                is_open = self._file.n_quotes % 2 and index == len(column) - 1
                if is_open or (0 < count == breaks * (width - 1) and not is_prose):
                    raise ValueError(
                        f"Row {numbers[index]} opens a quote that is not closed in that row, and "
                        f"swallows the rows below: {cell[:60]!r}. Close or remove the quote."
                    )


def delimiter_of(lines: list[str]) -> str | None:
    """A comma, a semicolon, a tab or a bar, if the lines have one.

    CleverCSV favours the delimiter that gives the most cells of a known type, so it cuts lists such
    as [0.1, 0.2] at their commas. Its guess gives way to a delimiter that fits the lines better.
    """
    enough = np.searchsorted(np.cumsum([len(line) for line in lines]), _DIALECT_CHARACTERS) + 3
    lines = lines[:enough]
    sample = "\n".join(line[:_DIALECT_CHARACTERS].rstrip("\r\n") for line in lines)
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=list(_DELIMITERS))
    guess: str | None = getattr(dialect, "delimiter", None) or None
    others = [each for each in _DELIMITERS if each != guess and each in sample]
    if not others:
        return guess
    faults = {each: _faults(lines, each) for each in (guess, *others) if each}
    best = min(faults, key=faults.__getitem__)  # which is the guess, if they tie
    if faults[best].is_uneven:
        return guess
    if guess is None:  # A single column may well hold commas, but hardly tabs.
        return best if best == "\t" else None
    skips_header = faults[best].rows_above > faults[guess].rows_above
    return best if faults[guess].cuts_lists or not skips_header else guess


class _Faults(NamedTuple):
    """What speaks against a delimiter, with the gravest first."""

    is_uneven: bool  # The rows below the titles differ in width, or have only one cell.
    cuts_lists: bool  # Most rows have a cell that opens a bracket and does not close it.
    rows_above: int  # The rows above the first of the usual width. These would count as titles.


def _faults(lines: list[str], delimiter: str) -> _Faults:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    rows = [row for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if row]
    rows = rows[:-1] if len(rows) > 3 else rows  # The sample may end inside a quoted cell.
    widths = [len(row) for row in rows if any(map(str.strip, row))] or [0]
    usual = mode(reversed(widths))
    above = widths.index(usual)
    n_cut = sum(any(map(_OPEN_BRACKET.search, row)) for row in rows)
    return _Faults(usual < 2 or len(set(widths[above:])) > 1, 2 * n_cut >= len(rows), above)
