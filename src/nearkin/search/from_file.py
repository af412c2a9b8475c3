"""Learning a distance from a file that may be larger than memory."""

from typing import Any

from nearkin.metric.predictors.base import for_stored_rows
from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.metric.predictors.regressor import MetricRegressor
from nearkin.runtime.files import FilePath
from nearkin.runtime.progress import show_progress
from nearkin.search.kept import KeptValues
from nearkin.search.table_model import TableModel, TrainingRows, telling_ids
from nearkin.tables.encode.encoder import table_model, unfitted
from nearkin.tables.read.pairs import read_pairs, row_names_in
from nearkin.tables.read.source import open_table
from nearkin.tables.spool import encoded
from nearkin.tables.target import check_target, require_target_or_pairs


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
    task : "classes" or "numbers", optional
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
    with open_table(path, **options) as table, show_progress(verbose):
        fitted, vectors = unfitted(encoder), None
        last: Any
        with encoded(table, fitted, target, task) as rows:
            if pairs is None:
                y = check_target(rows.labels)
                if y.dtype.kind == "f":  # with their index, by which a wild one is named
                    last = MetricRegressor().fit(rows.X, rows.labels, groups=rows.groups)
                else:
                    last = MetricClassifier().fit(rows.X, y, groups=rows.groups)
            else:
                marked = read_pairs(pairs, row_names_in(rows.ids), encoding=table.options.encoding)
                last = for_stored_rows(*rows.X.shape).fit_pairs(rows.X, *marked)
                vectors = last.transform(rows.X)
    values = None if rows.whole is None else KeptValues.of(rows.whole)
    model = TableModel(table_model(fitted, last).steps)
    model.rows_ = TrainingRows(telling_ids(rows.ids), vectors, values)
    return model
