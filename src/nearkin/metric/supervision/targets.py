"""What `fit` is given for each row: a target, a weight and a group."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.inputs.lazy import gathered, is_lazy
from nearkin.metric.supervision.groups import check_groups, copy_groups
from nearkin.numerics.arrays import Array, Rows, distinct_rows
from nearkin.numerics.sampling import joined_groups
from nearkin.runtime.messages import Parameter, warn

_MERGED_ROWS = 50_000
_MANY_VALUES = 20


def holds_numbers(y: Any) -> bool:
    """Whether a target is more than whole numbers or text, or has several columns."""
    values = np.asarray(y)
    if values.ndim == 2 and values.shape[1] > 1:
        return True
    if values.dtype.kind == "O" and "float" in pd.api.types.infer_dtype(values.ravel()):
        values = pd.to_numeric(values.ravel())
    return values.dtype.kind == "f" and bool((values[np.isfinite(values)] % 1).any())


def warn_of_amounts(classes: Array) -> None:
    """Classes are numbered in turn. Many whole numbers that lie far apart are amounts."""
    if classes.dtype.kind in "iuf" and _MANY_VALUES < len(classes) < np.ptp(1.0 * classes) / 2:
        warn(
            f"y is taken for {len(classes):,} classes, since it holds whole numbers. If they are "
            "amounts, use MetricRegressor or pass ",
            *(Parameter("target", "numbers"), "."),
        )


def check_numbers(y: Any, n_rows: int) -> Array:
    """Require one or several finite numbers for each row, and return them as (n, t)."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = np.asarray(y)
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if y.ndim not in (1, 2) or len(y) != n_rows or not y.size:
        raise ValueError(f"X has {n_rows} rows, and y has the inconsistent shape {y.shape}.")
    try:
        Y = np.where(pd.isna(y), np.nan, y).astype(np.float64).reshape(n_rows, -1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold numbers: {error}") from None
    for row in np.flatnonzero(~np.isfinite(Y).all(axis=1))[:1]:
        raise ValueError(f"y has no number at row {row}: it is None, NaN or infinity.")
    return Y


def check_weights(weights: Any, n_rows: int) -> Array | None:
    """Require a weight of at least 0 for each row, or one for all."""
    if weights is None:
        return None
    weights = np.asarray(gathered(weights)[0], np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have the shape ({n_rows},); got {weights.shape}.")
    for row in np.flatnonzero(~(weights >= 0) | np.isinf(weights))[:1]:
        raise ValueError(
            f"sample_weight must be finite and not negative; row {row} has {weights[row]}."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for all rows, so there is nothing to learn from.")
    return np.asarray(weights)


@dataclass(frozen=True)
class Counted:
    """The `rows` that are learned from, with their weights and groups.

    `position` gives each original row's place among them, or -1 if it has no weight.
    """

    rows: Array
    position: Array
    weights: Array | None
    groups: Array | None

    @property
    def is_all(self) -> bool:
        """Whether they are the original rows, in their order."""
        return bool(np.array_equal(self.rows, np.arange(len(self.position))))

    def for_all(self, values: Array) -> Array:
        """Their values, for each original row. NaN where it has no weight."""
        return np.where(self.position < 0, np.nan, values[self.position]).astype(values.dtype)


def counted_rows(X: Rows | None, y: Array, sample_weight: Any, groups: Any) -> Counted:
    """Drop rows of no weight, and merge copies with one target into one row of their total weight.

    Weighted rows then take an order that depends on their values alone. So a weight of 2 and a
    repeated row give the same fit. Nothing is merged without X, or if there are many rows.
    """
    n = len(y)
    weights, groups = check_weights(sample_weight, n), check_groups(groups, n)
    may_merge = X is not None and not is_lazy(X) and n <= _MERGED_ROWS
    if weights is None and groups is None and not may_merge:
        return Counted(rows := np.arange(n), rows, None, None)
    weights = np.ones(n) if weights is None else weights
    rows = np.flatnonzero(weights)
    merged = np.arange(len(rows))
    if X is not None and may_merge:
        X = X if len(rows) == n else X[rows]
        targets = np.unique(y[rows], axis=None if y.ndim == 1 else 0, return_inverse=True)[
            1
        ].ravel()
        copies = copy_groups(X)
        if copies is not None or np.ptp(weights[rows]) or weights[rows[0]] != 1:
            own = merged if copies is None else copies
            merged = np.unique(
                np.column_stack([_ranks(X), targets, own]), axis=0, return_inverse=True
            )[1].ravel()
        if y.ndim == 1 and merged.max() == targets.max():  # no class would be left with a pair
            merged = np.arange(len(rows))
    position = np.full(n, -1)
    position[rows] = merged
    first = np.unique(merged, return_index=True)[1]
    total = np.bincount(merged, weights[rows])
    if groups is not None:
        groups = np.asarray(joined_groups(groups[rows], merged))[first]
    total = total / min(total.mean(), 1)  # the fit takes the total for a number of rows
    return Counted(rows[first], position, None if (total == 1).all() else total, groups)


def _ranks(X: Rows) -> Array:
    """Each row's rank among the distinct rows, which does not depend on where they stand."""
    first, numbers = distinct_rows(X)
    mixture = np.sin(np.arange(1, X.shape[1] + 1))
    keys = X[first] @ mixture if sparse.issparse(X) else np.einsum("ij,j->i", X[first], mixture)
    return np.asarray(np.argsort(np.argsort(keys, kind="stable"))[numbers])
