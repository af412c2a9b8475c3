"""The commands' arguments. Each command imports its work when it runs, so that help is quick."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer
from typer.core import TyperGroup

from nearkin import __version__
from nearkin.cli.shared.options import (
    Ids,
    Listing,
    Model,
    Output,
    Report,
    Roles,
    Save,
    Saved,
    Searching,
    Source,
    TextModel,
    Usage,
    check_outputs,
    with_groups,
)


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """A closed pipe has the shell's usual status, where Typer would give that of a mistake."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            sys.exit(141)


app = Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)

_TARGET = Option(metavar="COLUMN", help="The column of classes, numbers or lists of labels.")
_Task = Annotated[
    str | None,
    Option(metavar="classes|numbers|labels", help="What the target holds. Default: a guess."),
]
_Pairs = Annotated[
    Path | None,
    Option(metavar="FILE", help="Learn from a table of: id, id, and yes, no or a score."),
]
_MovedTextModel = Annotated[
    str | None,
    Option(metavar="NAME", help="The new folder or name of the model's sentence encoder."),
]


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
    """Tour what nearkin does on small built-in data, and draw a learned distance."""
    check_outputs([], [output])
    from nearkin.cli.demo import run

    run(output)


@app.command()
@with_groups
def evaluate(
    source: Source,
    roles: Roles,
    target: Annotated[str | None, _TARGET] = None,
    task: _Task = None,
    pairs: _Pairs = None,
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Score forward along it. Default: the latest date."),
    ] = None,
    folds: Annotated[int, Option(min=2, metavar="N", help="Folds of the cross-validation.")] = 5,
    compare: Annotated[bool, Option("--compare", help="Add the other learners.")] = False,
    json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    report: Report = None,
) -> None:
    """Cross-validate the learned distance beside plainer answers."""
    check_outputs([source.file], [report])
    if (target is None) == (pairs is None):
        raise ValueError("Give either --target COLUMN or --pairs FILE.")
    if pairs is not None and (task or time or compare or report or folds != 5):
        raise ValueError("--task, --time, --folds, --compare and --report need --target.")
    from nearkin.cli.evaluate import run, run_on_pairs

    if target is not None:
        run(source, roles, target, task, time, folds, compare, json, report)
    elif pairs is not None:
        run_on_pairs(source, roles, pairs, json)


@app.command()
@with_groups
def fit(
    source: Source,
    roles: Roles,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    target: Annotated[str | None, _TARGET] = None,
    task: _Task = None,
    pairs: _Pairs = None,
    report: Report = None,
) -> None:
    """Learn a distance from classes, numbers or pairs, and save it."""
    check_outputs([source.file, pairs], [output, report])
    from nearkin.cli.fit import run

    run(source, roles, target, task, pairs, output, report)


@app.command()
@with_groups
def audit(
    source: Source,
    roles: Roles,
    target: Annotated[str | None, _TARGET] = None,
    task: _Task = None,
    pairs: _Pairs = None,
    min_doubt: Annotated[
        float,
        Option(min=0, max=1, metavar="SHARE", help="List those wrong with at least this chance."),
    ] = 0.1,
    output: Output = None,
) -> None:
    """List the labels or pairs that the rest contradict, with the most doubtful first."""
    check_outputs([source.file, pairs], [output])
    from nearkin.cli.audit import run

    run(source, roles, target, task, pairs, min_doubt, output)


@app.command()
@with_groups
def predict(
    model: Model,
    source: Source,
    ids: Ids = None,
    output: Output = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    interval: Annotated[
        float | None,
        Option(metavar="SHARE", help="For numbers, add a range that holds this share, as 0.9."),
    ] = None,
    novelty: Annotated[
        bool, Option("--novelty", help="Add how unlike the training rows each row is, from 0 to 1.")
    ] = False,
    text_model: _MovedTextModel = None,
) -> None:
    """Predict each row's class or number."""
    check_outputs([model, source.file], [output])
    from nearkin.cli.apply import predict

    predict(model, source, ids, output, proba, interval, novelty, text_model)


@app.command()
@with_groups
def transform(
    model: Model,
    source: Source,
    ids: Ids = None,
    output: Output = None,
    text_model: _MovedTextModel = None,
) -> None:
    """Map rows to vectors whose Euclidean distance is the learned one."""
    check_outputs([model, source.file], [output])
    from nearkin.cli.apply import transform

    transform(model, source, ids, output, text_model)


@app.command()
@with_groups
def neighbors(
    model: Model,
    source: Source,
    k: Annotated[int, Option("-k", min=1, metavar="K", help="Neighbours for each row.")] = 5,
    among: Annotated[
        Path | None, Option(metavar="OTHER", help="Search this table, and not the training rows.")
    ] = None,
    skip_self: Annotated[
        bool, Option("--skip-self", help="Leave each row out of its own list.")
    ] = False,
    why: Annotated[
        bool, Option("--why", help="Add the three columns that add most to each distance.")
    ] = False,
    ids: Ids = None,
    output: Output = None,
    text_model: _MovedTextModel = None,
) -> None:
    """List each row's nearest rows."""
    check_outputs([model, source.file, among], [output])
    from nearkin.cli.neighbors import run

    run(model, source, ids, output, k, among, skip_self, 3 * why, text_model)


@app.command()
@with_groups
def search(
    source: Source,
    options: Searching,
    queries: Annotated[
        str | None,
        Argument(
            metavar="QUERIES", help="A text, a table of them, or a .txt file with one a line."
        ),
    ] = None,
    clicks: Annotated[
        Path | None, Option(metavar="FILE", help="Learn from a table of: query, document's id.")
    ] = None,
    evaluate: Annotated[
        bool, Option("--evaluate", help="Score on held-out clicks, beside plainer searches.")
    ] = False,
    output: Output = None,
    save: Annotated[Path | None, Option(metavar="INDEX", help="Save the index.")] = None,
) -> None:
    """Search documents by text. FILE is a table, a folder of text files, or a saved index."""
    if queries is None and not (evaluate or save):
        raise ValueError("Give a query or a file of queries, or --evaluate, or --save.")
    from nearkin.cli.search import run

    run(source, queries, clicks, options, evaluate, output, save)


@app.command()
@with_groups
def match(
    source: Source,
    other: Annotated[
        Path | None, Argument(metavar="OTHER", help="A second table, to link FILE's records to.")
    ] = None,
    pairs: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Marked pairs: id, id, yes or no. Without it, get some to mark."
        ),
    ] = None,
    suggest: Annotated[
        int | None, Option(min=1, metavar="N", help="Write the N pairs most worth marking next.")
    ] = None,
    min_probability: Annotated[
        float, Option(min=0, max=1, metavar="SHARE", help="List pairs with at least this chance.")
    ] = 0.5,
    one_to_one: Annotated[
        bool, Option("--one-to-one", help="Give each record of two tables at most one link.")
    ] = False,
    entities: Annotated[
        Path | None, Option(metavar="FILE", help="Write each record's entity and confidence.")
    ] = None,
    previous: Annotated[
        Path | None, Option(metavar="FILE", help="The entities of an earlier run, whose ids stay.")
    ] = None,
    merged: Annotated[
        Path | None, Option(metavar="FILE", help="Write one record for each entity.")
    ] = None,
    report: Report = None,
    ids: Annotated[
        list[str] | None, Option("--id", metavar="COLUMN", help="The column that names records.")
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Do not compare this column. May repeat.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Compare this one, though like an id.")
    ] = None,
    text_model: TextModel = None,
    output: Output = None,
    save: Save = None,
    model: Saved = None,
) -> None:
    """Find the duplicates within FILE, or the links between FILE and OTHER."""
    check_outputs([model, source.file, other, pairs], [output, save, entities, merged, report])
    check_outputs([previous], [output, save, merged, report])
    _refuse_with_model(model, drop=drop, keep=keep, save=save)
    from nearkin.cli.match import Outputs, run

    choices = {"ids": ids or (), "drop": drop or (), "keep": keep or (), "text_model": text_model}
    outputs = Outputs(output, save, entities, merged, report)
    run(
        source,
        other,
        pairs,
        suggest,
        min_probability,
        one_to_one,
        previous,
        choices,
        outputs,
        model,
    )


@app.command()
@with_groups
def cluster(
    source: Source,
    roles: Roles,
    clusters: Annotated[int | None, Option(min=1, metavar="K", help="Default: a guess.")] = None,
    view: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="A group of columns, as a,b or 'colour_*'. May repeat."),
    ] = None,
    mix: Annotated[bool, Option("--mix", help="Learn a mix of kernels.")] = False,
    levels: Annotated[
        bool, Option("--levels", help="Add the clusters at coarser and finer levels.")
    ] = False,
    profile: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="An outcome to show, and not to cluster on. May repeat."),
    ] = None,
    output: Output = None,
    save: Save = None,
    model: Saved = None,
    report: Report = None,
) -> None:
    """Group the rows, without labels."""
    check_outputs([model, source.file], [output, save, report])
    _refuse_with_model(model, clusters=clusters, view=view, mix=mix, save=save, report=report)
    _refuse_with_model(model, drop=roles.drop, keep=roles.keep, category=roles.categories)
    _refuse_with_model(model, text=roles.texts, levels=levels, profile=profile)
    from nearkin.cli.cluster import assign, run

    if model is None:
        run(source, roles, clusters, view, mix, levels, profile or [], output, save, report)
    else:
        assign(model, source, roles, output)


@app.command()
@with_groups
def recommend(
    source: Source,
    usage: Usage,
    listing: Listing,
    evaluate: Annotated[
        bool, Option("--evaluate", help="Score on held-out rows, beside plainer lists.")
    ] = False,
    output: Output = None,
    save: Save = None,
    model: Saved = None,
    report: Report = None,
) -> None:
    """Recommend items, from who used which. With --model, FILE lists users or their new rows."""
    check_outputs([model, source.file, listing.exclude_file], [output, report])
    check_outputs([source.file, listing.exclude_file, output, report], [save])  # or the model
    learning = {"repeats": usage.repeats, "dislike": usage.dislike is not None}
    _refuse_with_model(model, **learning, evaluate=evaluate, report=report)
    if listing.why and (listing.similar or listing.similar_to):
        raise ValueError("--why explains users' lists, and cannot go with similar items.")
    from nearkin.cli.recommend import run, run_saved

    if model is None:
        run(source, usage, listing, evaluate, output, save, report)
    else:
        run_saved(model, source, usage, listing, output, save)


def _refuse_with_model(model: Path | None, **learning: object) -> None:
    for name, value in learning.items():
        if model is not None and value:
            raise ValueError(
                f"--{name.replace('_', '-')} is for learning, and cannot go with --model."
            )
