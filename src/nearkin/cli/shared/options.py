"""The groups of options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nearkin.runtime.files import is_stream, require_writable

_NOT_CSV = (
    ".xlsx",
    ".xls",
    ".ods",
    ".parquet",
    ".npy",
    ".npz",
    ".tsv",
    ".gz",
    ".zip",
    ".json",
    ".jsonl",
)
_DELIMITERS: dict[str | None, str] = {"tab": "\t", "\\t": "\t", "space": " "}


def _csv_name(path: Path | None) -> Path | None:
    """Refuse a name under which other programs could not open a CSV file."""
    if path is not None and path.suffix.lower() in _NOT_CSV:
        raise ValueError(f"Results are CSV, and not {path.suffix}. End the name in .csv.")
    return path


def _reading(help: str, metavar: str, **more: Any) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Reading the file", **more)


def _column(flag: str, help: str) -> Any:
    return Option(flag, help=help, metavar="COLUMN", rich_help_panel="Columns (each may repeat)")


@dataclass(frozen=True)
class Source:
    """A table, and what settles it if it is ambiguous."""

    file: Annotated[
        Path,
        Argument(
            metavar="FILE", help="A table, such as CSV, Excel or Parquet. - is standard input."
        ),
    ]
    encoding: Annotated[str | None, _reading("Such as cp1251 or shift-jis.", "NAME")] = None
    delimiter: Annotated[str | None, _reading("Such as ';', '::', 'tab' or 'space'.", "TEXT")] = (
        None
    )
    decimal: Annotated[str | None, _reading("The decimal mark: '.' or ','.", "CHAR")] = None
    header_row: Annotated[int | None, _reading("From 1. 0 if there is none.", "N", min=0)] = None
    sheet: Annotated[str | None, _reading("The sheet of a workbook.", "NAME")] = None
    date_order: Annotated[str | None, _reading("For 01/02/2024: dmy or mdy.", "ORDER")] = None

    @property
    def name(self) -> str:
        return "standard input" if str(self.file) == "-" else self.file.name

    @property
    def options(self) -> dict[str, Any]:
        """As `read_table` takes them."""
        options = {name: value for name, value in vars(self).items() if name != "file"}
        return options | {"delimiter": _DELIMITERS.get(self.delimiter, self.delimiter)}


TextModel = Annotated[
    str | None,
    Option(metavar="NAME", help="A sentence encoder for free text: its name or its folder."),
]


@dataclass(frozen=True)
class Roles:
    """Overrides of what the columns are taken to be."""

    ids: Annotated[list[str] | None, _column("--id", "Not a feature; copied to the output.")] = None
    drop: Annotated[list[str] | None, _column("--drop", "Not a feature.")] = None
    keep: Annotated[list[str] | None, _column("--keep", "A feature, though like an id.")] = None
    categories: Annotated[list[str] | None, _column("--category", "Codes, not amounts.")] = None
    texts: Annotated[list[str] | None, _column("--text", "Free text, however short.")] = None
    text_model: TextModel = None


@dataclass(frozen=True)
class Usage:
    """What the columns of a table of orders hold."""

    user: Annotated[str | None, Option(metavar="COLUMN", help="The column of users.")] = None
    item: Annotated[str | None, Option(metavar="COLUMN", help="The column of items.")] = None
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Ratings or counts.")] = None
    dislike: Annotated[
        float | None,
        Option(metavar="RATING", min=0, help="The highest dislike. Default: the scale's middle."),
    ] = None
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="When. Recent rows count for more.")
    ] = None
    repeats: Annotated[
        bool, Option("--repeats", help="Also list items that the user has had before.")
    ] = False


def _listing(help: str, *flags: str, **more: Any) -> Any:
    return Option(*flags, help=help, rich_help_panel="The lists", **more)


@dataclass(frozen=True)
class Listing:
    """Which lists of items to write."""

    n: Annotated[int, _listing("Items in each list.", "-n", min=1, metavar="N")] = 10
    why: Annotated[bool, _listing("Add the three largest parts of each score.", "--why")] = False
    exclude: Annotated[
        list[str] | None, _listing("Never list this item. May repeat.", metavar="ITEM")
    ] = None
    exclude_file: Annotated[
        Path | None, _listing("Never list the items in this table.", metavar="FILE")
    ] = None
    similar: Annotated[
        bool, _listing("List each item's similar items, and not users' lists.", "--similar")
    ] = False
    similar_to: Annotated[
        list[str] | None, _listing("The same for this item only. May repeat.", metavar="ITEM")
    ] = None


@dataclass(frozen=True)
class Searching:
    """What to search in documents, and which hits to list."""

    id: Annotated[
        str | None, Option("--id", metavar="COLUMN", help="The column that names documents.")
    ] = None
    texts: Annotated[
        list[str] | None,
        Option("--text", metavar="COLUMN", help="Search only this column. May repeat."),
    ] = None
    text_model: TextModel = None
    k: Annotated[int, _listing("Hits for each query.", "-k", min=1, metavar="K")] = 10
    where: Annotated[
        list[str] | None,
        _listing("Only these documents, as brand=Sony or price=10..20.", metavar="COLUMN=VALUE"),
    ] = None
    min_probability: Annotated[
        float, _listing("List only hits that are this likely.", min=0, max=1, metavar="SHARE")
    ] = 0
    show: Annotated[
        list[str] | None,
        _listing("Add this column of the documents. May repeat.", metavar="COLUMN"),
    ] = None
    why: Annotated[bool, _listing("Add the parts of each score.", "--why")] = False


Ids = Annotated[
    list[str] | None, Option("--id", metavar="COLUMN", help="Copy this column to the output.")
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Output = Annotated[
    Path | None,
    Option(
        "--output", "-o", metavar="FILE.csv", help="Default: standard output.", callback=_csv_name
    ),
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a one-page report.")]
Save = Annotated[Path | None, Option(metavar="MODEL", help="Also save the model.")]
Saved = Annotated[
    Path | None, Option("--model", metavar="MODEL", help="Use a saved model, and fit none.")
]


def check_outputs(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    """Refuse, before any work, a file that cannot be written or that would replace another."""
    taken = [path for path in inputs if path is not None]
    for path in (path for path in outputs if path is not None):
        if str(path) == "-":
            raise ValueError("Name a file to write. Results go to standard output without -o.")
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name a file to write.")
        if not path.parent.is_dir():
            raise ValueError(f"{path} cannot be written: there is no folder {path.parent}.")
        if not is_stream(path) and any(_is_same(path, other) for other in taken):
            raise ValueError(f"{path} is named twice, and would be overwritten. Use another name.")
        require_writable(path)
        taken.append(path)


def _is_same(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass parameter as an option of its own."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [p for name in own for p in (fields[name].values() if name in groups else [own[name]])]

    @functools.wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        command(**values)

    call.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in flat}
    return call
