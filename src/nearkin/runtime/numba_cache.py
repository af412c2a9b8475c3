"""numba's settings, and a cache of compiled loops that never fails."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so one that is broken or cannot be written means compiling."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a broken file can raise nearly anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # it reads the old index first
            super().save_overload(sig, data)


def dispatcher_of(function: Callable[..., Any]) -> Any:
    # Reassociation lets sums vectorise. Infinities keep their meaning.
    loop = numba.njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable cache folder
        loop._cache = _ForgivingCache(function)  # what cache=True does with numba's own class
    return loop
