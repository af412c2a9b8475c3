"""The rows on which the columns' weights are learned."""

import numpy as np

from nearkin.metric.supervision.protocol import Supervision
from nearkin.metric.tuning.kernel_search import Weigh
from nearkin.numerics.arrays import Array, capped
from nearkin.numerics.kernels.relevance import Batch, Relevance, column_relevance
from nearkin.numerics.scaling import Scaling, fit_scaler
from nearkin.numerics.spheres import block_numbers

_BATCH_ROWS, _MOST_BATCHES = 500, 6
_MANY_GROUPS = 20


def weigher(X: Array, supervision: Supervision, rng: np.random.Generator) -> Weigh | None:
    """A block has one weight, so there is nothing to weigh if X is a single column or block."""
    numbers = block_numbers(X)
    if not numbers.any():
        return None
    rows = supervision.sample(_BATCH_ROWS * _MOST_BATCHES, rng)
    part = supervision.subset(rows)
    Y, weights = (
        part.targets(),
        np.ones(len(rows)) if part.weights is None else capped(part.weights),
    )
    dealt = _deal(len(rows), part.groups, rng)

    def weigh(scaling: Scaling, kernel: str, gamma: float, penalty: float) -> Relevance:
        scaled = fit_scaler(X, scaling)(X[rows])
        scaled = (scaled - scaled.mean(axis=0)).astype(np.float32)
        batches = [Batch(scaled[each], Y[each], weights[each] / weights.mean()) for each in dealt]
        return column_relevance(batches, kernel, numbers, gamma, penalty)

    return weigh


def _deal(n: int, groups: Array | None, rng: np.random.Generator) -> list[Array]:
    """Batches of row numbers, none with two rows of a group unless the groups are few."""
    if groups is None or len(np.unique(groups)) < _MANY_GROUPS:
        groups = np.arange(n)
    groups = rng.permutation(groups.max() + 1)[groups]
    count = min(max(-(-n // _BATCH_ROWS), round(n / len(np.unique(groups)))), _MOST_BATCHES)
    order = np.argsort(groups, kind="stable")
    batches = (order[start::count] for start in range(count))
    return [rows[np.unique(groups[rows], return_index=True)[1]] for rows in batches]
