"""Many cheap partitions of perturbed data, and how steady a clustering is among them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, evenly_spaced, group_means
from nearkin.numerics.graph.agreement import best_jaccard
from nearkin.numerics.graph.communities import renumbered
from nearkin.numerics.graph.cuts import k_means
from nearkin.numerics.neighbors.exact import nearest
from nearkin.runtime.threads import thread_map
from nearkin.similarity.clusters.problem import Core, Problem

STEADY = 0.7
"""The stability below which a cluster is called unsteady."""

COMPARED_ROWS = 20_000
"""Partitions of more rows are compared on a sample of this size."""

_RESOLUTIONS = np.geomspace(0.15, 2.5, 10)  # from a few clusters to a few dozen
_MOST_ROUND = 50
_CLOSEST = 4
CRUMB = 0.2
"""The share of a typical cluster's rows below which a community is too small to stand alone."""


class Clustering(NamedTuple):
    """Each row's cluster, and each cluster's stability."""

    labels: Array
    stability: Array

    @classmethod
    def among(cls, labels: Array, others: Sequence[Array]) -> "Clustering":
        """Stability is a cluster's mean best Jaccard index in the four most similar partitions."""
        rows = np.union1d(
            evenly_spaced(np.arange(len(labels)), COMPARED_ROWS),
            np.unique(labels, return_index=True)[1],
        )
        indices = np.array([best_jaccard(labels[rows], each[rows]) for each in others])
        closest = np.argsort(-indices @ np.bincount(labels), kind="stable")[:_CLOSEST]
        return cls(labels, indices[closest].mean(axis=0))

    @property
    def mean_stability(self) -> float:
        return float(self.stability[self.labels].mean())


def stability_text(stability: float) -> str:
    return f"{stability:.2f}" + " (unsteady)" * bool(stability < STEADY)


def perturbed_partitions(problem: Problem) -> list[Array]:
    """Ten by Leiden and ten by k-means, from coarse to fine.

    Each weighs the links or the rows by exponential draws, as the Bayesian bootstrap does.
    """
    core, n = Core.of(problem, problem.W, None), len(problem.rows)
    links = sparse.triu(core.W, format="csr")

    def by_leiden(resolution: float, seed: int) -> Array:
        noisy = links.copy()
        noisy.data *= np.sqrt(np.random.default_rng(seed).exponential(size=links.nnz))
        perturbed = replace(core, W=sparse.csr_array(noisy + noisy.T), seed=seed)
        return _without_crumbs(core.for_all_rows(perturbed.communities(resolution)), problem)

    def by_k_means(k: int, seed: int) -> Array:
        weights = np.random.default_rng(seed).exponential(size=n)
        return k_means(problem.rows, k, seed, weights, n_starts=1)

    counts = np.geomspace(2, np.clip(np.sqrt(n), 2, _MOST_ROUND), len(_RESOLUTIONS)).round()
    jobs = [partial(by_leiden, each) for each in _RESOLUTIONS]
    jobs += [partial(by_k_means, int(k)) for k in counts]
    return thread_map(
        lambda i: renumbered(jobs[i](problem.seed + i)), range(len(jobs)), "Finding communities"
    )


def _without_crumbs(labels: Array, problem: Problem) -> Array:
    """Tiny communities join the one with the nearest centre.

    Near copies, of which tables with categories have many, link only to one another. No resolution
    would merge such a piece of the graph with another.
    """
    sizes = np.bincount(labels)
    kept = np.flatnonzero(sizes >= CRUMB * np.median(sizes[labels]))
    centres = group_means(problem.rows, labels)
    owners = kept[nearest(centres, centres[kept], 1)[1][:, 0]]
    owners[kept] = kept
    return np.asarray(owners[labels])
