"""`nearkin search`."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from nearkin.cli.shared.console import print_measures
from nearkin.cli.shared.models import SavedModel
from nearkin.cli.shared.notes import note
from nearkin.cli.shared.options import Searching, Source, check_outputs
from nearkin.persistence.model_file import is_model_file, save
from nearkin.runtime.progress import show_progress
from nearkin.search.text.files import (
    NamedQueries,
    find_id_column,
    read_clicks,
    read_documents,
    read_queries,
)
from nearkin.search.text.index import SearchIndex
from nearkin.tables.frames import beside
from nearkin.tables.names import listed
from nearkin.tables.write import write_csv

_DECIMALS = 4
_END = r"(\d{4}-\d\d-\d\d|-?\d+(?:\.\d+)?)?"
_RANGE = re.compile(rf"{_END}\.\.{_END}")
_FILE_NAME = re.compile(r"\S+\.(csv|tsv|txt|gz|json|jsonl|parquet|xlsx?)", re.IGNORECASE)


def run(
    source: Source,
    queries: str | None,
    clicks: Path | None,
    options: Searching,
    evaluate: bool,
    output: Path | None,
    saved: Path | None,
) -> None:
    where = _conditions(options.where or [])
    file = None if queries is None else _as_file(queries)
    is_saved = is_model_file(source.file)
    check_outputs([source.file, file, clicks], [output])
    check_outputs([None if is_saved else source.file, file, clicks, output], [saved])
    asked = None if queries is None else NamedQueries([queries], pd.Series([1], name="row"))
    if file is not None:
        asked = read_queries(file, source.encoding)
    with show_progress():
        index = _loaded(source.file, options) if is_saved else _built(source, options)
        if clicks is not None:
            index.learn(
                *read_clicks(clicks, index.ids_.rename(index.id_column_), asked, source.encoding)
            )
        if evaluate and index.clicks_ is None:
            raise ValueError("--evaluate needs --clicks, to know the right answers.")
        measures = index.evaluate() if evaluate else None
        hits = None
        if asked is not None and (output or not evaluate):
            hits = index.query(asked.texts, options.k, where, why=options.why)
    if hits is not None and asked is not None:
        hits = _table(
            index, asked, hits[hits["probability"] >= options.min_probability], options.show
        )
    if saved is not None:  # first, in case a pipe is closed
        save(index, saved)
        note(f"Saved {saved}. It holds the documents and the words of past queries.")
    if measures is not None:
        print_measures(measures)
    if hits is not None:
        write_csv([hits], output)
        if not len(hits):
            note("No hit is left. Values in --where must be equal in case too.")


def _as_file(queries: str) -> Path | None:
    """The file that this names, or is meant to name. Anything else is the text of a query."""
    path = Path(queries)
    is_there = os.path.exists(path) and not path.is_dir()  # noqa: PTH110  (a long text is no error)
    return path if is_there or queries == "-" or _FILE_NAME.fullmatch(queries) else None


def _conditions(texts: list[str]) -> dict[str, Any]:
    """Several values for one column are alternatives, and LOW..HIGH is a range."""
    values: dict[str, list[str]] = {}
    for text in texts:
        name, sign, value = text.partition("=")
        if not (sign and name.strip()):
            raise ValueError(f"--where takes COLUMN=VALUE, such as brand=Sony; got {text!r}.")
        values.setdefault(name.strip(), []).append(value.strip())
    return {name: _condition(own) for name, own in values.items()}


def _condition(values: list[str]) -> Any:
    ranges = [match for match in map(_RANGE.fullmatch, values) if match and any(match.groups())]
    if not ranges:
        return values
    if len(values) > 1:
        raise ValueError(f"The range {ranges[0][0]} must be the only --where of its column.")
    ends = (end if end is None or "-" in end[1:] else float(end) for end in ranges[0].groups())
    return slice(*ends)


def _loaded(path: Path, options: Searching) -> SearchIndex:
    if options.id or options.texts:
        raise ValueError("--id and --text are for new documents, and not for a saved index.")
    saved = SavedModel(path, options.text_model)
    saved.require(isinstance(saved.whole, SearchIndex), "search text")
    index: SearchIndex = saved.whole
    return index


def _built(source: Source, options: Searching) -> SearchIndex:
    documents = read_documents(source.file, **source.options)
    texts = options.texts or (["text"] if source.file.is_dir() and "folder" in documents else None)
    index = SearchIndex(options.text_model, texts=texts)
    index.fit(documents, options.id or find_id_column(documents))
    names = repr(index.id_column_) if index.id_column_ else "their row in the file"
    note(f"{len(documents):,} documents, named by {names}. Searching {listed(index.texts_)}.")
    return index


def _table(index: SearchIndex, asked: NamedQueries, hits: Any, show: list[str] | None) -> Any:
    about = pd.DataFrame({asked.names.name: list(asked.names), "query": list(asked.texts)})
    found = hits.drop(columns="row").round(dict.fromkeys(hits.loc[:, "score":], _DECIMALS))
    found = beside(about.iloc[hits["row"]], found)
    shown = index.documents(hits["id"], show or []).rename(
        columns=lambda name: f"document_{name}" if name in found else name
    )
    return beside(found, shown)
