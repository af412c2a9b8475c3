"""What all distance learners share: one fitted map, and everything that follows from it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.estimator import Estimator
from nearkin.inputs.lazy import check_lazy_rows, is_lazy, map_lazily
from nearkin.inputs.validation import check_plain_rows, check_rows, output_dtype
from nearkin.metric.supervision.classes import Classes, encode_labels
from nearkin.metric.supervision.groups import check_groups
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.distances import euclidean_matrix
from nearkin.runtime.memory import STREAM_BLOCK, require_memory
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks

REFERENCE_ROWS = 10_000
"""Scalings are fitted on a sample of this many rows, and landmarks and tuning rows come from it."""


class MetricLearner(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    Estimator,
    ABC,
):
    """A learned distance: the Euclidean distance between rows after `transform`."""

    map_: Any
    """The fitted function from checked rows to their embedding."""

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Learn a distance under which rows of one class are near.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, d)
        y : array of shape (n,)
            Class labels of any type. No value, not even -1, means "unlabelled".
        groups : array of shape (n,), optional
            Each row's subject, such as a patient. Settings are then chosen on subjects that were
            held out whole. Copies of a row stay together without this.
        """
        with self._fitting():
            self._check_parameters()
            X = self._check_training_rows(X)
            self.classes_, codes = encode_labels(y, X.shape[0])
            self._fit(X, replace(self._classes(codes), groups=check_groups(groups, len(codes))))
        return self

    def transform(self, X: Any) -> Any:
        """Map rows to vectors whose Euclidean distance is the learned distance.

        Returns an array of shape (n, n_outputs), which is lazy if X is a Dask collection. It is in
        float32 if X is in float32 or float16, and otherwise in float64.
        """
        check_is_fitted(self)
        dtype = output_dtype(X)
        mapping = self.map_ if dtype == np.float64 else partial(_in_single_precision, self.map_)
        if is_lazy(X):
            rows = check_lazy_rows(self, X, reset=False)
            return map_lazily(mapping, rows, self._n_features_out, dtype)
        with self._running():
            return mapping(self.features(X), "Mapping rows")

    def features(self, X: Any) -> Rows:
        """X as the checked matrix that the learned map takes."""
        return check_rows(self, X, reset=False)

    def pairwise_distances(self, X: Any, Y: Any = None) -> Array:
        """The (n, m) learned distances from the rows of X to those of Y, or of X itself."""
        A = self._embed(X)
        B = A if Y is None else self._embed(Y)
        job = f"A matrix of {len(A):,} x {len(B):,} distances"
        require_memory(len(A) * len(B), job, "Pass X in parts, or use MetricClassifier.kneighbors.")
        with self._running():
            return euclidean_matrix(A, B)

    def pair_distance(self, pairs: Any) -> Array:
        """The learned distance within each pair of an (m, 2, d) array."""
        check_is_fitted(self)
        with self._running():
            return self.get_metric().within(pairs)

    def pair_score(self, pairs: Any) -> Array:
        """Minus `pair_distance`: the higher, the more alike."""
        return -self.pair_distance(pairs)

    def get_metric(self) -> "Distance":
        """The distance as a function of two rows. It can be pickled, and outlives a refit."""
        check_is_fitted(self)
        return Distance(self.map_, self.n_features_in_)

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _fit(self, X: Rows, classes: Classes) -> Any: ...

    def _classes(self, codes: Array) -> Classes:
        return Classes(codes)

    def _check_training_rows(self, X: Any) -> Rows:
        return check_rows(self, X, reset=True, min_rows=2)

    def _embed(self, X: Any) -> Array:
        check_is_fitted(self)
        with self._running():
            return np.asarray(self.map_(self.features(X), "Mapping rows"))

    @property
    def _n_features_out(self) -> int:
        return int(self.map_.n_outputs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "map_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(frozen=True)
class Distance:
    """A learned distance between two rows, as `get_metric` returns it."""

    mapping: Any
    n_features: int
    encoder: Any = None

    def __call__(self, u: Any, v: Any, squared: bool = False) -> float:
        distance = float(self.within([[u, v]])[0])
        return distance**2 if squared else distance

    def within(self, pairs: Any) -> Array:
        """The distance within each pair of an (m, 2, d) array, of cells if there is an encoder."""
        if self.encoder is None:
            rows = pair_rows(pairs, self.n_features)
        else:
            cells = _flattened(np.array(pairs, object), self.n_features)
            table = pd.DataFrame(cells, columns=self.encoder.feature_names_in_).infer_objects()
            rows = self.encoder.parse_new(table).features()
        differences = self.mapping(rows[0::2]) - self.mapping(rows[1::2])
        return np.asarray(np.linalg.norm(differences, axis=1))


def _in_single_precision(mapping: Any, X: Rows, task: str | None = None) -> Array:
    """Only a block at a time is held in float64, in which the weights cancel safely."""
    n, width = X.shape[0], mapping.n_outputs
    require_memory(n * width / 2, f"Mapping {n:,} rows", "Pass the rows in parts.")
    out = np.empty((n, width), np.float32)
    for rows in track(blocks(n, STREAM_BLOCK // width), task):
        out[rows] = mapping(X[rows])
    return out


def pair_rows(pairs: Any, n_features: int | None = None) -> Array:
    """The 2m checked rows of an (m, 2, d) array. Pair i is rows 2i and 2i + 1."""
    pairs = np.asarray(pairs)
    rows = _flattened(pairs, n_features)
    if pairs.dtype.kind == "f":
        for pair, side, column in np.argwhere(~np.isfinite(pairs))[:1]:
            raise ValueError(f"pairs[{pair}, {side}, {column}] is NaN or infinity.")
    return np.asarray(check_plain_rows(rows))


def _flattened(pairs: Array, n_features: int | None) -> Array:
    if pairs.ndim != 3 or pairs.shape[1] != 2 or n_features not in (None, pairs.shape[2]):
        raise ValueError(f"Expected pairs of shape (m, 2, {n_features or 'd'}); got {pairs.shape}.")
    return pairs.reshape(2 * len(pairs), pairs.shape[2])
