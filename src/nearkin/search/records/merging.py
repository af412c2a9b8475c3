"""One record for each entity."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.search.records.compare.fields import field_role, field_text, naming_columns
from nearkin.search.records.entities import entity_columns
from nearkin.search.records.marks import Tables
from nearkin.search.store.ids import flat_ids, refuse_ids
from nearkin.tables.encode.column import DATE, NUMBER, VECTOR
from nearkin.tables.frames import beside
from nearkin.tables.parse.dates import read_dates
from nearkin.tables.parse.labels import distinct_text, is_empty
from nearkin.tables.parse.numbers import numbers_in


def merge_records(table: Any, entities: Any) -> Any:
    """One record for each entity, in the order of their first records.

    Each column gets the value that most of the entity's records have, ignoring missing values,
    case and spacing. Among values that are as common, it takes the longest text, the latest date or
    the first number. Nothing is averaged, since a number may be a postcode. An id or a vector is
    that of the first record.

    Parameters
    ----------
    table : DataFrame (pandas, Polars or Arrow)
    entities : DataFrame
        From `RecordMatcher.resolve`: the `entity` of each `id` in the table's index.

    Returns
    -------
    DataFrame
        The `entity`, the number of its `records`, and the table's columns.

    Examples
    --------
    >>> table = pd.DataFrame({"name": ["A Berg", "Ann Berg", "Bo"], "town": ["Oslo", None, "Rome"]})
    >>> merge_records(table, pd.DataFrame({"id": [0, 1, 2], "entity": ["x", "x", "y"]}))
      entity  records      name  town
    0      x        2  Ann Berg  Oslo
    1      y        1        Bo  Rome
    """
    tables, (ids, entity) = Tables.of(table), entity_columns(entities)
    frame, rows = tables.frames[0], flat_ids(ids).get_indexer(tables.names[0])
    refuse_ids(tables.names[0][rows < 0], "in the table's index, and not among the entities")
    groups, names = pd.factorize(entity.iloc[rows])
    first = np.unique(groups, return_index=True)[1]
    id_columns = {name for part in naming_columns(frame, []) for name in part}
    cells = {
        name: frame[name].array.take(first if name in id_columns else _best(frame, name, groups))
        for name in frame.columns
    }
    head = pd.DataFrame({"entity": names, "records": np.bincount(groups)})
    return beside(head, pd.DataFrame(cells))


def _best(frame: Any, name: str, groups: Array) -> Array:
    """For each group, the row whose cell it takes."""
    if (role := field_role(frame, name)) == VECTOR:
        return np.asarray(np.unique(groups, return_index=True)[1])
    text = field_text(frame[name])
    plain = pc.replace_substring_regex(pc.utf8_lower(text), r"[\s\pZ]+", "")
    keys, rank = distinct_text(plain)[0], np.asarray(pc.utf8_length(plain), float)
    if role in (NUMBER, DATE):
        values = (
            numbers_in(frame, name).values
            if role == NUMBER
            else read_dates(frame[name], frame.attrs.get("date_order")).values
        )
        # A value has one key in any spelling. A long number keeps its text, which a float rounds.
        is_read = abs(values) < 2.0**53
        keys = np.where(is_read, len(keys) + pd.factorize(values)[0], keys)
        rank = np.where(is_read, values * (role == DATE), -np.inf)
    alike = pd.factorize(groups.astype(np.int64) * 2 * len(keys) + keys)[0]
    votes = np.bincount(alike)[alike] * ~is_empty(text)
    order = np.lexsort((-rank, -votes, groups))
    return np.asarray(order[np.unique(groups[order], return_index=True)[1]])
