"""Pure functions from the stored model of one released format to that of the next.

Each works on the manifest's JSON, and imports nothing that may change.
"""

from collections.abc import Callable
from typing import Any

from nearkin.persistence.migrations.from_1 import from_1
from nearkin.persistence.migrations.from_7 import from_7

FORMAT_VERSION = 8
READABLE_VERSIONS = (1, 7, FORMAT_VERSION)


def migrated(model: Any, version: int, read_array: Callable[[Any], Any]) -> Any:
    """The model as today's format stores it. `read_array` reads an array by its name."""
    if version <= 1:
        model = from_1(model)
    if version <= 7:
        model = from_7(model, read_array)
    return model
