"""The learned distance beside not learning, on the same folds of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.evaluation.cross_validation import (
    HeldOutResult,
    Split,
    cross_validate,
    fold_splits,
    mean_scores,
)
from nearkin.evaluation.folds import assign_folds, held_out_share
from nearkin.evaluation.forward import ForwardScores, score_forward
from nearkin.evaluation.labelled import LabelledTable, labelled_table
from nearkin.evaluation.plain import PlainDistance
from nearkin.evaluation.retrieval_splits import (
    RetrievalResult,
    retrieval_splits,
    validate_retrieval,
)
from nearkin.evaluation.significance import is_positive, verdict
from nearkin.evaluation.tasks import TASKS, Task
from nearkin.metric.learners.dmlmj import DMLMJ
from nearkin.metric.learners.gblmnn import GBLMNN
from nearkin.metric.learners.gmml import GMML
from nearkin.metric.learners.kgmml.estimator import KGMML
from nearkin.metric.learners.lmnn import LMNN
from nearkin.metric.learners.low_rank_gmml import LowRankGMML
from nearkin.metric.supervision.classes import Classes
from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import InputError, Parameter, logger, warn
from nearkin.runtime.progress import show_progress
from nearkin.tables.leaks import about_leaks, find_leaks
from nearkin.tables.target import CLASSES, LABELS, strata_of

LEARNED, TREES, CONSTANT = "KGMML", "boosted trees", "constant"
BESIDE = f"beside {LEARNED}"
KNOWN, FORWARD = "{} on known values", "forward {}"
RETRIEVAL = ["seen Recall@1", "seen MAP@R", "unseen Recall@1", "unseen MAP@R"]

_OTHERS = {
    "GMML": GMML,
    "Low-rank GMML": LowRankGMML,
    "DMLMJ": DMLMJ,
    "LMNN": LMNN,
    "GB-LMNN": GBLMNN,
}
_CLEARLY_WORSE = 1.1  # times the error: the forward fits also have an eighth fewer rows
_QUICK_TREES = 2000  # classes times features
_VERDICTS = {"win": "worse", "tie": "no clear difference", "loss": "better"}


def evaluate(
    table: Any,
    target: str,
    *,
    task: str | None = None,
    time: str | None = None,
    folds: int = 5,
    compare: bool = False,
    encoder: Any = None,
    verbose: bool = False,
    **options: Any,
) -> Any:
    """Cross-validate the learned distance beside plainer answers, as `nearkin evaluate` does.

    Those are Euclidean neighbours, scikit-learn's boosted trees and a constant guess.
    Rows of one subject stay in one fold (see `subject_folds`), and rows without a label are
    skipped with a warning.

    Parameters
    ----------
    table : DataFrame (pandas, Polars or Arrow) or path
        Of a file with over 10 million cells, a random sample is used.
    target : column name
        The classes or numbers.
    task : "classes", "numbers" or "labels", optional
        What the target holds, where its values do not tell.
    time : column name, optional
        Dates or numbers along which to score forward in time. By default the table's latest date.
    folds : int
    compare : bool
        Add the other learners: five for classes, and `GMML` for numbers.
    encoder : TableEncoder, optional
        Its options say what the columns are, such as ``TableEncoder(drop=["remarks"])``.
    verbose : bool
        Show progress on standard error.
    **options
        For a path, as in `read_table`.

    Returns
    -------
    DataFrame
        For each method, its mean `error` as a fraction or its `R2`, the `spread` of that over the
        folds, the seconds of a `fit`, and how it stands `beside KGMML` by a corrected t-test.

        For classes, `seen Recall@1`, `seen MAP@R`, `unseen Recall@1` and `unseen MAP@R` say how
        well held-out rows find their class, if the distance was learned from that class and if it
        was not. The last two need four classes. Then come `balanced accuracy`, `AUC` and `log
        loss`. For numbers there are `MAE` and the `coverage` of the 90% intervals. For several
        labels a row there are the `average precision` of their ranking, the micro-averaged `F1`,
        the share of rows that are `all right`, and the `log loss`. A score that does not apply is
        NaN.

        If a feature may name subjects, as a payee or a store does, all those scores are for values
        that the model has not seen. `error on known values` or `R2 on known values` is then added.

        If the table has a time, columns such as `forward error` and `forward MAE` hold the scores
        on later rows, and there is a row for a "naive forecast". They come first if they are
        clearly worse. `attrs` then has the name of the `time`, and whether `forward_is_worse`.

        `attrs` holds the `task`, the numbers of `rows` and `folds`, and whether KGMML
        `beats_guessing`; the names of any such `subject_features`, and of any `leaks`, which
        predict the target almost perfectly alone; and either the number of `classes` and the
        `guessing_error` of the largest, or the target's `mean` and `spread`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> scores = evaluate(load_wine(as_frame=True).frame, "target")
    >>> scores.index.tolist(), bool(scores.loc["KGMML", "error"] < 0.05)
    (['KGMML', 'Euclidean', 'boosted trees', 'constant'], True)
    """
    with show_progress(verbose):
        data = labelled_table(table, target, task, encoder, **options)
        comparison = compare_distances(data, folds, compare, time)
    if comparison.leaks:
        warn(about_leaks(comparison.leaks, data.labels.name))
    return comparison.scores()


@dataclass(frozen=True)
class Comparison:
    """Each row's fold, and each method's cross-validated result. Only classes have `retrieval`.

    If a feature may name subjects, `results` are for new subjects and `known` for known ones.
    """

    data: LabelledTable
    task: Task
    folds: Array
    results: dict[str, HeldOutResult]
    retrieval: dict[str, RetrievalResult]
    known: dict[str, HeldOutResult]
    forward: ForwardScores | None
    leaks: list[str]

    @property
    def beats_guessing(self) -> bool:
        """Whether the learned model's loss is below the constant's by two standard errors."""
        gains = self.results[CONSTANT].losses - self.results[LEARNED].losses
        return is_positive(gains, self.data.subjects)

    @property
    def forward_is_worse(self) -> bool:
        """Whether the same rows are missed clearly more from earlier rows than from shuffled ones.

        For classes that is by the log loss, and for numbers by the absolute error.
        """
        if self.forward is None:
            return False
        rows, power = self.forward.rows, 1 if self.task.name == CLASSES else 0.5
        forward = self.forward.results[LEARNED].losses ** power
        overall = self.results[LEARNED].losses ** power
        shuffled = overall[rows]
        is_real = forward.mean() > max(_CLEARLY_WORSE * shuffled.mean(), overall.mean())
        return bool(is_real and is_positive(forward - shuffled, np.arange(len(rows))))

    def facts(self) -> dict[str, Any]:
        sizes = {"rows": len(self.folds), "folds": int(self.folds.max()) + 1}
        facts = {"task": self.task.name, **sizes, **self.task.facts}
        facts["beats_guessing"] = self.beats_guessing
        if self.leaks:
            facts["leaks"] = self.leaks
        if self.known:
            facts["subject_features"] = list(self.data.subject_features)
        if self.forward is not None:
            facts |= {"time": self.forward.timeline.name, "forward_is_worse": self.forward_is_worse}
        return facts

    def beside_learned(self, name: str) -> str | None:
        sign = 1 if self.task.name == CLASSES else -1  # a low error is good, and a high R2
        ours, theirs = (
            sign * self.results[n].scores.iloc[:, 0].to_numpy() for n in (LEARNED, name)
        )
        return None if name == LEARNED else _VERDICTS[verdict(ours, theirs, len(ours))]

    def scores(self) -> Any:
        """What `evaluate` returns."""
        rows = {}
        for name, result in self.results.items():
            (first, mean), *others = result.scores.mean().items()
            spread, beside = result.scores[first].std(), self.beside_learned(name) or ""
            rows[name] = {first: mean, "spread": spread, "fit": result.seconds, BESIDE: beside}
            if self.retrieval:
                rows[name] |= dict(
                    zip(RETRIEVAL, self.retrieval.get(name, [np.nan] * 4), strict=True)
                )
            rows[name] |= others
            if self.known:
                rows[name][KNOWN.format(first)] = self.known[name].scores[first].mean()
        table = pd.DataFrame.from_dict(rows, orient="index")
        if self.forward is not None:
            forward = mean_scores(self.forward.results).rename(columns=FORWARD.format)
            parts = [table.reindex(forward.index), forward]
            table = pd.concat(parts[:: -1 if self.forward_is_worse else 1], axis=1)
        table = table.rename_axis("distance")
        table.attrs = self.facts()
        return table


def compare_distances(
    data: LabelledTable, n_folds: int, others: bool = False, time: str | None = None
) -> Comparison:
    """Each column's role is settled for the whole table. All else is learned within each fold."""
    task, y, subjects = TASKS[data.task](data.y), data.y, data.subjects
    learners = _OTHERS if task.name == CLASSES else {"GMML": GMML}
    metrics = {LEARNED: None, "Euclidean": PlainDistance()}
    metrics |= {name: learner() for name, learner in learners.items() if others}
    models = {name: task.predictor(metric) for name, metric in metrics.items()}
    if others or task.n_outputs * data.parsed.spans[-1].stop <= _QUICK_TREES:
        models[TREES] = task.trees(early_stopping=False, random_state=0)
    else:
        logger.info(
            "Boosted trees are slow on so many classes and features. %s adds them.",
            Parameter("compare"),
        )
    models[CONSTANT] = task.constant()

    def features(train: Array) -> Array:
        return data.encoded_from(train).features()

    folds, retrieval = assign_folds(y, n_folds, subjects), {}
    if task.name == LABELS and time is not None:
        raise InputError(
            Parameter("time"), " is for classes and numbers, and not for lists of labels."
        )
    forward = None if task.name == LABELS else score_forward(data, time, models, task, features)
    results = cross_validate(models, task, features, y, fold_splits(folds), data.fitting_groups)
    known = {}
    if data.subject_features and (on_known := _splits_of_known_subjects(data, n_folds)):
        known = cross_validate(models, task, features, y, on_known, data.fitting_groups)
    if task.name == CLASSES:
        classes = Classes(strata_of(y), groups=subjects)
        splits = list(retrieval_splits(classes.codes, held_out_share(folds), subjects))
        retrieval = validate_retrieval(metrics | {LEARNED: KGMML()}, features, classes, splits)
    timing = None if forward is None else forward.timeline.name  # which is known beforehand
    leaks = [name for name in find_leaks(data.parsed, y, data.id_groups) if name != timing]
    return Comparison(data, task, folds, results, retrieval, known, forward, leaks)


def _splits_of_known_subjects(data: LabelledTable, n_folds: int) -> list[Split]:
    """Folds that cut through guessed subjects. A row is judged if its subject was trained on."""
    splits = [
        (train, held[np.isin(data.subjects[held], data.subjects[train])])
        for train, held in fold_splits(assign_folds(data.y, n_folds, data.id_groups))
    ]
    return [(train, held) for train, held in splits if len(held)]
