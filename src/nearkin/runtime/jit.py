"""The one way in which loops are compiled.

Importing numba and loading a first loop take half a second, so both wait until a loop runs.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_PLAIN_STEPS = 400_000  # which Python takes in less time than numba needs to start


class _Loop:
    """Compiled on first use, by Python or by another loop. `steps` counts a call's inner steps."""

    plain_steps_left = 0
    _lock = threading.Lock()

    def __init__(self, function: Callable[..., Any], steps: Callable[..., int] | None) -> None:
        self._function, self._steps, self._dispatcher = function, steps, None
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        if _Loop.plain_steps_left > 0:
            _Loop.plain_steps_left -= self._steps(*arguments) if self._steps else _PLAIN_STEPS
            if _Loop.plain_steps_left > 0:
                return self._function(*arguments)
        return (self._dispatcher or self._compile())(*arguments)

    def __reduce__(self) -> str:
        return self._function.__qualname__

    @property
    def _numba_type_(self) -> Any:
        return self._compile()._numba_type_

    def _compile(self) -> Any:
        from nearkin.runtime.numba_cache import dispatcher_of

        with self._lock:
            self._dispatcher = self._dispatcher or dispatcher_of(self._function)
        return self._dispatcher


def compiled(function: Function, steps: Callable[..., int] | None = None) -> Function:
    """Compile a serial loop that releases the GIL, so that `thread_map` can spread it."""
    return cast(Function, _Loop(function, steps))


def compiled_unless_brief(steps: Callable[..., int]) -> Callable[[Function], Function]:
    """`compiled`, for a loop that can also run as it stands. `steps` takes the same arguments."""
    return cast(Callable[[Function], Function], partial(compiled, steps=steps))


@contextmanager
def brief_loops_in_python() -> Iterator[None]:
    """For a process with little to do. Its results can differ in the last digit."""
    _Loop.plain_steps_left = _PLAIN_STEPS
    try:
        yield
    finally:
        _Loop.plain_steps_left = 0
