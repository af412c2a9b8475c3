"""Weighing kernels by how far they agree with one another."""

from collections.abc import Sequence

import numpy as np

from nearkin.numerics.arrays import Array, Rows, Sparse, evenly_spaced
from nearkin.numerics.graph.spectral import strongest_links
from nearkin.numerics.kernels.mixing import on_constraint
from nearkin.numerics.neighbors.exact import nearest, smallest, without_self

_NEIGHBOURS = 10
_LEAST_VARIANCE = 0.003  # or a kernel that is nearly the identity would win by having none
_OWN_EVIDENCE = 0.01
_STRUCTURE_ROWS = 500
_LEAST_STRUCTURE = 0.01


def agreement_weights(
    kernels: Sequence[Array], mix: Array, w: Array, weights: Sparse, structure: Array
) -> Array:
    """Weigh each kernel as Fisher's discriminant weighs a feature: its signal over its variance.

    The signal is how far the kernel rises above chance on the neighbours that the *other* kernels
    pick, so being easy to rebuild earns nothing. Where no kernels agree, the rise on the learned
    graph decides, times the `structure` of the kernel's view. Both are in units of the kernel's own
    rise from a random pair to a row with itself, and that rise scales the weight too, so that a
    flat kernel gets next to none.
    """
    n, k = len(mix), min(_NEIGHBOURS, len(mix) - 1)
    links, rows, scores = strongest_links(weights, k), np.arange(n)[:, None], []
    for K, weight, trust in zip(kernels, w, structure / structure.max(), strict=True):
        chance = (K.sum(axis=1) - K.diagonal()) / (n - 1)
        rise = float((K.diagonal() - chance).mean())
        if rise <= 1e-12:
            scores.append(0.0)
            continue
        residuals = (K - chance - chance[:, None] + chance.mean()) / rise
        np.fill_diagonal(residuals, 0)
        variance = float((residuals**2).mean())
        neighbours = _most_similar(mix - weight * K, k)
        signal = residuals[rows, neighbours].mean() - 4 * np.sqrt(variance / (n * k))
        own = trust * (links * residuals).sum() / n
        score = max(signal, 0) / (variance + _LEAST_VARIANCE) + _OWN_EVIDENCE * max(own, 0)
        scores.append(score * min(rise, 1))
    return on_constraint(np.array(scores))


def joint_structure(X: Rows) -> float:
    """How much nearer rows are to their neighbours than once each column is shuffled, as a share.

    It is next to 0 for independent noise. Sparse rows are taken on trust.
    """
    if not isinstance(X, np.ndarray):
        return 1.0
    X = evenly_spaced(X, _STRUCTURE_ROWS)
    k, shuffled = min(_NEIGHBOURS, len(X) - 1), np.random.default_rng(0).permuted(X, axis=0)
    real, by_chance = (nearest(rows, None, k)[0].mean() for rows in (X, shuffled))
    return float(max(1 - real / (by_chance or 1), _LEAST_STRUCTURE))


def _most_similar(K: Array, k: int) -> Array:
    return without_self(*smallest(lambda part: lambda rows: -rows[:, part], K, len(K), k + 1))[1]
