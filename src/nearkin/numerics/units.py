"""Choosing a scaling of the columns without labels."""

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Rows, distinct_rows, indicators, thinned, unit_rows
from nearkin.numerics.eigengap import best_split
from nearkin.numerics.neighbors import nearest
from nearkin.numerics.partition import partition
from nearkin.numerics.sampling import sample_rows
from nearkin.numerics.scaling import Scaling, Weighted, fit_scaler, has_mixed_units
from nearkin.numerics.spectral import affinity

_GRAPH_ROWS, _LINKS = 500, 10
_CORRELATED_ROWS, _CORRELATED_COLUMNS = 2000, 300
_FEW_VALUES = 6
_FILLED = 0.3
_STEP_RANGE = (0.1, 2)  # in standard deviations of a usual continuous column


def unsupervised_scaling(X: Rows) -> Scaling:
    """Standardise columns in mixed units, and shrink those of few values that go with no other."""
    is_mixed = has_mixed_units(X)
    if sparse.issparse(X):
        return "standard" if is_mixed else None
    X = X[sample_rows(len(X), _CORRELATED_ROWS, np.random.default_rng(0))].astype(float, copy=False)
    is_continuous = _steps(X)[0] >= _FEW_VALUES
    # A rare word has few values too, but its table has no columns that most rows fill.
    is_table = bool(is_continuous.any() and np.mean(X[:, is_continuous] != 0) > _FILLED)
    is_mixed = is_mixed or (is_table and has_mixed_units(X[:, is_continuous]))
    name = "standard" if is_mixed and not _differ_by_separation(X) else None
    weights = _step_weights(fit_scaler(X, name)(X), is_continuous) if is_table else np.ones(1)
    return name if (weights == 1).all() else Weighted(name, tuple(weights.tolist()))


def _differ_by_separation(X: Array) -> bool:
    """Whether the ranges differ only because groups lie far apart, and agree within the groups."""
    X = thinned(X[distinct_rows(X)[0]], _GRAPH_ROWS)
    X = X - X.mean(axis=0)
    X, n = X / (abs(X).max() or 1), len(X)
    if n <= 2 * _LINKS:
        return False
    found = nearest(X, None, _LINKS)[1]
    links = sparse.csr_array(
        (np.ones(found.size), found.ravel(), _LINKS * np.arange(n + 1)), (n, n)
    )
    split = best_split(affinity(links, _LINKS), None)
    if not (split.is_clear and split.margin > 0):
        return False
    labels = partition(links, _LINKS, X, np.ones(n), split.n_clusters, 0)
    members = indicators(labels, split.n_clusters)
    within = X - (members.T @ X / np.bincount(labels)[:, None])[labels]
    ranges = np.ptp(within[:, np.ptp(X, axis=0) > 0], axis=0)
    return bool(ranges.max() < 4 * ranges.min())


def _step_weights(X: Array, is_continuous: Array) -> Array:
    """Weights of at most 1 for the columns of few values, such as flags, among continuous ones.

    Each step between such values is a gap that can cut a graph, whatever the column means. So
    a step may be only as long as the column's strongest correlation with another warrants.
    """
    steps, weights = _steps(X)[1], np.ones(X.shape[1])
    if len(stepped := np.flatnonzero(~is_continuous & (steps > 0))):
        longest = np.clip(3 * _strongest_correlation(X, stepped), *_STEP_RANGE)
        longest *= np.median(X[:, is_continuous].std(axis=0))
        weights[stepped] = np.minimum(longest / steps[stepped], 1)
    return weights


def _steps(X: Array) -> tuple[Array, Array]:
    """How many steps lead from each column's least value to its largest, and the longest one."""
    steps = np.diff(np.sort(X, axis=0), axis=0)
    return (steps > 0).sum(axis=0), steps.max(axis=0, initial=0)


def _strongest_correlation(X: Array, columns: Array) -> Array:
    """With any other column, or 0 where chance could give as much.

    Flags that are never set together are one category, and say nothing for each other.
    """
    is_raised = np.asarray(X.min(axis=0) < X, np.float32)
    others = np.argsort(-is_raised.sum(axis=0), kind="stable")[:_CORRELATED_COLUMNS]
    unit = unit_rows((X - X.mean(axis=0)).T)
    correlations = abs(unit[columns] @ unit[others].T)
    correlations[is_raised[:, columns].T @ is_raised[:, others] == 0] = 0
    correlations[columns[:, None] == others] = 0
    strongest = correlations.max(axis=1)
    return np.asarray(strongest * (strongest**2 > (2 * np.log(len(others)) + 6) / len(X)))
