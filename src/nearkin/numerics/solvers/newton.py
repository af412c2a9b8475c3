"""Newton steps on the positive weights of a non-negative quadratic problem."""

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.runtime.jit import compiled

_DAMPING = 1e-11  # lets a singular matrix factor


@compiled
def newton_weights(G: Array, l2: float, members: Array, pull: Array, a: Array) -> Array:
    """Better values for the weights `a[members]`, with all others held at 0.

    Each step goes to the optimum over the members, or until a weight reaches 0. That one is then
    dropped from the Cholesky factor, which costs far less than factoring again.
    """
    n = len(members)
    weights, slope, free = np.empty(n), np.empty(n), np.arange(n)
    for p in range(n):
        weights[p], slope[p] = a[members[p]], pull[members[p]]
    R = _factor(G, l2, members)
    for size in range(len(R), 0, -1):
        direction = _solve_factored(R, slope[:size])
        length, blocking = 1.0, -1
        for p in range(size):
            if weights[free[p]] + length * direction[p] < 0:
                length, blocking = -weights[free[p]] / direction[p], p
        for p in range(size):
            weights[free[p]] = max(weights[free[p]] + length * direction[p], 0)
            slope[p] *= 1 - length
        if blocking < 0:
            break
        weights[free[blocking]] = 0
        for p in range(blocking, size - 1):
            free[p], slope[p] = free[p + 1], slope[p + 1]
        _drop(R, size, blocking)
    return weights


@compiled
def _factor(G: Array, l2: float, members: Array) -> Array:
    """The upper R with R'R = G + l2 I on the members. It has no rows if that is indefinite."""
    n = len(members)
    R = np.zeros((n, n))
    for p in range(n):
        row = R[p, p:]
        for q in range(n - p):
            row[q] = G[members[p], members[p + q]]
        row[0] += _DAMPING * row[0] + l2
        for r in range(p):
            above = R[r, p:]
            share = above[0]
            for q in range(n - p):
                row[q] -= share * above[q]
        if not row[0] > 0:
            return R[:0]
        inverse_root = 1 / np.sqrt(row[0])
        for q in range(n - p):
            row[q] *= inverse_root
    return R


@compiled
def _solve_factored(R: Array, b: Array) -> Array:
    """x with R'R x = b, from as many of R's first rows and columns as b is long."""
    x, n = b.copy(), len(b)
    for p in range(n):
        x[p] /= R[p, p]
        row, rest, known = R[p, p + 1 : n], x[p + 1 :], x[p]
        for q in range(len(rest)):
            rest[q] -= known * row[q]
    for p in range(n - 1, -1, -1):
        row, rest, total = R[p, p + 1 : n], x[p + 1 :], 0.0
        for q in range(len(rest)):
            total += row[q] * rest[q]
        x[p] = (x[p] - total) / R[p, p]
    return x


@compiled
def _drop(R: Array, size: int, column: int) -> None:
    """Take a column out of R[:size, :size], and rotate the rest back into a triangle."""
    for p in range(size):
        for q in range(max(column, p - 1), size - 1):
            R[p, q] = R[p, q + 1]
    for p in range(column, size - 1):
        upper, lower = R[p, p : size - 1], R[p + 1, p : size - 1]
        length = np.hypot(upper[0], lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for q in range(len(upper)):
            upper[q], lower[q] = cos * upper[q] + sin * lower[q], cos * lower[q] - sin * upper[q]
