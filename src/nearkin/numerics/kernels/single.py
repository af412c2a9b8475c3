"""Products with a feature map in single precision, each block of which is used while in cache."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.kernels.functions import RADIAL
from nearkin.runtime.memory import CACHE_BLOCK
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks, thread_map

_ROWS_A_TASK = 4096


def has_single_form(space: FeatureMap) -> bool:
    """Whether it has dense landmarks, and a kernel that can work in single precision."""
    is_able = space.kernel is not None and space.kernel.name in (*RADIAL, "blend", "learned")
    return is_able and isinstance(space.landmarks, np.ndarray)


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
        assert self.space.kernel is not None
        kernel = self.space.kernel.to(self.space.landmarks, np.float32)

        def values(X: Array) -> Iterator[tuple[slice, Array]]:
            X = self.space.scaler(X)
            for part in blocks(len(X), 2 * CACHE_BLOCK // self.space.n_inputs):
                yield part, kernel(X[part])

        return values
