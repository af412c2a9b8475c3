"""Checks of users' data and parameters, shared by all estimators."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from nearkin.inputs.arrow import as_pandas
from nearkin.numerics.arrays import Array, Rows, dense, evenly_spaced
from nearkin.numerics.kernels.functions import KERNEL_NAMES
from nearkin.numerics.scaling import SCALINGS, Weighted
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.runtime.threads import blocks

_ARRAY_CHECKS = {"accept_sparse": "csr", "ensure_all_finite": False}


def is_auto(value: object) -> bool:
    """Whether a parameter is left for the fit to choose."""
    return isinstance(value, str) and value == "auto"


def check_option(name: str, value: object, *options: str | None) -> None:
    """Require one of a few strings, or None."""
    if not isinstance(value, str | None) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def count_rows(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def check_switch(name: str, value: Any) -> None:
    """Require "auto" or a boolean."""
    if not (is_auto(value) or isinstance(value, bool | np.bool_)):
        raise ValueError(f"{name} must be 'auto', True or False; got {value!r}.")


def check_number(
    name: str,
    value: Any,
    *options: str | None,
    low: float = 0,
    high: float = np.inf,
    above: bool = False,
    whole: bool = False,
) -> None:
    """Require a finite number from `low` (or `above` it) to `high`, or one of `options`."""
    if isinstance(value, str | None) and value in options:
        return
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if is_number and np.isfinite(value) and low <= value <= high and not (above and value == low):
        return
    wanted = "a whole number" if whole else "a number"
    if low > -np.inf:
        wanted += f" above {low:g}" if above else f" of at least {low:g}"
    if high < np.inf:
        wanted += f" and at most {high:g}"
    raise ValueError(f"{name} must be {' or '.join([*map(repr, options), wanted])}; got {value!r}.")


def check_scaling(
    scaling: object, names: tuple[str, ...] = SCALINGS, name: str = "scaling"
) -> None:
    """Require a scaling's name, or the `scaling_` of an earlier fit."""
    check_option(
        name, scaling.name if isinstance(scaling, Weighted) else scaling, "auto", *names, None
    )


def check_kernel(
    kernel: object, gamma: Any, degree: Any, coef0: Any, scaling: object, more: tuple[str, ...] = ()
) -> None:
    """Require a kernel and parameters that go with it."""
    if not callable(kernel):
        check_option("kernel", kernel, "auto", *KERNEL_NAMES, *more)
    check_number("gamma", gamma, "auto", None, above=True)
    check_number("degree", degree, low=1, whole=True)
    check_number("coef0", coef0, low=-np.inf)
    if kernel == "precomputed" and not (scaling is None or is_auto(scaling)):
        raise ValueError(f"A precomputed kernel is used as given; got scaling={scaling!r}.")


def check_jobs(n_jobs: Any) -> None:
    """Require a number of threads as joblib counts them."""
    check_number("n_jobs", n_jobs, None, low=-np.inf, whole=True)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0. Use None or -1 for all cores.")


def seeded(random_state: Any) -> np.random.Generator:
    """A generator from anything that scikit-learn or NumPy takes as a seed."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def check_rows(estimator: Any, X: Any, *, reset: bool, min_rows: int = 1) -> Rows:
    """Validate X, and record or compare its columns. Numeric arrays are not copied."""
    X = as_pandas(X)
    validate_data(estimator, X, reset=reset, skip_check_array=True, ensure_2d=False)  # names only
    X = check_array(X, ensure_min_samples=min_rows, estimator=estimator, **_ARRAY_CHECKS)
    X = check_finite(X, getattr(estimator, "feature_names_in_", None))
    if reset:
        estimator.n_features_in_ = X.shape[1]
    elif X.shape[1] != estimator.n_features_in_:
        raise ValueError(
            f"X has {X.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
    return X


def output_dtype(X: Any) -> type:
    """float32 if all of X is in floats that short, and otherwise float64."""
    X = as_pandas(X)
    dtypes = getattr(X, "dtypes", [None]) if hasattr(X, "columns") else [getattr(X, "dtype", None)]
    is_short = all(str(dtype).lower() in ("float32", "float16") for dtype in dtypes)
    return np.float32 if is_short else np.float64


def check_plain_rows(X: Any) -> Rows:
    """Validate rows whose columns have no names to compare."""
    return check_finite(check_array(as_pandas(X), **_ARRAY_CHECKS), None)


def label_column(y: Any, n_rows: int) -> Array:
    """Require one value for each row."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(y)}.")
    return np.asarray(y)


def is_blank(y: Array) -> Array:
    """Where a label is None, NaN or text of nothing but spaces."""
    if y.dtype.kind not in "OU":
        return np.asarray(pd.isna(y))
    codes, labels = pd.factorize(y)
    is_empty = np.array([*(isinstance(v, str) and not v.strip() for v in labels), True])
    return np.asarray(is_empty[codes])


def group_numbers(labels: Array) -> Array:
    """A number that equal labels share. Each blank has one of its own."""
    codes = np.where(is_blank(labels), -1 - np.arange(len(labels)), pd.factorize(labels)[0])
    return np.asarray(pd.factorize(codes)[0])


def check_labels(y: Any, n_rows: int) -> Array:
    """Require one class label for each row."""
    y = label_column(y, n_rows)
    if y.dtype.kind == "O" and len(y) and isinstance(y[0], list | tuple | set):
        raise ValueError("y holds lists. Make them columns of 0 and 1 with MultiLabelBinarizer.")
    if (missing := np.isinf(y) | np.isnan(y) if y.dtype.kind == "f" else is_blank(y)).any():
        row = missing.argmax()
        raise ValueError(f"y has no label at row {row}: it is blank, None, NaN or infinity.")
    if y.dtype.kind == "O":
        kinds = {isinstance(label, str) for label in y}
        if len(kinds) > 1:
            raise ValueError("y mixes text and numbers. Make all labels one or the other.")
        if kinds == {False}:
            y = np.array(y.tolist())
    if y.dtype.kind == "f" and (y != y.round()).any():
        raise ValueError(
            "Unknown label type: y is continuous, and classes are needed. "
            'For amounts, use MetricRegressor, or KGMML or GMML with target="numbers".'
        )
    return np.asarray(y)


def check_square(K: Rows) -> None:
    """Require the kernel matrix of the training rows."""
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"A precomputed kernel must be square at fit; got shape {K.shape}.")
    rows = evenly_spaced(np.arange(K.shape[0]), 500)
    part = dense(K[np.ix_(rows, rows)])
    apart = part[~np.eye(len(part), dtype=bool)]
    # A graph of links has no diagonal either, but most of its entries are 0.
    if part.min() >= 0 and part.diagonal().max() <= 1e-6 * part.max() and np.median(apart) > 0:
        raise ValueError(
            "The precomputed kernel looks like distances: its diagonal is 0 and the rest is "
            "positive. Pass similarities, such as exp(-D**2 / median(D**2)), with their diagonal."
        )


def check_finite(X: Rows, names: Array | None, first_row: int = 0) -> Rows:
    """Refuse NaN and infinity by position. Sparse rows come back in canonical form."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=np.float64)
        if not X.has_canonical_format or not X.data.all():
            X = X.copy()
            X.sum_duplicates()
            X.eliminate_zeros()
        for position in np.flatnonzero(~np.isfinite(X.data))[:1]:
            row = X.indptr.searchsorted(position, "right") - 1
            raise _not_finite(X.data[position], row, X.indices[position], names)
        return X
    if X.dtype.kind == "O":
        X = X.astype(np.float64)
    if X.dtype.kind == "f":
        for rows in blocks(len(X), STREAM_BLOCK // X.shape[1]):
            if not (finite := np.isfinite(X[rows])).all():
                row, column = np.unravel_index(finite.argmin(), finite.shape)
                raise _not_finite(
                    X[rows][row, column], first_row + rows.start + row, int(column), names
                )
    return X


def _not_finite(value: float, row: int, column: int, names: Array | None) -> ValueError:
    where = f"column {column}" if names is None else f"column {names[column]!r}"
    what = "NaN" if np.isnan(value) else "infinity"
    return ValueError(f"X contains {what} at row {row}, {where}. Fill in or drop such values.")
