"""Whether columns are in one unit."""

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Rows, dense, evenly_spaced, squared_norms
from nearkin.numerics.outliers import shared_bounds, without_extremes
from nearkin.numerics.scaling import LARGEST_UNSCALED, Scaler, fit_scaler
from nearkin.numerics.spheres import find_blocks

_MANY_COLUMNS = 32
_SAMPLE = 2000
_NEARLY_ALL = 0.995  # of the rows, so that a few corrupt ones do not decide


def has_mixed_units(X: Rows) -> bool:
    """Whether the columns' ranges differ so much that a few of them would decide every distance.

    Pixels share one range. Word counts do not, but are many and mostly zero.
    """
    clean = without_extremes(X, shared_bounds(X))
    ranges = dense(clean.max(axis=0)).ravel().astype(float) - dense(clean.min(axis=0)).ravel()
    for block in find_blocks(X):  # which counts as one column
        ranges[block], ranges[block.start] = 0, min(np.linalg.norm(ranges[block]), 1)
    ranges = ranges[ranges > 0]
    if len(ranges) < 2:
        return False
    is_bag = len(ranges) > 100 and (X != 0).sum() < 0.2 * X.shape[0] * len(ranges)
    usual = np.quantile(ranges, 0.25, method="lower")
    return bool(ranges.max() > (1000 if is_bag else 4) * usual)


def has_unit_rows(X: Rows) -> bool:
    """Whether the rows have length 1, as most embeddings and TF-IDF do, or all form one block."""
    with np.errstate(over="ignore"):
        lengths = squared_norms(X.astype(np.float64, copy=False))
    is_wide = X.shape[1] >= _MANY_COLUMNS
    lengths = lengths[lengths > 0] if is_wide else lengths  # an empty text has no direction
    is_unit = abs(lengths - 1) <= (0.02 if is_wide else 1e-5)
    return bool(X.shape[1] > 1 and len(lengths) and is_unit.mean() >= _NEARLY_ALL)


def shares_a_unit(X: Rows) -> bool:
    """Whether the columns are many measurements of one kind, such as coordinates or pixels.

    A few columns may have like ranges by chance, and flags have them whatever they mean.
    """
    X = evenly_spaced(X, _SAMPLE)
    if sparse.issparse(X) or has_unit_rows(X):
        return True
    if X.shape[1] < _MANY_COLUMNS or has_mixed_units(X) or float(abs(X).max()) > LARGEST_UNSCALED:
        return False
    if find_blocks(X):
        return False
    low, high = X.min(axis=0), X.max(axis=0)
    is_measured = ((low < X) & (high > X)).any(axis=0)
    return bool(2 * is_measured.sum() > (high > low).sum())


def plain_scaler(X: Rows) -> Scaler:
    """Standardises each column, and each block as one, unless they all share a unit."""
    return fit_scaler(X, None if shares_a_unit(X) else "standard")
