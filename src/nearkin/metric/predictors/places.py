"""The stored embeddings of the training rows, among which `kneighbors` searches.

A row's own label moves its embedding towards its class. Stored rows would then sit in pure clumps,
and a new row's neighbours would agree where the outcome does not. So each is stored where a fit
without it would put it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.metric.core.fit import KernelRidgeFit
from nearkin.metric.learners.kgmml.joined import JoinedMap
from nearkin.numerics.arrays import (
    Array,
    distinct_rows,
    evenly_spaced,
    group_means,
    rms_radius,
)
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.runtime.jit import compiled_unless_brief

_MARKS = 4
_SAME_ROW = 1e-5  # of the marks' spread
_ALIGNED_ROWS = 5000


@dataclass(frozen=True)
class Places:
    """The stored embeddings. `marks` are a few projections of where the metric maps the same rows.

    By those a query is recognised as a stored row. They are None if the two places are the same.
    """

    rows: Array
    marks: Array | None = None

    def of_queries(self, Z: Array) -> Array:
        """Mapped rows, of which any that is a stored row moves to that row's place."""
        if self.marks is None:
            return Z
        rows, marks, reach = self._sorted_marks
        own = np.ascontiguousarray(marks_of(Z))
        found = _within(own, marks, marks[:, 0].searchsorted(own[:, 0] - reach), reach)
        return np.where(found[:, None] < 0, Z, self.rows[rows[found]])

    @cached_property
    def _sorted_marks(self) -> tuple[Array, Array, float]:
        """The distinct rows by their first mark, their marks, and how near a copy must be."""
        assert self.marks is not None
        rows = np.unique(self.marks[:, 0], return_index=True)[1]
        return rows, np.asfortranarray(self.marks[rows]), _SAME_ROW * rms_radius(self.marks)


@compiled_unless_brief(lambda X, *_: 10 * len(X))
def _within(X: Array, Y: Array, starts: Array, reach: float) -> Array:
    """For each row of X, its nearest within reach or -1. Y is sorted by its first column."""
    found = np.full(len(X), -1)
    for i in range(len(X)):
        best, j = reach**2, starts[i]
        while j < len(Y) and Y[j, 0] <= X[i, 0] + reach:
            square = 0.0
            for c in range(min(X.shape[1], Y.shape[1])):
                square += (X[i, c] - Y[j, c]) ** 2
            if square < best:
                best, found[i] = square, j
            j += 1
    return found


def marks_of(Z: Array) -> Array:
    """A few fixed mixtures of the coordinates, which tell rows apart."""
    return np.asarray(
        Z @ np.sin(np.outer(np.arange(1, Z.shape[1] + 1) ** 2, np.arange(1, _MARKS + 1)))
    )


def place_left_out(mapping: Any, rank: int, fit: KernelRidgeFit) -> Places:
    """The first `rank` discriminant outputs are linear in the scores, and move with them."""
    classes: FeatureMap = mapping.classes if isinstance(mapping, JoinedMap) else mapping
    both = classes.beside(fit.scores)(fit.X, "Mapping rows")
    C, fitted = np.split(both, [classes.n_outputs], axis=1)
    A, B = (evenly_spaced(each, _ALIGNED_ROWS) for each in (fitted, C[:, :rank]))
    slopes = np.linalg.lstsq(A - A.mean(axis=0), B - B.mean(axis=0), 1e-7)[0]

    def whole(part: Array) -> Array:
        is_joined = isinstance(mapping, JoinedMap)
        return np.asarray(mapping.from_class_part(fit.X, part) if is_joined else part.copy())

    marks = marks_of(whole(C))
    # Duplicates with different labels would sort themselves by label, so they share one place.
    copies = distinct_rows(fit.X)[1]
    C[:, :rank] += (group_means(fit.leave_one_out, copies)[copies] - fitted) @ slopes
    return Places(whole(C), marks)
