"""Holding out some of the training data, to choose on."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Sparse
from nearkin.recommend.usage.histories import Occasions, Weighing
from nearkin.recommend.usage.interactions import Interactions, keys_of, matrix_of, positions_in
from nearkin.recommend.usage.times import HELD_SHARE, Clock, recent_start, without_placeholders

FEWEST_HELD = 200
LIST_LENGTH = 20
WORTH_A_STEP = 1.003
"""A setting must score this many times as high as a plainer one to replace it."""


@dataclass(frozen=True)
class Earlier:
    """The histories and occasions of the earlier rows, and the keys of the pairs liked later.

    Those are of users who have a history.
    """

    histories: Sparse
    occasions: Occasions
    later: Array

    @classmethod
    def of(cls, rows: Interactions, weighing: Weighing, clock: Clock) -> "Earlier | None":
        """None if the later rows are too few to choose on."""
        assert rows.times is not None
        start = recent_start(times := without_placeholders(rows.times))
        is_late = times > (np.inf if start is None else start)
        histories, later = weighing(rows[~is_late]), weighing(rows[is_late])
        keys = keys_of(later, rows.shape[1])[later.data > 0]
        keys = keys[np.diff(histories.indptr)[keys // rows.shape[1]] > 0]
        if len(keys) < FEWEST_HELD or not histories.data.any():
            return None
        return cls(histories, Occasions.of(rows[~is_late], clock), keys)

    def wanted(self, with_repeats: bool) -> Sparse:
        """The later pairs, as a matrix."""
        is_new = positions_in(keys_of(self.histories, self.histories.shape[1]), self.later) < 0
        keys = self.later[is_new | with_repeats]
        return matrix_of(keys, np.ones(len(keys)), self.histories.shape)


def random_parts(X: Sparse, rng: np.random.Generator) -> tuple[Sparse, Sparse]:
    """The entries to learn from, and those held out."""
    is_held = (rng.random(X.nnz) < HELD_SHARE) & (np.diff(X.indptr) > 1).repeat(np.diff(X.indptr))
    parts = []
    for keep in (~is_held, is_held):
        parts.append(sparse.csr_array((X.data * keep, X.indices.copy(), X.indptr.copy()), X.shape))
        parts[-1].eliminate_zeros()
    return parts[0], parts[1]
