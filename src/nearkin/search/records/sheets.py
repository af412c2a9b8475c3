"""The sheet on which a person marks pairs, and the checks that keep those marks safe."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.search.records.compare.fields import field_text
from nearkin.search.records.marks import Marks, Tables
from nearkin.tables.frames import beside
from nearkin.tables.names import loose
from nearkin.tables.parse.labels import label_of, whole_number
from nearkin.tables.read.source import TableFile, given_table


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


def require_marks_kept(output: Path, answer: Any, pairs: Path | None) -> None:
    """Refuse to write the `answer` over a sheet with marks that would then stand nowhere."""
    if lost := _marks_in_file(output) - _marked_pairs(answer):
        if pairs:
            lost -= _marks_in_file(pairs)
        if lost:
            raise ValueError(f"{output} holds marked pairs. Write to another file, or delete it.")


def _marks_in_file(path: Path) -> set[frozenset[str]]:
    try:
        return _marked_pairs(given_table(path, TableFile.whole)) if path.is_file() else set()
    except ValueError:  # no table, so no marks
        return set()


def _marked_pairs(sheet: Any) -> set[frozenset[str]]:
    """The ids of each marked pair, without the leading zeros that a spreadsheet drops."""
    if not {"first", "second", "same"} <= set(sheet.columns):
        return set()
    rows = sheet[["first", "second", "same"]].map(label_of).to_numpy()
    return {frozenset(whole_number(name) or name for name in row[:2]) for row in rows if row[2]}
