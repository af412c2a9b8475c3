"""What `fit` is given for each row: a target and a weight."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.inputs.lazy import gathered
from nearkin.numerics.arrays import Array, dense
from nearkin.runtime.messages import Parameter, warn

_MANY_VALUES = 20


def holds_numbers(y: Any) -> bool:
    """Whether a target is more than whole numbers or text, or has several columns."""
    values = dense(y)
    if values.ndim == 2 and values.shape[1] > 1:
        return True
    if values.dtype.kind == "O" and "float" in pd.api.types.infer_dtype(values.ravel()):
        values = pd.to_numeric(values.ravel())
    return values.dtype.kind == "f" and bool((values[np.isfinite(values)] % 1).any())


def holds_label_sets(y: Any) -> bool:
    """Whether a target is two or more columns of 0 and 1: several labels a row."""
    values = dense(y)
    if values.ndim != 2 or values.shape[1] < 2 or values.dtype.kind not in "biufO":
        return False
    return not pd.isna(values).any() and bool(((values == 0) | (values == 1)).all())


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
    y = dense(y)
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
