"""One self-contained HTML page, without scripts."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from nearkin.report.figures import as_png
from nearkin.runtime.files import FilePath, replacing
from nearkin.runtime.text import printable


@dataclass(frozen=True)
class Section:
    """A heading and a sentence above a figure or a table. Every `group`-th row is stressed.

    Long cells are cut short, unless the table `is_prose`.
    """

    title: str
    text: str
    figure: Figure | None = None
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    group: int = 0
    is_prose: bool = False


def write_page(path: FilePath, title: str, summary: str, sections: Sequence[Section]) -> None:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"image": _image, "cell": _cell}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(title=printable(title), summary=printable(summary), sections=sections)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _image(figure: Figure) -> dict[str, Any]:
    source = "data:image/png;base64," + b64encode(as_png(figure)).decode()
    return {"src": source, "width": round(90 * figure.get_figwidth())}


def _cell(value: Any, is_whole: bool = False) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
    text = printable(value)
    return text if is_whole or len(text) <= 60 else text[:59] + "…"
