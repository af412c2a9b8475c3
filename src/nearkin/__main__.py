"""Where the command's process starts and ends."""

import gc
import os
import sys
from contextlib import suppress

from nearkin.cli import main


def run() -> None:
    """Run the command, and leave at once if it stopped early.

    Arrow's threads may then still be reading ahead, and they abort a Python that shuts down.
    """
    gc.set_threshold(100_000)  # imports and wide models make many objects, and little garbage
    try:
        main()
    except SystemExit as stop:
        if isinstance(stop.code, int) and stop.code:
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(stop.code)
        raise
    finally:
        gc.freeze()  # or shutting down would search all those objects for cycles, several times


if __name__ == "__main__":
    run()
