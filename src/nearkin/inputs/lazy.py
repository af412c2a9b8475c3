"""Dask collections as input. Dask is imported only once the user has passed one."""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from sklearn.utils.validation import validate_data

from nearkin.inputs.arrow import as_pandas
from nearkin.inputs.validation import check_finite
from nearkin.numerics.arrays import Array, Rows
from nearkin.runtime.threads import BlockMap

Result = TypeVar("Result")


def is_lazy(X: object) -> bool:
    """Whether X is a Dask array, DataFrame or Series."""
    return hasattr(X, "__dask_graph__")


def gathered(X: Any) -> tuple[Any, BlockMap | None]:
    """X in memory, a table as a pandas one, and a way to send work to its Dask cluster if any."""
    return (X.compute(), _cluster_map) if is_lazy(X) else (as_pandas(X), None)


def check_lazy_rows(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Record or compare the columns, and return a Dask array cut by rows only.

    Each block is checked for NaN and infinity when it is computed.
    """
    if hasattr(X, "columns"):
        validate_data(estimator, X.head(0), reset=reset, skip_check_array=True)
        X = X.astype("float64").to_dask_array(lengths=True)
    else:
        if X.ndim != 2:
            raise ValueError(f"Expected a 2D array; got shape {X.shape}.")
        X = X.compute_chunk_sizes() if np.isnan(X.shape).any() else X
        validate_data(estimator, np.empty((0, X.shape[1])), reset=reset, skip_check_array=True)
    names = getattr(estimator, "feature_names_in_", None)

    def checked(block: Array, block_info: Any = None) -> Rows:
        return check_finite(block, names, first_row=block_info[0]["array-location"][0][0])

    return X.rechunk({1: -1}).map_blocks(checked, meta=np.empty((0, 0), X.dtype))


def take_rows(X: Any, rows: Array) -> Rows:
    """Some rows, in memory."""
    if is_lazy(X):
        return X[rows].compute()
    return X if len(rows) == X.shape[0] else X[rows]


def map_lazily(function: Callable[[Rows], Array], X: Any, width: int, dtype: type) -> Any:
    """The lazy array of `function` on each block of rows."""
    import dask

    shared = dask.delayed(function, traverse=False)  # sent to each worker once, not with each block
    return X.map_blocks(_apply, shared, chunks=(X.chunks[0], width), meta=np.empty((0, 0), dtype))


def sum_blocks(function: Callable[..., Result], X: Any, *aligned: Array) -> Result:
    """The sum of `function(block, *its part of each aligned array)`, added up on the cluster."""
    import dask

    shared = dask.delayed(function, traverse=False)
    spans = pairwise(np.cumsum([0, *X.chunks[0]]))
    parts = [
        dask.delayed(_apply)(block, shared, *(array[start:stop] for array in aligned))
        for block, (start, stop) in zip(X.to_delayed().ravel(), spans, strict=True)
        if start < stop
    ]
    while len(parts) > 1:
        parts = [
            dask.delayed(reduce)(operator.add, parts[i : i + 4]) for i in range(0, len(parts), 4)
        ]
    total: Result = parts[0].compute()
    return total


def _cluster_map(function: Callable[[Any], Result], items: list[Any]) -> list[Result]:
    """Apply `function` to each item on Dask's current scheduler."""
    import dask

    shared = dask.delayed(function, traverse=False)
    tasks = [dask.delayed(_apply)(dask.delayed(item, traverse=False), shared) for item in items]
    return list(dask.compute(*tasks))


def _apply(block: Rows, function: Callable[..., Result], *more: Any) -> Result:
    return function(block, *more)
