"""The labels and marks of a table that the rest contradict, with the reasons."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.evaluation.audit.judges import judge_classes, judge_label_sets, judge_numbers
from nearkin.evaluation.folds import copies_in, with_copies
from nearkin.inputs.validation import check_number
from nearkin.metric.predictors.base import for_stored_rows
from nearkin.metric.supervision.pairs import check_pairs
from nearkin.numerics.arrays import Array
from nearkin.runtime.files import FilePath
from nearkin.runtime.messages import Parameter, logger
from nearkin.runtime.progress import show_progress
from nearkin.search.table_model import telling_column
from nearkin.tables.encode.column import TEXT
from nearkin.tables.encode.encoder import id_columns, unfitted
from nearkin.tables.encode.subjects import subjects_of
from nearkin.tables.frames import beside
from nearkin.tables.read.pairs import read_pairs, row_names_in
from nearkin.tables.read.source import TableFile, given_table
from nearkin.tables.target import (
    CLASSES,
    LABELS,
    NUMBERS,
    find_task,
    labelled_rows,
    require_target_or_pairs,
)

WORTH_A_LOOK = 0.1


def audit(
    table: Any,
    target: str | None = None,
    *,
    pairs: FilePath | None = None,
    task: str | None = None,
    min_doubt: float = WORTH_A_LOOK,
    encoder: Any = None,
    verbose: bool = False,
    **options: Any,
) -> Any:
    """List the labels or the pairs that are likely to be wrong, as `nearkin audit` does.

    Parameters
    ----------
    table : DataFrame (pandas, Polars or Arrow) or path
    target : column name, optional
        Numbers, lists of labels, or up to 1,000 classes. Rows without one are skipped with a
        warning.
    pairs : path, optional
        In place of `target`, a file for `read_pairs` that names rows by the table's id column.
    task, encoder, verbose, **options
        As in `evaluate`.
    min_doubt : float in [0, 1]
        List those that are wrong with at least this chance. 0 lists all.

    Returns
    -------
    DataFrame
        With the most doubtful first. For labels: the row's ids or its `row`, its `label`, its
        `likely_label` if that is wrong, the `doubt`, its nearest rows that have the likely label
        (`kin_1` to `kin_3`), and its columns of free text. For pairs: the `pair`'s number from 1,
        its `first` and `second` row, the `label` and `likely_label` as yes or no, and the `doubt`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> wines = load_wine(as_frame=True).frame
    >>> wines.loc[7, "target"] = 2
    >>> audit(wines, "target").head(1)[["row", "label", "likely_label"]]
       row label likely_label
    0    7     2            0
    """
    require_target_or_pairs(target, pairs)
    check_number("min_doubt", min_doubt, high=1)
    with show_progress(verbose):
        frame, fitted = given_table(table, TableFile.whole, **options), unfitted(encoder)
        if pairs is None:
            return _of_targets(frame, str(target), task, fitted, min_doubt)
        return _of_pairs(frame, pairs, options.get("encoding"), fitted, min_doubt)


def most_doubtful(doubts: Array, least: float) -> Array:
    """The numbers of those with at least this doubt, from the highest."""
    order = np.argsort(-doubts, kind="stable")
    return np.asarray(order[doubts[order] >= least])


def _of_targets(table: Any, target: str, task: str | None, encoder: Any, least: float) -> Any:
    task = find_task(table, target, task)
    frame, labels = labelled_rows(table, target, task)
    X = encoder.fit_parse(frame, labels).features()
    groups = with_copies(subjects_of(frame, encoder.columns_).ids, copies_in(X), len(X))
    judge = {CLASSES: judge_classes, NUMBERS: judge_numbers, LABELS: judge_label_sets}[task]
    doubts, explain = judge(X, labels, groups)
    rows = _listed(doubts, least, "targets" if task == NUMBERS else "labels")
    likely, kin = explain(rows)

    ids = id_columns(frame, encoder)
    names = ids.columns[[telling_column(ids[[name]]) is not None for name in ids.columns]]
    if names.empty:  # kin must be told apart
        ids = beside(ids, frame.index.to_frame(name="row"))
    names = np.r_[np.asarray(row_names_in(ids[names]) if len(names) else ids["row"], object), None]
    results = {
        "label": np.asarray(labels)[rows],
        "likely_label": likely,
        "doubt": _rounded(doubts[rows]),
    }
    results |= {f"kin_{number + 1}": names[each] for number, each in enumerate(kin.T)}
    found = beside(ids.iloc[rows], pd.DataFrame(results))
    texts = frame[[column.name for column in encoder.columns_ if column.role == TEXT]]
    with_texts = beside(texts.iloc[rows], found)
    return with_texts[[*found.columns, *with_texts.columns[: texts.shape[1]]]]


def _of_pairs(frame: Any, path: FilePath, encoding: str | None, encoder: Any, least: float) -> Any:
    X = encoder.set_params(rare_tokens=True).fit_parse(frame).features()
    ids = row_names_in(id_columns(frame, encoder))
    pairs, similar = read_pairs(path, ids, encoding=encoding)
    doubts = for_stored_rows(*X.shape).fit_pairs(X, pairs, similar).doubt_
    found = _listed(doubts, least, "pairs")
    names = np.arange(1, ids + 1) if isinstance(ids, int) else np.asarray(ids)
    is_alike = np.ones(len(found), bool)
    if similar is not None:
        is_alike = check_pairs(pairs, similar, len(X)).similar[found]
    return pd.DataFrame(
        {
            "pair": found + 1,
            "first": names[pairs[found, 0]],
            "second": names[pairs[found, 1]],
            "label": np.where(is_alike, "yes", "no"),
            "likely_label": np.where(is_alike, "no", "yes"),
            "doubt": _rounded(doubts[found]),
        }
    )


def _listed(doubts: Array, least: float, what: str) -> Array:
    found = most_doubtful(doubts, least)
    logger.info(
        f"About {doubts.sum():,.0f} of the {len(doubts):,} {what} may be wrong. Those with a doubt "
        f"of {least:g} or more are listed: {len(found):,}. %s sets that limit.",
        Parameter("min_doubt"),
    )
    return found


def _rounded(doubts: Array) -> Array:
    return doubts.astype(np.float64).round(6)
