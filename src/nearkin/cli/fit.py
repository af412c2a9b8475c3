"""`nearkin fit`."""

from pathlib import Path

from nearkin.cli.evaluate import write_report
from nearkin.cli.models import encoder_for
from nearkin.cli.notes import note
from nearkin.cli.options import Roles, Source
from nearkin.evaluation.comparison import compare_distances
from nearkin.evaluation.labelled import LabelledTable
from nearkin.persistence.model_file import save
from nearkin.runtime.progress import show_progress
from nearkin.search.from_file import fit_file
from nearkin.tables.read.source import open_table
from nearkin.tables.target import CLASSES, NUMBERS, split_target, tame_rows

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
    with open_table(source.file, **source.options) as table, show_progress():
        model = fit_file(
            table.path, target, task=task, pairs=pairs, encoder=encoder_for(roles), **source.options
        )
        save(model, output)
        note(f"Saved {output}. It holds training rows, so share it only as you would the data.")
        if target is not None and report is not None:
            # A model's scores on its own rows would flatter it, so the report cross-validates.
            task = CLASSES if hasattr(model[-1], "classes_") else NUMBERS
            frame, labels = tame_rows(*split_target(table.sample()[0], target, task))
            data = LabelledTable(frame, labels, model[0], model[0].parse(frame)).sampled(
                _REPORT_ROWS
            )
            write_report(report, source, compare_distances(data, min(5, max(len(data.y) // 2, 2))))
