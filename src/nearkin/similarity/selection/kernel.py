"""Choosing a graph's kernel without labels, by learning small graphs under each candidate."""

from typing import Any

from nearkin.numerics.arrays import Array, Sparse
from nearkin.numerics.graph.spectral import affinity
from nearkin.numerics.solvers.self_expression import Penalty, solve_all
from nearkin.runtime.threads import thread_map
from nearkin.similarity.kernel_mix import KernelMix
from nearkin.similarity.rebuild import list_candidates, rebuild_listed, whole_matrix
from nearkin.similarity.selection.eigengap import Eigengap, best_eigengap
from nearkin.similarity.selection.links import LINKS, mutual_share
from nearkin.similarity.selection.penalties import matrix_penalties
from nearkin.similarity.views import GRAPH_KERNELS, ViewBuilder

_SHAPE_ROWS, _CANDIDATES, _COSINE_LINKS = 700, 32, 10
_DUEL_ROWS = 500
_TOL = 1e-2  # only each row's largest weights count here
_COLUMNS_FOR_COSINE = 8  # with fewer, the distance from the centre is too much to lose
_WIDER_GAP = 1.5


def choose_kernel(columns: ViewBuilder, gamma: Any, n_clusters: int | None) -> str:
    """The kernel that shows clearly separate groups or, if none does, `usual_kernel`."""
    sample, names = columns.sampled(_SHAPE_ROWS), ("rbf", *GRAPH_KERNELS)

    def split_under(name: str) -> Eigengap:
        K = _matrix(sample, name, gamma)
        mix = KernelMix.of([sample.view("precomputed")], K)
        listed = list_candidates(mix, None, _CANDIDATES)
        weights = rebuild_listed(mix, *listed, Penalty(*matrix_penalties(K), tol=_TOL)).weights
        return best_eigengap(
            affinity(weights, LINKS if name == "rbf" else _COSINE_LINKS), n_clusters
        )

    splits = thread_map(split_under, names, "Trying kernels")
    if splits[0].is_clear:  # groups that are apart in space are real
        return "rbf"
    if max(margins := [split.margin for split in splits]) > 0:
        return names[margins.index(max(margins))]
    return usual_kernel(columns, gamma, n_clusters)


def usual_kernel(columns: ViewBuilder, gamma: Any = "auto", n_clusters: int | None = None) -> str:
    """The centred cosine where it is sound, and otherwise a local Gaussian.

    The cosine discounts length and the broadest directions, such as a photograph's lighting. Where
    the groups differ in just those, its links lead outwards and are not returned, or its eigengap
    falls well behind.
    """
    if columns.rows.shape[1] < _COLUMNS_FOR_COSINE:
        return "rbf"
    sample = columns.sampled(_DUEL_ROWS)
    graphs = thread_map(
        lambda name: _graph(_matrix(sample, name, gamma)), ("centered_cosine", "rbf")
    )
    if mutual_share(graphs[0], _COSINE_LINKS) < mutual_share(graphs[1], _COSINE_LINKS):
        return "rbf"
    cosine, gaussian = thread_map(
        lambda each: best_eigengap(affinity(each, LINKS), n_clusters).gap, graphs
    )
    return "rbf" if gaussian > _WIDER_GAP * cosine else "centered_cosine"


def _matrix(columns: ViewBuilder, name: str, gamma: Any) -> Array:
    return whole_matrix(KernelMix.of([columns.view(name, gamma)], columns.X))


def _graph(K: Array) -> Sparse:
    return solve_all(K, None, Penalty(*matrix_penalties(K), tol=_TOL)).weights
