"""Matching the records of files, as the command does."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.inputs.validation import check_number
from nearkin.runtime.files import FilePath
from nearkin.runtime.messages import InputError, Parameter, logger
from nearkin.search.records.compare.fields import naming_columns
from nearkin.search.records.marks import NO_MARKS, Marks, Tables
from nearkin.search.records.matcher import RecordMatcher, listed_matches
from nearkin.search.records.reading import RecordReader
from nearkin.search.records.resolving import Resolution
from nearkin.search.records.sheets import require_same_records, sheet_to_mark
from nearkin.search.records.suggestions import first_suggestions, next_suggestions
from nearkin.search.table_model import telling_column
from nearkin.tables.names import loose
from nearkin.tables.read.pairs import Vocabulary, read_links, row_names, row_names_in
from nearkin.tables.read.source import TableFile, given_table, in_file

_FIRST_SUGGESTIONS = 100
_GOOD_ENOUGH = 0.98


@dataclass(frozen=True)
class Matching:
    """The `answer` of `match`, and what was `found` if there was a matcher to judge the pairs."""

    tables: Tables
    answer: Any
    found: Resolution | None = None
    advice: str = ""


def match(
    table: Any,
    other: Any = None,
    *,
    pairs: FilePath | None = None,
    matcher: RecordMatcher | None = None,
    suggest: int | None = None,
    min_probability: float = 0.5,
    one_to_one: bool = False,
    **options: Any,
) -> Any:
    """Find duplicates or links, or the pairs most worth marking, as `nearkin match` does.

    Records go by their id column, or else by their number from 1.

    Parameters
    ----------
    table, other : DataFrame (pandas, Polars or Arrow) or path
        One table for its duplicates, or two for their links.
    pairs : path, optional
        Marked pairs, as for `read_pairs`. Rows with an empty mark are skipped. Each mark stands: a
        pair that is marked as a match has the probability 1, and one marked as none is not listed.
    matcher : RecordMatcher, optional
        A fitted one is used as it is. An unfitted one is fitted here, so that you can keep it.
    suggest : int, optional
        Return this many pairs to mark. With neither pairs nor a fitted matcher, the default is 100.
    min_probability : float in [0, 1]
    one_to_one : bool
        As in `RecordMatcher.link`.
    **options
        As in `read_table`, for both tables. `encoding` applies to the pairs too.

    Returns
    -------
    DataFrame
        As from `RecordMatcher.duplicates` or `link`. Suggestions have `first`, `second`, an empty
        `same` and both records' cells. The pairs that are marked already follow them.
    """
    matcher = RecordMatcher() if matcher is None else matcher
    asked = pairs, matcher, suggest, min_probability, one_to_one
    return match_files(table, other, *asked, options).answer


def match_files(
    table: Any,
    other: Any,
    pairs: FilePath | None,
    matcher: RecordMatcher,
    suggest: int | None,
    least: float,
    one_to_one: bool,
    options: dict[str, Any],
) -> Matching:
    check_number("suggest", suggest, None, low=1, whole=True)
    check_number("min_probability", least, high=1)
    if one_to_one and other is None:
        raise InputError(Parameter("one_to_one"), " needs two tables.")
    tables, vocabularies = _read_tables(table, other, matcher._asked.ids, options)
    marks = NO_MARKS if pairs is None else _read_marks(pairs, tables, vocabularies, options)

    is_fitted = hasattr(matcher, "judge_")
    if not (is_fitted or marks.can_teach) and (pairs is None or suggest):
        with matcher._running():
            reader, records = RecordReader.fit(tables, matcher._asked, None)
            chosen = first_suggestions(records, marks, tables.n_left, suggest or _FIRST_SUGGESTIONS)
        return Matching(tables, sheet_to_mark(tables, chosen, marks, list(reader.roles)))

    with matcher._running() if is_fitted else matcher._fitting():
        records = matcher.reader_(tables) if is_fitted else matcher._fit(tables, marks)
        found = matcher._resolve(tables, records, marks, least)
    kept = found.listed(least, tables.sizes if one_to_one else None)
    expected = found.expected_scores(None if other is None else kept)
    advice = _advice(*expected, None if is_fitted else len(marks.same))
    logger.info(advice)
    if suggest:
        chosen = next_suggestions(found, suggest)
        answer = sheet_to_mark(tables, chosen, marks, list(matcher.reader_.roles))
    else:
        answer = listed_matches(tables, found, kept, one_to_one).round({"probability": 6})
    return Matching(tables, answer, found, advice)


def _advice(precision: float, recall: float, n_marks: int | None) -> str:
    """`n_marks` is None for a matcher that was fitted before."""
    if not recall:
        return "No records seem to match."
    said = f"The model estimates its precision at {precision:.1%} and its recall at {recall:.1%}."
    if n_marks is None:
        return said
    if n_marks <= _FIRST_SUGGESTIONS:
        return f"{said} That is unsure with so few marks, so another round is worth it."
    is_worth = min(precision, recall) < _GOOD_ENOUGH
    return f"{said} Another round of marks {'is worth it' if is_worth else 'would change little'}."


def _read_marks(
    path: FilePath, tables: Tables, vocabularies: list[Vocabulary], options: dict[str, Any]
) -> Marks:
    ends, same, sheet = read_links(path, *vocabularies, encoding=options.get("encoding"))
    for side, number in enumerate((0, -1)):
        if isinstance(tables.names[number], pd.RangeIndex):
            require_same_records(sheet, tables.frames[number], ends[:, side], side + 1)
    return Marks.of(ends + np.array([0, tables.n_left or 0]), same, tables)


def _read_tables(
    table: Any, other: Any, asked: list[str], options: Any
) -> tuple[Tables, list[Vocabulary]]:
    """With the texts by which a file of pairs may name each table's records."""
    frames = [given_table(table, TableFile.whole, **options)]
    if other is not None:
        with in_file(other if isinstance(other, str | os.PathLike) else "the second table"):
            frames.append(given_table(other, TableFile.whole, **options))
    ids = [_names_in(frame, asked) for frame in frames]
    names = [
        pd.RangeIndex(1, each + 1) if isinstance(each, int) else pd.Index(each.array)
        for each in ids
    ]
    vocabularies = list(map(row_names, ids))
    for each in vocabularies:
        logger.info("Each record's name is %s.", each.meaning)
    return Tables(frames, names), vocabularies


def _names_in(frame: Any, asked: list[str]) -> Any:
    """The first id column that is whole, or else the number of rows."""
    names = [name for part in naming_columns(frame, asked) for name in part]
    whole = [name for name in names if telling_column(frame[[name]]) is not None]
    if names and names[0] not in whole and loose(names[0]) in map(loose, asked):
        raise ValueError(f"Column {names[0]!r} cannot name the records, as it has gaps or repeats.")
    return row_names_in(frame[whole])
