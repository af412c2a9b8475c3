"""Documents, queries and clicks, from files as users keep them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import logger, warn
from nearkin.runtime.progress import track
from nearkin.search.text.texts import TEXT_COLUMN, text_columns
from nearkin.tables.encode.categories import TRUTHS
from nearkin.tables.encode.ids import named_id
from nearkin.tables.names import listed, loose
from nearkin.tables.parse.labels import all_as_text, label_of, matches
from nearkin.tables.parse.numbers import NumberReader
from nearkin.tables.read.pairs import Vocabulary, row_names
from nearkin.tables.read.source import in_file, open_table
from nearkin.tables.read.table import read_table
from nearkin.tables.read.text_file import TextFile

TEXT_SUFFIXES = ".txt", ".md", ".markdown", ".rst"

_QUERY_WORDS = {
    "query",
    "queries",
    "q",
    "search",
    "question",
    "keyword",
    "keywords",
    "term",
    "text",
}
_COUNT_WORDS = {
    "click",
    "clicks",
    "clicked",
    "count",
    "score",
    "relevance",
    "relevant",
    "grade",
    "label",
}


class NamedQueries(NamedTuple):
    """Their texts, and a Series that names them."""

    texts: Any
    names: Any


class Clicks(NamedTuple):
    """The arguments of `SearchIndex.learn`."""

    queries: Any
    ids: Any
    counts: Array


def read_documents(path: Path, **options: Any) -> Any:
    """A table or, from a folder of text files, each one's `id` (its path), `folder` and `text`."""
    inside = sorted(path.rglob("*")) if path.is_dir() else []
    names = [
        name for file in inside if file.is_file() and _is_shown(name := file.relative_to(path))
    ]
    if not path.is_dir() or (
        names and all(name.suffix == ".parquet" or name.name[0] == "_" for name in names)
    ):
        return read_table(path, **options)
    texts = [name for name in names if name.suffix.lower() in TEXT_SUFFIXES]
    if not texts:
        raise ValueError(f"{path} has no file that ends in {listed(TEXT_SUFFIXES)}.")
    if others := [name.as_posix() for name in names if name.suffix.lower() not in TEXT_SUFFIXES]:
        warn(
            f"Only files that end in {listed(TEXT_SUFFIXES)} are read, and not {listed(others, 3)}."
        )
    cells = [
        (name.as_posix(), name.parent.as_posix(), _read_text(path / name, options.get("encoding")))
        for name in track(texts, "Reading")
    ]
    return pd.DataFrame(cells, columns=["id", "folder", TEXT_COLUMN])


def find_id_column(frame: Any) -> str | None:
    """The first column that is named as an id, and has another value in each row."""
    for name, cells in frame.items() if frame.shape[1] > 1 else ():
        is_named = named_id(name, len(frame), len(frame), True) or loose(name) in ("sku", "url")
        if is_named and not name.startswith("Unnamed: ") and cells.is_unique:
            return str(name)
    return None


def read_queries(path: Path, encoding: str | None) -> NamedQueries:
    """A table with a column of queries, or a .txt file with one on each line."""
    if path.suffix.lower() == ".txt":
        lines = pd.Series(_read_text(path, encoding).splitlines(), dtype=object)
        lines = lines[lines.str.strip() != ""]
        return NamedQueries(lines, pd.Series(lines.index + 1, name="row"))
    with in_file(path):
        frame = read_table(path, encoding=encoding)
        id_column = find_id_column(frame)
        names = pd.Series(frame.index, name="row") if id_column is None else frame[id_column]
        return NamedQueries(frame[_query_column(frame.drop(columns=id_column or []))], names)


def read_clicks(path: Path, ids: Any, queries: NamedQueries | None, encoding: str | None) -> Clicks:
    """A table of a query, a document's id and perhaps a count. `queries` explains query ids."""
    documents, id_column = row_names(pd.Series(ids).rename(None)), ids.name
    with in_file(path), open_table(path, encoding=encoding) as file:
        frame = file.whole(
            is_data=lambda cells: len(cells) > 1 and documents.find(cells).max() >= 0
        )
        frame = frame[[name for name in frame.columns if not name.startswith("Unnamed: ")]]
        document_column = _document_column(frame, documents, id_column)
        rest = frame.drop(columns=document_column)
        count_column = next((name for name, own in rest.items() if _holds_counts(name, own)), None)
        rest = rest.drop(columns=count_column or [])
        if queries is not None and (key := _column_of_names(rest, queries)) is not None:
            column, texts = key, queries.texts.iloc[row_names(queries.names).require(rest[key])]
        else:
            texts = rest[column := _query_column(rest)]
        counts = np.ones(len(frame)) if count_column is None else _counts(frame, count_column)
    found = documents.find(cells := frame[document_column])
    unknown = cells[(found < 0) & (cells.map(label_of, "ignore").fillna("") != "").to_numpy()]
    if len(unknown):
        some = listed(unknown.unique().tolist(), 3)
        warn(f"{len(unknown):,} clicks are skipped, since the index has no document {some}.")
    kept = np.flatnonzero((found >= 0) & (counts > 0))
    counted = f", counted by {count_column!r}" if count_column else ""
    logger.info(f"{len(kept):,} clicks from {column!r} on {document_column!r}{counted}.")
    if unused := [name for name in rest if name != column]:
        logger.info(f"The log's other columns are not used: {listed(unused)}.")
    return Clicks(texts.iloc[kept], ids.take(found[kept]).rename(None), counts[kept])


def _is_shown(name: Path) -> bool:
    return not any(part.startswith(".") for part in name.parts)


def _read_text(path: Path, encoding: str | None) -> str:
    with in_file(path), TextFile(path, encoding).open_text() as text:
        return text.read()


def _has_word(name: str, words: set[str]) -> bool:
    return not words.isdisjoint(loose(name).split())


def _query_column(frame: Any) -> str:
    """The only column of words, or the only one of those that is named as queries are."""
    others = frame[[name for name in frame if not _has_word(name, {"id"})]]
    if not others.shape[1]:
        raise ValueError("No column holds the text of queries. For their ids, name their file too.")
    texts = text_columns(others, None)
    found = [name for name in texts if _has_word(name, _QUERY_WORDS)] or texts
    found = [name for name in found if loose(name) == "query"] or found
    if len(found) > 1:
        raise ValueError(
            f"Any of {listed(found)} could hold the queries. Name that column 'query'."
        )
    return found[0]


def _document_column(frame: Any, documents: Vocabulary, id_column: str | None) -> str:
    """Small whole numbers, such as ranks, can pass for ids, so names settle a tie."""

    def share(name: str) -> float:
        filled = frame[name][frame[name].map(label_of, "ignore").fillna("") != ""]
        return float(np.mean(documents.find(filled) >= 0)) if len(filled) else 0.0

    others = _QUERY_WORDS | {"qid", "user", "session", "rank", "position"}
    shares = {name: share(name) for name in frame if not _has_word(name, others)}
    found = [name for name, own in shares.items() if 2 * own > max(shares.values())]
    for words in (set(loose(id_column or "").split()) - {"id"}, {"id", "doc", "document"}):
        found = [name for name in found if _has_word(name, words)] or found
    found = [name for name in found if not _has_word(name, _COUNT_WORDS)] or found
    if not found:
        example = listed(documents.texts[:1].tolist())
        raise ValueError(f"No column holds ids of the documents, such as {example}.")
    if len(found) > 1:
        raise ValueError(f"Any of {listed(found)} could name the documents. Keep only one.")
    return str(found[0])


def _column_of_names(frame: Any, queries: NamedQueries) -> str | None:
    same = [name for name in frame if loose(name) == loose(queries.names.name)]
    return same[0] if same and queries.names.name != "row" else None


def _holds_counts(name: str, cells: Any) -> bool:
    is_named = _has_word(name, _COUNT_WORDS) and not _has_word(name, {"id", "rank", "position"})
    is_count = matches(all_as_text(cells), rf"(?i)^(-?[\d.,]*|{'|'.join(TRUTHS)})$")
    return is_named and bool(is_count.mean() > 0.5)


def _counts(frame: Any, name: str) -> Array:
    """Numbers, or yes and no. An empty cell is no click."""
    words = frame[name].map(lambda cell: label_of(cell).lower(), "ignore").fillna("")
    if words.isin([*TRUTHS, ""]).all():
        return np.asarray(words.map(TRUTHS).fillna(0), float)
    reader = NumberReader(frame)
    return np.asarray(np.nan_to_num(reader.checked(reader.read([name]))[name]))
