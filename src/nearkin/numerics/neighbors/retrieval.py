"""How well distances find the rows that belong together."""

import numpy as np

from nearkin.numerics.arrays import Array, Rows, Sparse, dense, reciprocal
from nearkin.numerics.distances import squared_distances_to
from nearkin.numerics.neighbors.top_k import largest_in_rows
from nearkin.runtime.jit import compiled
from nearkin.runtime.memory import CACHE_BLOCK
from nearkin.runtime.threads import blocks, thread_map


def recall_and_map(distances: Array, codes: Array, first: int = 0) -> Array:
    """Each query's Recall@1 and MAP@R (Musgrave et al. 2020), or NaN if its class has no other row.

    Row i of `distances` leads from row `first + i` to all rows. With R other rows in its class,
    MAP@R is the mean over the R nearest of the precision so far, counted where a row is right.
    Among equal distances, the wrong rows come first.
    """
    if distances.shape[1] != len(codes) or not 0 <= first <= len(codes) - len(distances):
        raise ValueError("The distances do not match the rows.")
    scores = np.full((len(distances), 2), np.nan)
    codes, last = (
        np.ascontiguousarray(codes, np.intp),
        np.unique(codes, return_counts=True)[1].max() - 1,
    )
    for rows in blocks(len(distances), CACHE_BLOCK // 4 // len(codes)):
        block = np.ascontiguousarray(distances[rows])
        reach = np.partition(block, last, axis=1)[:, last].copy()
        _score(block, reach, codes, first + rows.start, scores[rows])
    return scores


def retrieval_scores(Z: Rows, codes: Array) -> tuple[float, float]:
    """The mean Recall@1 and MAP@R of rows that are ranked among themselves."""
    to_all, n = squared_distances_to(Z), Z.shape[0]
    parts = blocks(n, max(CACHE_BLOCK // n, 64))
    scores = np.vstack(thread_map(lambda r: recall_and_map(to_all(Z[r]), codes, r.start), parts))
    scores = scores[~np.isnan(scores[:, 0])]
    recall, precision = scores.mean(axis=0) if len(scores) else (np.nan, np.nan)
    return float(recall), float(precision)


def ndcg_and_first(listed: Array, gains: Sparse) -> Array:
    """Each query's nDCG (Järvelin and Kekäläinen 2002), and whether its first hit has a gain.

    `listed` is (n, k) and padded with -1, and `gains` is (n, documents). The result is (n, 2).
    """
    k, rows = listed.shape[1], np.arange(len(listed))[:, None]
    found = dense(gains[rows, listed.clip(0)]) * (listed >= 0)
    ideal = -np.sort(-largest_in_rows(gains.astype(float), k)[1].clip(0))
    discounts = 1 / np.log2(np.arange(k) + 2)
    return np.column_stack([found @ discounts * reciprocal(ideal @ discounts), found[:, 0] > 0])


def log_ranks(distances: Array, targets: Array) -> Array:
    """How far down each row its target column comes: 0 if it is first, and 1 if it is last."""
    own = distances[np.arange(len(targets)), targets][:, None]
    ranks = ((distances < own).sum(axis=1) + (distances <= own).sum(axis=1) + 1) / 2
    return np.asarray(np.log(ranks) / np.log(max(distances.shape[1], 2)))


@compiled
def _score(distances: Array, reach: Array, codes: Array, first: int, out: Array) -> None:
    """Each query has its R nearest within `reach`, so no row beyond that can count."""
    right, wrong = np.empty(len(codes)), np.empty(len(codes))
    for i in range(len(distances)):
        R = (codes == codes[first + i]).sum() - 1
        n_right = n_wrong = 0
        for j in range(len(codes)):
            if distances[i, j] > reach[i]:
                continue
            if codes[j] != codes[first + i]:
                wrong[n_wrong] = distances[i, j]
                n_wrong += 1
            elif j != first + i:
                right[n_right] = distances[i, j]
                n_right += 1
        if R:
            own = np.sort(right[:n_right])
            ahead = np.zeros(n_right + 1)  # wrong rows between each right one and the last
            for j in range(n_wrong):
                ahead[np.searchsorted(own, wrong[j])] += 1
            total, passed = 0.0, 0.0
            for p in range(n_right):
                passed += ahead[p]
                if p + passed < R:
                    total += (p + 1) / (p + 1 + passed)
            out[i, 0], out[i, 1] = n_right > 0 and ahead[0] == 0, total / R
