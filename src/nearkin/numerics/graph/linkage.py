"""Groups, and one-to-one links, from the probabilities of some pairs of nodes."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import breadth_first_order, min_weight_full_bipartite_matching

from nearkin.numerics.arrays import Array
from nearkin.numerics.graph.spectral import component_labels

_RECOUNTS = 2  # of the links, after which their number hardly changes
_SURE = 1e-9  # a probability this near 0 or 1 has the largest log odds


def components(pairs: Array, n: int) -> Array:
    """A number for each of n nodes, which those share that pairs join, directly or not."""
    return component_labels(sparse.csr_array((np.ones(len(pairs), bool), tuple(pairs.T)), (n, n)))


def shortest_chain(pairs: Array, start: int, end: int) -> list[int]:
    """The nodes along the fewest pairs from `start` to `end`, which the pairs must join."""
    graph = sparse.csr_matrix((np.ones(len(pairs)), tuple(pairs.T)), (pairs.max() + 1,) * 2)
    towards_end, chain = breadth_first_order(graph, end, directed=False)[1], [start]
    while chain[-1] != end:
        chain.append(towards_end[chain[-1]])
    return chain


def average_linkage(pairs: Array, values: Array, groups: Array, cut: float) -> Array:
    """Merge the `groups` while the mean value of the pairs between two is at least `cut`.

    Pairs that are not given do not count, and one of minus infinity keeps its groups apart. Each
    round merges all groups that are each other's best, which gives the same result as merging one
    pair at a time (Murtagh 1983).
    """
    n, edges = len(groups), groups[pairs]
    reach = components(edges[values >= cut], n)
    is_inside = reach[edges[:, 0]] == reach[edges[:, 1]]
    edges, sums, counts = edges[is_inside], values[is_inside], np.ones(is_inside.sum())
    parents, rng = np.arange(n), np.random.default_rng(0)
    while True:
        edges, sums, counts = _totals(edges, sums, counts)
        strong = rng.permutation(np.flatnonzero(sums / counts >= cut))  # which breaks ties
        if not len(strong):
            break
        strong = edges[strong[np.argsort(-sums[strong] / counts[strong], kind="stable")]]
        best = np.full(n, len(strong))
        np.minimum.at(best, strong.ravel(), np.arange(len(strong)).repeat(2))
        merged = strong[(best[strong] == np.arange(len(strong))[:, None]).all(axis=1)]
        parents[merged[:, 1]] = merged[:, 0]
        is_open = (best[edges] < len(strong)).all(axis=1)  # a group without a strong edge is done
        edges, sums, counts = parents[edges[is_open]], sums[is_open], counts[is_open]
    return components(np.column_stack([np.arange(n), parents]), n)[groups]


def affinities(pairs: Array, values: Array, groups: Array) -> tuple[Array, Array]:
    """Each node's mean value with its own group, or NaN, and its highest with another, or 0."""
    n = len(groups)
    own, others = np.full(n, np.nan), np.zeros(n)
    nodes, partners, values = pairs.T.ravel(), groups[pairs.T[::-1].ravel()], np.tile(values, 2)
    keys, numbers = np.unique(nodes.astype(np.int64) * n + partners, return_inverse=True)
    means, (nodes, partners) = np.bincount(numbers, values) / np.bincount(numbers), divmod(keys, n)
    is_own = groups[nodes] == partners
    own[nodes[is_own]] = means[is_own]
    np.maximum.at(others, nodes[~is_own], means[~is_own])
    return own, others


def likeliest_links(
    pairs: Array, probabilities: Array, least: float, sizes: Sequence[int]
) -> Array:
    """`one_to_one`, with the odds that hold once the other links are known.

    If m of the a and b nodes on the two sides have a link, the odds of a link between two of the
    rest are ab / ((a - m)(b - m)) times those of a pair that is seen alone (Sadinle 2017).
    """
    is_chosen = one_to_one(pairs, probabilities, least)
    for _ in range(_RECOUNTS):
        factor = np.prod([(size + 1) / max(size + 1 - is_chosen.sum(), 1) for size in sizes])
        is_chosen = one_to_one(pairs, probabilities, least / (least + factor * (1 - least)))
    return is_chosen


def one_to_one(pairs: Array, probabilities: Array, least: float) -> Array:
    """Flags the likeliest set of pairs in which no node stands twice, among those from `least` on.

    The first and the second of a pair are on different sides. A pair gains its log odds over those
    of `least`, and a node may stay alone for no gain.
    """
    kept, is_chosen = np.flatnonzero(probabilities >= least), np.zeros(len(pairs), bool)
    if not len(kept):
        return is_chosen
    rows, columns = (np.unique(side, return_inverse=True)[1] for side in pairs[kept].T)
    log_odds = special.logit(np.r_[probabilities[kept], least].clip(_SURE, 1 - _SURE))
    gains = sparse.csr_array((1 + _SURE + log_odds[:-1] - log_odds[-1], (rows, columns)))
    choices = sparse.csr_matrix(sparse.hstack([gains, sparse.identity(gains.shape[0])]))
    choices.indices, choices.indptr = (
        a.astype(np.int32) for a in (choices.indices, choices.indptr)
    )
    partners = min_weight_full_bipartite_matching(choices, maximize=True)[1]
    is_chosen[kept] = partners[rows] == columns
    return is_chosen


def _totals(edges: Array, sums: Array, counts: Array) -> tuple[Array, Array, Array]:
    """One edge for each two different groups."""
    kept = edges[:, 0] != edges[:, 1]
    low, high = np.sort(edges[kept], axis=1).T.astype(np.int64)
    keys, numbers = np.unique(low << 32 | high, return_inverse=True)
    ends = np.column_stack(np.divmod(keys, 1 << 32))
    return ends, np.bincount(numbers, sums[kept]), np.bincount(numbers, counts[kept])
