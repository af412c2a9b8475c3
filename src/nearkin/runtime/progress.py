"""Progress bars on standard error, drawn only inside `show_progress`."""

from collections.abc import Generator, Iterable, Iterator, Sized
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

Item = TypeVar("Item")

_display: ContextVar[tuple[Progress, set[str]] | None] = ContextVar("progress", default=None)
"""The bars, and the labels that have been printed in their place."""


@contextmanager
def show_progress(enabled: bool = True) -> Iterator[None]:
    """Draw a bar for each labelled loop in the body. Off a terminal, print its label instead."""
    if not enabled or _display.get() is not None:
        yield
        return
    console = Console(stderr=True)
    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
    )
    token = _display.set((display, set()))
    try:
        with nullcontext() if display.disable else display:
            yield
    finally:
        _display.reset(token)


def announce(text: str) -> None:
    """Print some lines on standard error, above any bars."""
    shown = _display.get()
    console = Console(stderr=True) if shown is None else shown[0].console
    console.print(text, markup=False, highlight=False, soft_wrap=True)


def track(
    items: Iterable[Item], task: str | None, total: int | None = None
) -> Generator[Item, None, None]:
    """Yield `items`, and advance a bar labelled `task` if progress is being shown."""
    shown = _display.get()
    if shown is None or task is None:
        yield from items
        return
    display, printed = shown
    if display.disable and not display.tasks and task not in printed:
        printed.add(task)
        display.console.print(f"{task}...", markup=False, highlight=False)
    bar = display.add_task(task, total=len(items) if isinstance(items, Sized) else total)
    try:
        for item in items:
            yield item
            display.advance(bar)
    finally:
        display.remove_task(bar)
