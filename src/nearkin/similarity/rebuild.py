"""Posing the self-expression problem for rows under a kernel mix."""

from functools import partial

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.numerics.solvers.self_expression import Penalty, Solution, solve_all, solve_listed
from nearkin.runtime.memory import CACHE_BLOCK, STREAM_BLOCK, require_memory
from nearkin.runtime.threads import BlockMap, blocks, thread_map
from nearkin.similarity.kernel_mix import KernelMix, Queries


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
