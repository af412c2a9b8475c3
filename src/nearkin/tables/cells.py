"""What the cells of a column mean: numbers however they are spelled, and labels as typed."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import InputError, Parameter

MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-", "--", "."])
"""What stands for a missing number, in any case. In a column of text these are categories."""

PLAIN_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")

FEW_CODES = 12
"""Up to this many distinct values may be codes, though they look like amounts."""

# Each step turns one way of writing a number into a plainer one.
_PLAINER = (
    ("[\u2212\u2013]", "-"),
    (r"\s*[$€£¥₹]\s*", ""),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
    ("(\\d)[ '\u2019](\\d{3})", r"\1\2"),
    ("(\\d)[ '\u2019](\\d{3})", r"\1\2"),
    (r"\s*%$", "e-2"),
    (r"^\+", ""),
)
_SPELLING = r"^-?((\d+|[1-9]\d?\d?(G\d\d\d?)*G\d\d\d)(D\d*)?|D\d+)([eE][-+]?\d+)?$"
_PATTERNS = {
    ".": _SPELLING.replace("G", ",").replace("D", r"\."),
    ",": _SPELLING.replace("G", r"\.").replace("D", ","),
}
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[- ]{_MONTH}[- ,]+\d+"
    rf"|{_MONTH}\.? \d\d?,? \d{{4}})([ T,].*)?$"
)
_WITH_UNIT = r"^[-+]?\d[\d.,]* ?(?P<unit>[\pL°][\pL/²³]{0,9})$"
_SAMPLE = 1000


def is_numeric(column: Any) -> bool:
    """Whether the column's type already says that it holds numbers."""
    return bool(column.dtype.kind in "biuf")


def as_text(column: Any) -> Any:
    """An Arrow array of stripped text, with "" where a value is missing."""
    if pd.api.types.infer_dtype(column) != "string":
        # 7.0 is how a column with gaps holds the label 7.
        column = column.astype(object).map(
            lambda v: str(int(v) if isinstance(v, float) and v.is_integer() else v), "ignore"
        )
    text = pa.array(column.astype("string"), pa.large_string())
    return stripped(text.fill_null("") if text.null_count else text)


def stripped(text: Any) -> Any:
    """Arrow text without its outer spaces. Looking for any at all is much quicker than trimming."""
    for chunk in getattr(text, "chunks", [text]):
        _, offsets, data = chunk.buffers()
        start, stop = np.frombuffer(offsets, np.int64)[[chunk.offset, chunk.offset + len(chunk)]]
        # As signed bytes, spaces and all that is not ASCII are at most 32.
        if stop > start and np.frombuffer(data, np.int8)[start:stop].min() <= 32:
            return pc.utf8_trim_whitespace(text)
    return text


def as_labels(column: Any) -> tuple[Array, list[str]]:
    """Each cell's number among the column's distinct texts, and those texts, sorted."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text = as_text(pd.Series(distinct))
    texts = text.to_pandas()
    if not pc.all(pc.string_is_ascii(text)).as_py():
        texts = texts.map(partial(unicodedata.normalize, "NFC"))  # Arrow's decomposes before 26
    merged, names = pd.factorize(texts, sort=True)
    return merged[codes], names.tolist()


def share_of_dates(column: Any) -> float:
    """The share of the first filled cells that are dates."""
    if column.dtype.kind in "mM":
        return 1.0
    return float(pc.mean(pc.match_substring_regex(_first_filled(column), _DATE)).as_py() or 0)


def unit_of(column: Any) -> str:
    """The one unit that follows a number in most of the first filled cells, as in "13.2 g/dL"."""
    text = _first_filled(column)
    units = pc.extract_regex(text, _WITH_UNIT).drop_null().to_pandas().map(lambda m: m["unit"])
    counts = units.value_counts()
    return str(counts.index[0]) if len(counts) == 1 and counts.iloc[0] > len(text) / 2 else ""


def has_padded_codes(column: Any) -> bool:
    """Whether the first filled cells are long runs of digits, of which some start with 0."""
    text = [] if is_numeric(column) else _first_filled(column).to_pylist()
    return all(len(t) > 4 and t.isdigit() for t in text) and any(t[0] == "0" for t in text)


def _first_filled(column: Any) -> Any:
    text = as_text(column.iloc[:_SAMPLE])
    return text.filter(pc.invert(_is_missing(text)))


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers: NaN where a cell is missing or `bad`."""

    values: Array
    bad: Array


def count_kinds(column: Any) -> tuple[int, int]:
    """How many filled cells of an even sample are numbers in some spelling, and how many words."""
    sample = column.iloc[:: max(len(column) // _SAMPLE, 1)]
    if is_numeric(column):
        return len(sample), 0
    text = as_text(sample)
    text = text.filter(pc.invert(_is_missing(text)))
    if not len(text) and len(sample) < len(column):  # filled too rarely for the sample
        return count_kinds(column[~np.asarray(_is_missing(as_text(column)))])
    if _cast(text) is not None:
        return len(text), 0
    if len(text.unique()) > FEW_CODES:  # among many amounts, "<0.5" is one more and not a code
        text = pc.utf8_ltrim(text, "<>≤≥ ")
    numbers = int(np.logical_or(*_spellings(_plain(text)).values()).sum())
    return numbers, len(text) - numbers


class NumberReader:
    """Reads the columns of one table, whose cells together tell its decimal mark.

    `usual_mark` settles what the table itself leaves open.
    """

    def __init__(self, frame: Any, mark: str | None = None, usual_mark: str | None = None) -> None:
        self._frame, self._usual = frame, usual_mark
        self._given = mark or frame.attrs.get("decimal")
        self.mark: str | None = self._given
        self._known: dict[str, Numbers] = {}

    def read(self, name: str, unit: str = "") -> Numbers:
        """The column's numbers, each of which may be followed by `unit`."""
        if name not in self._known:
            self._known[name] = self._parse(name, unit)
        return self._known[name]

    def _parse(self, name: str, unit: str) -> Numbers:
        column = self._frame[name]
        if is_numeric(column):
            values = column.to_numpy(np.float64, na_value=np.nan)
            return Numbers(values, np.isinf(values))
        text = as_text(column)
        if unit:
            bare = pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(text, 0, -len(unit)))
            text = pc.if_else(pc.ends_with(text, unit), bare, text)
        if self._given != "," and (values := _cast(text)) is not None and not _may_be_grouped(text):
            return Numbers(values, np.isinf(values))

        missing, text = np.asarray(_is_missing(text)), _plain(text)
        fits = _spellings(text)
        mark = self._given or _mark_shown_by(fits) or self._mark_for(name, text, fits)
        text = pc.replace_substring(text, "," if mark == "." else ".", "")
        values = _cast(pc.if_else(fits[mark], pc.replace_substring(text, ",", "."), None))
        assert values is not None
        return Numbers(values, ~(fits[mark] | missing) | np.isinf(values))

    def strictly(self, name: str, unit: str = "", remedy: Sequence[object] = ()) -> Array:
        """The column's numbers, with NaN where one is missing. Any other cell is an error."""
        numbers = self.read(name, unit)
        for position in np.flatnonzero(numbers.bad)[:1]:
            row, cell = self._frame.index[position], str(self._frame[name].iloc[position])[:60]
            raise InputError(
                f"Row {row}, column {name!r}: {cell!r} is not a finite number. "
                "Mend or empty the cell",
                *remedy,
                ".",
            )
        return numbers.values

    def _mark_for(self, name: str, text: Any, fits: dict[str, Array]) -> str:
        """The mark of a column such as "1,250", whose own cells read both ways."""
        unclear = text.filter(pa.array(fits["."]))
        unclear = unclear.filter(pc.match_substring_regex(unclear, "[.,]"))
        if not len(unclear):
            return "."
        if self.mark is None:
            texts = (as_text(c.iloc[:_SAMPLE]) for _, c in self._frame.items() if not is_numeric(c))
            shown = {_mark_shown_by(_spellings(_plain(text))) for text in texts} - {None}
            self.mark = shown.pop() if len(shown) == 1 else self._usual
        example = unclear[0].as_py()
        if self.mark is None and ("," in example or self._frame.attrs.get("delimiter") == ";"):
            raise InputError(
                f"Column {name!r}: {example!r} could hold a decimal mark or a thousands "
                "separator. Give the decimal mark: ",
                Parameter("decimal", "."),
                " or ",
                Parameter("decimal", ","),
                ".",
            )
        return self.mark or "."


def _cast(text: Any) -> Array | None:
    """The numbers, if every cell is empty or a plain one."""
    lengths = pc.binary_length(text)
    if pc.min(lengths).as_py() == 0:
        text = pc.if_else(pc.equal(lengths, 0), None, text)
    try:
        numbers = pc.cast(text, "double")
    except pa.ArrowInvalid:
        return None
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def _may_be_grouped(text: Any) -> bool:
    """Whether every point might separate thousands, as in "1.250"."""
    for part in (text[:50], text):  # the first cells nearly always settle it
        pointed = part.filter(pc.match_substring(part, "."))
        if len(pointed) and not _spellings(pointed)[","].all():
            return False
    return bool(len(pointed))


def _is_missing(text: Any) -> Any:
    return pc.is_in(pc.utf8_lower(text), MISSING.cast(text.type))


def _plain(text: Any) -> Any:
    if pc.any(pc.match_substring_regex(text, r"[^\d.,eE-]|.-$")).as_py():
        text = pc.utf8_normalize(text, "NFKC")
        for pattern, replacement in _PLAINER:
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _spellings(text: Any) -> dict[str, Array]:
    """For each decimal mark, which cells are numbers."""
    return {mark: np.asarray(pc.match_substring_regex(text, p)) for mark, p in _PATTERNS.items()}


def _mark_shown_by(fits: dict[str, Array]) -> str | None:
    lead = int(fits["."].sum()) - int(fits[","].sum())
    return None if lead == 0 else "." if lead > 0 else ","
