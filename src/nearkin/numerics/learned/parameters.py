"""The free parameters of the learned kernel, and their Gaussian prior about zero.

The logarithm of a height is its starting value plus four terms: one for the copy (u, v or w), one
for the column, one for the column in that copy, and one for the bin. So a column can fade in all
copies at once, and a warp bends only as far as the data asks.

The vector of parameters holds the eight global ones first: three for the copies, three amplitudes,
the noise and the scale of the softmax. Then come the columns' terms, and then the bins'.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.numerics.learned.columns import BINS, Encoded, TypedColumns

_N_GLOBAL = 8
_GLOBAL_DEVIATION = 2.0  # a factor of 7 either way: these are hardly constrained

# The prior's deviations in the log heights of u, v and w. The last two enter the kernel squared.
_COLUMN_DEVIATIONS = np.array([0.7, 0.52, 0.52])[:, None]
_BIN_DEVIATIONS = np.array([0.7, 0.42, 0.42])[:, None, None]

# Half of a bin term's variance is shared with the bins within about two places of it.
_BIN_GAPS = np.subtract.outer(np.arange(BINS), np.arange(BINS))
_BIN_MIXING = np.linalg.cholesky((np.eye(BINS) + np.exp(-((_BIN_GAPS / 2) ** 2) / 2)) / 2)

# Where descent starts, for targets of about unit variance: a smooth kernel and moderate noise.
_AMPLITUDES, _NOISE, _SOFTMAX_SCALE = np.array([1.0, 0.1, 1.0]), 0.22, 5.5
_MEAN_L1, _MEAN_LENGTH = 0.4, 0.5

# These heights give each type of column about the spread of a standardised number.
_ALL_RANKS, _INDICATOR_HEIGHT, _LEVEL_HEIGHT = 3.3, 1.5, 0.9
_RANK_SHARE = 0.3
_VECTOR_COLUMNS = 4  # a vector starts with the weight of this many columns


class Values(NamedTuple):
    """What the parameters stand for or, as a gradient, a loss's slopes in their logarithms."""

    heights: Array
    amplitudes: Array
    noise: float
    softmax_scale: float


@dataclass(frozen=True)
class Parameters:
    """`start` holds the heights at zero. `freedom` scales the terms of columns and bins.

    With a freedom of 0, only the global parameters have any effect.
    """

    start: Array
    freedom: float

    @cached_property
    def precisions(self) -> Array:
        """The inverse of each parameter's prior variance."""
        others = np.ones(self.start.shape[1] * (4 + 2 * BINS))
        return np.concatenate([np.full(_N_GLOBAL, _GLOBAL_DEVIATION**-2), others])

    def values(self, theta: Array) -> Values:
        C = self.start.shape[1]
        columns = theta[_N_GLOBAL : _N_GLOBAL + 4 * C].reshape(4, C)
        bins = theta[_N_GLOBAL + 4 * C :].reshape(2, C, BINS) @ _BIN_MIXING.T
        by_column = _COLUMN_DEVIATIONS * (columns[0] + columns[1:])
        by_bin = _BIN_DEVIATIONS * bins[[0, 1, 1]]  # v and w bend alike
        logs = theta[:3, None, None] + self.freedom * (by_column[..., None] + by_bin)
        factors = np.exp(theta[3:_N_GLOBAL])
        return Values(
            self.start * np.exp(logs),
            _AMPLITUDES * factors[:3],
            _NOISE * factors[3],
            _SOFTMAX_SCALE * factors[4],
        )

    def gradient(self, by_logs: Values) -> Array:
        """The chain rule through `values`."""
        by_column = self.freedom * _COLUMN_DEVIATIONS * by_logs.heights.sum(axis=2)
        by_bin = self.freedom * _BIN_DEVIATIONS * by_logs.heights @ _BIN_MIXING
        parts = [
            by_logs.heights.sum(axis=(1, 2)),
            by_logs.amplitudes,
            [by_logs.noise, by_logs.softmax_scale],
            by_column.sum(axis=0),
            by_column.ravel(),
            by_bin[0].ravel(),
            (by_bin[1] + by_bin[2]).ravel(),
        ]
        return np.concatenate(parts)


def starting_heights(columns: TypedColumns, rows: Encoded) -> Array:
    """(3, columns, BINS) heights under which all columns count alike.

    A bin's height mixes its width in standard units with a share of its width in ranks, which
    spreads out the crowded values of a skewed column.
    """
    heights = np.full((columns.n_columns, BINS), _LEVEL_HEIGHT)
    edges = np.arange(BINS + 1)
    for c, widths in enumerate(np.diff(columns.edges)):
        places = np.sort(rows.bins[c] + rows.fractions[c])
        ranks = places.searchsorted(edges - 1e-6) + places.searchsorted(edges + 1e-6)
        by_rank = _ALL_RANKS * np.diff(ranks) / (2 * len(places))
        heights[c] = ((1 - _RANK_SHARE) * widths + _RANK_SHARE * by_rank) * (widths > 0)
        if not widths[1]:
            heights[c, 0] = _INDICATOR_HEIGHT
    shares, first_vector = np.ones((columns.n_columns, 1)), columns.n_columns - len(columns.vectors)
    shares[first_vector:] = _VECTOR_COLUMNS
    shares /= shares.sum() or 1
    lengths = _MEAN_LENGTH * np.sqrt(shares)
    start = heights * np.stack([_MEAN_L1 * shares, lengths, lengths])
    start[0, first_vector:] /= columns.l1_spreads[:, None]
    return np.asarray(start)
