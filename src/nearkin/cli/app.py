"""The commands' arguments. Each command imports its work when it runs, so that help is quick."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from nearkin import __version__
from nearkin.cli.options import Roles, Source, with_groups

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_TARGET = Option(metavar="COLUMN", help="The column of classes.")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"nearkin {__version__}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn what "similar" means for your data."""


@app.command()
def demo(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.png")] = Path(
        "nearkin-demo.png"
    ),
) -> None:
    """Learn a distance between handwritten digits, and draw it."""
    from nearkin.cli.demo import run

    run(output)


@app.command()
@with_groups
def evaluate(
    source: Source,
    roles: Roles,
    target: Annotated[str, _TARGET],
    folds: Annotated[int, Option(min=2, metavar="N", help="Folds of the cross-validation.")] = 5,
    json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Cross-validate the learned distance beside Euclidean distance."""
    from nearkin.cli.evaluate import run

    run(source, roles, target, folds, json)
