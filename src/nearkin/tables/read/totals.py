"""The row of totals with which a sheet may end."""

import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.tables.cells import NumberReader

_TOTAL = re.compile(
    r"(grand )?(total[es]?|totaal|sum|summe|somme|suma|gesamt(summe|ergebnis)?)\s*:?", re.IGNORECASE
)


def without_total(frames: Iterable[Any]) -> Iterator[Any]:
    """Blocks of text cells, less a last row that adds up the others."""
    blocks = filter(len, frames)
    if (last := next(blocks, None)) is None:
        return
    is_whole = True
    for frame in blocks:
        yield last
        last, is_whole = frame, False
    if _ends_in_total(last, is_whole):
        warnings.warn(f"Row {last.index[-1]} holds totals, and is skipped.", stacklevel=2)
        last = last.iloc[:-1]
    yield last


def _ends_in_total(frame: Any, is_whole: bool) -> bool:
    """The word alone could be a name, so most of the row's numbers must be sums."""
    filled = frame.iloc[-1][lambda row: row != ""]
    if not _TOTAL.fullmatch(filled.iloc[0]):
        return False
    reader = NumberReader(frame, usual_mark=".")
    columns = [reader.read(name).values for name in filled.index[1:]]
    verdicts = [_is_sum(c[-1], c[:-1], is_whole) for c in columns if np.isfinite(c[-1])]
    return 2 * sum(verdicts) > len(verdicts)


def _is_sum(total: float, above: Array, is_whole: bool) -> bool:
    """Of a longer table only the last block is at hand, and a sum stands out from its values."""
    if is_whole:
        return bool(np.isclose(total, np.nansum(above), rtol=0.01))
    return bool(abs(total) > np.nanmax(abs(above), initial=0))
