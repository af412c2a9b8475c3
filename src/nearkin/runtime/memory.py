"""Block sizes, and the refusal of arrays that cannot fit."""

from contextlib import suppress
from pathlib import Path

import psutil
from rich.filesize import decimal

CACHE_BLOCK = 1 << 17
"""Numbers in a block that should stay in a core's cache (1 MB of float64)."""

STREAM_BLOCK = 1 << 23
"""Numbers in a block of a pass over many rows (67 MB of float64)."""

_ALWAYS_FITS = 1 << 26
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_memory() -> int:
    """Bytes that this process can still take."""
    available: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # no container, or one without a limit
        limit = int(_CONTAINER_LIMIT.read_text())
        available = min(available, limit - psutil.Process().memory_info().rss)
    return available


def require_memory(n_numbers: float, job: str, remedy: str) -> None:
    """Raise MemoryError at once unless `n_numbers` float64 values fit in memory."""
    needed = int(8 * n_numbers)
    if needed > _ALWAYS_FITS and needed > (available := available_memory()):
        raise MemoryError(
            f"{job} needs about {decimal(needed)} of memory, and {decimal(available)} is "
            f"available. {remedy}"
        )
