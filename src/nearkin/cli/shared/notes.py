"""Notes, warnings and errors on standard error, with each parameter spelled as its flag."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from nearkin.runtime.messages import MemoryShortage, Parameter, logger, parts_of
from nearkin.runtime.text import printable

_FLAGS = {"ids": "id", "categories": "category", "texts": "text", "n_clusters": "clusters"}


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def fail(error: Exception) -> NoReturn:
    """Say what went wrong in one line, and exit with status 1."""
    if isinstance(error, OSError) and error.filename:
        reason = f"{error.filename}: {error.strerror}"
    elif isinstance(error, MemoryShortage):  # whose own remedy is for Python
        reason = f"{error.problem} Use fewer rows or columns, or a machine with more memory."
    else:
        reason = _message_of(error)
    note(f"Error: {reason}".replace("\n", " "))
    sys.exit(1)


@contextmanager
def showing_notes() -> Iterator[None]:
    """Print what the library logs, and its warnings without their source lines."""
    handler, level = _NoteHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    warnings.showwarning = _show_warning
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = str(record.msg)
        note(text % tuple(map(_spelled, record.args)) if record.args else text)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    text = message if isinstance(message, str) else _message_of(message)
    note(f"Warning: {text}".replace("\n", " "))


def _message_of(error: Exception) -> str:
    return "".join(str(_spelled(part)) for part in parts_of(error))


def _spelled(part: object) -> object:
    if not isinstance(part, Parameter):
        return part
    flag = "--" + _FLAGS.get(part.name, part.name).replace("_", "-")
    if part.value is None:
        return flag
    return f'{flag} "{part.value}"' if part.value in (".", ",") else f"{flag} {part.value}"
