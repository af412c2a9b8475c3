"""Cells as text: labels, ids and categories, which stay as they were typed."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.tables.names import loose

GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-", "--", ".")
"""What stands for a missing value, in any case. In a column of categories these are categories."""

_WHOLE_NUMBER = re.compile(r"(-?)0*(\d+)(\.0*)?", re.ASCII)

UNSPACED_LETTER = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
"""A pattern, for Arrow, of the scripts that put no spaces between words."""


class Labels(NamedTuple):
    """Each cell's number among a column's distinct texts, and those texts, sorted."""

    codes: Array
    texts: list[str]

    def counts(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.texts))

    def take(self, rows: Any, axis: int = 0) -> "Labels":
        """Some rows, as an array would give them, with only the texts that those have."""
        used, codes = np.unique(self.codes.take(rows, axis), return_inverse=True)
        return Labels(codes, [self.texts[code] for code in used])


def as_labels(column: Any) -> Labels:
    """A gap is the text ""."""
    try:
        codes, distinct = column.array.factorize()
    except TypeError:
        raise ValueError(f"Column {column.name!r} holds lists or records, not labels.") from None
    texts = [*map(label_of, distinct.tolist()), *[""] * bool((codes < 0).any())]
    names = sorted(set(texts))
    number = {name: index for index, name in enumerate(names)}
    return Labels(np.array([number[text] for text in texts], np.intp)[codes], names)


def label_of(cell: Any) -> str:
    """7.0 is how a sheet, or a column with gaps, holds the label 7."""
    is_whole = isinstance(cell, float) and cell.is_integer()
    return unicodedata.normalize("NFC", str(int(cell) if is_whole else cell).strip())


def plainest(label: str) -> str:
    """What labels share if they differ only in case, in spacing or in how they spell one number."""
    return whole_number(label) or loose(label)


def whole_number(text: str) -> str:
    """The plain spelling of "007" or "7.0", and "" for text that is no whole number."""
    match = _WHOLE_NUMBER.fullmatch(text)
    return match[1] + match[2] if match else ""


def look_alikes(texts: Iterable[str]) -> tuple[str, str] | None:
    """Two texts that differ only in case, spacing or a final stop, and so may be a typing slip."""
    seen: dict[str, str] = {}
    for text in texts:
        first = seen.setdefault(loose(text).rstrip("."), text)
        if first != text and any(map(str.isalpha, text)):
            return first, text
    return None


def text_and_typed(column: Any) -> tuple[Any, Array]:
    """The cells that are text, in Arrow and with "" for the rest; and where cells have a type."""
    typed = np.empty(0, np.intp)
    if pd.api.types.infer_dtype(column) != "string":
        is_text = np.array([isinstance(cell, str) for cell in column.tolist()], bool)
        typed = np.flatnonzero(~is_text & column.notna().to_numpy())
        column = column.astype(object).where(is_text, "")
    text = pa.array(column, pa.large_string(), from_pandas=True)
    return stripped(text.fill_null("") if text.null_count else text), typed


def all_as_text(column: Any) -> Any:
    """Every cell in Arrow text, with "" for a null. One that has a type is spelled as a label."""
    text, typed = text_and_typed(column)
    if not len(typed):
        return text
    spelled = column.astype(object).map(label_of, "ignore")
    return pa.array(spelled, pa.large_string(), from_pandas=True).fill_null("")


def distinct_text(text: Any) -> tuple[Array, Any]:
    """Each cell's number among the distinct cells of an Arrow array, and those cells."""
    encoded = pc.dictionary_encode(text)
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return np.asarray(encoded.indices), encoded.dictionary


def is_empty(text: Any) -> Array:
    return np.asarray(pc.equal(pc.binary_length(text), 0))


def is_gap(text: Any) -> Array:
    return np.asarray(pc.is_in(pc.utf8_lower(text), pa.array(GAPS, text.type)))


def matches(text: Any, pattern: str) -> Array:
    if not len(text):  # compiling a pattern takes longer than matching a short column
        return np.zeros(0, bool)
    return np.asarray(pc.match_substring_regex(text, pattern))


def stripped(text: Any) -> Any:
    """Arrow text without its outer spaces. Looking for any at all is much quicker than trimming."""
    # As signed bytes, spaces and all that is not ASCII are at most 32.
    return pc.utf8_trim_whitespace(text) if least_byte(text, np.int8) <= 32 else text


def least_byte(text: Any, dtype: type) -> int:
    """Of all cells in an Arrow array of large strings."""
    contents = (bytes_and_ends(chunk)[0] for chunk in getattr(text, "chunks", [text]))
    return min((int(each.view(dtype).min(initial=127)) for each in contents), default=127)


def bytes_and_ends(text: Any) -> tuple[Array, Array]:
    """The UTF-8 of an Arrow array of large strings. Cell i is `bytes[ends[i] : ends[i + 1]]`."""
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]], ends - ends[0]
