"""Posing the self-expression problem for rows under a kernel mix."""

from functools import partial

import numpy as np

from nearkin.numerics.arrays import Array, thinned
from nearkin.numerics.kernel_mix import KernelMix, Queries
from nearkin.numerics.self_expression import Penalty, Solution, solve_all, solve_listed
from nearkin.numerics.spd import add_ridge
from nearkin.runtime.memory import CACHE_BLOCK, STREAM_BLOCK, require_memory
from nearkin.runtime.threads import BlockMap, blocks, thread_map

_NEIGHBOURS = 10
_L1_SHARE = 0.02
_L2_FACTOR = 10


def natural_penalties(values: Array, diagonal: Array, lists: Array) -> tuple[float, float]:
    """l1 and l2 in the kernel's own units, from each row's `values` with the rows in its list.

    l1 is 2% of a low value of a row's best similarity, so that few rows lose all their links. l2
    is ten times the mean of |x - y|^2 / 2 in feature space over the ten nearest, which spreads the
    weight over a neighbourhood. Barred entries are -inf.
    """
    rows = thinned(np.arange(len(values)), 2000)
    k, size = min(_NEIGHBOURS, values.shape[1]), float(abs(diagonal).mean())
    places = np.argpartition(-values[rows], k - 1, axis=1)[:, :k]
    best = np.take_along_axis(values[rows], places, 1)
    real = np.isfinite(best)
    if not real.any():
        return 0.0, size
    gaps = (diagonal[rows, None] + diagonal[np.take_along_axis(lists[rows], places, 1)]) / 2 - best
    size = size or float(abs(best[real]).mean())
    l1 = _L1_SHARE * np.quantile(np.maximum(best.max(axis=1), 0), 0.05)
    return max(float(l1), 1e-9 * size), max(_L2_FACTOR * float(abs(gaps[real]).mean()), 1e-3 * size)


def matrix_penalties(K: Array) -> tuple[float, float]:
    """`natural_penalties` of a whole kernel matrix."""
    values = K.copy()
    np.fill_diagonal(values, -np.inf)
    return natural_penalties(values, K.diagonal(), np.broadcast_to(np.arange(len(K)), K.shape))


def convex_ridge(K: Array, l2: float) -> float:
    """l2, raised if need be so that an indefinite K gives a problem with one minimum."""
    try:
        np.linalg.cholesky(add_ridge(K, l2 / 2))
    except np.linalg.LinAlgError:
        return l2 - float(np.linalg.eigvalsh(K)[0])
    return l2


def require_whole_matrix(n: int) -> None:
    """Refuse, with its size, a kernel matrix of n rows that cannot fit."""
    require_memory(3 * n**2, f"A {n:,} x {n:,} kernel matrix", "Give n_candidates a number.")


def whole_matrix(mix: KernelMix) -> Array:
    """The kernel matrix of the training rows."""
    require_whole_matrix(mix.n)
    return mix.matrix(mix.training)


def list_candidates(mix: KernelMix, queries: Queries | None, count: int) -> tuple[Array, Array]:
    """Each query's candidates and its values with them, which are -inf for repeats.

    Without queries, those of each training row, which may not be rebuilt from itself.
    """
    is_own, queries = queries is None, queries or mix.training
    n = len(queries[0].scales)
    require_memory(8 * n * count, f"{count:,} candidates for {n:,} rows", "Lower n_candidates.")
    lists, own = mix.candidates(queries, min(count + is_own, mix.n)), np.arange(n)[:, None]
    lists.sort(axis=1)

    def values_of(rows: slice) -> Array:
        return mix.batched(queries, own[rows], lists[rows])[:, 0]

    values = np.vstack(thread_map(values_of, blocks(n, _block(mix, lists))))
    values[:, 1:][lists[:, 1:] == lists[:, :-1]] = -np.inf
    values[(lists == own) & is_own] = -np.inf
    return lists, values


def rebuild_listed(
    mix: KernelMix, lists: Array, values: Array, penalty: Penalty, cluster: BlockMap | None = None
) -> Solution:
    """Solve with only the kernel values among each row's candidates."""
    grams = partial(_among, mix)
    return solve_listed(
        grams, lists, values, mix.n, penalty, block=_block(mix, lists), cluster=cluster
    )


def rebuild_new(mix: KernelMix, queries: Queries, penalty: Penalty) -> Solution:
    """Rebuild new rows from all training rows."""
    K, parts = whole_matrix(mix), []
    for rows in blocks(len(queries[0].scales), STREAM_BLOCK // mix.n):
        parts.append(solve_all(K, mix.matrix(tuple(A[rows] for A in queries)), penalty))
    return Solution.stack(parts)


def _among(mix: KernelMix, lists: Array) -> Array:
    return mix.batched(mix.training, lists, lists)


def _block(mix: KernelMix, lists: Array) -> int:
    c = lists.shape[1]
    return int(2 * CACHE_BLOCK // (c * max(c, min(mix.training[0].rows.shape[1], 1000))))
