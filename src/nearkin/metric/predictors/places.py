"""Where training rows lie for the search of kin.

A row's own label pulls it towards its class, so that stored rows would sit in pure clumps, and a
new row's neighbours would agree where the outcome does not. Each is placed as a fit without it
would.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.metric.learners.kgmml.joined import JoinedMap
from nearkin.metric.learners.kgmml.left_out import LeftOut
from nearkin.numerics.arrays import (
    Array,
    Rows,
    distinct_rows,
    evenly_spaced,
    indicators,
    rms_radius,
)
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.neighbors.approximate import search

_MARKS = 4
_SAME_ROW = 1e-5  # of the marks' spread
_ALIGNED_ROWS = 5000


@dataclass(frozen=True)
class Places:
    """The stored rows' places and, if they map elsewhere, a few `marks` of where."""

    rows: Array
    marks: Array | None = None

    def of_queries(self, Z: Array) -> Array:
        """Mapped rows, of which any that is a stored row moves to that row's place."""
        if self.marks is None:
            return Z
        distances, found = search(marks_of(Z), self.marks, 1)
        is_stored = distances <= _SAME_ROW * rms_radius(self.marks)
        return np.where(is_stored, self.rows[found[:, 0]], Z)


class Placed(NamedTuple):
    """Training rows: their places, the map to `scores`, and their scores when left out.

    In `shared`, copies of a row have the mean of those.
    """

    places: Places
    scores: FeatureMap
    left_out: Array
    shared: Array
    n_distinct: int


def marks_of(Z: Array) -> Array:
    """A few fixed mixtures of the coordinates, which tell rows apart."""
    return np.asarray(
        Z @ np.sin(np.outer(np.arange(1, Z.shape[1] + 1) ** 2, np.arange(1, _MARKS + 1)))
    )


def place_left_out(mapping: Any, rank: int, X: Rows, left_out: LeftOut) -> Placed:
    """The class part's first `rank` outputs are linear in the scores, and move with them."""
    classes: FeatureMap = mapping.classes if isinstance(mapping, JoinedMap) else mapping
    both = left_out.map_rows(classes.beside(left_out.scores))
    C, fitted = np.split(both, [classes.n_outputs], axis=1)
    A, B = (evenly_spaced(each, _ALIGNED_ROWS) for each in (fitted, C[:, :rank]))
    slopes = np.linalg.lstsq(A - A.mean(axis=0), B - B.mean(axis=0), 1e-7)[0]

    def whole(part: Array) -> Array:
        return mapping.from_class_part(X, part) if isinstance(mapping, JoinedMap) else part.copy()

    marks = marks_of(whole(C))
    # Copies with different labels would sort themselves by label, so they share one place.
    first, copies = distinct_rows(X)
    shared = (indicators(copies, len(first)).T @ left_out.values / np.bincount(copies)[:, None])[
        copies
    ]
    C[:, :rank] += (shared - fitted) @ slopes
    return Placed(Places(whole(C), marks), left_out.scores, left_out.values, shared, len(first))
