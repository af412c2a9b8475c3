"""The dates in a matrix of features, which are recognised by the form that `TableEncoder` gives.

A date is a block of the time, a point on a circle for each cycle such as the week, and perhaps a
flag for missing values, all lifted onto a sphere. So a predictor finds its dates also as the last
step of a pipeline, where it sees no table.
"""

from dataclasses import dataclass

import numpy as np

from nearkin.numerics.arrays import Array, Rows, dense
from nearkin.numerics.outliers import is_extreme
from nearkin.numerics.spheres import find_blocks, lowered

_WIDEST = 9  # the time, three circles, the flag and the lifting coordinate
_FEWEST_TIMES = 4


@dataclass(frozen=True)
class DateBlock:
    """A date's `columns`, and the `first` and `last` time of the training rows in its own unit."""

    columns: slice
    first: float
    last: float

    def __call__(self, X: Rows) -> Array:
        """Each row's time, where 0 is the first training date and 1 the last.

        A missing date has the median time.
        """
        return np.asarray((_times(X, self.columns) - self.first) / (self.last - self.first))

    def is_missing(self, X: Rows) -> Array:
        """Such a row lies at the centre of all cycles, or has the flag."""
        V = lowered(dense(X[:, self.columns]).astype(float))
        n_circles, has_flag = divmod(V.shape[1] - 1, 2)
        if has_flag:
            return np.asarray(V[:, -1] > 0.5)
        return np.asarray((abs(V) < 1e-6).all(axis=1) & bool(n_circles))


def find_dates(X: Rows, sample: Rows) -> list[DateBlock]:
    """The dates among the columns of X, of which `sample` holds some rows in memory."""
    found = []
    for block in find_blocks(sample) if isinstance(sample, np.ndarray) else ():
        if block.stop - block.start <= _WIDEST and _is_date(sample[:, block].astype(float)):
            times = _times(X, block)
            times = times[~is_extreme(times)]
            if len(np.unique(times)) >= _FEWEST_TIMES:
                found.append(DateBlock(block, float(times.min()), float(times.max())))
    return found


def _times(X: Rows, block: slice) -> Array:
    ends = dense(X[:, [block.start, block.stop - 1]]).astype(float)
    return np.asarray(lowered(ends)[:, 0])


def _is_date(block: Array) -> bool:
    if not (block[:, -1] > 0).all():
        return False
    V = lowered(block)
    n_circles, has_flag = divmod(V.shape[1] - 1, 2)
    if has_flag and not np.isin(V[:, -1].round(4), (0, 1)).all():
        return False
    V = V[V[:, -1] < 0.5, :-1] if has_flag else V
    if not n_circles:  # the time is then known only by being centred on its median
        return bool(len(V)) and bool(np.mean(V > 1e-6) <= 0.55 >= np.mean(V < -1e-6))
    squared_radii = V[:, 1::2] ** 2 + V[:, 2::2] ** 2
    return bool(len(V)) and bool(np.allclose(squared_radii, 1 / (1 + n_circles), atol=1e-3))
