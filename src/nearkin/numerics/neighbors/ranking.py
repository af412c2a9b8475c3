"""Top-N lists from sparse histories and weights, and scores of such lists."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Sparse, compact, with_values
from nearkin.numerics.neighbors.top_k import largest_in_rows, offer
from nearkin.runtime.jit import compiled
from nearkin.runtime.memory import require_memory
from nearkin.runtime.threads import blocks, thread_map

_USERS_AT_A_TIME = 256
_Parts = tuple[Array, Array, Array]  # of a sparse matrix: indptr, indices and data


@dataclass(frozen=True)
class Scoring:
    """With S = sources @ weights, user u's score for item j is own[u, j] and then

    S[u, j], or, given the two arrays, gains[j] sqrt(S[u, j]) + bases[j].

    An entry of -inf in `own` bars the item.
    """

    sources: Sparse
    own: Sparse
    gains: Array | None = None
    bases: Array | None = None

    @classmethod
    def of_unseen(cls, histories: Sparse) -> "Scoring":
        return cls(histories, with_values(histories, np.full(histories.nnz, -np.inf, np.float32)))


def top_items(
    scoring: Scoring, weights: Sparse, n: int, allowed: Array, fallback: Array
) -> tuple[Array, Array]:
    """Each user's n best allowed items.

    Returns (users, n) item numbers, padded with -1, and their scores. Ties follow the order of
    `fallback`, which lists every item.
    """
    n_users, n_items = scoring.sources.shape
    bases = np.zeros(n_items) if scoring.bases is None else scoring.bases
    gains = np.empty(0) if scoring.gains is None else scoring.gains
    sizes = *weights.shape, scoring.own.shape[1], len(allowed), len(bases), len(gains) or n_items
    if {*sizes} != {n_items} or scoring.own.shape[0] != n_users:
        raise ValueError("Histories, weights and item lists disagree on the number of items.")
    if not np.array_equal(np.sort(fallback), np.arange(n_items)):
        raise ValueError("The fallback order must list each item once.")
    n, weights = min(n, int(allowed.sum())), weights.tocsr()
    require_memory(8 * n_users * n, f"Listing {n:,} items for {n_users:,} users", "Ask for fewer.")
    indices, scores = np.zeros((n_users, n), np.int32), np.full((n_users, n), -np.inf)
    standing, spare = np.argsort(fallback).astype(np.int32), fallback[allowed[fallback]]
    spare = spare[np.argsort(-bases[spare], kind="stable")]

    def fill(rows: slice) -> None:
        sources, own = compact(scoring.sources[rows]), compact(scoring.own[rows])
        _top_items(
            (sources.indptr, sources.indices, sources.data), (own.indptr, own.indices, own.data),
            (weights.indptr, weights.indices, weights.data),
            gains, bases, allowed, standing, spare, indices[rows], scores[rows],
        )  # fmt: skip

    if n:
        thread_map(fill, blocks(n_users, _USERS_AT_A_TIME), "Recommending")
    order = np.lexsort((indices, -scores))
    indices, scores = np.take_along_axis(indices, order, 1), np.take_along_axis(scores, order, 1)
    return np.where(scores > -np.inf, fallback[indices], -1), scores


def best_unseen(histories: Sparse, weights: Sparse, n: int) -> Sparse:
    """Each row's n largest entries of `histories @ weights`, outside those that it stores."""

    def best(rows: slice) -> Sparse:
        part = histories[rows]
        items, scores = largest_in_rows(part @ weights + Scoring.of_unseen(part).own, n)
        ends = np.r_[0, (scores > 0).sum(axis=1).cumsum()]
        return sparse.csr_array((scores[scores > 0], items[scores > 0], ends), part.shape)

    n, parts = min(n, weights.shape[1]), blocks(histories.shape[0], _USERS_AT_A_TIME)
    return compact(sparse.vstack(thread_map(best, parts or [slice(0, 0)]), format="csr"))


def entries_among(A: Sparse, rows: Array, columns: Array) -> Array:
    """A[rows][:, columns] as an array, for many small calls. The columns are distinct."""
    order, out = np.argsort(columns), np.zeros((len(rows), len(columns)))
    _entries_among((A.indptr, A.indices, A.data), rows, columns[order], order, out)
    return out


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
    sources: _Parts,
    own: _Parts,
    weights: _Parts,
    gains: Array,
    bases: Array,
    allowed: Array,
    standing: Array,
    spare: Array,
    indices: Array,
    scores: Array,
) -> None:
    """One user at a time, with memory for one row of scores. A touched total is never 0."""
    (h_ptr, h_item, h_value), (o_ptr, o_item, o_value) = sources, own
    w_ptr, w_item, w_value = weights
    totals, extras = np.zeros(len(allowed)), np.zeros(len(allowed), np.float32)
    touched = np.empty(len(allowed) + 1, np.uint32)
    for user in range(len(indices)):
        heap, numbers, count = scores[user], indices[user], 0
        for p in range(o_ptr[user], o_ptr[user + 1]):
            touched[count] = o_item[p]
            count += totals[o_item[p]] == 0
            totals[o_item[p]], extras[o_item[p]] = 1e-300, o_value[p]
        for p in range(h_ptr[user], h_ptr[user + 1]):
            row = slice(w_ptr[h_item[p]], w_ptr[h_item[p] + 1])
            items, values, factor = w_item[row], w_value[row], np.float64(h_value[p])
            for q in range(len(items)):
                item, part = np.uint32(items[q]), factor * values[q]
                if part > 0:
                    touched[count] = item
                    count += totals[item] == 0
                    totals[item] += part
        for item in touched[:count]:
            total = (
                gains[item] * np.sqrt(totals[item]) + bases[item] if len(gains) else totals[item]
            )
            if total + extras[item] >= heap[0] and allowed[item] and extras[item] > -np.inf:
                offer(heap, numbers, total + extras[item], standing[item])
        for other in spare:
            if heap[0] > bases[other] or (heap[0] == bases[other] and numbers[0] < standing[other]):
                break
            if totals[other] == 0:
                offer(heap, numbers, bases[other], standing[other])
        for item in touched[:count]:
            totals[item] = extras[item] = 0


@compiled
def _entries_among(A: _Parts, rows: Array, columns: Array, slots: Array, out: Array) -> None:
    indptr, indices, data = A
    for i in range(len(rows)):
        for p in range(indptr[rows[i]], indptr[rows[i] + 1]):
            at = np.searchsorted(columns, indices[p])
            if at < len(columns) and columns[at] == indices[p]:
                out[i, slots[at]] = data[p]
