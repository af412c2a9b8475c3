"""The one neighbour search: the k smallest entries of each row of a matrix made in blocks."""

from collections.abc import Callable

import numpy as np

from nearkin.numerics.arrays import Array, Rows, same_format, snapped, squared_norms
from nearkin.numerics.distances import BlockFunction, products_with
from nearkin.runtime.jit import compiled
from nearkin.runtime.memory import CACHE_BLOCK, require_memory
from nearkin.runtime.threads import blocks, thread_map

_TILE = 1024  # reference rows compared at a time


def smallest(
    costs_to: Callable[[slice], BlockFunction], X: Rows, m: int, k: int, task: str | None = None
) -> tuple[Array, Array]:
    """For each row of X, the k lowest of its costs to m references, ascending, and their numbers.

    `costs_to(references)` gives the function for a slice of the references. Ties go to the
    lower number.
    """
    n = X.shape[0]
    require_memory(2 * n * k, f"Listing {k:,} neighbours of {n:,} rows", "Ask for fewer.")
    if k > m:
        raise ValueError(f"{k:,} neighbours were asked of {m:,} rows.")
    tiles = [(part.start, costs_to(part)) for part in blocks(m, _TILE)]
    costs, found = np.full((n, k), np.inf), np.zeros((n, k), np.intp)

    def search(rows: slice) -> None:
        block = X[rows]
        for start, function in tiles:
            tile = np.ascontiguousarray(function(block))
            if tile.shape != (block.shape[0], min(m - start, _TILE)):
                raise ValueError("The costs do not match the rows.")
            _keep_smallest(tile, start, costs[rows], found[rows])

    if k:
        thread_map(search, blocks(n, 2 * CACHE_BLOCK // min(m, _TILE)), task)
    return costs, found


def nearest(X: Rows, Y: Rows | None, k: int, task: str | None = None) -> tuple[Array, Array]:
    """Euclidean distances to the k nearest rows of Y, and their numbers.

    With Y None they are the nearest other rows of X.
    """
    if Y is None:
        return without_self(*nearest(X, X, k + 1, task))
    X = same_format(X, Y)
    if isinstance(Y, np.ndarray):
        centre = Y.mean(axis=0)
        X, Y = X - centre, Y - centre
    half_norms = squared_norms(Y) / 2

    def costs_to(part: slice) -> BlockFunction:
        if not isinstance(Y, np.ndarray):
            products = products_with(Y[part])
            return lambda block: half_norms[part] - products(block)
        # The column of ones on X makes the product add the norms too.
        return products_with(np.column_stack([-Y[part], half_norms[part]]))

    if isinstance(Y, np.ndarray):
        found = smallest(costs_to, np.column_stack([X, np.ones(len(X))]), len(Y), k, task)[1]
        return sorted_by_distance(X, Y, found)
    costs, found = smallest(costs_to, X, Y.shape[0], k, task)
    return np.sqrt(np.maximum(2 * costs + squared_norms(X)[:, None], 0)), found


def sorted_by_distance(X: Array, Y: Array, found: Array) -> tuple[Array, Array]:
    """Measure from each row of X to its rows of Y without cancellation, and sort by that."""
    if X.shape != (len(found), Y.shape[1]):
        raise ValueError(f"Rows of {X.shape[1]} and of {Y.shape[1]} columns cannot be compared.")
    distances = _listed_distances(np.ascontiguousarray(X), np.ascontiguousarray(Y), found)
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(distances, order, 1), np.take_along_axis(found, order, 1)


def without_self(costs: Array, found: Array) -> tuple[Array, Array]:
    """Drop row i from list i, or the list's last entry if copies of row i crowded it out."""
    n, k = found.shape
    own = found == np.arange(n)[:, None]
    own[:, -1] |= ~own.any(axis=1)
    return costs[~own].reshape(n, k - 1), found[~own].reshape(n, k - 1)


def class_neighbors(X: Rows, codes: Array, k: int, same: bool) -> Array:
    """Pairs of each row with its k nearest of its own class, or of others, or as many as exist."""
    X, pairs = snapped(X) if isinstance(X, np.ndarray) else X, []
    for code in np.unique(codes):
        members, others = np.flatnonzero(codes == code), np.flatnonzero(codes != code)
        if same:
            found = members[nearest(X[members], None, min(k, len(members) - 1))[1]]
        else:
            found = others[nearest(X[members], X[others], min(k, len(others)))[1]]
        pairs.append(np.column_stack([members.repeat(found.shape[1]), found.ravel()]))
    return np.concatenate(pairs)


@compiled
def _keep_smallest(block: Array, start: int, costs: Array, found: Array) -> None:
    """Merge a block of costs, whose columns are numbered from `start`, into sorted lists."""
    last = costs.shape[1] - 1
    for i in range(len(block)):
        row, best, numbers = block[i], costs[i], found[i]
        worst = best[last]
        for j in range(len(row)):
            cost = row[j]
            if cost < worst:
                index = last
                while index > 0 and best[index - 1] > cost:
                    best[index], numbers[index] = best[index - 1], numbers[index - 1]
                    index -= 1
                best[index], numbers[index] = cost, start + j
                worst = best[last]


@compiled
def _listed_distances(X: Array, Y: Array, found: Array) -> Array:
    out = np.empty(found.shape)
    for i in range(found.shape[0]):
        for j in range(found.shape[1]):
            x, y, total = X[i], Y[found[i, j]], 0.0
            for k in range(len(x)):
                total += (x[k] - y[k]) ** 2
            out[i, j] = np.sqrt(total)
    return out
