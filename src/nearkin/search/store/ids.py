"""The ids by which users name rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nearkin.inputs.validation import count_rows
from nearkin.tables.frames import as_frame, is_table
from nearkin.tables.names import find_columns, listed


def flat_ids(ids: Any) -> Any:
    """One id, a sequence or a matrix of them, as a flat Index."""
    if isinstance(ids, pd.MultiIndex):
        raise ValueError("An id is one number or text. Give ids in place of an index of tuples.")
    if not isinstance(ids, pd.Index | pd.Series | range):
        is_typed = hasattr(ids, "__array__")  # of a list, NumPy would make 1 and "a" both text
        ids = list(ids) if np.iterable(ids) and not (is_typed or isinstance(ids, str)) else ids
        ids = np.ravel(ids) if is_typed else np.array(ids, object).ravel().tolist()
    index = pd.Index(ids, copy=True, tupleize_cols=False).rename(None)
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index))
    if index.hasnans:
        raise ValueError(f"The id at position {index.isna().argmax()} is missing.")
    return index


def id_column_in(X: Any, ids: Any) -> str | None:
    """The column of a table that `ids` names, or that it is."""
    if not is_table(X) or ids is None:
        return None
    frame = as_frame(X)
    if isinstance(ids, str) or (np.isscalar(ids) and len(frame) > 1):
        return find_columns([str(ids)], frame.columns)[0]
    name = str(getattr(ids, "name", None))
    return name if name in frame and list(frame[name]) == list(ids) else None


def ids_of_rows(X: Any, ids: Any) -> Any:
    """A different id for each row: as given, from a column, from the index, or its position."""
    n = count_rows(X)
    if ids is None:
        ids = X.index if isinstance(X, pd.DataFrame) else range(n)
    elif (column := id_column_in(X, ids)) is not None:
        ids = as_frame(X)[column]
    if len(ids := flat_ids(ids)) != n:
        raise ValueError(f"There are {n:,} rows and {len(ids):,} ids.")
    return require_distinct(ids)


def joined_ids(parts: Sequence[Any]) -> Any:
    """Ids of several types stay as they were given, where pandas would round some to floats."""
    if len({part.dtype for part in parts}) != 1:
        return pd.Index(
            [each for part in parts for each in part], dtype=object, tupleize_cols=False
        )
    return parts[0].append(list(parts[1:]))


def require_distinct(ids: Any) -> Any:
    refuse_ids(ids[ids.duplicated()], "given twice")
    return ids


def refuse_ids(ids: Any, fault: str) -> None:
    """Raise an error that names these ids, if there are any."""
    if names := ids.unique().tolist():
        subject = "id {} is" if len(names) == 1 else "ids {} are"
        raise ValueError(f"The {subject.format(listed(names, 5))} {fault}.")
