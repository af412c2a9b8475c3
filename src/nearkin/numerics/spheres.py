"""Runs of columns that are one measurement, as shown by rows of length 1.

Embeddings, the flags of one category and points on a circle all have that form. `TableEncoder`
gives it to every column that becomes many features, so a plain matrix says which go together.
"""

import numpy as np

from nearkin.numerics.arrays import Array, Rows, dense, evenly_spaced, squared_norms, unit_rows

CODE_WIDTH = 16
"""Columns after a category's indicators, in which each rare level is a vector of its own."""

_TOLERANCE = 4e-6  # of the mean squared length: well above the rounding of float32
_ROW_TOLERANCE = 0.05  # what that may leave out of one row in a sample of 10,000
_PROBES = 12
_REACH = 3


def find_blocks(X: Rows) -> list[slice]:
    """The shortest runs of two or more columns in which every row has length 1."""
    low, high = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
    is_small = (low >= -1 - _TOLERANCE) & (high <= 1 + _TOLERANCE)
    if not (is_small[1:] & is_small[:-1]).any():
        return []
    X = X.astype(np.float64, copy=False)

    def running(squares: Array) -> Array:
        return np.asarray(np.r_[0, np.where(is_small, squares, 2).cumsum()])

    with np.errstate(over="ignore"):
        # From each start, a run can end only where the mean squared length reaches 1.
        totals = running(squared_norms(X.T) / X.shape[0])
        stops = totals.searchsorted(totals[:-1] + 1 - _TOLERANCE).clip(max=X.shape[1])
        fits = abs(totals[stops] - totals[:-1] - 1) <= _TOLERANCE
        for row in evenly_spaced(np.arange(X.shape[0]), _PROBES):
            totals = running(dense(X[[row]]).ravel() ** 2)
            fits &= abs(totals[stops] - totals[:-1] - 1) <= _ROW_TOLERANCE
    fits[:-1] &= ~(fits[1:] & (stops[1:] == stops[:-1]))

    found, done = [], 0
    for start in np.flatnonzero(fits).tolist():
        run = slice(start, int(stops[start]))
        if start >= done and abs(squared_norms(X[:, run]) - 1).max() <= _ROW_TOLERANCE:
            found.append(run)
            done = run.stop
    return [run for run in found if run.stop - run.start > 1]


def is_category(block: Array) -> bool:
    """Whether a block is indicator columns, and perhaps the codes of rare levels after them."""
    is_indicator = ((block == 0) | (block == 1)).all(axis=0)
    has_codes = len(is_indicator) > CODE_WIDTH and not is_indicator[-CODE_WIDTH:].any()
    return bool(is_indicator[: -CODE_WIDTH if has_codes else None].all())


def block_numbers(X: Rows) -> Array:
    """A number for each column, counting from 0, which those of one block share."""
    is_first = np.ones(X.shape[1], bool)
    for block in find_blocks(X):
        is_first[block.start + 1 : block.stop] = False
    return np.asarray(is_first.cumsum() - 1)


def lifted(V: Array) -> Array:
    """Rows whose usual length is 1, as points of a sphere in one more dimension.

    Distances keep their proportions near the origin, and shrink softly from a length of about 3.
    """
    V = V.clip(-1e100, 1e100)
    return np.asarray(unit_rows(np.column_stack([V, np.full(len(V), _REACH)])))


def lowered(P: Array) -> Array:
    """The inverse of `lifted`. It also takes some of the columns, with the last one."""
    return np.asarray(_REACH * P[:, :-1] / np.maximum(P[:, -1:], 1e-100))
