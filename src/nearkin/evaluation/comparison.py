"""The learned distance beside not learning, on the same folds of a table."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nearkin.evaluation.cross_validation import HeldOutResult, cross_validate
from nearkin.evaluation.folds import assign_folds, held_out_share, with_copies
from nearkin.evaluation.plain import PlainDistance
from nearkin.evaluation.retrieval_splits import (
    RetrievalResult,
    retrieval_splits,
    validate_retrieval,
)
from nearkin.evaluation.significance import verdict
from nearkin.metric.learners.dmlmj import DMLMJ
from nearkin.metric.learners.gblmnn import GBLMNN
from nearkin.metric.learners.gmml import GMML
from nearkin.metric.learners.kgmml.estimator import KGMML
from nearkin.metric.learners.lmnn import LMNN
from nearkin.metric.learners.low_rank_gmml import LowRankGMML
from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.sampling import sample_classes
from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import logger
from nearkin.runtime.progress import show_progress
from nearkin.tables.encode.encoder import TableEncoder, unfitted
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.frames import as_frame
from nearkin.tables.read.source import open_table
from nearkin.tables.target import check_classes, split_target, unlabelled_rows, warn_unlabelled

LEARNED = "KGMML"
BESIDE = f"beside {LEARNED}"
RETRIEVAL = ["seen Recall@1", "seen MAP@R", "unseen Recall@1", "unseen MAP@R"]

_OTHERS = {
    "GMML": GMML,
    "Low-rank GMML": LowRankGMML,
    "DMLMJ": DMLMJ,
    "LMNN": LMNN,
    "GB-LMNN": GBLMNN,
}
_MOST_FEATURES = 50_000_000
_VERDICTS = {"win": "worse", "tie": "no clear difference", "loss": "better"}


def evaluate(
    table: Any,
    target: str,
    *,
    folds: int = 5,
    compare: bool = False,
    encoder: Any = None,
    verbose: bool = False,
    **options: Any,
) -> Any:
    """Cross-validate the learned distance beside Euclidean distance, as `nearkin evaluate` does.

    Rows of one subject stay in one fold (see `subject_folds`), and rows without a label are
    skipped with a warning.

    Parameters
    ----------
    table : DataFrame (pandas, Polars or Arrow) or path
        Of a file with over 10 million cells, a random sample is used.
    target : column name
        The classes.
    folds : int
    compare : bool
        Add the five other learners.
    encoder : TableEncoder, optional
        Its options say what the columns are, such as ``TableEncoder(drop=["remarks"])``.
    verbose : bool
        Show progress on standard error.
    **options
        For a path, as in `read_table`.

    Returns
    -------
    DataFrame
        For each distance, its mean `error` as a fraction, the `spread` of that over the folds, the
        seconds of a `fit`, and how it stands `beside KGMML` by a corrected t-test. Then come
        `seen Recall@1`, `seen MAP@R`, `unseen Recall@1` and `unseen MAP@R`: how well held-out rows
        find their class, if the distance was learned from that class and if it was not. The last
        two need four classes, and are NaN with fewer. `attrs` holds
        the numbers of `rows`, `classes` and `folds`, and the `guessing_error` of the largest class.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> scores = evaluate(load_wine(as_frame=True).frame, "target")
    >>> scores.index.tolist(), bool(scores.loc["KGMML", "error"] < 0.05)
    (['KGMML', 'Euclidean'], True)
    """
    with show_progress(verbose):
        return compare_distances(
            labelled_table(table, target, encoder, **options), folds, compare
        ).scores()


@dataclass(frozen=True)
class LabelledTable:
    """Rows that have a label, those labels as a categorical, a fitted encoder and its parse."""

    frame: Any
    labels: Any
    encoder: TableEncoder
    parsed: ParsedTable

    @property
    def y(self) -> Array:
        return np.asarray(self.labels, object)

    @cached_property
    def subjects(self) -> Array:
        """A number for each row. Rows that share it must not be on both sides of a test."""
        return with_copies(self.encoder.subjects(self.frame), self.parsed.features())

    def encoded_from(self, train: Array) -> ParsedTable:
        """All rows, with encoders fitted on these alone. The roles stay as they are."""
        fitted = self.parsed.take(train).fitted(self.encoder.text_source)
        return replace(self.parsed, columns=fitted.columns)

    def sampled(self, size: int) -> "LabelledTable":
        rows = sample_classes(self.labels.cat.codes.to_numpy(), size, np.random.default_rng(0))
        frame, labels = self.frame.iloc[rows], self.labels.iloc[rows]
        return LabelledTable(frame, labels, self.encoder, self.parsed.take(rows))


def labelled_table(table: Any, target: str, encoder: Any = None, **options: Any) -> LabelledTable:
    """From the arguments of `evaluate`."""
    if isinstance(table, str | os.PathLike):
        with open_table(table, **options) as file:
            table, is_whole = file.sample()
        if not is_whole:
            logger.info(f"The table is large, so {len(table):,} random rows are used.")
    elif options:
        raise TypeError(f"{next(iter(options))!r} is not a parameter, or is one for files only.")
    table = as_frame(table)
    table = table if table.index.is_unique else table.reset_index(drop=True)
    frame, labels = split_target(table, str(target))
    warn_unlabelled(unlabelled_rows(table, labels), labels.name)
    check_classes(labels)
    encoder = unfitted(encoder)
    data = LabelledTable(frame, labels, encoder, encoder.fit_parse(frame, labels))
    if len(frame) > (room := _MOST_FEATURES // data.parsed.spans[-1].stop):
        logger.info(f"The table has many features, so {room:,} random rows are used.")
        return data.sampled(room)
    return data


@dataclass(frozen=True)
class Comparison:
    """Each distance's cross-validated result on a table."""

    data: LabelledTable
    results: dict[str, HeldOutResult]
    retrieval: dict[str, RetrievalResult]

    def facts(self) -> dict[str, Any]:
        sizes = self.data.labels.value_counts()
        return {
            "rows": int(sizes.sum()),
            "classes": int((sizes > 0).sum()),
            "folds": len(self.results[LEARNED].errors),
            "guessing_error": float(1 - sizes.max() / sizes.sum()),
        }

    def beside_learned(self, name: str) -> str | None:
        ours, theirs = self.results[LEARNED].errors, self.results[name].errors
        return None if name == LEARNED else _VERDICTS[verdict(ours, theirs, len(ours))]

    def scores(self) -> Any:
        """What `evaluate` returns."""
        rows = [
            (
                name,
                r.errors.mean(),
                r.errors.std(ddof=1),
                r.seconds,
                self.beside_learned(name) or "",
                *self.retrieval[name],
            )
            for name, r in self.results.items()
        ]
        columns = ["distance", "error", "spread", "fit", BESIDE, *RETRIEVAL]
        table = pd.DataFrame(rows, columns=columns).set_index("distance")
        table.attrs = self.facts()
        return table


def compare_distances(data: LabelledTable, n_folds: int, others: bool = False) -> Comparison:
    """Each column's role is settled for the whole table. All else is learned within each fold."""
    metrics = {LEARNED: None, "Euclidean": PlainDistance()}
    metrics |= {name: learner() for name, learner in _OTHERS.items() if others}

    def features(train: Array) -> Array:
        return data.encoded_from(train).features()

    folds = assign_folds(data.y, n_folds, data.subjects)
    models = {name: MetricClassifier(metric) for name, metric in metrics.items()}
    results = cross_validate(models, features, data.y, folds, data.subjects)

    classes = Classes(np.unique(data.y, return_inverse=True)[1], groups=data.subjects)
    splits = list(retrieval_splits(classes.codes, held_out_share(folds), data.subjects))
    transformers = metrics | {LEARNED: KGMML()}
    return Comparison(data, results, validate_retrieval(transformers, features, classes, splits))
