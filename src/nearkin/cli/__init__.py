"""The `nearkin` command: arguments in, tables and pages out."""

import os
import signal
import sys
import warnings
from typing import Any

from nearkin.cli.app import app


def main() -> None:
    """Run a command. A user's mistake ends in one message, and never in a traceback."""
    warnings.showwarning = _show_warning
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so drafts are removed
    try:
        app(prog_name="nearkin")
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except (ValueError, MemoryError) as error:
        _fail(error)


def _fail(reason: object) -> None:
    from nearkin.cli.console import note

    note(f"Error: {reason}".replace("\n", " "))
    sys.exit(1)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    from nearkin.cli.console import note

    note(f"Warning: {message}".replace("\n", " "))
