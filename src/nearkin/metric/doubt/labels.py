"""Which class labels are wrong, by the scores that each row gets without its own."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.inputs.lazy import is_lazy, sum_blocks, take_rows
from nearkin.metric.doubt.noise import Noise, fit_noise
from nearkin.metric.supervision.classes import Classes
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.sampling import sample_rows
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks

_MOST_ROWS, _MOST_CELLS = 10_000, 1 << 18  # on which the noise is measured

Scorer = Callable[[Rows, Array, Array], Array]
"""From some training rows, their class indicators and weights to their leave-one-out scores."""


class LabelErrors(NamedTuple):
    """The probability that each label is wrong, and whether clearly more than a few are.

    `even_share` is the part of the mistakes that follows no particular pair of classes.
    """

    doubts: Array
    is_noisy: bool
    even_share: float


def label_doubts(scorer: Scorer, X: Rows, classes: Classes) -> LabelErrors:
    """It takes one pass over X, which may be on disk or on Dask."""
    codes, c, n = classes.codes, classes.n_classes, len(classes.codes)
    weights = np.broadcast_to(1.0, n) if classes.weights is None else classes.weights
    shares = classes.shares

    rows = sample_rows(n, min(_MOST_ROWS, _MOST_CELLS // c), np.random.default_rng(0))
    evidence = _evidence(scorer(take_rows(X, rows), np.eye(c)[codes[rows]], weights[rows]), shares)
    part = classes.subset(rows)
    noise = fit_noise(evidence, codes[rows], shares, part.weights, part.groups)
    judge = partial(_judged, scorer, noise, shares)
    if len(rows) == n:
        parts = [noise.doubts(evidence, codes).astype(np.float32)]
    else:
        parts = sum_blocks(judge, X, codes, weights) if is_lazy(X) else judge(X, codes, weights)
    doubts = noise.sparing(np.concatenate(parts), codes, classes.weights)
    even, confused = noise.wrong_shares(shares)
    return LabelErrors(doubts, noise.is_clear, even / (even + confused))


def doubts_from_scores(scores: Array, classes: Classes) -> LabelErrors:
    """`label_doubts`, where the left-out scores are at hand."""
    return label_doubts(lambda rows, *_: np.asarray(rows), scores, classes)


def label_set_doubts(scores: Array, Y: Array) -> Array:
    """For (n, c) labels of 0 and 1 and their leave-one-out scores, the chance that each is wrong.

    Each label is a problem of two classes, so it may be missed at another rate than it is added.
    """
    doubts = np.zeros(Y.shape, np.float32)
    for j in np.flatnonzero(np.ptp(Y, axis=0)):
        both = np.column_stack([1 - scores[:, j], scores[:, j]])
        doubts[:, j] = doubts_from_scores(both, Classes(Y[:, j].astype(np.intp))).doubts
    return doubts


def _evidence(scores: Array, shares: Array) -> Array:
    """(n, c, 2): each class's score, and the logarithm of its share."""
    return np.stack([scores, np.broadcast_to(np.log(shares), scores.shape)], axis=-1)


def _judged(
    scorer: Scorer, noise: Noise, shares: Array, X: Rows, codes: Array, weights: Array
) -> list[Array]:
    def judged(rows: slice) -> Array:
        Y = np.eye(len(shares))[codes[rows]]
        evidence = _evidence(scorer(X[rows], Y, weights[rows]), shares)
        return noise.doubts(evidence, codes[rows]).astype(np.float32)

    parts = blocks(len(codes), STREAM_BLOCK // (8 * len(shares) + 256))
    return [judged(rows) for rows in track(parts, "Checking labels")]
