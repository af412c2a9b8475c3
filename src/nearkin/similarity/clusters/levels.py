"""Clusters of unknown number, by consensus among perturbed partitions."""

from itertools import combinations

import numpy as np

from nearkin.numerics.arrays import Array, evenly_spaced
from nearkin.numerics.graph.agreement import normalised_mutual_information
from nearkin.numerics.graph.communities import cut_and_chance
from nearkin.numerics.graph.cuts import explained_squares, k_means
from nearkin.numerics.graph.spectral import affinity
from nearkin.similarity.clusters.ensemble import COMPARED_ROWS, Clustering, perturbed_partitions
from nearkin.similarity.clusters.evidence import Baseline
from nearkin.similarity.clusters.null_model import NullModel
from nearkin.similarity.clusters.problem import Problem
from nearkin.similarity.selection.eigengap import best_eigengap
from nearkin.similarity.selection.partition import count_remote

# Both weigh half as much as the agreement. Larger powers begin to favour too few clusters.
STABILITY_POWER = CONTRAST_POWER = 0.5
# Thin groups such as moons have little evidence, so pieces of them must have clearly more.
_APART = 0.03
_MOST_LEVELS, _SPACING = 5, 1.5
_TESTED_ROWS, _NULL_DRAWS, _TESTED_COUNTS = 1000, 8, (2, 4)
_CLEARLY_ROUNDER, _DEVIATIONS = 1.1, 4


def find_levels(problem: Problem) -> list[Clustering]:
    """The best clustering and then a few with other numbers of clusters, or none without groups."""
    partitions = [labels for labels in perturbed_partitions(problem) if labels.max()]
    found = [
        Clustering.among(labels, partitions[:i] + partitions[i + 1 :])
        for i, labels in enumerate(partitions)
    ]
    merits = _agreements(partitions) * [
        each.mean_stability**STABILITY_POWER * _contrast(problem, each.labels) ** CONTRAST_POWER
        for each in found
    ]
    found = [found[i] for i in np.argsort(-merits, kind="stable")]
    if (apart := _groups_apart(problem)) is not None:
        best, own = found[0].labels, problem.evidence(apart)
        is_best = apart.max() <= best.max() and problem.evidence(best) - own < min(own, _APART)
        found.insert(0 if is_best else 1, Clustering(apart, np.ones(apart.max() + 1)))
    has_groups = (
        apart is not None
        or any(problem.shows_groups(each.labels, _TESTED_ROWS) for each in found)
        or _beats_plain_null(problem, found)
    )
    return _spaced(found) if has_groups else []


def _agreements(partitions: list[Array]) -> Array:
    """Each one's mean normalised mutual information with all (Strehl and Ghosh 2002)."""
    samples, table = (
        [evenly_spaced(each, COMPARED_ROWS) for each in partitions],
        np.eye(len(partitions)),
    )
    for i, j in combinations(range(len(samples)), 2):
        table[i, j] = table[j, i] = normalised_mutual_information(samples[i], samples[j])
    return np.asarray(table.mean(axis=1))


def _contrast(problem: Problem, labels: Array) -> float:
    """The share of the links that it saves, of those that would be cut without groups.

    Partitions also agree on how to cut one round group to pieces, and this counts against that.
    """
    cut, chance = cut_and_chance(problem.W, labels)
    return float(max(1 - cut / max(float(problem.baseline.usual(chance)), 1e-9), 1e-3))


def _groups_apart(problem: Problem) -> Array | None:
    """Those that a clear gap in the graph's spectrum shows, such as two moons."""
    W = affinity(problem.weights, problem.n_links)
    gap = best_eigengap(W, None)
    if not (gap.is_clear or (problem.has_lines and gap.margin > 0)):
        return None
    remote = count_remote(W, problem.mix.coordinates(), problem.counts)
    labels = problem.spectral(min(gap.n_clusters + remote, W.shape[0]))
    # No cloud of points is a baseline for lines that cross.
    return labels if problem.has_lines or problem.shows_groups(labels) else None


def _beats_plain_null(problem: Problem, found: list[Clustering]) -> bool:
    """Whether the rows are cut more cheaply than the plain null model's, or are rounder.

    Links miss groups that overlap in many columns, and those among a few rows or along one line.
    So k-means is asked too.
    """
    X, rng = evenly_spaced(problem.columns, _TESTED_ROWS), np.random.default_rng(problem.seed)
    null = NullModel(X, plain=True)
    baseline = Baseline.of(null, len(problem.rows), problem.seed)
    if any(
        baseline.shows_groups(*cut_and_chance(problem.W, each.labels), len(X)) for each in found
    ):
        return True

    def log_ratio(rows: Array, k: int) -> float:
        """Of the variance between the clusters to that within them."""
        rows = rows - rows.mean(axis=0)
        between = explained_squares(
            rows, np.ones(len(rows)), k_means(rows, k, problem.seed, n_starts=2)
        )
        return float(np.log(between / max((rows**2).sum() - between, 1e-9 * between)))

    clouds = [null.draw(len(X), rng) for _ in range(_NULL_DRAWS)]
    for k in (k for k in _TESTED_COUNTS if 2 * k <= len(X)):
        usual = np.array([log_ratio(cloud, k) for cloud in clouds])
        if log_ratio(X, k) - usual.mean() > max(
            np.log(_CLEARLY_ROUNDER), _DEVIATIONS * usual.std()
        ):
            return True
    return False


def _spaced(found: list[Clustering]) -> list[Clustering]:
    """The first few, of which no two have close numbers of clusters."""
    kept: list[Clustering] = []
    for each in found:
        ratios = [len(each.stability) / len(other.stability) for other in kept]
        if all(max(ratio, 1 / ratio) >= _SPACING for ratio in ratios):
            kept.append(each)
    return kept[:_MOST_LEVELS]
