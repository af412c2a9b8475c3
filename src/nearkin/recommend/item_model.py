"""From interactions and parameters to item-to-item weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import (
    Array,
    Rows,
    Sparse,
    compact,
    evenly_spaced,
    squared_norms,
    unit_rows,
)
from nearkin.numerics.kernels.cooccurrence import cooccurrence, rescaled, tanimoto
from nearkin.numerics.kernels.mixing import on_constraint, published_weights
from nearkin.numerics.neighbors.approximate import search
from nearkin.numerics.neighbors.top_k import largest_in_rows
from nearkin.numerics.solvers.self_expression import Penalty, SparseGrams, solve_listed
from nearkin.runtime.threads import BlockMap, blocks

KERNELS = ("degree", "linear", "cosine", "tanimoto")

_ENTRIES_AN_ITEM = 500
_ENTRIES_RANGE = (16_000_000, 100_000_000)
_GATHERED_NUMBERS = 16_000_000
_FEATURE_NEIGHBOURS = 50
_MIX_ITEMS = 1000
_MIX_ROUNDS = 4


@dataclass(frozen=True)
class ItemParameters:
    """The model's parameters, as `SimilarityRecommender` describes them.

    `ridge` is l2 relative to the kernel's diagonal, and is used where `l2` is None.
    """

    kernels: tuple[str, ...]
    item_power: float = 0.25
    user_power: float = 0.5
    popularity_power: float | None = None
    l1: float = 0.0
    l2: float | None = None
    ridge: float = 4.0
    feature_weight: float = 0.1
    n_candidates: int = 200
    tol: float = 1e-4
    max_iter: int = 1000

    def power_of(self, kernel: str) -> float:
        """The exponent by which a kernel divides out the items' degrees."""
        return {"degree": self.item_power, "cosine": 0.5}.get(kernel, 0)


@dataclass(frozen=True)
class ItemWeights:
    """A with diag(A) = 0, the exponent of the items' degrees in its kernel, and what was used."""

    A: Sparse
    item_power: float
    l2: float
    kernel_weights: Array


class ItemModel:
    """Builds kernels between the columns of X, keeping the costly products for the next setting."""

    def __init__(self, X: Sparse, feature_kernel: Sparse | None) -> None:
        self._X, self._feature_kernel = X, feature_kernel
        self._counts = np.bincount(X.indices, minlength=X.shape[1])
        degrees = np.bincount(X.indices, X.data.astype(float) ** 2, X.shape[1])
        self._degrees = np.where(degrees > 0, degrees, 1)
        self._products: dict[float, Sparse] = {}

    def fit(
        self,
        parameters: ItemParameters,
        items: Array | None = None,
        cluster: BlockMap | None = None,
    ) -> ItemWeights:
        """Solve for the columns `items`, which ascend, or for all. The others stay empty."""
        kernels = [self._kernel(name, parameters) for name in parameters.kernels]
        powers = [parameters.power_of(name) for name in parameters.kernels]
        K, weights = kernels[0], np.ones(1)
        if len(kernels) > 1:
            kernels = [kernel * np.float32(1 / self._size(kernel)) for kernel in kernels]
            weights = self._mixing_weights(kernels, parameters)
            K = _mix(kernels, weights)
        if self._feature_kernel is not None:
            K = K + self._feature_kernel * np.float32(parameters.feature_weight * self._size(K))
        A, l2 = self._solve(K, parameters, items, cluster)
        return ItemWeights(A, float(weights @ powers / weights.sum()), l2, weights)

    def scoring_weights(self, fit: ItemWeights, popularity_power: float) -> Sparse:
        """Di^-a A Di^p, so that a history times this gives the scores."""
        return rescaled(fit.A, self._degrees**-fit.item_power, self._degrees**popularity_power)

    def _kernel(self, name: str, parameters: ItemParameters) -> Sparse:
        user_power = parameters.user_power if name == "degree" else 0
        if user_power not in self._products:
            self._products = {0: self._products[0]} if 0 in self._products else {}
            lengths = np.maximum(np.diff(self._X.indptr), 1).astype(float)
            most = int(np.clip(_ENTRIES_AN_ITEM * self._X.shape[1], *_ENTRIES_RANGE))
            self._products[user_power] = cooccurrence(self._X, lengths**-user_power, most)
        C = self._products[user_power]
        if name in ("linear", "tanimoto"):
            return C if name == "linear" else tanimoto(C)
        scales = self._degrees ** -parameters.power_of(name)
        return rescaled(C, scales, scales)

    def _size(self, K: Sparse) -> float:
        """The mean of the diagonal, weighted by popularity."""
        return float(K.diagonal() @ self._counts / self._counts.sum()) or 1.0

    def _solve(
        self,
        K: Sparse,
        parameters: ItemParameters,
        items: Array | None,
        cluster: BlockMap | None = None,
    ) -> tuple[Sparse, float]:
        n = K.shape[0]
        targets = np.arange(n) if items is None else items
        count = min(parameters.n_candidates + 1, n)
        lists, values = largest_in_rows(K if items is None else K[items], count)
        is_own = (lists == targets[:, None]) & (values > -np.inf)
        is_own[:, 0] |= ~is_own.any(axis=1)  # the first is the least, and one too many
        values[is_own] = -np.inf
        l2 = parameters.ridge * self._size(K) if parameters.l2 is None else parameters.l2
        penalty = Penalty(parameters.l1, l2, parameters.tol, parameters.max_iter)
        order = _by_neighbourhood(targets, lists, values, self._counts)
        lists, values = lists[order], values[order]
        block = _GATHERED_NUMBERS // count**2
        solution = solve_listed(SparseGrams(K), lists, values, n, penalty, None, block, cluster)
        by_source = compact(solution.checked(parameters.tol))[np.argsort(order)].T.tocsr()
        entries = by_source.data, targets.astype(np.int32)[by_source.indices], by_source.indptr
        return sparse.csr_array(entries, shape=(n, n)), l2

    def _mixing_weights(self, kernels: list[Sparse], parameters: ItemParameters) -> Array:
        """MKLM's published rule, on a sample of the items.

        Each error is taken as a share of its kernel's trace, so that no kernel wins by being small.
        """
        items = evenly_spaced(np.flatnonzero(self._counts), _MIX_ITEMS)
        weights = on_constraint(np.ones(len(kernels)))
        for _ in range(_MIX_ROUNDS):
            A = self._solve(_mix(kernels, weights), replace(parameters, l2=None), items)[0]
            rows = A.T.tocsr()[items]
            weights = published_weights(np.array([_error_share(K, rows, items) for K in kernels]))
        return weights


def _by_neighbourhood(targets: Array, lists: Array, values: Array, counts: Array) -> Array:
    """An order in which near targets share candidates, so that a block reads few rows of K.

    Each item leads to a similar and more popular one, that to another, and so on up.
    """
    appeal = np.where(counts[lists] > counts[targets, None], values, values * 1e-9)
    parent = np.arange(len(counts))
    parent[targets] = lists[np.arange(len(lists)), appeal.argmax(axis=1)]
    keys = [parent[targets]]
    for _ in range(4):
        keys.append(parent[keys[-1]])
    return np.lexsort(keys)


def _mix(kernels: list[Sparse], weights: Array) -> Sparse:
    terms = (kernel * np.float32(w) for kernel, w in zip(kernels, weights, strict=True))
    return sum(terms, next(terms))


def _error_share(K: Sparse, rows: Sparse, items: Array) -> float:
    """tr(K - 2 K A + A' K A) / tr(K) over `items`, whose weights are `rows`."""
    trace = K.diagonal()[items].sum()
    rebuilt = sum((rows[part] * (rows[part] @ K)).sum() for part in blocks(len(items), 100))
    return float((trace - 2 * (rows * K[items]).sum() + rebuilt) / (trace or 1))


def feature_kernel(features: Rows, indices: Array, n_items: int) -> Sparse:
    """The cosines of each item with its most similar ones. Row i describes item `indices[i]`."""
    described = np.flatnonzero(squared_norms(features))
    described = described[np.argsort(indices[described])]
    indices, k = indices[described], min(_FEATURE_NEIGHBOURS, len(described) - 1)
    if k < 1:
        raise ValueError("item_features must describe at least two items by more than zeros.")
    distances, found = search(unit_rows(features[described]), None, k, "Comparing features")
    cosines: Any = (1 - distances.ravel() ** 2 / 2).round(6).clip(0)
    K = sparse.csr_array((cosines, (indices.repeat(k), indices[found.ravel()])), (n_items, n_items))
    own = sparse.csr_array((np.ones(len(indices)), (indices, indices)), K.shape)
    return compact(K.maximum(K.T) + own)


def capped_histories(X: Sparse, longest: int) -> Sparse:
    """Thin out the rows that hold more than `longest` items, whose pairs would fill the memory."""
    lengths = np.diff(X.indptr)
    if lengths.max(initial=0) <= longest:
        return X
    X = X.copy()
    for user in np.flatnonzero(lengths > longest):
        history = X.data[X.indptr[user] : X.indptr[user + 1]]
        history[
            np.delete(np.arange(len(history)), evenly_spaced(np.arange(len(history)), longest))
        ] = 0
    X.eliminate_zeros()
    return X
