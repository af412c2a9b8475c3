"""Whether columns are in one unit."""

import numpy as np

from nearkin.numerics.arrays import Rows, dense


def has_mixed_units(X: Rows) -> bool:
    """Whether the columns' ranges differ so much that a few of them would decide every distance.

    Pixels share one range. Word counts do not, but are many and mostly zero.
    """
    ranges = dense(X.max(axis=0)).ravel().astype(float) - dense(X.min(axis=0)).ravel()
    ranges = ranges[ranges > 0]
    if len(ranges) < 2:
        return False
    is_bag = len(ranges) > 100 and (X != 0).sum() < 0.2 * X.shape[0] * len(ranges)
    usual = np.quantile(ranges, 0.25, method="lower")
    return bool(ranges.max() > (1000 if is_bag else 4) * usual)
