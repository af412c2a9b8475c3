"""k clusters, as the average of several candidates by their evidence.

Each candidate merges some classes and splits others, but seldom the same ones.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, dense, indicators, unit_rows
from nearkin.numerics.graph.communities import cut_and_chance, merged, settled
from nearkin.numerics.graph.cuts import explained_squares, k_means, merged_and_split
from nearkin.runtime.threads import thread_map
from nearkin.similarity.clusters.ensemble import Clustering
from nearkin.similarity.clusters.problem import Core, Problem

ROWS_WEIGHT = 3.5
"""The variance between k-means' centres in the average, where a candidate's is at most 1."""

_NEARLY_ALL = 0.8
_STARTS = 4
_SEARCHED_TWICE = 10_000  # rows; a second seed steadies the average
_DENSE_CELLS = 1 << 24


def agreed_clusters(problem: Problem, k: int) -> Clustering:
    """Exactly k. Where no candidate shows groups, they are those of k-means."""
    if k == 1:
        return Clustering(np.zeros(len(problem.counts), np.intp), np.ones(1))
    spectral = problem.spectral(k)
    if k == len(spectral) or _is_beyond_doubt(problem, spectral, k):
        return Clustering(spectral, np.ones(k))
    if problem.has_lines:
        return Clustering.among(spectral, communities_for(problem, k) or [spectral])
    rows = unit_rows(problem.rows) if problem.is_cosine else problem.rows
    round_ones = k_means(rows, k, problem.seed, n_starts=_STARTS)
    candidates = [settled(problem.W, round_ones), spectral, *communities_for(problem, k)]
    weights = np.array([problem.evidence(each) for each in candidates])
    if not problem.shows_groups(candidates[weights.argmax()]):
        return Clustering.among(k_means(problem.rows, k, problem.seed, problem.counts), candidates)
    plain = cut_and_chance(problem.neighbours, settled(problem.neighbours, round_ones))
    weights[0] = max(weights[0], problem.baseline.evidence(*plain))
    return Clustering.among(
        _average(candidates, weights / weights.max(), rows, problem.seed), candidates
    )


def _average(candidates: list[Array], weights: Array, rows: Array, seed: int) -> Array:
    """k-means on the candidates' memberships, and on the rows as far as the first one counts."""
    k, rows = candidates[0].max() + 1, rows - rows.mean(axis=0)
    between = explained_squares(rows, np.ones(len(rows)), candidates[0]) / len(rows)
    parts = [np.sqrt(w) * indicators(each, k) for w, each in zip(weights, candidates, strict=True)]
    rows = rows * np.sqrt(ROWS_WEIGHT * weights[0] / (between or 1))
    joined = sparse.hstack([*parts, sparse.csr_array(rows)], format="csr")
    joined = dense(joined) if np.prod(joined.shape) < _DENSE_CELLS else joined
    return merged_and_split(joined, k_means(joined, k, seed), candidates)


def communities_for(problem: Problem, k: int) -> list[Array]:
    """Fine communities merged down to k, in the graph alone and with the rows' plain neighbours."""
    own, wider = (Core.of(problem, W, k) for W in (problem.W, problem.W + problem.neighbours))
    ways = (by_linkage, own), (by_modularity, wider), (by_linkage, wider)
    seeds = range(problem.seed, problem.seed + 1 + (len(problem.rows) <= _SEARCHED_TWICE))
    jobs = [partial(way, replace(core, seed=seed), k) for seed in seeds for way, core in ways]
    found = thread_map(lambda job: job(), jobs, "Finding communities")
    return [labels for labels in found if labels is not None]


def by_linkage(core: Core, k: int) -> Array | None:
    tree = core.dendrogram()
    return core.for_all_rows(tree.at(k)) if len(tree) >= k else None


def by_modularity(core: Core, k: int) -> Array | None:
    """From the lowest resolution that gives k, which favours clusters of like sizes."""
    resolution = 0.25
    while (found := (labels := core.communities(resolution)).max() + 1) < k:
        if (resolution := resolution * np.clip(k / found, 1.4, 4)) > 100:
            return None
    return core.for_all_rows(merged(core.W, labels, k))


def _is_beyond_doubt(problem: Problem, labels: Array, k: int) -> bool:
    """Whether it cuts no link, and no k clusters could have much more evidence."""
    if cut_and_chance(problem.W, labels)[0] > 0:
        return False
    return bool(problem.evidence(labels) >= _NEARLY_ALL * problem.baseline.usual(1 / k))
