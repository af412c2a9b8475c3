"""Choosing a scaling of the columns without labels."""

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import (
    Array,
    Rows,
    distinct_rows,
    evenly_spaced,
    from_lists,
    group_means,
    unit_rows,
)
from nearkin.numerics.graph.spectral import affinity
from nearkin.numerics.neighbors.exact import nearest
from nearkin.numerics.outliers import column_bounds, without_extremes
from nearkin.numerics.sampling import sample_rows
from nearkin.numerics.scaling import Scaling, Weighted, fit_scaler
from nearkin.similarity.selection.eigengap import best_eigengap
from nearkin.similarity.selection.partition import partition
from nearkin.tables.units import has_mixed_units, has_unit_rows

_GRAPH_ROWS, _LINKS = 500, 10
_CORRELATED_ROWS, _CORRELATED_COLUMNS = 2000, 300
_FEW_VALUES = 6
_FILLED, _RARE = 0.3, 0.05
_STEP_RANGE = (0.1, 2)  # in standard deviations of a usual continuous column


def unsupervised_scaling(X: Rows) -> Scaling:
    """Standardise columns in mixed units, and shrink the codes that go with no other."""
    if has_unit_rows(X):  # one measurement, such as a text's vector
        return None
    is_mixed = has_mixed_units(X)
    if sparse.issparse(X):
        return "standard" if is_mixed else None
    X = X[sample_rows(len(X), _CORRELATED_ROWS, np.random.default_rng(0))].astype(float, copy=False)
    X = without_extremes(X, column_bounds(X))
    steps = np.diff(np.sort(X, axis=0), axis=0)
    is_continuous = (steps > 0).sum(axis=0) >= _FEW_VALUES
    is_code = ~is_continuous & steps.any(axis=0) & np.isin(steps, (0, 1)).all(axis=0)
    # A rare word has few values too, but its table has no columns that most rows fill.
    is_table = bool(is_continuous.any() and np.mean(X[:, is_continuous] != 0) > _FILLED)
    if is_table:  # where a rare flag, as for a few gaps, says nothing of the units
        is_rare = is_code & (X.var(axis=0) < _RARE)
        is_mixed = (is_mixed and has_mixed_units(X[:, ~is_rare])) or has_mixed_units(
            X[:, is_continuous]
        )
    name = "standard" if is_mixed and not _differ_by_separation(X) else None
    weights = np.ones(X.shape[1])
    if is_table and is_code.any():
        units = fit_scaler(X, name).factor
        usual = np.median((X * units)[:, is_continuous].std(axis=0))
        weights[is_code] = np.minimum(_longest_steps(X, is_code) * usual / units[is_code], 1)
    return name if (weights == 1).all() else Weighted(name, tuple(weights.tolist()))


def _differ_by_separation(X: Array) -> bool:
    """Whether the ranges differ only because groups lie far apart, and agree within the groups."""
    X = evenly_spaced(X[distinct_rows(X)[0]], _GRAPH_ROWS)
    X = X - X.mean(axis=0)
    X, n = X / (abs(X).max() or 1), len(X)
    if n <= 2 * _LINKS:
        return False
    found = nearest(X, None, _LINKS)[1]
    links = from_lists(found, np.ones(found.shape), n)
    split = best_eigengap(affinity(links, _LINKS), None)
    if not (split.is_clear and split.margin > 0):
        return False
    labels = partition(links, _LINKS, X, np.ones(n), split.n_clusters, 0)
    within = X - group_means(X, labels)[labels]
    ranges = np.ptp(within[:, np.ptp(X, axis=0) > 0], axis=0)
    return bool(ranges.max() < 4 * ranges.min())


def _longest_steps(X: Array, is_code: Array) -> Array:
    """How long a step may be in each column of a few consecutive whole numbers, such as a flag.

    Such a step has no length of its own, and is a gap that can cut a graph whatever it means. So
    it gets the length that the column's strongest correlation with another warrants.
    """
    return np.asarray(np.clip(3 * _strongest_correlation(X, np.flatnonzero(is_code)), *_STEP_RANGE))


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
