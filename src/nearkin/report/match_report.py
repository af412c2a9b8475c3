"""The report on matched records."""

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.report.figures import bars, probability_histogram
from nearkin.report.page import Section
from nearkin.search.records.marks import Tables
from nearkin.search.records.resolving import Resolution
from nearkin.tables.names import loose

_ENTITIES, _RECORDS, _COLUMNS = 5, 4, 6


def match_sections(tables: Tables, found: Resolution, weights: dict[str, float]) -> list[Section]:
    sections = [
        Section(
            "The pairs' probabilities",
            "Of the unmarked pairs that were compared. The fewer lie in the middle, the surer the "
            "model is. The counts are on a logarithmic scale.",
            probability_histogram(found.chances[found.n_marked :]),
        ),
        Section(
            "Which columns count",
            "Each column's share of the distance that finds the candidates.",
            bars(
                [*weights, "(the whole record)"],
                np.r_[[*weights.values()], 1 - sum(weights.values())],
            ),
        ),
    ]
    if tables.n_left is not None:
        return sections
    sizes = np.bincount(found.groups)
    lowest = np.ones(len(sizes))
    np.minimum.at(lowest, found.groups, found.confidence)
    several, shown = np.flatnonzero(sizes > 1), sorted(weights, key=lambda name: -weights[name])
    for title, order in ("The largest entities", -sizes), ("The least sure entities", lowest):
        if len(chosen := several[np.argsort(order[several], kind="stable")[:_ENTITIES]]):
            sections.append(_entities(title, chosen, tables, found, shown[:_COLUMNS]))
    return sections


def _entities(
    title: str, chosen: Array, tables: Tables, found: Resolution, compared: list[str]
) -> Section:
    frame, rows = tables.frames[0], []
    columns = [name for name in frame.columns if loose(name) in map(loose, compared)]
    for group in chosen:
        members = np.flatnonzero(found.groups == group)
        members = members[np.argsort(-found.confidence[members], kind="stable")]
        shown = members if len(members) <= _RECORDS else np.r_[members[0], members[1 - _RECORDS :]]
        for row in shown:
            size = f"{len(members):,}" if row == shown[0] else ""
            cells = ["" if pd.isna(cell) else str(cell) for cell in frame[columns].iloc[row]]
            rows.append([size, tables.names[0][row], f"{found.confidence[row]:.2f}", *cells])
    text = "Each entity's surest record, and then its least sure ones."
    return Section(title, text, None, ["records", "id", "confidence", *columns], rows)
