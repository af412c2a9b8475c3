"""The large-margin loss of LMNN and GB-LMNN, as a function of the embedded rows."""

from dataclasses import dataclass

import numpy as np

from nearkin.numerics.arrays import Array, squared_norms, turns
from nearkin.numerics.neighbors.exact import class_neighbors
from nearkin.runtime.jit import compiled
from nearkin.runtime.threads import blocks, thread_map

_TILE = 256
_MOST_STRIPES = 8


@dataclass(frozen=True)
class MarginLoss:
    """mu sum d2(i, j) + (1 - mu) sum [1 + d2(i, j) - d2(i, l)]+ (Weinberger and Saul 2009).

    j runs over row i's fixed target neighbours, and l over the rows of other classes. The fields
    hold the rows in `order` of class, and `targets` is padded with -1.
    """

    order: Array
    next_class: Array
    targets: Array
    mu: float

    @classmethod
    def of(cls, X: Array, codes: Array, k: int, mu: float) -> "MarginLoss":
        """Take each row's k nearest of its own class in X as its targets."""
        order = np.argsort(codes, kind="stable")
        codes = codes[order]
        rows, found = class_neighbors(X[order], codes, k, same=True).T
        targets = np.full((len(codes), k), -1)
        targets[rows, turns(rows)] = found
        return cls(order, codes.searchsorted(codes, "right"), targets, mu)

    def target_distance(self, Z: Array) -> float:
        """The root mean square distance from a row to its targets."""
        reach = _reach(np.ascontiguousarray(Z[self.order]), self.targets, 0.0)
        return float(np.sqrt(reach[self.targets >= 0].mean()))

    def __call__(self, Z: Array) -> tuple[float, Array]:
        """The loss and its gradient. Impostors are found one tile of pairs at a time."""
        Z = np.ascontiguousarray(Z[self.order] - Z.mean(axis=0))
        reach = _reach(Z, self.targets, 1.0)
        norms, furthest = squared_norms(Z), reach.max(axis=1)
        tiles = blocks(len(Z), _TILE)
        # The stripes do not depend on the threads, so neither does the order of summation.
        n_stripes = int(np.clip(len(Z) // 600, 1, _MOST_STRIPES))

        def push(stripe: int) -> tuple[float, Array, Array]:
            loss, gradient, counts = 0.0, np.zeros_like(Z), np.zeros_like(reach)
            for rows in tiles[stripe::n_stripes]:
                # Each pair is visited once, from its row of the earlier class.
                for start in range(self.next_class[rows.start], len(Z), 2 * _TILE):
                    products = Z[rows] @ Z[start : start + 2 * _TILE].T
                    loss += _push(
                        Z, products, rows.start, start, self.next_class, norms, reach, furthest,
                        gradient, counts,
                    )  # fmt: skip
            return loss, gradient, counts

        pushed, gradient, counts = map(sum, zip(*thread_map(push, range(n_stripes)), strict=True))
        gradient = (1 - self.mu) * np.asarray(gradient)
        _pull(Z, self.targets, self.mu + (1 - self.mu) * np.asarray(counts), gradient)
        gradient[self.order] = gradient.copy()
        pulled = (reach[self.targets >= 0] - 1).sum()
        return float(self.mu * pulled + (1 - self.mu) * pushed), gradient


@compiled
def _reach(Z: Array, targets: Array, margin: float) -> Array:
    """margin + d2(i, j): a row of another class that is nearer than this is an impostor."""
    out = np.full(targets.shape, -np.inf)
    for i in range(len(Z)):
        for index, j in enumerate(targets[i]):
            if j >= 0:
                total = margin
                for c in range(Z.shape[1]):
                    total += (Z[i, c] - Z[j, c]) ** 2
                out[i, index] = total
    return out


@compiled
def _push(
    Z: Array,
    products: Array,
    first_row: int,
    first_column: int,
    next_class: Array,
    norms: Array,
    reach: Array,
    furthest: Array,
    gradient: Array,
    counts: Array,
) -> float:
    """One tile's hinges. Adds their gradient at impostors, and counts them for each target."""
    loss = 0.0
    other_norms, other_furthest = norms[first_column:], furthest[first_column:]
    for p in range(len(products)):
        i, row = first_row + p, products[p]
        for q in range(max(next_class[i] - first_column, 0), len(row)):
            distance = norms[i] + other_norms[q] - 2 * row[q]
            if distance < max(furthest[i], other_furthest[q]):
                other, hinges = first_column + q, 0
                for index in range(reach.shape[1]):
                    for anchor in (i, other):
                        is_active = reach[anchor, index] > distance
                        loss += max(reach[anchor, index] - distance, 0.0)
                        counts[anchor, index] += is_active
                        hinges += is_active
                _add_pair(Z, i, other, -hinges, gradient)
    return loss


@compiled
def _pull(Z: Array, targets: Array, weights: Array, gradient: Array) -> None:
    for i in range(len(Z)):
        for index, j in enumerate(targets[i]):
            if j >= 0:
                _add_pair(Z, i, j, weights[i, index], gradient)


@compiled
def _add_pair(Z: Array, i: int, j: int, weight: float, gradient: Array) -> None:
    """Add the gradient of weight * d2(i, j)."""
    for c in range(Z.shape[1]):
        step = 2 * weight * (Z[i, c] - Z[j, c])
        gradient[i, c] += step
        gradient[j, c] -= step
