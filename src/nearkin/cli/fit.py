"""`nearkin fit`."""

from pathlib import Path
from typing import Any

import numpy as np

from nearkin.cli.evaluate import write_report
from nearkin.cli.shared.models import encoder_for
from nearkin.cli.shared.notes import note
from nearkin.cli.shared.options import Roles, Source
from nearkin.evaluation.comparison import compare_distances
from nearkin.evaluation.labelled import LabelledTable
from nearkin.evaluation.pairs import TooFewPairs, compare_on_pairs
from nearkin.persistence.model_file import save
from nearkin.runtime.progress import show_progress
from nearkin.search.from_file import fit_file, fit_paired, paired_rows
from nearkin.tables.read.source import open_table
from nearkin.tables.target import CLASSES, LABELS, NUMBERS, split_target, tame_rows

_REPORT_ROWS = 10_000


def run(
    source: Source,
    roles: Roles,
    target: str | None,
    task: str | None,
    pairs: Path | None,
    output: Path,
    report: Path | None,
) -> None:
    if (target is None) == (pairs is None):
        raise ValueError("Give either --target COLUMN or --pairs FILE.")
    if target is None and report is not None:
        raise ValueError("The report is about a target, so it needs --target.")
    if pairs is not None:
        _fit_pairs(source, roles, pairs, output)
        return
    with open_table(source.file, **source.options) as table, show_progress():
        model = fit_file(
            table.path, target, task=task, encoder=encoder_for(roles), **source.options
        )
        _save(model, output)
        if target is not None and report is not None:
            # A model's scores on its own rows would flatter it, so the report cross-validates.
            task = CLASSES if hasattr(model[-1], "classes_") else NUMBERS
            task = LABELS if np.ndim(getattr(model[-1], "codes_", 0)) == 2 else task
            frame, labels = tame_rows(*split_target(table.sample()[0], target, task))
            data = LabelledTable(frame, labels, model[0], model[0].parse(frame), task).sampled(
                _REPORT_ROWS
            )
            write_report(report, source, compare_distances(data, min(5, max(len(data.y) // 2, 2))))


def _fit_pairs(source: Source, roles: Roles, pairs: Path, output: Path) -> None:
    with (
        show_progress(),
        paired_rows(source.file, pairs, encoder_for(roles), **source.options) as data,
    ):
        _save(fit_paired(data), output)
        try:
            table = compare_on_pairs(data, most_folds=1)
        except TooFewPairs as error:
            note(str(error))
            return
    scores = ", ".join(f"{name} {row['Recall@1']:.1%}" for name, row in table.iterrows())
    note(f"Recall@1 on {table.attrs['n_queries']:,} held-out rows: {scores}.")


def _save(model: Any, output: Path) -> None:
    save(model, output)
    note(f"Saved {output}. It holds training rows, so share it only as you would the data.")
