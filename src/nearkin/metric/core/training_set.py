"""The rows and targets of a fit, after weights, groups and duplicates have been dealt with."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from nearkin.inputs.lazy import is_lazy
from nearkin.metric.supervision.classes import Classes, encode_labels
from nearkin.metric.supervision.groups import check_groups, is_split
from nearkin.metric.supervision.numbers import Numbers, standardised
from nearkin.metric.supervision.targets import check_weights
from nearkin.numerics.arrays import Array, Rows, capped, distinct_rows
from nearkin.numerics.repeats import copy_groups
from nearkin.numerics.sampling import joined_groups

Targets = Classes | Numbers

MERGED_ROWS = 50_000
"""Duplicates are merged up to this many rows. That copies X, which may be a memory map."""


@dataclass(frozen=True)
class TrainingSet:
    """The rows that a fit learns from.

    Attributes
    ----------
    X, y
        Those rows, and their labels or (n, t) numbers.
    targets : Classes or Numbers
        `y` as class numbers or standardised, with the rows' weights and the user's groups.
    classes : array or None
        The sorted labels.
    given : rows
        All rows as they were given. X is `given[rows]`.
    rows, position : arrays
        `position` is each given row's place in X, or -1 if it has no weight.
    """

    X: Any
    y: Array
    targets: Targets
    classes: Array | None
    given: Any
    rows: Array
    position: Array

    def calibration_weights(self, rows: Array) -> Array | None:
        """The weights of some rows of a matrix, less where one row is repeated far more than most.

        Its duplicates share one leave-one-out prediction, whose error would stand for all rows.
        """
        weights, numbers = self.targets.subset(rows).weights, distinct_rows(self.X)[1]
        counts = np.bincount(numbers)
        factors = (capped(counts) / counts)[numbers[rows]]
        return weights if (factors == 1).all() else factors * (1 if weights is None else weights)

    def for_given_rows(self, values: Array) -> Array:
        """From a value for each row of X to one for each given row. NaN where it has no weight."""
        if self.X is self.given:
            return values
        return np.where(self.position < 0, np.nan, values[self.position].T).T.astype(values.dtype)


def prepare(X: Any, y: Array, sample_weight: Any, groups: Any, *, merge: bool) -> TrainingSet:
    """Make a training set of checked rows, and their (n,) labels or (n, t) numbers.

    Rows without weight are dropped. With `merge`, for which X must be a matrix, copies that have
    one target become one row of their total weight, and weighted rows take an order that depends
    on their values alone. So a weight of 2 and a repeated row give the same fit.
    """
    n = len(y)
    weights, groups = check_weights(sample_weight, n), check_groups(groups, n)
    merge = merge and not is_lazy(X) and n <= MERGED_ROWS
    rows = position = np.arange(n)
    if merge or weights is not None:
        weights = np.ones(n) if weights is None else weights
        kept = np.flatnonzero(weights)
        merged = np.arange(len(kept))
        if merge:
            merged = _merged_numbers(X if len(kept) == n else X[kept], y[kept], weights[kept])
        first = np.unique(merged, return_index=True)[1]
        rows, position = kept[first], np.full(n, -1)
        position[kept] = merged
        totals = np.bincount(merged, weights[kept])
        totals = totals / min(totals.mean(), 1)  # the fit takes their sum for a number of rows
        weights = None if (totals == 1).all() else totals
        if groups is not None:
            groups = np.asarray(joined_groups(groups[kept], merged))[first]

    given = X
    if len(rows) < n or (np.diff(rows) < 0).any():
        X, y = X[rows] if is_lazy(X) or merge else _safe_indexing(X, rows), y[rows]
    targets: Targets
    if y.ndim == 2:
        classes, targets = None, standardised(y)
    else:
        classes, codes = encode_labels(y, len(y))
        targets = Classes(codes, pooled=True)
    if groups is not None and len(np.unique(groups)) in (1, len(groups)):
        groups = None
    targets = replace(targets, weights=weights, groups=groups)
    return TrainingSet(X, y, targets, classes, given, rows, position)


def held_out_groups(X: Rows, targets: Targets) -> Array | None:
    """Numbers for the rows that must be left out together, or None if each can be left out alone.

    Those are the user's groups, with any copies. Without groups they are the duplicates of a row,
    so that leave-one-out predictions are those of a new row that has no duplicate. The predictors
    deal with new rows that have one separately.
    """
    if targets.groups is not None:
        joined = targets.with_copies(X).groups
        return joined if is_split(joined) else targets.groups
    first, numbers = distinct_rows(X)
    return numbers if 1 < len(first) < len(numbers) else None


def _merged_numbers(X: Rows, y: Array, weights: Array) -> Array:
    """Each row's number after merging. Rows of a few codes, which repeat by chance, stay apart."""
    apart, copies = np.arange(len(y)), copy_groups(X)
    if copies is None and (weights == 1).all():
        return apart
    targets = np.unique(y, axis=None if y.ndim == 1 else 0, return_inverse=True)[1].ravel()
    keys = np.column_stack([_value_ranks(X), targets, apart if copies is None else copies])
    merged = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    leaves_a_pair = y.ndim == 2 or merged.max() > targets.max()  # within some class
    return merged if leaves_a_pair else apart


def _value_ranks(X: Rows) -> Array:
    """Each row's rank among the distinct rows, which does not depend on where they stand."""
    first, numbers = distinct_rows(X)
    mixture = np.sin(np.arange(1, X.shape[1] + 1))
    keys = X[first] @ mixture if sparse.issparse(X) else np.einsum("ij,j->i", X[first], mixture)
    return np.asarray(np.argsort(np.argsort(keys, kind="stable"))[numbers])
