"""Top-N lists from sparse histories and weights, and scores of such lists."""

import numpy as np

from nearkin.numerics.arrays import Array, Sparse
from nearkin.numerics.neighbors.top_k import offer
from nearkin.runtime.jit import compiled
from nearkin.runtime.memory import require_memory
from nearkin.runtime.threads import blocks, thread_map

_USERS_AT_A_TIME = 1024


def top_items(
    histories: Sparse, weights: Sparse, n: int, allowed: Array, fallback: Array
) -> tuple[Array, Array]:
    """For each row of `histories @ weights`, its n best allowed items that it has not stored.

    Returns (users, n) item numbers, padded with -1, and their scores. Ties, and indices that no
    positive score fills, follow the order of `fallback`, which lists every item.
    """
    n_users, n_items = histories.shape
    if not weights.shape == (n_items, n_items) == (len(allowed), len(fallback)):
        raise ValueError("Histories, weights and item lists disagree on the number of items.")
    histories, weights = histories.tocsr(), weights.tocsr()
    if not np.array_equal(np.sort(fallback), np.arange(n_items)):
        raise ValueError("The fallback order must list each item once.")
    n = min(n, int(allowed.sum()))
    require_memory(8 * n_users * n, f"Listing {n:,} items for {n_users:,} users", "Ask for fewer.")
    indices, scores = np.zeros((n_users, n), np.int32), np.full((n_users, n), -np.inf)
    standing, spare = np.argsort(fallback).astype(np.int32), fallback[allowed[fallback]]

    def fill(rows: slice) -> None:
        part = histories[rows]
        _top_items(
            part.indptr, part.indices, part.data, weights.indptr, weights.indices, weights.data,
            allowed, standing, spare, indices[rows], scores[rows],
        )  # fmt: skip

    if n:
        thread_map(fill, blocks(n_users, _USERS_AT_A_TIME), "Recommending")
    order = np.lexsort((indices, -scores))
    indices, scores = np.take_along_axis(indices, order, 1), np.take_along_axis(scores, order, 1)
    return np.where(scores >= 0, fallback[indices], -1), scores


def hits_in(items: Array, held_out: Sparse) -> Array:
    """Whether each listed item is among its user's held-out ones."""
    users = np.arange(len(items)).repeat(items.shape[1])
    if not len(users):
        return np.zeros(items.shape, bool)
    found = held_out[users, np.maximum(items, 0).ravel()].reshape(items.shape)
    return np.asarray((found != 0) & (items >= 0))


def ranking_scores(hits: Array, n_relevant: Array, n: int) -> dict[str, float]:
    """Means over users, from (users, <= n) hits by rank and each user's number of test items."""
    ranks = np.arange(1, max(hits.shape[1], min(n, n_relevant.max())) + 1)
    discounts = 1 / np.log2(ranks + 1)
    ideal = np.cumsum(discounts)[np.minimum(n_relevant, n) - 1]
    return {
        "hit_rate": float(hits.any(axis=1).mean()),
        "arhr": float((hits / ranks[: hits.shape[1]]).max(axis=1, initial=0).mean()),
        "recall": float((hits.sum(axis=1) / n_relevant).mean()),
        "ndcg": float((hits @ discounts[: hits.shape[1]] / ideal).mean()),
    }


@compiled
def _top_items(
    h_ptr: Array,
    h_item: Array,
    h_value: Array,
    w_ptr: Array,
    w_item: Array,
    w_value: Array,
    allowed: Array,
    standing: Array,
    spare: Array,
    indices: Array,
    scores: Array,
) -> None:
    """One user at a time, with memory for one row of scores. A seen item's total is -inf."""
    totals, touched = np.zeros(len(allowed)), np.empty(len(allowed) + 1, np.int32)
    for user in range(len(indices)):
        heap, numbers, count = scores[user], indices[user], 0
        for p in range(h_ptr[user], h_ptr[user + 1]):
            totals[h_item[p]] = -np.inf
        for p in range(h_ptr[user], h_ptr[user + 1]):
            for q in range(w_ptr[h_item[p]], w_ptr[h_item[p] + 1]):
                item, part = w_item[q], float(h_value[p]) * float(w_value[q])
                if part > 0:
                    touched[count] = item
                    count += totals[item] == 0
                    totals[item] += part
        for item in touched[:count]:
            if allowed[item] and totals[item] >= heap[0]:
                offer(heap, numbers, totals[item], standing[item])
        for item in spare:
            if heap[0] >= 0:
                break
            if totals[item] == 0:
                offer(heap, numbers, 0.0, standing[item])
        for item in touched[:count]:
            totals[item] = 0
        for p in range(h_ptr[user], h_ptr[user + 1]):
            totals[h_item[p]] = 0
