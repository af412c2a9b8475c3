"""`nearkin evaluate`."""

import json
import math
import textwrap
from pathlib import Path
from typing import Any

from nearkin.cli.console import print_table
from nearkin.cli.models import encoder_for
from nearkin.cli.options import Roles, Source
from nearkin.evaluation.comparison import Comparison, compare_distances, labelled_table
from nearkin.evaluation.text import RETRIEVAL_TEXT, retrieval_table, score_table, summary_of
from nearkin.runtime.progress import show_progress


def run(
    source: Source,
    roles: Roles,
    target: str,
    n_folds: int,
    compare: bool,
    as_json: bool,
    report: Path | None,
) -> None:
    with show_progress():
        data = labelled_table(source.file, target, encoder_for(roles), **source.options)
        comparison = compare_distances(data, n_folds, compare)
    if as_json:
        print(json.dumps(_as_json(comparison), indent=2))
    else:
        print_scores(comparison)
    if report is not None:
        write_report(report, source, comparison)


def print_scores(comparison: Comparison) -> None:
    print(summary_of(comparison))
    print_table(*score_table(comparison))
    header, rows = retrieval_table(comparison)
    if rows:
        print(f"\n{textwrap.fill(RETRIEVAL_TEXT, 79)}")
        print_table(header, rows)


def write_report(path: Path, source: Source, comparison: Comparison) -> None:
    from nearkin.report.distance_report import write_distance_report

    with show_progress():
        write_distance_report(path, source.name, comparison)


def _as_json(comparison: Comparison) -> dict[str, Any]:
    methods = {
        name: {
            "error": result.errors.mean(),
            "fold_errors": result.errors.tolist(),
            "beside_kgmml": comparison.beside_learned(name),
            **{
                key: None if math.isnan(score) else score
                for key, score in comparison.retrieval[name]._asdict().items()
            },
        }
        for name, result in comparison.results.items()
    }
    return comparison.facts() | {"methods": methods}
