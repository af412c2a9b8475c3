"""One thread budget, shared by BLAS and by our own blocks of work.

An estimator opens `thread_budget(n_jobs)`. Below it, `thread_map` spreads blocks over that many
threads while BLAS runs on one, so the two never multiply. No OpenMP team is ever started,
because a child that is forked after one hangs.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from nearkin.runtime.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

BlockMap = Callable[[Callable[[Any], Any], list[Any]], list[Any]]
"""Applies a function to each item of a list, as `thread_map` does, but perhaps elsewhere."""

_budget: ContextVar[int | None] = ContextVar("thread_budget", default=None)
_cpu_count = cache(joblib.cpu_count)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def _threads_in_environment() -> list[int]:
    """For a BLAS that threadpoolctl cannot see, such as Apple's Accelerate."""
    names = "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
    texts = (os.environ.get(name, "").partition(",")[0].strip() for name in names)
    return [int(text) for text in texts if text.isdecimal() and int(text)]


class _BlasLimit:
    """BLAS has one setting for the process, so overlapping fits must restore it together."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requests: list[int] = []
        self._users_setting: Any = None
        self._users_threads = 1

    def users_threads(self) -> int:
        """The threads that BLAS has when no fit is running."""
        with self._lock:
            return self._users_threads if self._requests else self._current_threads()

    @staticmethod
    def _current_threads() -> int:
        seen = [lib.num_threads for lib in _blas().lib_controllers]
        return int(min([_cpu_count(), *(seen or _threads_in_environment())]))

    @contextmanager
    def hold(self, threads: int) -> Iterator[None]:
        with self._lock:
            if not self._requests:
                self._users_threads = self._current_threads()
                self._users_setting = _blas().limit()
            self._requests.append(threads)
            self._apply()
        try:
            yield
        finally:
            with self._lock:
                self._requests.remove(threads)
                self._apply()

    def _apply(self) -> None:
        if self._requests:
            _blas().limit(limits=min(self._requests))
        else:
            self._users_setting.restore_original_limits()
        # threadpoolctl ignores all other threads until the one that set a limit leaves a context.
        with _blas().limit():
            pass


_blas_limit = _BlasLimit()


def thread_count() -> int:
    """Threads available here: the open budget, or else as many as BLAS was given."""
    return _budget.get() or _blas_limit.users_threads()


@contextmanager
def thread_budget(n_jobs: int | None) -> Iterator[None]:
    """Run the body on `n_jobs` threads. None keeps the present number, and -1 is every core."""
    if n_jobs is None:
        threads = thread_count()
    else:
        threads = min(n_jobs, _cpu_count()) if n_jobs > 0 else max(_cpu_count() + 1 + n_jobs, 1)
    token = _budget.set(threads)
    try:
        with _blas_limit.hold(threads):
            yield
    finally:
        _budget.reset(token)


@contextmanager
def serial_blas(when: bool = True) -> Iterator[None]:
    """Keep BLAS on one thread, which is faster for many small calls. `thread_map` still spreads."""
    token = _budget.set(thread_count())
    try:
        with _blas_limit.hold(1 if when else thread_count()):
            yield
    finally:
        _budget.reset(token)


def serial_openmp() -> Any:
    """A context in which scikit-learn, which must be imported already, starts no threads."""
    return _openmp().limit(limits=1)


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], task: str | None = None
) -> list[Result]:
    """Apply `function` to each item on the budget's threads, in order. `task` labels a bar."""
    work = list(items)
    threads = min(thread_count(), len(work))
    if threads <= 1:
        return [function(item) for item in track(work, task)]
    # joblib's thread backend polls for results every 10 ms, longer than most of our blocks take.
    pool = ThreadPoolExecutor(threads, initializer=_budget.set, initargs=(1,))
    with _blas_limit.hold(1):
        try:
            return list(track(pool.map(function, work), task, len(work)))
        finally:
            pool.shutdown(cancel_futures=True)


def blocks(n: int, size: int) -> list[slice]:
    """Cut range(n) into slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]
