"""The row of totals with which a sheet may end."""

import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from nearkin.io.cells import NumberReader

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
    """The word alone could be a name, so some number must equal its column's sum.

    Of a longer table only the last block is at hand, whose sum a total must exceed.
    """
    filled = frame.iloc[-1][lambda row: row != ""]
    if not _TOTAL.fullmatch(filled.iloc[0]):
        return False
    reader = NumberReader(frame, usual_mark=".")
    for name in filled.index[1:]:
        values = reader.read(name).values
        total, above = values[-1], np.nansum(values[:-1])
        is_sum = np.isclose(total, above, rtol=0.01) if is_whole else abs(total) > abs(above)
        if total and is_sum:
            return True
    return False
