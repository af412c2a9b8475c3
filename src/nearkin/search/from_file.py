"""Learning a distance from a file that may be larger than memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from nearkin.metric.predictors.base import for_stored_rows
from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.metric.predictors.regressor import MetricRegressor
from nearkin.numerics.arrays import Array
from nearkin.runtime.files import FilePath
from nearkin.runtime.progress import show_progress
from nearkin.search.store.kept import KeptValues
from nearkin.search.table_model import TableModel, TrainingRows, telling_ids
from nearkin.tables.encode.encoder import TableEncoder, table_model, unfitted
from nearkin.tables.parse.label_sets import label_indicators
from nearkin.tables.read.pairs import read_pairs, row_names_in
from nearkin.tables.read.source import open_table
from nearkin.tables.spool import EncodedRows, encoded
from nearkin.tables.target import LABELS, NUMBERS, check_target, require_target_or_pairs


def fit_file(
    path: FilePath,
    target: str | None = None,
    *,
    task: str | None = None,
    pairs: FilePath | None = None,
    encoder: Any = None,
    verbose: bool = False,
    **options: Any,
) -> Any:
    """Learn from a table's classes or numbers, or from a file of pairs, as `nearkin fit` does.

    The columns are judged on up to 10 million cells, and the features of all rows are kept in a
    temporary file, at 8 bytes each.

    Parameters
    ----------
    path : path
    target : column name, optional
        The classes or numbers. Rows without one are skipped with a warning.
    task : "classes", "numbers" or "labels", optional
        What the target holds, where its values do not tell.
    pairs : path, optional
        In place of `target`, a file for `read_pairs` that names rows by the table's id column.
    encoder : TableEncoder, optional
        Its options say what the columns are.
    verbose : bool
        Show progress on standard error.
    **options
        As in `read_table`. `encoding` applies to both files.

    Returns
    -------
    Pipeline
        Of the fitted `TableEncoder`, and a `MetricClassifier`, a `MetricRegressor` or, from pairs,
        a `KGMML`. Its method `kin_index()` gives a `KinIndex` of the training rows. It has the
        last step's `predict_interval` and `novelty` too, and takes one row as a dict.
    """
    require_target_or_pairs(target, pairs)
    with show_progress(verbose):
        if pairs is not None:
            with paired_rows(path, pairs, encoder, **options) as data:
                return fit_paired(data)
        fitted = unfitted(encoder)
        with open_table(path, **options) as table, encoded(table, fitted, target, task) as rows:
            last: Any
            y = check_target(rows.labels, str(rows.task))
            if rows.task == NUMBERS:  # with their index, by which a wild one is named
                last, y = MetricRegressor(), rows.labels
            else:
                last, y = MetricClassifier(), label_indicators(y) if rows.task == LABELS else y
            return _model(fitted, last.fit(rows.X, y, groups=rows.groups), rows)


class PairedRows(NamedTuple):
    """A table's rows under a fitted `encoder`, and the pairs as `read_pairs` gives them."""

    encoder: TableEncoder
    rows: EncodedRows
    pairs: Array
    similar: Array | None


@contextmanager
def paired_rows(
    path: FilePath, pairs: FilePath, encoder: Any, **options: Any
) -> Iterator[PairedRows]:
    """The arguments are as in `fit_file`."""
    fitted = unfitted(encoder).set_params(rare_tokens=True)
    with open_table(path, **options) as table, encoded(table, fitted, None, None) as rows:
        marked = read_pairs(pairs, row_names_in(rows.ids), encoding=table.options.encoding)
        yield PairedRows(fitted, rows, *marked)


def fit_paired(data: PairedRows) -> TableModel:
    X = data.rows.X
    metric = for_stored_rows(*X.shape).fit_pairs(X, data.pairs, data.similar)
    return _model(data.encoder, metric, data.rows, metric.transform(X))


def _model(
    encoder: TableEncoder, last: Any, rows: EncodedRows, vectors: Array | None = None
) -> TableModel:
    values = None if rows.whole is None else KeptValues.of(rows.whole)
    model = TableModel(table_model(encoder, last).steps)
    model.rows_ = TrainingRows(telling_ids(rows.ids), vectors, values)
    return model
