"""Fewer columns with nearly the same distances, whichever of the columns a row uses."""

import numpy as np

from nearkin.numerics.arrays import Array, Sparse, indicators, scale_rows


def count_sketch(sizes: Array, width: int, rng: np.random.Generator) -> Sparse:
    """The (d, width) matrix that adds each column, with a random sign, to one of `width` others.

    Columns are dealt back and forth by their `sizes`, so that no two of the largest meet.
    """
    d = len(sizes)
    turn, seat = np.divmod(np.argsort(np.lexsort((rng.random(d), -sizes))), width)
    buckets = np.where(turn % 2, width - 1 - seat, seat)
    return scale_rows(indicators(buckets, width), rng.choice([-1.0, 1.0], d))
