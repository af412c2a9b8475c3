"""What every estimator shares: how it runs, and how its choices are reused."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator, clone

from nearkin.inputs.validation import check_jobs, is_auto
from nearkin.runtime.progress import show_progress
from nearkin.runtime.threads import thread_budget


class Estimator(BaseEstimator):  # type: ignore[misc]
    """A scikit-learn estimator that works within its `n_jobs` and shows progress if `verbose`."""

    n_jobs: int | None
    verbose: bool

    @contextmanager
    def _running(self) -> Iterator[None]:
        check_jobs(self.n_jobs)
        with thread_budget(self.n_jobs), show_progress(bool(self.verbose)):
            yield

    @contextmanager
    def _fitting(self, afresh: bool = True) -> Iterator[None]:
        """Run a fit. If it fails or is interrupted, the estimator stays as it was."""
        before = vars(self).copy()
        for name in before if afresh else ():
            if name.endswith("_") and not name.startswith("_"):
                delattr(self, name)
        try:
            with self._running():
                yield
        except BaseException:
            self.__dict__ = before
            raise


def with_chosen_parameters(estimator: Any) -> Any:
    """An unfitted copy of a fitted estimator, with each "auto" replaced by the value it chose."""
    chosen = {
        name: getattr(estimator, f"{name}_")
        for name, value in estimator.get_params(deep=False).items()
        if is_auto(value) and hasattr(estimator, f"{name}_")
    }
    return clone(estimator).set_params(**chosen)
