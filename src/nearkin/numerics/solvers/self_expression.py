"""Rebuilding each point from others: the non-negative elastic net on a shared Gram matrix.

For each target, with b its kernel values with the points,

    minimise  a'Ka / 2 - b'a + l1 sum(a) + l2 |a|^2 / 2   over a >= 0.

SKLM, MKLM and the recommender all solve this. Row i of a result holds target i's weights.
"""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from nearkin.numerics.arrays import Array, Sparse, indicators
from nearkin.numerics.solvers.descent import solve_block
from nearkin.runtime.jit import compiled
from nearkin.runtime.memory import CACHE_BLOCK
from nearkin.runtime.threads import BlockMap, blocks, thread_map

LocalGrams = Callable[[Array], Array]
"""Maps (b, c) lists of points to the (b, c, c) kernel values among each list."""

_Part = tuple[Array, Array, Sparse]
_TASKS_ON_A_CLUSTER = 64


@dataclass(frozen=True)
class Penalty:
    """The objective's weights, and when to stop."""

    l1: float
    l2: float
    tol: float = 1e-6
    max_sweeps: int = 10_000


@dataclass(frozen=True)
class Solution:
    """Sparse (targets, points) weights, and each target's relative violation of optimality."""

    weights: Sparse
    violations: Array
    most_sweeps: int

    @classmethod
    def stack(cls, parts: list["Solution"]) -> "Solution":
        weights = sparse.vstack([part.weights for part in parts], format="csr")
        violations = np.concatenate([part.violations for part in parts])
        return cls(weights, violations, max(part.most_sweeps for part in parts))

    def checked(self, tol: float) -> Sparse:
        """The weights, with a ConvergenceWarning if any target ran out of sweeps."""
        if not np.isfinite(self.weights.data).all():
            raise ValueError("The weights grow without bound on this indefinite kernel. Raise l2.")
        if unfinished := int((self.violations > tol).sum()):
            warnings.warn(
                f"{unfinished:,} of {len(self.violations):,} rows did not converge: the largest "
                f"violation is {self.violations.max():.1e}, and tol is {tol:g}. "
                "Raise max_iter or l2.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self.weights


def solve_all(
    K: Array,
    targets: Array | None,
    penalty: Penalty,
    start: Sparse = None,
    cluster: BlockMap | None = None,
) -> Solution:
    """Rebuild each target from all points. Without targets, each point from the others.

    `start` holds weights to begin from. The blocks run on threads, or on the `cluster`.
    """
    K = np.ascontiguousarray(K)
    B = K if targets is None else targets

    def solve(rows: slice) -> Solution:
        b = B[rows].copy()
        if targets is None:
            np.fill_diagonal(b[:, rows], -np.inf)
        weights = np.zeros(b.shape) if start is None else start[rows].toarray()
        violations, sweeps = _descend(K[None], b, weights, penalty)
        return Solution(sparse.csr_array(weights), violations, sweeps)

    parts = blocks(len(B), CACHE_BLOCK // len(K))
    return Solution.stack(cluster(solve, parts) if cluster else thread_map(solve, parts, "Solving"))


def solve_listed(
    grams: LocalGrams,
    candidates: Array,
    targets: Array,
    n_points: int,
    penalty: Penalty,
    start: Sparse = None,
    block: int = 256,
    cluster: BlockMap | None = None,
) -> Solution:
    """Rebuild each target from its own (t, c) candidates, with which it has the values `targets`.

    A list is padded by giving a candidate the value -inf. `grams` is asked for `block` lists at a
    time, cut to the longest of them. The blocks run on threads, or on the `cluster`.
    """
    size = block if cluster is None else max(block, len(candidates) // _TASKS_ON_A_CLUSTER)
    parts = [
        (candidates[rows], targets[rows], None if start is None else start[rows])
        for rows in blocks(len(candidates), size)
    ]
    if cluster is not None:
        whole = partial(_solve_part_in_blocks, grams, n_points, penalty, block)
        return Solution.stack(cluster(whole, parts))
    solve = partial(_solve_part, grams, n_points, penalty)
    return Solution.stack(thread_map(solve, parts, "Solving"))


def _solve_part_in_blocks(
    grams: LocalGrams, n_points: int, penalty: Penalty, block: int, part: _Part
) -> Solution:
    return solve_listed(grams, part[0], part[1], n_points, penalty, part[2], block)


def _solve_part(grams: LocalGrams, n_points: int, penalty: Penalty, part: _Part) -> Solution:
    lists, b, start = part
    is_padding = b == -np.inf
    if (width := max(b.shape[1] - is_padding.sum(axis=1).min(), 1)) < b.shape[1] - 1:
        kept = np.arange(len(b))[:, None], is_padding.argsort(axis=1, kind="stable")[:, :width]
        lists, b = lists[kept], b[kept]
    weights = np.zeros(b.shape)
    if start is not None:
        weights += start[np.arange(len(b)).repeat(b.shape[1]), lists.ravel()].reshape(b.shape)
    violations, sweeps = _descend(np.ascontiguousarray(grams(lists)), b, weights, penalty)
    used = weights != 0
    ends = np.r_[0, used.sum(axis=1).cumsum()].astype(np.int32)
    entries = weights[used], lists[used].astype(np.int32), ends
    return Solution(sparse.csr_array(entries, shape=(len(b), n_points)), violations, sweeps)


class SparseGrams:
    """Local Gram matrices gathered from a sparse symmetric K. Larger blocks share more work.

    A result lasts until the same thread's next call: fresh memory would cost more than the gather.
    """

    def __init__(self, K: Sparse) -> None:
        self._K, self._local = K, threading.local()

    def __call__(self, lists: Array) -> Array:
        K, (n, c) = self._K, lists.shape
        if len(getattr(self._local, "buffer", ())) < n * c * c:
            self._local.buffer = np.empty(n * c * c, K.dtype)
        out: Array = self._local.buffer[: n * c * c].reshape(n, c, c)
        uses, numbers = indicators(lists.ravel(), K.shape[0]).tocsc(), lists.astype(np.uint32)
        _gather(K.indptr, K.indices, K.data, numbers, uses.indptr, uses.indices, out)
        return out

    def __reduce__(self) -> tuple[type, tuple[Sparse]]:
        return SparseGrams, (self._K,)


def _descend(grams: Array, b: Array, weights: Array, penalty: Penalty) -> tuple[Array, int]:
    b = np.subtract(b, penalty.l1, dtype=np.float64, order="C")
    if grams.shape[1:] != (b.shape[1],) * 2:
        raise ValueError(f"Gram matrices of shape {grams.shape} do not suit targets {b.shape}.")
    weights *= b > -np.inf
    l2, tol = float(penalty.l2), float(penalty.tol)
    return solve_block(grams, b, weights, l2, tol, int(penalty.max_sweeps))


@compiled
def _gather(
    indptr: Array, indices: Array, data: Array, lists: Array, first: Array, uses: Array, out: Array
) -> None:
    """Spread each row of K out once, and copy from it for every list in which it stands."""
    c, spread = lists.shape[1], np.zeros(len(first) - 1, data.dtype)
    for point in range(len(spread)):
        if first[point] == first[point + 1]:
            continue
        columns, values = indices[indptr[point] : indptr[point + 1]], data[indptr[point] :]
        for p in range(len(columns)):
            spread[np.uint32(columns[p])] = values[p]
        for use in uses[first[point] : first[point + 1]]:
            i, index = use // c, use % c
            for q in range(c):
                out[i, index, q] = spread[lists[i, q]]
        for p in range(len(columns)):
            spread[np.uint32(columns[p])] = 0
