"""CSV and TSV files, plain or gzipped, as blocks of text cells."""

import csv
import gzip
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import InputError, Parameter
from nearkin.tables.limits import LONGEST_LINE, most_unpacked
from nearkin.tables.read.header import HEAD_ROWS, find_header

_SCAN_BYTES = 1 << 20
_MOST_BYTES_AT_ONCE = 1 << 27
_DIALECT_CHARACTERS = 20_000


class DelimitedFile:
    """A text table whose encoding, delimiter and header have been settled."""

    def __init__(
        self, path: Path, encoding: str | None, delimiter: str | None, header_row: int | None
    ) -> None:
        self._path = path
        self._size, self._n_quotes, sample = self._scan()
        self._has_odd_quotes = self._n_quotes % 2 == 1 and b"\0" not in sample[:99]  # not UTF-16
        self.encoding = encoding or (
            UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252"]).original_encoding or ""
        )
        if not self.encoding:
            raise InputError(
                "The file is not text in a known encoding. Pass ", Parameter("encoding"), "."
            )

        lines = self._first_lines(HEAD_ROWS + (header_row or 0))
        if "\0" in "".join(lines[:1]):
            raise InputError(
                "The file is not a text table, or is UTF-16 without a byte-order mark. "
                "For the latter, pass ",
                Parameter("encoding", "utf-16-le"),
                ".",
            )
        self.delimiter = delimiter or _delimiter_of(lines)
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
        self._has_spaced_quotes = any(f'{self.delimiter} "' in line for line in lines)
        head = list(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True))
        self._skip, self.names = find_header(head, header_row)
        above = csv.reader(lines, delimiter=self.delimiter)
        list(islice(above, self._skip))
        self._skip_lines = above.line_num  # more than the rows, if a name holds a line break
        self._has_rows = len(lines) > self._skip_lines

    def blocks(self) -> Iterator[tuple[Any, Array]]:
        """Arrow tables of text, each with its rows' numbers in the file."""
        skipped: list[int] = []
        misfits: list[str] = []

        def on_misfit(row: Any) -> str:
            number = row.number - self._skip_lines + self._skip
            if not row.text.replace(self.delimiter, "").strip():
                skipped.append(number)
                return "skip"
            misfits.append(
                f"Row {number} has {row.actual_columns} cell{'s' * (row.actual_columns > 1)}, not "
                f"{row.expected_columns}: {row.text[:80]!r}. Mend or delete that row"
            )
            return "error"

        if not self._has_rows:
            return
        try:
            with self._open() as stream:
                last = self._skip
                batches = self._all_at_once() or pyarrow.csv.open_csv(
                    stream, *self._options(on_misfit)
                )
                for batch in batches:
                    numbers = np.arange(last + 1, last + 1 + len(batch) + len(skipped))
                    numbers = numbers[~np.isin(numbers, skipped)][: len(batch)]
                    last = numbers[-1] if len(batch) else last
                    self._refuse_open_quote(batch, numbers)
                    yield self._unquoted(pa.table(batch)), numbers
        except pa.ArrowInvalid as error:
            if misfits:
                options = Parameter("delimiter"), " and ", Parameter("header_row")
                raise InputError(misfits[0], ", or check ", *options, ".") from None
            raise ValueError(f"{error}") from None

    def _all_at_once(self) -> list[Any]:
        """Parse a file of middling size on all cores. Only the serial reader numbers a misfit."""
        if self.encoding == "utf-8" and LONGEST_LINE < self._size <= _MOST_BYTES_AT_ONCE:
            # Arrow's own stream, since its threads would outlive a failed read of a Python one.
            stream = pa.input_stream(self._path, "gzip" if self._is_gzip() else None)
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
                encoding=self.encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=self._n_quotes > 0,  # allowing for them doubles the time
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

    def _refuse_open_quote(self, batch: Any, numbers: Array) -> None:
        """A quote that is never closed would swallow the rows below it."""
        for column in batch.columns if self._has_odd_quotes else ():
            index = pc.index(pc.match_substring_regex(column, "[\r\n]"), True).as_py()
            if index >= 0:
                raise ValueError(f"Row {numbers[index]} opens a quote that is never closed.")

    def _is_gzip(self) -> bool:
        with self._path.open("rb") as file:
            return file.read(2) == b"\x1f\x8b"

    def _open(self) -> Any:
        return gzip.open(self._path) if self._is_gzip() else self._path.open("rb")

    def _scan(self) -> tuple[int, int, bytes]:
        """Enforce the limits. Count bytes and quotes, and find the first non-ASCII block."""
        limit, size, quotes, unbroken = most_unpacked(self._path.stat().st_size), 0, 0, 0
        telling = b" "
        with self._open() as stream:
            while block := stream.read(_SCAN_BYTES):
                if telling.isascii() and not block.isascii():
                    telling = block = block + _rest_of_character(stream, block)
                size += len(block)
                quotes += block.count(b'"') if b'"' in block else 0  # looking beats counting
                unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
                if size > limit:
                    raise ValueError(f"The file unpacks to more than its limit of {limit:,} bytes.")
                if unbroken >= LONGEST_LINE:
                    raise ValueError(f"A line is longer than the limit of {LONGEST_LINE:,} bytes.")
        return size, quotes, telling

    def _first_lines(self, count: int) -> list[str]:
        with io.TextIOWrapper(self._open(), self.encoding, newline="") as text:
            lines = list(islice(text, count))
        return [line.removeprefix("\ufeff") for line in lines]


def _rest_of_character(stream: Any, block: bytes) -> bytes:
    """Read on to an ASCII byte, two at a time so that UTF-16 stays whole too."""
    rest = bytearray()
    while not (rest or block)[-1:].isascii() and (more := stream.read(2)):
        rest += more
    return bytes(rest)


def _delimiter_of(lines: list[str]) -> str:
    enough = np.searchsorted(np.cumsum([len(line) for line in lines]), _DIALECT_CHARACTERS) + 3
    sample = "\n".join(line[:_DIALECT_CHARACTERS].rstrip("\r\n") for line in lines[:enough])
    sample = sample.replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    return getattr(dialect, "delimiter", "") or ","
