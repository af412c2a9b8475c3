"""Tables on standard output, in which users' text stays text."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nearkin.runtime.text import printable


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="right" if index else "left")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)


def print_measures(table: Any) -> None:
    """Each method's scores on held-out queries."""
    print(f"On {table.attrs['n_queries']:,} held-out queries, in %:")
    rows = ([name, *(f"{100 * each:.1f}" for each in row)] for name, row in table.iterrows())
    print_table(["method", *table.columns], rows)
