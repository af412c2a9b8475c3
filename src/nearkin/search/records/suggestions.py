"""The pairs that are most worth marking, laid out for a person to mark."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array, turns
from nearkin.search.records.marks import Marks, Tables
from nearkin.tables.frames import beside
from nearkin.tables.names import loose


def spread_over(values: Array, pairs: Array, count: int) -> Array:
    """The numbers of pairs whose values lie about evenly over their range, from the highest.

    Pairs of records that are taken already come last, since they would teach less.
    """
    if len(values) <= count:
        return np.argsort(-values, kind="stable")
    bands = np.digitize(values, np.linspace(values.min(), values.max(), count // 4 + 2)[1:-1])
    order = np.random.default_rng(0).permutation(len(values))
    order = order[np.argsort(bands[order], kind="stable")]
    queue = order[np.lexsort((-bands[order], turns(bands[order])))][: 20 * count]
    is_repeat = pd.Series(pairs[queue].ravel()).duplicated().to_numpy().reshape(-1, 2).any(axis=1)
    chosen = queue[np.argsort(is_repeat, kind="stable")[:count]]
    return np.asarray(chosen[np.argsort(-values[chosen], kind="stable")])


def sheet_to_mark(tables: Tables, new: Array, marks: Marks, columns: list[str]) -> Any:
    """New pairs with an empty `same`, and then the marked ones, each with both records' cells."""
    pairs, cells = np.vstack([new, marks.pairs]), {}
    sides = list(zip((tables.frames[0], tables.frames[-1]), tables.rows(pairs), strict=True))
    order = [loose(name) for frame in tables.frames for name in frame.columns]
    for column in sorted(columns, key=lambda name: order.index(loose(name))):
        for number, (frame, rows) in enumerate(sides, 1):
            for name in (name for name in frame.columns if loose(name) == loose(column)):
                cells[f"{column}_{number}"] = frame[name].array.take(rows)
    same = [""] * len(new) + np.where(marks.same, "yes", "no").tolist()
    return beside(tables.named(pairs).assign(same=same), pd.DataFrame(cells))
