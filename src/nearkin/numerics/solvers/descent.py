"""The compiled core of the self-expression solver.

Each problem is: minimise a'(G + l2 I)a / 2 - b'a over a >= 0. Its `pull`, b - (G + l2 I)a, is minus
the gradient. At the optimum the pull is 0 where a > 0, and at most 0 elsewhere.
"""

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.numerics.neighbors.top_k import offer
from nearkin.numerics.solvers.newton import newton_weights
from nearkin.runtime.jit import compiled

_WHOLE_PROBLEM = 256  # up to this size, a working set costs more than it saves
_LEAST_GROWTH = 128


@compiled
def solve_block(
    grams: Array, targets: Array, weights: Array, l2: float, tol: float, max_sweeps: int
) -> tuple[Array, int]:
    """Improve each row of `weights` in place.

    `grams` holds one matrix for each problem, or one for all. A target of -inf bars its weight.
    Returns each row's relative violation of optimality, and the most sweeps that one took.
    """
    violations, units, most = np.zeros(len(targets)), np.empty(targets.shape[1]), 1
    for i in range(len(targets)):
        G, size = grams[i % len(grams)], 0.0
        for j in range(len(G)):
            if i < len(grams):
                units[j] = 1 / np.sqrt(G[j, j] + l2) if G[j, j] + l2 > 0 else 0.0
            if targets[i, j] > 0:
                size = max(size, targets[i, j] * units[j])
        if size > 0:
            violation, sweeps = _solve(G, targets[i], weights[i], units, l2, tol * size, max_sweeps)
            violations[i], most = violation / size, max(most, sweeps)
        else:
            weights[i] = 0
    return violations, most


@compiled
def _solve(
    G: Array, b: Array, a: Array, units: Array, l2: float, tol: float, most: int
) -> tuple[float, int]:
    """Descend on a working set, and grow it by the largest violations until there are none."""
    pull, sweeps = np.empty(len(a), G.dtype), 0
    while True:
        for j in range(len(a)):
            pull[j] = b[j]
        for j in range(len(a)):
            if a[j] != 0:
                _shift(G, pull, j, a[j], l2)
        if len(a) <= _WHOLE_PROBLEM:
            sweeps = _descend(G, pull, a, units, l2, tol, most)
            return _violation(pull, a, units), sweeps
        violation = _violation(pull, a, units)
        if not violation > tol or sweeps >= most:
            return violation, sweeps

        members = _working_set(pull, a, units, tol)
        size = len(members)
        inner, inner_pull = np.empty((size, size), G.dtype), np.empty(size, G.dtype)
        inner_a, inner_units = np.empty(size), np.empty(size)
        for p, j in enumerate(members):
            inner_pull[p], inner_a[p], inner_units[p] = pull[j], a[j], units[j]
            for q in range(size):
                inner[p, q] = G[j, members[q]]
        accuracy = max(tol / 2, violation / 100)
        sweeps += _descend(inner, inner_pull, inner_a, inner_units, l2, accuracy, most - sweeps)
        for p, j in enumerate(members):
            a[j] = inner_a[p]


@compiled
def _shift(G: Array, pull: Array, j: int, step: float, l2: float) -> None:
    """Account for weight j having grown by `step`."""
    row = G[j]
    for k in range(len(pull)):
        pull[k] -= step * row[k]
    pull[j] -= step * l2


@compiled
def _violation(pull: Array, a: Array, units: Array) -> float:
    worst = 0.0
    for j in range(len(a)):
        if a[j] > 0 or pull[j] > 0:
            worst = max(worst, abs(pull[j]) * units[j])
    return worst


@compiled
def _positive(a: Array, out: Array) -> int:
    """List the indices of the positive weights in `out`, and count them."""
    count = 0
    for j in range(len(a)):
        if a[j] > 0:
            out[count] = j
            count += 1
    return count


@compiled
def _working_set(pull: Array, a: Array, units: Array, tol: float) -> Array:
    """The positive weights, and some of the others: those that pull hardest."""
    members = np.empty(len(a), np.uint32)
    count = _positive(a, members)
    room = max(count, _LEAST_GROWTH)
    strengths, found = np.full(room, tol), np.full(room, -1, np.int32)
    for j in range(len(a)):
        if a[j] == 0 and pull[j] > 0 and pull[j] * units[j] > strengths[0]:
            offer(strengths, found, pull[j] * units[j], j)
    for slot in range(room):
        if found[slot] >= 0:
            members[count] = found[slot]
            count += 1
    return members[:count]


@compiled
def _descend(
    G: Array, pull: Array, a: Array, units: Array, l2: float, tol: float, most: int
) -> int:
    """Sweeps of coordinate descent, and how many it took.

    The order is shuffled, since a fixed one is many times slower when all rows are alike. With a
    small ridge descent still crawls. So whenever the sweeps have cost as much as a factorisation,
    a Newton step is taken on the positive weights.
    """
    order, state, since_newton = np.arange(len(a)).astype(np.uint32), 1, 0
    for sweep in range(1, most + 1):
        n_active = 0
        for slot in range(len(a)):
            state = (state * 1103515245 + 12345) & 0x7FFFFFFF  # the same shuffles in every run
            other = slot + (state * (len(a) - slot) >> 31)
            j, order[other] = order[other], order[slot]
            order[slot] = j
            if (a[j] > 0 or pull[j] > 0) and abs(pull[j]) * units[j] > tol / 2:
                step = max(pull[j] * units[j] * units[j], -a[j])
                a[j] += step
                narrow = G.dtype.type(step)  # so that a float32 matrix gets float32 arithmetic
                for k in range(len(a)):  # `_shift`, without the cost of a call
                    pull[k] -= narrow * G[j, k]
                pull[j] -= step * l2
            n_active += a[j] > 0
        if not _violation(pull, a, units) > tol:
            return sweep
        since_newton += 1
        if since_newton >= 4 + n_active // 2:
            since_newton = 0
            _newton_step(G, pull, a, l2)
    return most


@compiled
def _newton_step(G: Array, pull: Array, a: Array, l2: float) -> None:
    members = np.empty(len(a), np.uint32)
    members = members[: _positive(a, members)]
    for p, weight in enumerate(newton_weights(G, l2, members, pull, a)):
        _shift(G, pull, members[p], weight - a[members[p]], l2)
        a[members[p]] = weight
