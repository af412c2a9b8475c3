"""The pairs that are most worth marking, laid out for a person to mark."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from nearkin.numerics.arrays import Array, turns
from nearkin.search.records.candidates import pairs_besides, pairs_over_ranks, plain_importance
from nearkin.search.records.compare.comparisons import Records
from nearkin.search.records.compare.fields import field_text
from nearkin.search.records.marks import Marks, Tables
from nearkin.search.records.resolving import Resolution
from nearkin.tables.frames import beside
from nearkin.tables.names import loose

# Far below a half, since a model that has seen only plain matches gives hard ones a low chance.
_DOUBTFUL = 0.001


def first_suggestions(records: Records, marks: Marks, n_left: int | None, count: int) -> Array:
    """Near and far neighbours under the plain distance, from the plainly alike to the unlike."""
    importance = plain_importance(records.tokens.n_columns)
    pairs = pairs_over_ranks(records, importance, n_left, np.random.default_rng(0))
    pairs = pairs_besides(pairs, marks.pairs)
    likeness = records.scores(pairs, lambda compared: records.cosines(compared) @ importance)
    return np.asarray(pairs[_spread_over(likeness, pairs, count)])


def next_suggestions(found: Resolution, count: int) -> Array:
    """Unmarked pairs, evenly over the chances that leave doubt, or else those that leave most."""
    pairs, chances = found.pairs[found.n_marked :], found.chances[found.n_marked :]
    doubts = np.minimum(chances, 1 - chances)
    top = np.argsort(-doubts, kind="stable")[: max((doubts > _DOUBTFUL).sum(), 2 * count)]
    log_odds = special.logit(chances[top].clip(1e-9, 1 - 1e-9))
    return np.asarray(pairs[top[_spread_over(log_odds, pairs[top], count)]])


def _spread_over(values: Array, pairs: Array, count: int) -> Array:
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


def require_same_records(sheet: Any, frame: Any, rows: Array, side: int) -> None:
    """Refuse a sheet of marks whose cells are not those of the `rows` that it names by number.

    A spreadsheet respells numbers and dates, and a user may mend a cell. So a record has moved only
    if most of its cells with letters differ or, in a sheet without any, most of its numbers.
    """
    words, numbers = np.zeros((2, 2, len(rows)))  # counts of differing and of filled cells
    in_sheet = {loose(name): name for name in sheet.columns}
    for name in frame.columns:
        if (own := in_sheet.get(loose(f"{name}_{side}"))) is not None:
            then, now = _plain(sheet[own]), _plain(frame[name].iloc[rows])
            has_letters = then.str.contains(r"[^\d.-]") & now.str.contains(r"[^\d.-]")
            words += [has_letters & (then != now), has_letters]
            then, now = (pd.to_numeric(each, errors="coerce").astype(float) for each in (then, now))
            is_number = then.notna() & now.notna()
            numbers += [is_number & ~np.isclose(then, now, rtol=1e-4), is_number]
    differ, filled = words if words[1].any() else numbers
    for row in rows[2 * differ > filled][:1]:
        raise ValueError(
            f"The table has changed since its pairs were marked: record {row + 1} no longer has "
            "the cells that the marks show. Restore its rows' order, and give it an id column."
        )


def _plain(cells: Any) -> Any:
    text = pd.Series(field_text(cells).to_pylist(), dtype=object)
    return text.str.casefold().str.replace(r"[^\w.-]", "", regex=True)
