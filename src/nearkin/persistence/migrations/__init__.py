"""Pure functions from the stored model of one format version to that of the next.

Each sees only JSON, in which an array is its number, and imports nothing that may change.
"""

from typing import Any

from nearkin.persistence.migrations.from_1 import from_1
from nearkin.persistence.migrations.from_2 import from_2
from nearkin.persistence.migrations.from_3 import from_3
from nearkin.persistence.migrations.from_4 import from_4
from nearkin.persistence.migrations.from_5 import from_5
from nearkin.persistence.migrations.from_6 import from_6

_MIGRATIONS = (from_1, from_2, from_3, from_4, from_5, from_6)

FORMAT_VERSION = len(_MIGRATIONS) + 1


def migrated(model: Any, version: int) -> Any:
    """The model as today's format stores it."""
    for migration in _MIGRATIONS[version - 1 :]:
        model = migration(model)
    return model
