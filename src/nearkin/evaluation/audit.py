"""The labels and marks of a table that the rest contradict, with the reasons."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearkin.evaluation.folds import copies_in, with_copies
from nearkin.inputs.validation import check_number
from nearkin.metric.predictors.base import for_stored_rows
from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.numerics.arrays import Array
from nearkin.numerics.linalg.discriminant import MANY_CLASSES
from nearkin.numerics.neighbors.approximate import search
from nearkin.runtime.files import FilePath
from nearkin.runtime.messages import InputError, Parameter, logger
from nearkin.runtime.progress import show_progress
from nearkin.search.table_model import telling_column
from nearkin.tables.encode.column import TEXT
from nearkin.tables.encode.encoder import id_columns, unfitted
from nearkin.tables.encode.subjects import subjects_of
from nearkin.tables.frames import beside
from nearkin.tables.limits import require_within
from nearkin.tables.read.pairs import read_pairs, row_names_in
from nearkin.tables.read.source import TableFile, given_table
from nearkin.tables.target import (
    CLASSES,
    find_task,
    labelled_rows,
    require_target_or_pairs,
)

WORTH_A_LOOK = 0.1

_KIN = 3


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
        The classes, of which there may be 1,000. Rows without one are skipped with a warning.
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
            return _of_labels(frame, str(target), task, fitted, min_doubt)
        return _of_pairs(frame, pairs, options.get("encoding"), fitted, min_doubt)


class Doubtful(NamedTuple):
    """For some training rows, the class that each has if its own is wrong.

    `kin` are its nearest rows of that class, which are -1 where the class has too few.
    """

    likely: Array
    kin: Array


def doubtful_rows(model: MetricClassifier, X: Array, rows: Array) -> Doubtful:
    """Of these rows of X, on which the model was fitted."""
    likely, kin = np.empty(len(rows), np.intp), np.full((len(rows), _KIN), -1)
    if len(rows):
        # A row's own label has raised its own score, but has left the order of the others alone.
        scores = (model.scores_ or model.predict_proba)(X[rows])
        scores[np.arange(len(rows)), model.codes_[rows]] = -np.inf
        likely = scores.argmax(axis=1)
    places = model.places_.rows
    for code in np.unique(likely):
        members = np.flatnonzero(model.codes_ == code)
        doubts = model.doubt_[members]
        members = members[doubts <= max(0.5, doubts.min())]
        k = min(_KIN, len(members))
        kin[likely == code, :k] = members[
            search(places[rows[likely == code]], places[members], k)[1]
        ]
    return Doubtful(model.classes_[likely], kin)


def most_doubtful(doubts: Array, least: float) -> Array:
    """The numbers of those with at least this doubt, from the highest."""
    order = np.argsort(-doubts, kind="stable")
    return np.asarray(order[doubts[order] >= least])


def _of_labels(table: Any, target: str, task: str | None, encoder: Any, least: float) -> Any:
    if find_task(table, target, task) != CLASSES:
        raise InputError(
            f"Only classes can be audited, and {target!r} is taken for numbers. If it holds "
            "classes, pass ", Parameter("task", CLASSES), ".",
        )  # fmt: skip
    frame, labels = labelled_rows(table, target, CLASSES)
    y = np.asarray(labels, object)
    require_within(len(labels.cat.categories), MANY_CLASSES, "classes to audit")
    X = encoder.fit_parse(frame, labels).features()
    groups = with_copies(subjects_of(frame, encoder.columns_).ids, copies_in(X), len(X))
    model = MetricClassifier().fit(X, y, groups=groups)
    rows = _listed(model.doubt_, least, "labels")
    likely, kin = doubtful_rows(model, X, rows)

    ids = id_columns(frame, encoder)
    names = ids.columns[[telling_column(ids[[name]]) is not None for name in ids.columns]]
    if names.empty:  # kin must be told apart
        ids = beside(ids, frame.index.to_frame(name="row"))
    names = np.r_[np.asarray(row_names_in(ids[names]) if len(names) else ids["row"], object), None]
    results = {"label": y[rows], "likely_label": likely, "doubt": _rounded(model.doubt_[rows])}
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
    is_alike = np.ones(len(found), bool) if similar is None else similar[found]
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
