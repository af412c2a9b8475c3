"""JSON Lines, a JSON list of records, and the layouts of pandas' `DataFrame.to_json`.

pandas' reader turns long whole numbers beside a missing value into floats, and Arrow's refuses a
field that has two types, so the standard library parses the text.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from nearkin.tables.frames import with_types
from nearkin.tables.limits import MOST_COLUMNS, require_within
from nearkin.tables.names import column_names
from nearkin.tables.read.text_file import TextFile

_SAVED_INDEX = "Unnamed: 0"  # as in a CSV file, so that the column is taken for an id


def json_frames(file: TextFile) -> Iterator[Any]:
    """The whole table."""
    with file.open_text() as stream:
        text = stream.read().strip()
        document, end = json.JSONDecoder().raw_decode(text)
        if end == len(text):
            frame = _from_document(document)
        else:
            stream.seek(0)
            lines = enumerate(stream, 1)
            frame = _from_records([_record(n, line) for n, line in lines if line.strip()])
    yield with_types(frame)


def _record(number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {number} is not one whole record ({error.msg}).") from None


def _from_document(document: Any) -> Any:
    """The table in a file that holds one JSON value. The layouts are pandas' `orient` values."""
    if isinstance(document, list):
        return _from_records(document)
    if isinstance(document.get("data"), list):
        if document.keys() == {"schema", "data"}:
            return _from_records(document["data"])
        if document.keys() - {"index"} == {"columns", "data"}:
            return _from_split(document)
    inner = list(document.values())
    if all(isinstance(each, dict) and each and each.keys() == inner[0].keys() for each in inner):
        return _from_nested(document)
    return _from_records([document])


def _from_records(records: list[Any]) -> Any:
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("each record must be an object.")
    require_within(len(set().union(*records)), MOST_COLUMNS, "columns")
    return pd.DataFrame(records, dtype=object)


def _from_split(document: dict[str, Any]) -> Any:
    """Read {"columns": [names], "index": [labels], "data": [rows]}."""
    names, rows, labels = document["columns"], document["data"], document.get("index", [])
    if not all(isinstance(each, list) for each in (names, labels, *rows)):
        raise ValueError('"columns", "index" and each row of "data" must be lists.')
    require_within(len(names), MOST_COLUMNS, "columns")
    frame = pd.DataFrame(rows, columns=column_names(names), dtype=object)
    return _with_index(frame, labels)


def _from_nested(document: dict[str, dict[str, Any]]) -> Any:
    """Read {column: {row: value}}, which is pandas' default, or {row: {column: value}}.

    The outer keys are rows if only they are whole numbers, or if only that reading gives each
    column one type.
    """
    outer, inner = list(document), list(next(iter(document.values())))
    by_outer = [[each[key] for key in inner] for each in document.values()]
    by_inner = list(zip(*by_outer, strict=True))
    is_outer_numbered, is_inner_numbered = (all(map(str.isdecimal, k)) for k in (outer, inner))
    is_by_row = not is_inner_numbered and (
        (is_outer_numbered and outer[0] == "0")
        or (_have_one_type(by_inner) and not _have_one_type(by_outer))
    )
    rows, labels, names = (by_outer, outer, inner) if is_by_row else (by_inner, inner, outer)
    require_within(len(names), MOST_COLUMNS, "columns")
    return _with_index(pd.DataFrame(rows, columns=names, dtype=object), labels)


def _have_one_type(columns: Iterable[Iterable[Any]]) -> bool:
    return all(len(set(map(type, column)) - {type(None)}) <= 1 for column in columns)


def _with_index(frame: Any, labels: list[Any]) -> Any:
    """Keep the rows' labels as the first column, unless they only count the rows from 0."""
    if any(str(label) != str(i) for i, label in enumerate(labels)):
        frame.insert(0, _SAVED_INDEX, labels)
    return frame
