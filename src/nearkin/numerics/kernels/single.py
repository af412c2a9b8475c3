"""Kernel values in single precision, each block of which is used while it is in cache."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from nearkin.numerics.arrays import Array, squared_norms
from nearkin.numerics.distances import BlockFunction, l1_distances_to
from nearkin.numerics.kernels.blend import BlendedKernel
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.kernels.functions import RADIAL
from nearkin.numerics.scaling import Scaler
from nearkin.runtime.memory import CACHE_BLOCK
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks, thread_map

_ROWS_A_TASK = 4096
_LEAST_EXPONENT = -40.0  # products of smaller values would be subnormal, which is slow

_Exponents = tuple[Callable[[Array], Array], BlockFunction]
"""How to prepare scaled rows, and from a block of those to the exponents of its kernel values."""


def has_single_form(space: FeatureMap) -> bool:
    """Whether it has dense landmarks and radial kernels."""
    is_radial = space.kernel is not None and space.kernel.name in (*RADIAL, BlendedKernel.name)
    return is_radial and isinstance(space.landmarks, np.ndarray)


@dataclass(frozen=True)
class SingleMap:
    """A `FeatureMap` that `has_single_form`, to about six digits of its kernel values."""

    space: FeatureMap

    def __call__(self, X: Array) -> Array:
        assert self.space.weights is not None
        assert self.space.offset is not None
        values, weights = self._values(), self.space.weights.astype(np.float32)
        out = np.empty((len(X), self.space.n_outputs))

        def fill(rows: slice) -> None:
            for part, K in values(X[rows]):
                out[rows][part] = K @ weights

        thread_map(fill, blocks(len(X), _ROWS_A_TASK))
        return np.asarray(out - self.space.offset)

    def products(
        self, P: Array, terms: Callable[[slice], tuple[Array, Array, Array]], X: Array
    ) -> Array:
        """[F, Y]' diag(w) Z for the features F, where Z is E with F P added to its first columns.

        `terms` gives Y, E and w for a slice of the rows.
        """
        W, offset = self.space.weights, self.space.offset
        assert W is not None
        assert offset is not None
        values, raw, k = self._values(), (W @ P).astype(np.float32), P.shape[1]

        def summed(rows: slice) -> Array:
            Y, E, w = terms(rows)
            E[:, :k] -= offset @ P
            Z, weights = E.astype(np.float32), w.astype(np.float32)[:, None]
            total = np.zeros((Z.shape[1], len(raw)))
            for part, K in values(X[rows]):
                Z[part, :k] += K @ raw
                Z[part] *= weights[part]
                total += Z[part].T @ K
            return np.vstack([total.T, Z.sum(axis=0, dtype=float), Y.T @ Z])

        tasks, total = blocks(len(X), _ROWS_A_TASK), np.zeros(())
        for some in track(blocks(len(tasks), 32), "Refining"):  # so that few sums are held
            total = total + sum(thread_map(summed, tasks[some]))
        of_values, (sums,), of_targets = np.split(total, [len(raw), len(raw) + 1])
        return np.vstack([W.T @ of_values - np.outer(offset, sums), of_targets])

    def _values(self) -> Callable[[Array], Iterator[tuple[slice, Array]]]:
        """From rows to each small block of them, with its kernel values."""
        kernel, landmarks = self.space.kernel, self.space.landmarks
        assert kernel is not None
        assert landmarks is not None
        members: list[tuple[Scaler | None, _Exponents]]
        if isinstance(kernel, BlendedKernel):
            members = [
                (scaler, _exponents(each.kernel, each.gamma, each.share, scaler(landmarks)))
                for each, scaler in zip(kernel.members, kernel.scalers, strict=True)
            ]
        else:
            members = [(None, _exponents(str(kernel.name), kernel.gamma, 1.0, landmarks))]

        def values(X: Array) -> Iterator[tuple[slice, Array]]:
            X = self.space.scaler(X)
            prepared = [prepare(scaler(X) if scaler else X) for scaler, (prepare, _) in members]
            for part in blocks(len(X), CACHE_BLOCK // self.space.n_inputs):
                first, *others = (
                    _exp(exponents(rows[part]))
                    for rows, (_, (_, exponents)) in zip(prepared, members, strict=True)
                )
                for other in others:
                    first += other
                yield part, first

        return values


def _exponents(name: str, gamma: float, share: float, Y: Array) -> _Exponents:
    """For the Gaussian kernel, one product gives 2 x'y - |x|^2 - |y|^2 + log(share)."""
    centre, scale = Y.mean(axis=0), np.sqrt(gamma) if name == "rbf" else gamma

    def moved(X: Array) -> Array:
        return np.asarray(((X - centre) * scale).clip(-1e6, 1e6), np.float32)

    if name != "rbf":
        distances, log_share = l1_distances_to(moved(Y), np.float32), np.float32(np.log(share))
        return moved, lambda X: np.subtract(log_share, block := distances(X), out=block)

    def with_norms(X: Array) -> Array:
        X = moved(X)
        return np.column_stack([X, squared_norms(X), np.ones(len(X), np.float32)])

    Y = moved(Y).astype(float)
    right = np.vstack([2 * Y.T, -np.ones(len(Y)), np.log(share) - squared_norms(Y)])
    right = np.ascontiguousarray(right, np.float32)
    return with_norms, lambda X: X @ right


def _exp(exponents: Array) -> Array:
    if exponents.min() < _LEAST_EXPONENT:
        np.maximum(exponents, _LEAST_EXPONENT, out=exponents)
    return np.asarray(np.exp(exponents, out=exponents))
