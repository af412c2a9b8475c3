"""Ids for entities, which last from one run to the next."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import logger
from nearkin.search.store.ids import refuse_ids
from nearkin.tables.frames import as_frame
from nearkin.tables.names import find_columns
from nearkin.tables.parse.labels import as_labels
from nearkin.tables.read.pairs import row_names


def entity_table(names: Any, groups: Array, confidence: Array, previous: Any = None) -> Any:
    """What `RecordMatcher.resolve` returns, for the records with these `names`."""
    before = np.full(len(names), None) if previous is None else _entities_before(names, previous)
    ids = _new_ids(names, groups, before)
    overlaps = pd.DataFrame({"old": before, "group": groups}).groupby(["old", "group"], sort=False)
    overlaps = (
        overlaps.size().sort_values(ascending=False, kind="stable").index.to_frame(index=False)
    )
    for old, group in _heirs(overlaps):
        ids[group] = old
    table = pd.DataFrame({"id": names, "entity": ids[groups], "confidence": confidence})
    if previous is None:
        return table
    overlaps["new"] = ids[overlaps["group"].to_numpy(int)]
    table.attrs = {
        "merges": _several(overlaps, "new", "old"),
        "splits": _several(overlaps, "old", "new"),
    }
    logger.info(
        f"{np.sum(before == ids[groups]):,} of {pd.notna(before).sum():,} known records keep their "
        f"entity. Merges: {len(table.attrs['merges']):,}. Splits: {len(table.attrs['splits']):,}."
    )
    return table.assign(previous=before)


def entity_columns(entities: Any) -> tuple[Any, Any]:
    """The `id` and the `entity` column of a table that `resolve` gave."""
    frame = as_frame(entities)
    if list(frame.columns[:2]) == ["entity", "records"]:
        raise ValueError("These are merged records. Give the entities, with a row for each record.")
    ids, entity = (frame[name] for name in find_columns(["id", "entity"], frame.columns))
    refuse_ids(pd.Index(ids[ids.duplicated()]), "in the entities twice")
    codes, texts = as_labels(entity)
    refuse_ids(pd.Index(ids[(np.array(texts, object) == "")[codes]]), "without an entity")
    return ids, entity


def _entities_before(names: Any, previous: Any) -> Array:
    """Each record's entity in the previous run, or None. Ids match by their text."""
    ids, entity = entity_columns(previous)
    rows = row_names(pd.Series(names)).find(ids)
    if len(rows) and rows.max() < 0:
        raise ValueError(
            f"No id of the previous entities, such as {ids.tolist()[0]!r}, names a record."
        )
    before = np.full(len(names), None)
    before[rows[rows >= 0]] = entity.to_numpy(object)[rows >= 0]
    return before


def _new_ids(names: Any, groups: Array, before: Array) -> Array:
    """A hash of each group's records and of their earlier entities.

    A counter would give the id of an entity that has gone to a new one, in some later run.
    """
    records = pd.DataFrame({"name": names.astype(str), "before": before.astype(str)})
    sums = np.zeros(groups.max() + 1, np.uint64)
    np.add.at(sums, groups, pd.util.hash_pandas_object(records, index=False).to_numpy())
    return np.array([f"E{each:016x}" for each in sums.tolist()], object)


def _heirs(overlaps: Any) -> list[tuple[Any, int]]:
    """Each old entity with the group that has most of its records, unless that is taken."""
    heirs: dict[Any, int] = {}
    named = set()
    for old, group in zip(overlaps["old"].tolist(), overlaps["group"].tolist(), strict=True):
        if old not in heirs and group not in named:
            heirs[old] = group
            named.add(group)
    return list(heirs.items())


def _several(overlaps: Any, key: str, value: str) -> dict[Any, list[Any]]:
    shared = overlaps[overlaps[key].duplicated(keep=False)]
    return {name: part.tolist() for name, part in shared.groupby(key, sort=False)[value]}
