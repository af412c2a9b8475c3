"""Clusters of unknown number: a few levels from coarse to fine, and the best of them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import silhouette_samples

from nearkin.numerics.arrays import Array, evenly_spaced
from nearkin.numerics.graph.communities import renumbered
from nearkin.numerics.graph.cuts import k_means
from nearkin.numerics.graph.spectral import affinity
from nearkin.runtime.threads import thread_map
from nearkin.similarity.clusters.problem import Core, Problem
from nearkin.similarity.selection.eigengap import best_eigengap
from nearkin.similarity.selection.partition import count_remote

APART = 0.1
"""The evidence that groups get for lying quite apart. Thin ones have little of their own."""

_MOST_CLUSTERS = 63
_ENOUGH_ROWS = 1000  # beyond which the baseline is less sure than the cut
_DISTANT = 0.75  # a silhouette; the halves of a line have 0.63
_MOST_ROUND, _FEWEST_ROWS = 6, 3
_MOST_LEVELS, _SPACING = 5, 1.5
_WORTH_KEEPING = 0.3  # of the best level's evidence


def find_levels(problem: Problem) -> list[Array]:
    """The partition with the most evidence, and then the most stable others, or none."""
    core = Core.of(problem, problem.W, None)
    baseline, n = problem.baseline, min(len(core.rows), _ENOUGH_ROWS)
    jobs: list[Callable[[], Any]] = [core.dendrogram, partial(_groups_apart, problem)]
    tree, apart = thread_map(lambda job: job(), jobs, "Finding communities")
    evidence = baseline.evidence(tree.cuts, tree.chances)[:_MOST_CLUSTERS]
    worthy = np.flatnonzero(evidence >= _WORTH_KEEPING * evidence.max())
    worthy = worthy[np.lexsort((-tree.stabilities()[worthy], worthy != evidence.argmax()))]
    counts = [int(i) + 1 for i in worthy if baseline.shows_groups(tree.cuts[i], tree.chances[i], n)]
    levels = {k: core.for_all_rows(tree.at(k)) for k in _spaced(counts)}
    if apart is None:
        return list(levels.values()) or _round_and_distant(problem)
    is_best = (
        not counts
        or counts[0] == apart.max() + 1
        or problem.evidence(apart) + APART > evidence[counts[0] - 1]
    )
    others = [labels for k, labels in levels.items() if k != apart.max() + 1]
    return [apart, *others] if is_best else [*others[:1], apart, *others[1:]]


def _spaced(counts: list[int]) -> list[int]:
    """The first few numbers of clusters, of which no two are close."""
    kept: list[int] = []
    for k in counts:
        if all(max(k / other, other / k) >= _SPACING for other in kept):
            kept.append(k)
    return kept[:_MOST_LEVELS]


def _groups_apart(problem: Problem) -> Array | None:
    """Those that a clear gap in the graph's spectrum shows."""
    W = affinity(problem.weights, problem.n_links)
    gap = best_eigengap(W, None)
    are_lines = problem.has_lines and gap.margin > 0  # which no cloud of points is a baseline for
    if not (gap.is_clear or are_lines):
        return None
    remote = count_remote(W, problem.mix.coordinates(), problem.counts)
    labels = problem.spectral(min(gap.n_clusters + remote, W.shape[0]))
    is_real = are_lines or problem.shows_groups(labels) or _silhouette(problem, labels) > _DISTANT
    return labels if is_real else None


def _round_and_distant(problem: Problem) -> list[Array]:
    """Among a few rows, or along one line, any cut is cheap, and only distances can show groups."""
    counts = range(2, min(_MOST_ROUND, len(problem.rows) // _FEWEST_ROWS) + 1)
    tried = [k_means(problem.rows, k, problem.seed, n_starts=3) for k in counts]
    scores = [_silhouette(problem, labels) for labels in tried]
    return [tried[np.argmax(scores)]] if max(scores, default=0) > _DISTANT else []


def _silhouette(problem: Problem, labels: Array) -> float:
    """That of the loosest cluster, or 0 if one has next to no rows."""
    rows, labels = (evenly_spaced(each, _ENOUGH_ROWS) for each in (problem.rows, labels))
    labels = renumbered(labels)
    if (sizes := np.bincount(labels)).min() < max(_FEWEST_ROWS, len(labels) / 50) or len(sizes) < 2:
        return 0.0
    return float((np.bincount(labels, silhouette_samples(rows, labels)) / sizes).min())
