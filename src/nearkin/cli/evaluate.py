"""`nearkin evaluate`."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import DMLMJ, GBLMNN, GMML, LMNN, LowRankGMML, MetricClassifier
from nearkin.cli.console import note, print_table
from nearkin.cli.inputs import check_classes, fit_encoder, note_unlabelled, opened, split_target
from nearkin.cli.options import Roles, Source
from nearkin.cli.spool import sample_of
from nearkin.cli.subjects import subjects_of
from nearkin.io.encoder import TableEncoder
from nearkin.metric.evaluation import Evaluation, assign_folds, cross_validate
from nearkin.numerics.arrays import Array
from nearkin.numerics.significance import verdict
from nearkin.runtime.progress import show_progress

Results = dict[str, Evaluation]

LEARNED = "KGMML"
_OTHERS = {
    "GMML": GMML,
    "Low-rank GMML": LowRankGMML,
    "DMLMJ": DMLMJ,
    "LMNN": LMNN,
    "GB-LMNN": GBLMNN,
}
_VERDICTS = {"win": "worse", "tie": "no clear difference", "loss": "better"}


def run(
    source: Source,
    roles: Roles,
    target: str,
    n_folds: int,
    compare: bool,
    as_json: bool,
    report: Path | None,
) -> None:
    with opened(source) as table:
        sample, is_whole = sample_of(table)
    if not is_whole:
        note(f"The table is large, so {len(sample):,} random rows are used.")
    frame, labels = split_target(sample, target)
    note_unlabelled(sample.index.difference(frame.index).tolist(), labels.name)
    y, encoder = check_classes(labels), fit_encoder(frame, roles)
    results = evaluate(frame, y, encoder, n_folds, compare)
    if as_json:
        print(json.dumps(_as_json(results, y), indent=2))
    else:
        print_scores(results, y)
    if report is not None:
        write_report(report, source, frame, labels, encoder, results)


def evaluate(
    frame: Any, y: Array, encoder: TableEncoder, n_folds: int, compare: bool = False
) -> Results:
    """Each column's role is settled for the whole file. All else is learned within each fold."""
    metrics = {LEARNED: None, "Euclidean": StandardScaler()}
    metrics |= {name: learner() for name, learner in _OTHERS.items() if compare}
    models = {
        name: make_pipeline(encoder.with_fixed_roles(), MetricClassifier(metric))
        for name, metric in metrics.items()
    }
    values = encoder.parse_numbers(frame)
    folds = assign_folds(y, n_folds, subjects_of(frame, values, encoder))
    with show_progress():
        return cross_validate(models, values, y, folds)


def print_scores(results: Results, y: Array) -> None:
    print(_summary(results, y))
    print_table(*_score_table(results))


def write_report(
    path: Path, source: Source, frame: Any, labels: Any, encoder: TableEncoder, results: Results
) -> None:
    from nearkin.report.distance_report import distance_sections
    from nearkin.report.page import Section, write_page
    from nearkin.report.sections import Described

    y = np.asarray(labels, object)
    text = (
        "The share of held-out rows that a vote of their neighbours gets wrong, and its standard "
        "deviation over the folds. Euclidean distance is on standardised columns. The last column "
        "is a corrected t-test at the 5% level."
    )
    scores = Section("Scores", text, None, *_score_table(results))
    data, learned = Described(frame, encoder, y, labels.name), results[LEARNED]
    held = learned.folds < max(len(learned.errors) * 2 // 5, 1)
    with show_progress():
        sections = [scores, *distance_sections(data, learned.predictions, held)]
    write_page(path, f"Predicting {labels.name} in {source.name}", _summary(results, y), sections)


def _summary(results: Results, y: Array) -> str:
    n_folds = len(results[LEARNED].errors)
    return (
        f"{len(y):,} rows, {len(set(y)):,} classes, {n_folds}-fold cross-validation. "
        f"Always guessing the largest class has an error of {_guessing_error(y):.2%}."
    )


def _guessing_error(y: Array) -> float:
    return 1 - max(Counter(y).values()) / len(y)


def _score_table(results: Results) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            name,
            f"{result.errors.mean():.2%}",
            f"{result.errors.std(ddof=1):.2%}",
            f"{result.seconds:.1f} s",
            _beside_learned(results, name) or "",
        ]
        for name, result in results.items()
    ]
    return ["distance", "error", "spread", "fit", f"beside {LEARNED}"], rows


def _beside_learned(results: Results, name: str) -> str | None:
    errors = results[LEARNED].errors
    return (
        None if name == LEARNED else _VERDICTS[verdict(errors, results[name].errors, len(errors))]
    )


def _as_json(results: Results, y: Array) -> dict[str, Any]:
    methods = {
        name: {
            "error": result.errors.mean(),
            "fold_errors": result.errors.tolist(),
            "beside_kgmml": _beside_learned(results, name),
        }
        for name, result in results.items()
    }
    n_folds = len(results[LEARNED].errors)
    sizes = {"rows": len(y), "classes": len(set(y)), "folds": n_folds}
    return sizes | {"guessing_error": _guessing_error(y), "methods": methods}
