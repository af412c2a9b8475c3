"""The `nearkin` command: arguments in, tables and pages out."""

import signal
import sys

from nearkin.cli.app import app
from nearkin.cli.shared.notes import fail, showing_notes


def main() -> None:
    """Run a command. A user's mistake ends in one message, and never in a traceback."""
    _exit_on_signals()
    try:
        with showing_notes():
            # On Windows, Typer would expand --view 'sales_*' against the files in the folder.
            app(prog_name="nearkin", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(130)
    except (OSError, ValueError, MemoryError) as error:
        fail(error)


def _exit_on_signals() -> None:
    """Unwind when told to stop, so that drafts are removed. Under nohup, SIGHUP stays ignored."""
    known = (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP", "SIGBREAK"))
    numbers = [n for n in known if n is not None and signal.getsignal(n) is not signal.SIG_IGN]

    def leave(number: int, _: object) -> None:
        for each in numbers:  # a closing terminal and its shell each send one
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    for number in numbers:
        signal.signal(number, leave)
