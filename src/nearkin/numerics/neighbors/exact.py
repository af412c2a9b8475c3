"""The one neighbour search: the k smallest entries of each row of a matrix made in blocks."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import EPS, Array, Rows, same_format, snapped, squared_norms
from nearkin.numerics.distances import (
    BlockFunction,
    centring_on,
    paired_squared_distances,
    products_with,
    squared_distances_to,
)
from nearkin.runtime.jit import compiled, compiled_unless_brief
from nearkin.runtime.memory import CACHE_BLOCK, require_memory
from nearkin.runtime.threads import blocks, thread_map

_TILE = 1024  # reference rows compared at a time
_FEW_QUERIES = 8  # for which a plain pass over the rows costs less than preparing products
_STRETCH = 8  # columns that are added up before a row may be given up
_TIE = 1e-10  # squared distances that differ by less than this share count as equal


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


def nearest(
    X: Rows, Y: Rows | None, k: int, task: str | None = None, among: Array | None = None
) -> tuple[Array, Array]:
    """Euclidean distances to the k nearest rows of Y, or of those flagged, and their numbers.

    With Y None they are the nearest other rows of X.
    """
    if Y is None:
        return without_self(*nearest(X, X, k + 1, task))
    X = same_format(X, Y)
    is_dense = isinstance(Y, np.ndarray)
    if is_dense and len(X) <= _FEW_QUERIES and 0 < k <= _TILE < len(Y) // 4:
        return _scan(X, Y, k, among)
    if among is not None:
        distances, found = nearest(X, Y[among], k, task)
        return distances, np.flatnonzero(among)[found]
    if k > Y.shape[0]:
        raise ValueError(f"{k:,} neighbours were asked of {Y.shape[0]:,} rows.")
    # One more candidate than is asked for. No other row is nearer than the last one's bound.
    bounds, found = _lowest_bounds(X, Y, min(k + 1, Y.shape[0]), task)
    distances, found = (each[:, :k] for each in sorted_by_distance(X, Y, found))
    is_proven = (1 - _TIE) * distances[:, -1:] ** 2 <= bounds[:, -1:].clip(0)
    if len(unsure := np.flatnonzero(~is_proven)):
        again = smallest(lambda part: squared_distances_to(Y[part]), X[unsure], Y.shape[0], k)[1]
        distances[unsure], found[unsure] = sorted_by_distance(X[unsure], Y, again)
    return distances, found


def _lowest_bounds(X: Rows, Y: Rows, k: int, task: str | None) -> tuple[Array, Array]:
    """The k lowest of some lower bounds on each row's squared distances, and their rows of Y.

    |x|^2 + |y|^2 - 2 x'y has a rounding error of at most about d eps (|x|^2 + |y|^2) (Higham 2002,
    section 3.1). Shrinking the norms by that much makes it a lower bound.
    """
    centred, is_sparse = centring_on(Y), sparse.issparse(Y)
    X = centred(X.astype(np.float64, copy=False))

    def shrunk_norms(rows: Rows) -> Array:
        n_terms = np.diff(rows.indptr) if is_sparse else rows.shape[1]
        return np.asarray(squared_norms(rows) * (1 - 4 * (n_terms + 4) * EPS))

    def costs_to(part: slice) -> BlockFunction:
        moved = centred(Y[part].astype(np.float64, copy=False))
        norms = shrunk_norms(moved)
        if not is_sparse:  # a column of ones on X makes the product add the norms too
            return products_with(np.column_stack([moved, norms]))
        products = products_with(moved)
        return lambda block: np.add(out := products(block), norms, out=out)

    queries = -2 * X if is_sparse else np.column_stack([-2 * X, np.ones(len(X))])
    costs, found = smallest(costs_to, queries, Y.shape[0], k, task)
    return costs + shrunk_norms(X)[:, None], found


def _scan(X: Array, Y: Array, k: int, among: Array | None) -> tuple[Array, Array]:
    among = np.ones(len(Y), bool) if among is None else among
    if X.shape[1] != Y.shape[1] or among.shape != (len(Y),) or k > np.count_nonzero(among):
        raise ValueError(f"{k:,} neighbours cannot be found among these rows.")
    squares, found = np.full((len(X), k), np.inf), np.zeros((len(X), k), np.intp)
    _keep_nearest(np.ascontiguousarray(X, float), np.ascontiguousarray(Y), among, squares, found)
    return np.sqrt(squares), found


def sorted_by_distance(X: Rows, Y: Rows, found: Array) -> tuple[Array, Array]:
    """Measure from each row of X to its rows of Y without cancellation, and sort by that.

    Ties go to the lower number.
    """
    if X.shape[0] != len(found):
        raise ValueError("The lists do not match the rows.")
    found, rows = np.sort(found, axis=1), np.arange(len(found))[:, None]
    squares = paired_squared_distances(X, rows.repeat(found.shape[1]), Y, found.ravel())
    squares = squares.reshape(found.shape)
    order = squares.argsort(axis=1, kind="stable")
    return np.sqrt(squares[rows, order]), found[rows, order]


def without_self(costs: Array, found: Array) -> tuple[Array, Array]:
    """Drop row i from list i."""
    n, k = found.shape
    kept = all_but_own(found == np.arange(n)[:, None])
    return costs[kept].reshape(n, k - 1), found[kept].reshape(n, k - 1)


def all_but_own(is_own: Array) -> Array:
    """Flags all of each list but its first own entry, or its last if copies crowded that out."""
    dropped = np.where(is_own.any(axis=1), is_own.argmax(axis=1), is_own.shape[1] - 1)
    return np.asarray(np.arange(is_own.shape[1]) != dropped[:, None])


def without_own(found: Array, own: Array) -> Array:
    """(n, k) lists of neighbours as (n, k - 1), where list i is that of the row `own[i]`."""
    return np.asarray(found[all_but_own(found == own[:, None])].reshape(len(found), -1))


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


@compiled_unless_brief(lambda costs, *_: len(costs))
def insert_sorted(costs: Array, numbers: Array, cost: float, number: int) -> float:
    """Put an entry into an ascending list in place of its last. Returns the new last cost."""
    index = len(costs) - 1
    while index > 0 and costs[index - 1] > cost:
        costs[index], numbers[index] = costs[index - 1], numbers[index - 1]
        index -= 1
    costs[index], numbers[index] = cost, number
    return costs[-1]  # type: ignore[no-any-return]


@compiled_unless_brief(lambda block, *_: block.size // 4)
def _keep_smallest(block: Array, start: int, costs: Array, found: Array) -> None:
    """Merge a block of costs, whose columns are numbered from `start`, into sorted lists."""
    for i in range(len(block)):
        row, worst = block[i], costs[i, -1]
        for j in range(len(row)):
            if row[j] < worst:
                worst = insert_sorted(costs[i], found[i], row[j], start + j)


@compiled
def _keep_nearest(X: Array, Y: Array, among: Array, squares: Array, found: Array) -> None:
    """Most rows are too far after their first columns, and the rest of them is never read."""
    d = X.shape[1]
    head = min(d, max(_STRETCH, d // 4))
    for start in range(0, len(Y), _TILE):
        for i in range(len(X)):
            worst = squares[i, -1]
            for j in range(start, min(start + _TILE, len(Y))):
                total = 0.0
                for c in range(head):
                    total += (X[i, c] - Y[j, c]) ** 2
                if total < worst and among[j]:
                    x, y = X[i, head:], Y[j, head:]
                    for c in range(d - head):
                        total += (x[c] - y[c]) ** 2
                    if total < worst:
                        worst = insert_sorted(squares[i], found[i], total, j)
