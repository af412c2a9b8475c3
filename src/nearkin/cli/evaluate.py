"""`nearkin evaluate`."""

import json
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin.cli.console import print_table
from nearkin.cli.inputs import check_classes, fit_encoder, read_whole, split_target
from nearkin.cli.options import Roles, Source
from nearkin.io.encoder import TableEncoder
from nearkin.metric.classifier import MetricClassifier
from nearkin.metric.evaluation import Evaluation, assign_folds, cross_validate
from nearkin.numerics.arrays import Array
from nearkin.numerics.significance import verdict
from nearkin.runtime.progress import show_progress

LEARNED, BASELINE = "KGMML", "Euclidean"
_VERDICTS = {"win": "worse", "tie": "no clear difference", "loss": "better"}


def run(source: Source, roles: Roles, target: str, n_folds: int, as_json: bool) -> None:
    frame, labels = split_target(read_whole(source), target)
    y = check_classes(labels)
    results = evaluate(frame, y, fit_encoder(frame, roles), n_folds)
    if as_json:
        print(json.dumps(_as_json(results, y), indent=2))
    else:
        print_scores(results, y)


def evaluate(frame: Any, y: Array, encoder: TableEncoder, n_folds: int) -> dict[str, Evaluation]:
    """Each column's role is settled for the whole file. All else is learned within each fold."""
    models = {LEARNED: MetricClassifier(), BASELINE: MetricClassifier(StandardScaler())}
    models = {name: make_pipeline(encoder.with_fixed_roles(), m) for name, m in models.items()}
    folds = assign_folds(np.unique(y, return_inverse=True)[1], n_folds)
    with show_progress():
        return cross_validate(models, encoder.parse_numbers(frame), y, folds)


def score_table(results: dict[str, Evaluation]) -> tuple[list[str], list[list[str]]]:
    """The header and rows of the table of scores."""
    rows = [
        [
            name,
            f"{result.errors.mean():.2%}",
            f"{result.errors.std(ddof=1):.2%}",
            f"{result.seconds:.1f} s",
            "" if name == LEARNED else _against_learned(results, name),
        ]
        for name, result in results.items()
    ]
    return ["distance", "error", "spread", "fit", f"beside {LEARNED}"], rows


def print_scores(results: dict[str, Evaluation], y: Array) -> None:
    n_folds = len(results[LEARNED].errors)
    print(f"{len(y):,} rows, {len(set(y)):,} classes, {n_folds}-fold cross-validation")
    print_table(*score_table(results))


def _against_learned(results: dict[str, Evaluation], name: str) -> str:
    errors = results[LEARNED].errors
    return _VERDICTS[verdict(errors, results[name].errors, len(errors))]


def _as_json(results: dict[str, Evaluation], y: Array) -> dict[str, Any]:
    methods = {
        name: {
            "error": result.errors.mean(),
            "fold_errors": result.errors.tolist(),
            "beside_kgmml": None if name == LEARNED else _against_learned(results, name),
        }
        for name, result in results.items()
    }
    n_folds = len(results[LEARNED].errors)
    return {"rows": len(y), "classes": len(set(y)), "folds": n_folds, "methods": methods}
