"""`nearkin audit`."""

from pathlib import Path

from nearkin.cli.shared.models import encoder_for
from nearkin.cli.shared.options import Roles, Source
from nearkin.evaluation.audit.listing import audit
from nearkin.runtime.progress import show_progress
from nearkin.tables.write import write_csv


def run(
    source: Source,
    roles: Roles,
    target: str | None,
    task: str | None,
    pairs: Path | None,
    min_doubt: float,
    output: Path | None,
) -> None:
    options = source.options | {"encoder": encoder_for(roles)}
    with show_progress():
        found = audit(source.file, target, pairs=pairs, task=task, min_doubt=min_doubt, **options)
    write_csv([found], output)
