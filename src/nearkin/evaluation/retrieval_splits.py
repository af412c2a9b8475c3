"""Search among held-out rows, of classes that a distance was learned from and of others."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from nearkin.evaluation.cross_validation import FoldFeatures
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.groups import fit_with
from nearkin.numerics.arrays import Array
from nearkin.numerics.neighbors.retrieval import retrieval_scores
from nearkin.runtime.progress import track

_MOST_RANKED = 5000


class RetrievalResult(NamedTuple):
    """Recall@1 and MAP@R as fractions, or NaN where there is no row to be found."""

    seen_recall_at_1: float
    seen_map_at_r: float
    unseen_recall_at_1: float
    unseen_map_at_r: float


class RetrievalSplit(NamedTuple):
    """Rows to learn from, and two sets of rows that are each ranked among themselves."""

    train: Array
    seen: Array
    unseen: Array


def retrieval_splits(codes: Array, is_held: Array, subjects: Array) -> Iterator[RetrievalSplit]:
    """Each half of the classes is learned from in turn, or all of them if there are under four.

    A subject's rows would only find each other, so one is ranked, and none if it is learned from.
    """
    rng = np.random.default_rng(0)
    classes = rng.permutation(np.flatnonzero(np.bincount(codes) > 1))

    def ranked(rows: Array) -> Array:
        rows = rng.permutation(rows)
        rows = np.sort(rows[np.unique(subjects[rows], return_index=True)[1]])
        if len(rows) <= _MOST_RANKED:
            return rows
        return Classes(codes).sample_among(rows, _MOST_RANKED, _MOST_RANKED // 4, rng)

    for others in np.array_split(classes, 2) if len(classes) >= 4 else [classes[:0]]:
        is_other = np.isin(codes, others)
        train = np.flatnonzero(~is_other & ~is_held)
        is_new = ~np.isin(subjects, subjects[train])
        if len(train) and Classes(codes).subset(train).is_informative:
            seen, unseen = (ranked(np.flatnonzero(is_new & side)) for side in (~is_other, is_other))
            yield RetrievalSplit(train, seen, unseen)


def validate_retrieval(
    transformers: dict[str, Any],
    features: FoldFeatures,
    classes: Classes,
    splits: list[RetrievalSplit],
) -> dict[str, RetrievalResult]:
    """Each transformer's scores, averaged over the splits that have them."""
    found = {name: np.full((len(splits), 2, 2), np.nan) for name in transformers}
    for number, (train, *ranked) in enumerate(track(splits, "Searching")):
        X, known = features(train), classes.subset(train)
        for name, transformer in transformers.items():
            fitted = fit_with(clone(transformer), X[train], known.codes, None, known.groups)
            for side, rows in enumerate(ranked):
                if len(rows):
                    Z = np.asarray(fitted.transform(X[rows]), np.float64)
                    found[name][number, side] = retrieval_scores(Z, classes.codes[rows])
    means = {name: np.ma.masked_invalid(each).mean(axis=0) for name, each in found.items()}
    return {
        name: RetrievalResult(*mean.filled(np.nan).ravel().tolist()) for name, mean in means.items()
    }
