"""Matching the records of files, as the command does."""

import os
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from nearkin.inputs.validation import check_number
from nearkin.numerics.arrays import Array
from nearkin.runtime.files import FilePath
from nearkin.runtime.messages import logger
from nearkin.search.records.candidates import near_pairs, pair_keys, pairs_besides, plain_importance
from nearkin.search.records.fields import naming_columns
from nearkin.search.records.marks import Marks, Tables
from nearkin.search.records.matcher import RecordMatcher, listed_matches
from nearkin.search.records.reading import RecordReader
from nearkin.search.records.suggestions import sheet_to_mark, spread_over
from nearkin.search.table_model import telling_column
from nearkin.tables.names import loose
from nearkin.tables.read.pairs import Vocabulary, read_links, row_names, row_names_in
from nearkin.tables.read.source import TableFile, given_table, in_file

_FIRST_SUGGESTIONS = 100
_DOUBTFUL = 0.1


def match(
    table: Any,
    other: Any = None,
    *,
    pairs: FilePath | None = None,
    matcher: RecordMatcher | None = None,
    suggest: int | None = None,
    min_probability: float = 0.5,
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
    **options
        As in `read_table`, for both tables. `encoding` applies to the pairs too.

    Returns
    -------
    DataFrame
        As from `RecordMatcher.duplicates` or `link`. Suggestions have `first`, `second`, an empty
        `same` and both records' cells. The pairs that are marked already follow them.
    """
    check_number("suggest", suggest, None, low=1, whole=True)
    check_number("min_probability", min_probability, high=1)
    matcher = RecordMatcher() if matcher is None else matcher
    tables, vocabularies = _read_tables(table, other, matcher._asked.ids, options)
    marks = Marks(np.empty((0, 2), np.intp), np.empty(0, bool))
    if pairs is not None:
        ends, same = read_links(pairs, *vocabularies, encoding=options.get("encoding"))
        marks = Marks.of(ends + np.array([0, tables.n_left or 0]), same, tables)

    is_fitted = hasattr(matcher, "judge_")
    if not (is_fitted or marks.can_teach) and (pairs is None or suggest):
        with matcher._running():
            return _first_suggestions(tables, marks, matcher, suggest or _FIRST_SUGGESTIONS)
    with matcher._running() if is_fitted else matcher._fitting():
        records = matcher.reader_(tables) if is_fitted else matcher._fit(tables, marks)
        found, chances = matcher._candidates(records, tables.n_left)
    is_new = ~np.isin(pair_keys(found), pair_keys(marks.pairs))
    found, chances = found[is_new], chances[is_new]
    if suggest:
        chosen = _most_doubtful(found, chances, suggest)
        return sheet_to_mark(tables, chosen, marks, list(matcher.reader_.roles))
    known = marks.pairs[marks.same]
    found, chances = np.vstack([known, found]), np.r_[np.ones(len(known)), chances.round(6)]
    return listed_matches(tables, found, chances, min_probability)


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


def _first_suggestions(tables: Tables, marks: Marks, matcher: RecordMatcher, count: int) -> Any:
    """Near pairs under the plain distance, from the plainly alike to the hardly alike."""
    reader, records = RecordReader.fit(tables, matcher._asked, None)
    importance = plain_importance(len(reader.roles))
    near = pairs_besides(near_pairs(records.vectors(importance), tables.n_left), marks.pairs)
    likeness = records.scores(near, lambda compared: records.cosines(compared) @ importance)
    top = np.argsort(-likeness, kind="stable")[: max(2 * len(tables), count)]
    chosen = top[spread_over(likeness[top], near[top], count)]
    return sheet_to_mark(tables, near[chosen], marks, list(reader.roles))


def _most_doubtful(pairs: Array, chances: Array, count: int) -> Array:
    """Evenly over the chances that leave doubt, or else those that leave the most."""
    doubts = np.minimum(chances, 1 - chances)
    top = np.argsort(-doubts, kind="stable")[: max((doubts > _DOUBTFUL).sum(), 2 * count)]
    log_odds = special.logit(chances[top].clip(1e-9, 1 - 1e-9))
    return np.asarray(pairs[top[spread_over(log_odds, pairs[top], count)]])
