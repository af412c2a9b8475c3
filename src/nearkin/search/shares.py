"""How much each group of columns adds to the distance between two mapped rows."""

from collections.abc import Callable

import numpy as np

from nearkin.numerics.arrays import Array, reciprocal, scale_rows, squared_norms
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.threads import blocks


def shares_of_squares(differences: Array, starts: Array) -> Array:
    """(m, groups) shares of each row's squared length. The groups' columns begin at `starts`."""
    squares = np.add.reduceat(differences**2, starts, axis=1)
    return np.asarray(scale_rows(squares, reciprocal(squares.sum(axis=1))))


def shares_along_paths(f: Callable[[Array], Array], A: Array, B: Array, starts: Array) -> Array:
    """(m, groups) shares of |f(b) - f(a)|^2, for each row a of A and the same row b of B.

    Row a turns into b one group at a time. A group's share is its step's part of the way from f(a)
    to f(b), averaged over the first-to-last and the last-to-first order. The shares add up to 1, or
    to 0 if f(a) = f(b). If groups act on f alone or in twos, they are the Shapley values of that
    way. One is negative if its step undoes others.
    """
    origins = f(A)
    ways = f(B) - origins
    ways = scale_rows(ways, reciprocal(squared_norms(ways)))
    pairs, groups = np.logical_or.reduceat(A != B, starts, axis=1).nonzero()
    group_of = starts.searchsorted(np.arange(A.shape[1]), "right") - 1

    def progress(is_changed: Callable[[Array, Array], Array]) -> Array:
        out = np.empty(len(pairs))
        for steps in blocks(len(pairs), STREAM_BLOCK // (2 * max(A.shape[1], ways.shape[1]))):
            own = pairs[steps]
            mixed = np.where(is_changed(group_of, groups[steps, None]), B[own], A[own])
            out[steps] = np.einsum("ij,ij->i", f(mixed) - origins[own], ways[own])
        return out

    forth, back = progress(np.less_equal), progress(np.greater_equal)
    follows = pairs[1:] == pairs[:-1]
    steps = forth + back
    steps[1:] -= follows * forth[:-1]
    steps[:-1] -= follows * back[1:]
    shares = np.zeros((len(A), len(starts)))
    shares[pairs, groups] = steps / 2
    return shares
