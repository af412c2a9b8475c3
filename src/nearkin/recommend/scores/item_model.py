"""From interactions and parameters to item-to-item weights."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import (
    Array,
    Sparse,
    compact,
    evenly_spaced,
    with_values,
)
from nearkin.numerics.kernels.cooccurrence import cooccurrence, rescaled, tanimoto
from nearkin.numerics.kernels.mixing import on_constraint, published_weights
from nearkin.numerics.neighbors.ranking import best_unseen
from nearkin.numerics.neighbors.top_k import largest_in_rows
from nearkin.numerics.solvers.self_expression import Penalty, SparseGrams, solve_listed
from nearkin.runtime.threads import BlockMap, blocks

KERNELS = ("degree", "linear", "cosine", "tanimoto")

_ENTRIES_AN_ITEM = 500
_ENTRIES_RANGE = (16_000_000, 100_000_000)
_GATHERED_NUMBERS = 16_000_000
_LENGTHS_TOGETHER = 40
_MIX_ITEMS = 1000
_MIX_ROUNDS = 4
_ONWARD_ITEMS = 400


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

    def roughly(self) -> "ItemParameters":
        """With a tolerance that is fine enough to compare settings by."""
        return replace(self, tol=max(self.tol, 1e-3))

    def popularity_power_for(self, fit: "ItemWeights") -> float:
        return 0.75 * fit.item_power if self.popularity_power is None else self.popularity_power

    def mean_power(self, kernel_weights: Array) -> float:
        powers = [self.power_of(name) for name in self.kernels]
        return float(kernel_weights @ powers / kernel_weights.sum())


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
        self.X, self._feature_kernel = X, feature_kernel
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
        kernels = self._kernels(parameters)
        weights = self._mixing_weights(kernels, parameters) if len(kernels) > 1 else np.ones(1)
        A, l2 = self._solve(self._joined(kernels, weights, parameters), parameters, items, cluster)
        return ItemWeights(A, parameters.mean_power(weights), l2, weights)

    def refit(self, before: ItemWeights, parameters: ItemParameters, items: Array) -> ItemWeights:
        """Solve again for the columns `items`, and for those of the new items' neighbours.

        Only the rows of the kernel that these need are computed.
        """
        n, n_before = self.X.shape[1], before.A.shape[0]

        def kernel(rows: Array) -> Sparse:
            self._products, wanted = {}, np.zeros(n, bool)
            wanted[rows] = True
            return self._joined(
                self._kernels(parameters, wanted), before.kernel_weights, parameters
            )

        def with_neighbours(rows: Array) -> Array:
            lists = largest_in_rows(kernel(rows)[rows], min(parameters.n_candidates + 1, n))[0]
            return np.flatnonzero(np.bincount(np.r_[rows, lists.ravel()]))

        if n > n_before:
            items = np.union1d(items, with_neighbours(np.arange(n_before, n)))
        are_few = len(items) * parameters.n_candidates < n
        K = kernel(with_neighbours(items) if are_few else np.arange(n))
        solved = self._solve(K, parameters, items)[0]
        is_kept = np.ones(n, bool)
        is_kept[items] = False
        kept = with_values(before.A, before.A.data * is_kept[before.A.indices])
        return replace(before, A=padded(kept, n) + solved)

    def scoring_weights(self, fit: ItemWeights, popularity_power: float) -> Sparse:
        """Di^-a A Di^p, so that a history times this gives the scores."""
        return rescaled(fit.A, self._degrees**-fit.item_power, self._degrees**popularity_power)

    def _kernels(self, parameters: ItemParameters, wanted: Array | None = None) -> list[Sparse]:
        kernels = [self._kernel(name, parameters, wanted) for name in parameters.kernels]
        if len(kernels) == 1:
            return kernels
        return [kernel * np.float32(1 / self._size(kernel)) for kernel in kernels]

    def _joined(self, kernels: list[Sparse], weights: Array, parameters: ItemParameters) -> Sparse:
        K = kernels[0] if len(kernels) == 1 else _mix(kernels, weights)
        if self._feature_kernel is None:
            return K
        return K + self._feature_kernel * np.float32(parameters.feature_weight * self._size(K))

    def _kernel(self, name: str, parameters: ItemParameters, wanted: Array | None) -> Sparse:
        user_power = parameters.user_power if name == "degree" else 0
        if user_power not in self._products:
            self._products = {0: self._products[0]} if 0 in self._products else {}
            lengths = np.maximum(np.diff(self.X.indptr), 1).astype(float)
            most = int(np.clip(_ENTRIES_AN_ITEM * self.X.shape[1], *_ENTRIES_RANGE))
            self._products[user_power] = cooccurrence(self.X, lengths**-user_power, most, wanted)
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


def stepped(histories: Sparse, weights: Sparse, onward: float) -> Sparse:
    """The histories with their best unseen items, each at `onward` times its score."""
    if not onward:
        return histories
    return histories + first_step(histories, weights) * np.float32(onward)


def first_step(histories: Sparse, weights: Sparse) -> Sparse:
    """The scores of each user's best unseen items, from which a second step starts."""
    return best_unseen(histories, weights, _ONWARD_ITEMS)


def padded(K: Sparse, n: int) -> Sparse:
    """A square matrix with empty rows and columns up to n."""
    ends = np.pad(K.indptr, (0, n - K.shape[0]), "edge")
    return sparse.csr_array((K.data, K.indices, ends), (n, n))


def _by_neighbourhood(targets: Array, lists: Array, values: Array, counts: Array) -> Array:
    """An order in which near targets share candidates, so that a block reads few rows of K.

    Each item leads to a similar and more popular one, that to another, and so on up. The short
    lists of rare items stay apart, because a block costs the square of its longest.
    """
    appeal = np.where(counts[lists] > counts[targets, None], values, values * 1e-9)
    parent = np.arange(len(counts))
    parent[targets] = lists[np.arange(len(lists)), appeal.argmax(axis=1)]
    keys = [parent[targets]]
    for _ in range(4):
        keys.append(parent[keys[-1]])
    return np.lexsort([*keys, (values > -np.inf).sum(axis=1) // _LENGTHS_TOGETHER])


def _mix(kernels: list[Sparse], weights: Array) -> Sparse:
    terms = (kernel * np.float32(w) for kernel, w in zip(kernels, weights, strict=True))
    return sum(terms, next(terms))


def _error_share(K: Sparse, rows: Sparse, items: Array) -> float:
    """tr(K - 2 K A + A' K A) / tr(K) over `items`, whose weights are `rows`."""
    trace = K.diagonal()[items].sum()
    rebuilt = sum((rows[part] * (rows[part] @ K)).sum() for part in blocks(len(items), 100))
    return float((trace - 2 * (rows * K[items]).sum() + rebuilt) / (trace or 1))


def capped_histories(X: Sparse, longest: int) -> Sparse:
    """Without dislikes, and with at most `longest` items a row, whose pairs must fit in memory."""
    if np.diff(X.indptr).max(initial=0) <= longest and X.data.all():
        return X
    X = X.copy()
    X.eliminate_zeros()
    for user in np.flatnonzero(np.diff(X.indptr) > longest):
        history = X.data[X.indptr[user] : X.indptr[user + 1]]
        history[
            np.delete(np.arange(len(history)), evenly_spaced(np.arange(len(history)), longest))
        ] = 0
    X.eliminate_zeros()
    return X
