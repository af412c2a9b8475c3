"""Scatter matrices of similar and dissimilar pairs, without forming the pairs' differences."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from nearkin.numerics.arrays import Array, indicators, reciprocal, scale_rows
from nearkin.numerics.linalg.spd import add_ridge, positive_spectrum

SMALLEST_RIDGE = 1e-11
"""The relative ridge that stands in for 0 where S has to be inverted."""


@dataclass(frozen=True)
class Scatter:
    """The sums of (x - y)(x - y)' over similar and over dissimilar pairs, and their numbers."""

    similar_sum: Array
    dissimilar_sum: Array
    n_similar: float
    n_dissimilar: float

    def __add__(self, other: "Scatter") -> "Scatter":
        return Scatter(
            self.similar_sum + other.similar_sum,
            self.dissimilar_sum + other.dissimilar_sum,
            self.n_similar + other.n_similar,
            self.n_dissimilar + other.n_dissimilar,
        )

    @property
    def trace(self) -> float:
        """The mean squared length of all pairs, to which a ridge is relative. 1 if that is 0."""
        total = self.similar_sum.trace() + self.dissimilar_sum.trace()
        return float(total / (self.n_similar + self.n_dissimilar)) if total > 0 else 1.0

    def means(self, ridge: float = 0.0) -> tuple[Array, Array]:
        """S + ridge * trace * I, and D."""
        S = add_ridge(self.similar_sum / self.n_similar, ridge * self.trace)
        return S, self.dissimilar_sum / self.n_dissimilar

    def definite_means(self, ridge: float) -> tuple[Array, Array]:
        """S and D, each with the ridge, so that both can be inverted."""
        (S, D), rho = self.means(), max(ridge, SMALLEST_RIDGE) * self.trace
        return add_ridge(S, rho), add_ridge(D, rho)


def pair_scatter(F: Array, pairs: Array, similar: Array, weights: Array | None = None) -> Scatter:
    """Scatter of listed pairs of F's rows: F' L F, with the Laplacian L of each pair graph."""
    F, w = F - F.mean(axis=0), np.ones(len(pairs)) if weights is None else weights

    def scatter(kept: Array) -> Array:
        rows, ends = np.unique(pairs[kept], return_inverse=True)
        links = sparse.csr_array((w[kept], tuple(ends.reshape(-1, 2).T)), shape=(len(rows),) * 2)
        links, used = links + links.T, F[rows]
        product = used.T @ ((sparse.diags_array(links.sum(axis=1)) - links) @ used)
        return np.asarray((product + product.T) / 2)

    return Scatter(scatter(similar), scatter(~similar), w[similar].sum(), w[~similar].sum())


def class_scatter(counts: Array, pools: Array, within: Array, between: Array) -> Scatter:
    """Scatter of all pairs: S = sum n_c W_c and D = n B + sum (n - n_c) W_c.

    `within[g]` is the sum of W_c, the scatter of class c about its mean, over the classes with
    `pools[c] == g`. The result is exact if the classes of a pool have one size. Otherwise they
    are taken to share one covariance.
    """
    counts = counts.astype(np.float64)
    n, freedom = counts.sum(), np.maximum(counts - 1, 0)
    sizes = np.bincount(pools, counts * freedom) * reciprocal(np.bincount(pools, freedom))
    S = np.einsum("g,gij->ij", sizes, within)
    D = np.einsum("g,gij->ij", n - sizes, within)
    D += n * between
    n_similar = float(counts @ freedom) / 2
    return Scatter(S, D, n_similar, n * (n - 1) / 2 - n_similar)


@dataclass
class ClassSums:
    """All that a pass over labelled rows must keep. Sums of separate passes add up.

    Attributes: each class's pool, count and sum of rows, and the lower triangle of each
    pool's Gram matrix. Rows should be roughly centred, or the scatter cancels.
    """

    pools: Array
    counts: Array
    sums: Array
    grams: Array

    @classmethod
    def empty(cls, pools: Array, width: int) -> "ClassSums":
        c = len(pools)
        grams = np.zeros((pools.max(initial=-1) + 1, width, width))
        return cls(pools, np.zeros(c), np.zeros((c, width)), grams)

    def add(self, F: Array, codes: Array, weights: Array | None = None) -> None:
        """Count in a block of rows, each as many times as its weight. May overwrite F."""
        members = indicators(codes, len(self.counts))
        if weights is not None:
            members = scale_rows(members, np.sqrt(weights))
            F *= np.sqrt(weights)[:, None]
        self.counts += np.bincount(codes, weights, minlength=len(self.counts))
        self.sums += members.T @ F
        pool_of_row = self.pools[codes]
        for pool in np.unique(pool_of_row):
            rows = F if len(self.grams) == 1 else F[pool_of_row == pool]
            blas.dsyrk(1.0, rows.T, beta=1.0, c=self.grams[pool].T, overwrite_c=True)

    def __add__(self, other: "ClassSums") -> "ClassSums":
        counts, sums = self.counts + other.counts, self.sums + other.sums
        return ClassSums(self.pools, counts, sums, self.grams + other.grams)

    def mapped(self, upper: Array) -> "ClassSums":
        """The sums that the rows F @ upper would give, for an upper triangular matrix."""
        grams = np.empty_like(self.grams)
        for gram, out in zip(self.grams, grams, strict=True):
            half = blas.dtrmm(1.0, upper, _symmetric(gram).T, side=1, overwrite_b=True)
            out[:] = np.tril(blas.dtrmm(1.0, upper, half, trans_a=True, overwrite_b=True).T)
        return ClassSums(self.pools, self.counts, self.sums @ upper, grams)

    def class_offsets(self) -> Array:
        """sqrt(n_c) times each class's mean less the mean of all rows: B is their Gram matrix."""
        means = scale_rows(self.sums, reciprocal(self.counts))
        centre = self.sums.sum(axis=0) / self.counts.sum()
        return np.asarray((means - centre) * np.sqrt(self.counts)[:, None])

    def total_scatter(self) -> Array:
        """Of all rows about their mean."""
        total = self.sums.sum(axis=0)
        return np.asarray(
            _symmetric(self.grams.sum(axis=0)) - np.outer(total, total / self.counts.sum())
        )

    def scatter(self) -> Scatter:
        within = np.empty_like(self.grams)
        scaled = scale_rows(self.sums, reciprocal(np.sqrt(self.counts)))
        for pool, gram in enumerate(self.grams):
            members = scaled[self.pools == pool]
            np.subtract(_symmetric(gram), members.T @ members, out=within[pool])
        offsets = self.class_offsets()
        return class_scatter(self.counts, self.pools, within, offsets.T @ offsets)


def regression_scatter(sums: ClassSums, n_targets: int) -> tuple[Scatter, Array]:
    """S, D and the offsets, from the sums of one class whose last features are numeric targets.

    A similar pair has equal targets, so it differs by what a regression of the features on them
    leaves. A dissimilar pair is any two rows. The offsets' Gram matrix is what is explained.
    """
    n, width = sums.counts.sum(), sums.sums.shape[1] - n_targets
    total = sums.total_scatter()
    units = reciprocal(np.sqrt(total.diagonal()[width:].clip(0)))[:, None]
    variances, axes = positive_spectrum(units * total[width:, width:] * units.T, 1e-10)
    offsets, T = (
        (units * axes / np.sqrt(variances)).T @ total[width:, :width],
        total[:width, :width],
    )
    few = 1e-9  # as nearly all pairs differ in their targets
    within = 2 * few * (T - offsets.T @ offsets) / max(n - n_targets - 1, 1)
    return Scatter(within, 2 * T / (n - 1), few, 1.0), offsets


def class_pools(counts: Array, pooled: bool) -> Array:
    """Let classes share a Gram matrix: all of them if `pooled`, or else those of one size."""
    return np.unique(np.zeros_like(counts) if pooled else counts, return_inverse=True)[1]


def label_sums(F: Array, codes: Array, pooled: bool, weights: Array | None = None) -> ClassSums:
    """The sums of rows that are all in memory."""
    sums = ClassSums.empty(class_pools(np.bincount(codes, weights), pooled), F.shape[1])
    sums.add(F - F.mean(axis=0), codes, weights)
    return sums


def _symmetric(lower: Array) -> Array:
    full = lower + lower.T
    np.fill_diagonal(full, lower.diagonal())
    return np.asarray(full)
