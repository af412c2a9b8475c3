"""`nearkin fit`."""

from pathlib import Path
from typing import Any

import numpy as np

from nearkin.cli.console import note
from nearkin.cli.evaluate import evaluate, write_report
from nearkin.cli.inputs import check_classes, fit_encoder, opened, split_target
from nearkin.cli.models import table_model
from nearkin.cli.options import Roles, Source
from nearkin.cli.pairs import read_pairs
from nearkin.cli.spool import encoded, sample_of
from nearkin.io.encoder import TableEncoder
from nearkin.io.model_file import save
from nearkin.metric.classifier import MetricClassifier
from nearkin.metric.kgmml import KGMML
from nearkin.numerics.sampling import sample_classes
from nearkin.runtime.progress import show_progress

_REPORT_ROWS = 10_000


def run(
    source: Source,
    roles: Roles,
    target: str | None,
    pairs: Path | None,
    output: Path,
    report: Path | None,
) -> None:
    if (target is None) == (pairs is None):
        raise ValueError("Give either --target COLUMN or --pairs FILE.")
    if pairs is not None and report is not None:
        raise ValueError("The report is about classes, so it needs --target.")
    with opened(source) as table, show_progress():
        sample, is_whole = sample_of(table)
        frame, labels = (sample, None) if target is None else split_target(sample, target)
        encoder = fit_encoder(frame, roles)
        with encoded([sample] if is_whole else table.blocks(), encoder, target) as rows:
            if pairs is not None:
                metric = KGMML().fit_pairs(rows.X, *read_pairs(pairs, source.encoding, rows.ids))
                model = table_model(encoder, metric)
                model.embedding_ = metric.transform(rows.X)
            else:
                model = table_model(
                    encoder, MetricClassifier().fit(rows.X, check_classes(rows.labels))
                )
        model.row_ids_ = rows.ids if rows.ids.shape[1] else rows.numbers.to_frame(name="row")
        save(model, output)
        note(f"Saved {output}. It holds training rows, so share it only as you would the data.")
        if report is not None:
            _report(report, source, frame, labels, encoder)


def _report(path: Path, source: Source, frame: Any, labels: Any, encoder: TableEncoder) -> None:
    """A model's scores on its own rows would flatter it, so the report cross-validates."""
    rows = sample_classes(labels.cat.codes.to_numpy(), _REPORT_ROWS, np.random.default_rng(0))
    frame, labels = frame.iloc[rows], labels.iloc[rows]
    results = evaluate(frame, np.asarray(labels, object), encoder, min(5, max(len(rows) // 2, 2)))
    write_report(path, source, frame, labels, encoder, results)
