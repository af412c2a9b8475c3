"""Extreme values, such as the placeholder 999999, which must not set a mean, a range or a scale.

A heavy tail thins out gradually, so that each value is not much further from the median than the
one before. A placeholder or a typing error stands alone beyond a wide gap. The gap is what is
looked for here, so clean data of any distribution is nearly always left as it is.
"""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Rows, dense, evenly_spaced, squared_norms, with_values

Bounds: TypeAlias = tuple[Array, Array]
"""The lowest and the highest value to allow in each column."""

# A normal column of 1,000 rows ends near 3.2 standard deviations. A value under five times that
# raises its standard deviation by at most 12%.
_GAP = 5.0
_MOST_ROWS = 0.1  # a placeholder may fill this share of the rows
_MOST_VALUES = 0.005  # more different values than this share are a distant group, and no errors
_FEWEST_OTHERS = 8  # values from which to tell what is usual
_HEADROOM = 2.0  # a clipped value still lies well beyond all others
_CENTRE_ROWS = 255


def median_row(X: Rows, most_rows: int = _CENTRE_ROWS) -> Array:
    """The median of each column, from some evenly spaced rows."""
    X = evenly_spaced(X, most_rows)
    if not sparse.issparse(X):
        return np.asarray(np.median(X, axis=0), float)
    centre = np.zeros(X.shape[1])
    filled = np.flatnonzero(2 * np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0])
    centre[filled] = np.median(dense(X[:, filled]), axis=0)
    return centre


def deviation_limit(deviations: Array) -> float:
    """The largest deviation to allow: infinity, unless a few lie far beyond all the others.

    Deviations of 0 are ignored, so that a column that is mostly 0 is judged by its other values.
    """
    values, counts = np.unique(deviations[deviations > 0], return_counts=True)
    n_within, n = counts.cumsum()[:-1], counts.sum()
    is_gap = values[1:] / _GAP > values[:-1]
    is_gap &= (n_within >= _FEWEST_OTHERS) & (n - n_within <= np.ceil(_MOST_ROWS * n))
    is_gap[: -max(int(_MOST_VALUES * n), 2)] = False
    return _HEADROOM * float(values[is_gap.argmax()]) if is_gap.any() else np.inf


def is_extreme(values: Array) -> Array:
    """Which of some finite numbers are extreme values."""
    deviations = abs(values - median_row(values)) if len(values) else values
    return np.asarray(deviations > deviation_limit(deviations))


def column_bounds(X: Rows) -> Bounds | None:
    """Bounds that cut off the extreme values of each column, or None if there are none."""
    centre, deviations = _deviations(X)
    limits = np.full(X.shape[1], np.inf)
    for column in _may_have_gaps(deviations):
        limits[column] = deviation_limit(dense(deviations[:, [column]]).ravel())
    return (centre - limits, centre + limits) if np.isfinite(limits).any() else None


def shared_bounds(X: Rows) -> Bounds | None:
    """`column_bounds` for columns in one unit, in which a value must be extreme among all."""
    centre, deviations = _deviations(X)
    limit = deviation_limit(dense(deviations.max(axis=1)).ravel())
    return (centre - limit, centre + limit) if np.isfinite(limit) else None


def clipped(X: Rows, bounds: Bounds | None) -> Rows:
    """X with each value moved inside its column's bounds."""
    if bounds is None:
        return X
    if sparse.issparse(X):
        return with_values(X, X.data.clip(bounds[0][X.indices], bounds[1][X.indices]))
    return X.clip(*bounds)


def without_extremes(X: Rows, bounds: Bounds | None) -> Rows:
    """X with the column's median, or 0 if it is sparse, in place of each value out of bounds."""
    if bounds is None:
        return X
    if sparse.issparse(X):
        return with_values(X, X.data * (clipped(X, bounds).data == X.data))
    return np.where(clipped(X, bounds) == X, X, median_row(X))


def without_outliers(F: Array) -> Array:
    """The rows within five times the median distance from the mean, unless those are all equal."""
    squares = squared_norms(F - F.mean(axis=0))
    kept = F[squares <= _GAP**2 * np.median(squares)]
    return kept if np.ptp(kept, axis=0).any() else F


def with_capped_lengths(F: Array) -> Array:
    """Centred rows, of which none is over twice as long as 99% of them are.

    k-means would otherwise spend a cluster on one row that is far off in many columns.
    """
    lengths = np.sqrt(squared_norms(F))
    longest = _HEADROOM * np.quantile(lengths, 0.99, method="higher")
    return np.asarray(F * (longest / np.maximum(lengths, longest))[:, None]) if longest else F


def _deviations(X: Rows) -> tuple[Array, Rows]:
    """Each column's centre, and each value's distance from it. Sparse rows are centred on 0."""
    if sparse.issparse(X):
        return np.zeros(X.shape[1]), abs(X).tocsc()
    centre = median_row(X)
    return centre, abs(X - centre)


def _may_have_gaps(deviations: Rows) -> Array:
    """The columns in which few values come near the largest. No other can have extreme ones."""
    near = dense(deviations.max(axis=0)).ravel() / _GAP
    if sparse.issparse(deviations):
        is_near = deviations.copy()
        is_near.data = deviations.data >= near.repeat(np.diff(deviations.indptr))
    else:
        is_near = deviations >= near
    n_near, n = is_near.sum(axis=0), (deviations > 0).sum(axis=0)
    return np.flatnonzero((n > _FEWEST_OTHERS) & (n_near <= np.ceil(_MOST_ROWS * n)))
