"""A list of numbers in each cell, typed or written as "[0.1, 0.2]"."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.runtime.memory import require_memory
from nearkin.tables.parse.labels import is_gap, matches, text_and_typed

NESTED_TYPES = (list, tuple, np.ndarray, dict, set)


def looks_like_vectors(text: Any) -> Array:
    return matches(text, r"^\[[-+\d\s.,eE]*\]$")


def read_vectors(column: Any, length: int | None = None) -> Array:
    """An (n, length) matrix, with NaN for a missing or empty list. All must be of one length."""
    text, typed = text_and_typed(column)
    written = np.flatnonzero(~is_gap(text))
    try:
        inner = pc.utf8_trim(pc.replace_substring(text.take(written), ",", " "), "[] \n\r\t")
        written, inner = written[has_any := matches(inner, ".")], inner.filter(pa.array(has_any))
        parsed = pc.utf8_split_whitespace(inner).cast(pa.list_(pa.float64()))
        lists = [*parsed.to_numpy(zero_copy_only=False), *map(_numbers, column.iloc[typed])]
    except (TypeError, ValueError):
        raise ValueError(f"Column {column.name!r} must hold lists of numbers.") from None
    cells = {row: v for row, v in zip([*written, *typed], lists, strict=True) if len(v)}
    length = length or max(map(len, cells.values()), default=0)
    require_memory(len(column) * length, f"Column {column.name!r}", "Use fewer rows.")
    vectors = np.full((len(column), length), np.nan)
    for row, vector in cells.items():
        if len(vector) != length or np.isinf(vector).any():
            raise ValueError(
                f"Row {column.index[row]}, column {column.name!r}: expected a list of {length} "
                f"finite numbers; got {len(vector)}, from {vector.min():g} to {vector.max():g}."
            )
        vectors[row] = vector
    return vectors


def _numbers(cell: Any) -> Array:
    vector = np.asarray(cell)
    if vector.ndim != 1 or vector.dtype.kind not in "biuf":
        vector = np.array([np.nan if item is None else item + 0 for item in cell], float)
    return vector.reshape(len(cell)).astype(float)
