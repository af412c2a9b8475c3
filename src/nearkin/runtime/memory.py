"""Block sizes, and the refusal of arrays that cannot fit."""

from pathlib import Path

import psutil
from rich.filesize import decimal

from nearkin.runtime.cgroups import room_in_cgroups
from nearkin.runtime.messages import MemoryShortage

CACHE_BLOCK = 1 << 17
"""Numbers in a block that should stay in a core's cache (1 MB of float64)."""

STREAM_BLOCK = 1 << 23
"""Numbers in a block of a pass over many rows (67 MB of float64)."""

_ALWAYS_FITS = 1 << 26


def available_memory() -> int:
    """Bytes that this process can still take."""
    return min([int(psutil.virtual_memory().available), *room_in_cgroups(Path("/"))])


def require_memory(n_numbers: float, job: str, remedy: str) -> None:
    """Raise MemoryError at once unless `n_numbers` float64 values fit in memory."""
    needed = int(8 * n_numbers)
    if needed > _ALWAYS_FITS and needed > (available := available_memory()):
        sizes = f"about {decimal(needed)} of memory, and {decimal(available)} is available"
        raise MemoryShortage(f"{job} needs {sizes}.", remedy)
