"""Rows of totals or means at the end of a table, which are not records."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import warn
from nearkin.tables.parse.numbers import NumberReader

_SUMMARY = re.compile(
    r"(grand )?(total[es]?|totaal|sum|summe|somme|suma|gesamt\w*|average|avg|mean|mittelwert)\b",
    re.IGNORECASE,
)
_MOST_SUMMARIES = 3


def without_totals(frames: Iterable[Any]) -> Iterator[Any]:
    """Blocks whose empty cells are "", less those rows."""
    blocks = filter(len, frames)
    if (last := next(blocks, None)) is None:
        return
    is_whole = True
    for frame in blocks:
        yield last
        last, is_whole = frame, False
    count = _count_summaries(last, is_whole)
    for number in last.index[len(last) - count :]:
        warn(f"Row {number} holds totals, and is skipped.")
    yield last.iloc[:-count] if count else last


def _count_summaries(frame: Any, is_whole: bool) -> int:
    """The word alone could be a name, so most of a row's numbers must be sums or means."""
    most = 0
    while most < min(_MOST_SUMMARIES, len(frame) - is_whole) and _SUMMARY.match(
        _first_cell(frame, -1 - most)
    ):
        most += 1
    if not most:
        return 0
    columns = [n.values for n in NumberReader(frame, usual_mark=".").read(frame.columns).values()]

    def sums_up(row: int, count: int) -> bool:
        is_mean = _first_cell(frame, row)[0] in "aAmM"
        verdicts = [
            _is_sum(c[row], c[:-count], is_mean, is_whole) for c in columns if np.isfinite(c[row])
        ]
        return 2 * sum(verdicts) > len(verdicts)

    counts = range(most, 0, -1)
    return next((n for n in counts if all(sums_up(row, n) for row in range(-n, 0))), 0)


def _first_cell(frame: Any, row: int) -> str:
    return next(filter(None, (str(frame.iat[row, i]) for i in range(frame.shape[1]))), "")


def _is_sum(value: float, above: Array, is_mean: bool, is_whole: bool) -> bool:
    """Of a longer table only the last block is at hand, and a sum stands out from its values."""
    above = above[np.isfinite(above)]
    if is_whole:
        return bool(np.isclose(value * (len(above) if is_mean else 1), above.sum(), rtol=0.01))
    return bool(abs(value) > abs(above).max(initial=0)) != is_mean
