"""`nearkin evaluate`."""

import json
import math
import textwrap
from pathlib import Path
from typing import Any

from nearkin.cli.shared.console import print_measures, print_table
from nearkin.cli.shared.models import encoder_for
from nearkin.cli.shared.options import Roles, Source
from nearkin.evaluation.comparison import Comparison, compare_distances
from nearkin.evaluation.cross_validation import mean_scores
from nearkin.evaluation.labelled import labelled_table
from nearkin.evaluation.pairs import compare_on_pairs
from nearkin.evaluation.retrieval_splits import RetrievalResult
from nearkin.evaluation.text import SCORES, score_tables, summary_of
from nearkin.runtime.progress import show_progress
from nearkin.search.from_file import paired_rows


def run(
    source: Source,
    roles: Roles,
    target: str,
    task: str | None,
    time: str | None,
    n_folds: int,
    compare: bool,
    as_json: bool,
    report: Path | None,
) -> None:
    with show_progress():
        data = labelled_table(source.file, target, task, encoder_for(roles), **source.options)
        comparison = compare_distances(data, n_folds, compare, time)
    if report is not None:  # first, in case a pipe is closed
        write_report(report, source, comparison)
    if as_json:
        print(json.dumps(_as_json(comparison), indent=2))
    else:
        _print_scores(comparison)


def run_on_pairs(source: Source, roles: Roles, pairs: Path, as_json: bool) -> None:
    with (
        show_progress(),
        paired_rows(source.file, pairs, encoder_for(roles), **source.options) as data,
    ):
        table = compare_on_pairs(data)
    if as_json:
        methods = {name: _with_json_keys(row) for name, row in table.iterrows()}
        print(json.dumps(table.attrs | {"methods": methods}, indent=2))
    else:
        print_measures(table)


def _print_scores(comparison: Comparison) -> None:
    for paragraph in summary_of(comparison):
        print(textwrap.fill(paragraph, 79))
    for number, table in enumerate(score_tables(comparison)):
        if table.title != SCORES:
            print(f"\n{textwrap.fill(table.text, 79)}")
        elif number:
            print("\nCross-validation, on shuffled rows:")
        print_table(table.header, table.rows)


def write_report(path: Path, source: Source, comparison: Comparison) -> None:
    from nearkin.report.distance_report import write_distance_report

    with show_progress():
        write_distance_report(path, source.name, comparison)


def _as_json(comparison: Comparison) -> dict[str, Any]:
    methods = {}
    for name, result in comparison.results.items():
        first = result.scores.columns[0]
        found = result.scores.mean().to_dict()
        if comparison.retrieval:
            found |= comparison.retrieval.get(name, RetrievalResult(*[math.nan] * 4))._asdict()
        methods[name] = {
            **_with_json_keys(found),
            f"fold_{_key(first)}{'s' * (first == 'error')}": result.scores[first].tolist(),
            "beside_kgmml": comparison.beside_learned(name),
        }
        if comparison.known:
            methods[name]["known_values"] = _with_json_keys(comparison.known[name].scores.mean())
    found = comparison.facts() | {"methods": methods}
    if comparison.forward is not None:
        forward = mean_scores(comparison.forward.results)
        found["forward"] = {name: _with_json_keys(row) for name, row in forward.iterrows()}
    return found


def _with_json_keys(scores: Any) -> dict[str, Any]:
    return {_key(k): None if math.isnan(v) else v for k, v in scores.items()}


def _key(name: str) -> str:
    return name.lower().replace(" ", "_")
