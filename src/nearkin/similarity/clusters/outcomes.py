"""Columns such as churn or revenue, which are shown for each cluster and not clustered on."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.tables.encode.categories import truths_in
from nearkin.tables.encode.cells import Cells
from nearkin.tables.encode.column import BOOLEAN, CATEGORY, NUMBER
from nearkin.tables.encode.roles import examine, role_of_type

_PROFILED_VALUES = 5
_MOSTLY_KNOWN = 0.9


def outcomes(frame: Any) -> Any:
    """Columns whose means describe a cluster: amounts, and indicators of the commonest values.

    A column of two values needs only one indicator: that of yes, or else of the rarer value.
    """
    found: dict[str, Array] = {}
    cells = Cells(frame, None, None)
    for name in frame.columns:
        role = role_of_type(frame[name])
        if (column := examine(name, cells, role, keep=True)).role == NUMBER:
            found[name] = cells.numbers(name, column.unit, column.gap_words).values
            continue
        if column.role not in (BOOLEAN, CATEGORY):
            raise ValueError(
                f"Column {name!r} cannot be profiled: it holds no amounts or categories."
            )
        codes, texts = labels = cells.labels(name)
        known = np.where(np.array([text != "" for text in texts])[codes], 1, np.nan)
        if column.role == BOOLEAN:
            found[name] = truths_in(texts)[codes]
            continue
        order = [i for i in np.argsort(-labels.counts(), kind="stable") if texts[i]]
        for i in order[1:] if len(order) == 2 else order[:_PROFILED_VALUES]:
            found[f"{name}: {texts[i]}"] = (codes == i) * known
    return pd.DataFrame(found, pd.RangeIndex(len(frame)))


def outcome_texts(values: Any, labels: Array) -> Any:
    """The means of some `outcomes` as text, for each cluster and in a last row for all.

    Where many cells are missing, the text says how many the mean rests on.
    """
    groups = {**values.groupby(labels).indices, "all": np.arange(len(values))}
    texts = {}
    for name, cells in values.items():
        is_share = cells.dropna().isin([0, 1]).all()
        title = f"mean {name}" if not is_share else name if ": " in name else f"{name}: yes"
        texts[title] = [_mean_text(cells.iloc[rows], is_share) for rows in groups.values()]
    return pd.DataFrame(texts, list(groups))


def _mean_text(cells: Any, is_share: bool) -> str:
    if not (count := cells.count()):
        return "unknown"
    mean = cells.mean()
    text = format(mean, ".0%" if is_share else ",.0f" if abs(mean) >= 1000 else ".3g")
    return text + f" of {count:,} known" * bool(count < _MOSTLY_KNOWN * len(cells))
