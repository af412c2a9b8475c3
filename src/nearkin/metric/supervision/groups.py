"""Rows that would give each other away, and so must be held out together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils.validation import has_fit_parameter

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import group_numbers
from nearkin.numerics.arrays import Array, Rows, dense, distinct_rows, evenly_spaced

_BEYOND_CHANCE = 10
_COMPARED_ROWS, _COMPARED_COLUMNS = 2000, 1000


def check_groups(groups: Any, n_rows: int) -> Array | None:
    """Require a label of any type for each row, and number them."""
    if groups is None:
        return None
    groups = gathered(groups)[0]
    if np.shape(groups) != (n_rows,):
        raise ValueError(f"groups must have the shape ({n_rows},); got {np.shape(groups)}.")
    codes = group_numbers(np.asarray(groups, object if isinstance(groups, list) else None))
    if not codes.any():
        raise ValueError("All rows are in one group, so none can be held out. Leave out groups.")
    return codes


def fit_with(metric: Any, X: Any, y: Array, weights: Array | None, groups: Array | None) -> Any:
    """Fit an estimator, with the weights and the groups for it or for steps that take them."""
    given = {"sample_weight": weights, "groups": groups if is_split(groups) else None}

    def arguments(step: Any, prefix: str) -> Iterator[tuple[str, Array]]:
        for name, inner in getattr(step, "steps", ()):
            yield from arguments(inner, f"{prefix}{name}__")
        for name, value in given.items():
            if value is not None and has_fit_parameter(step, name):
                yield prefix + name, value

    with config_context(enable_metadata_routing=False):  # under which a prefix is no route
        return metric.fit(X, y, **dict(arguments(metric, "")))


def is_split(groups: Array | None) -> bool:
    """Whether there are two groups or more."""
    return groups is not None and bool((groups != groups[0]).any())


def copy_groups(X: Rows) -> Array | None:
    """A number that a row's copies share, or None if rows repeat no more than chance has them.

    Rows of a few codes repeat by chance, and new rows will repeat them too. Measurements do not.
    """
    first, numbers = distinct_rows(X)
    n = len(numbers)
    if len(first) in (1, n):
        return None
    by_chance = n * (n - 1) / 2 * _chance_of_a_match(X)
    return numbers if n - len(first) > _BEYOND_CHANCE * by_chance else None


def _chance_of_a_match(X: Rows) -> float:
    """That two rows are equal in the most filled columns, if those were independent."""
    X = evenly_spaced(X, _COMPARED_ROWS)
    filled = np.argsort(-(X != 0).sum(axis=0), kind="stable")[:_COMPARED_COLUMNS]
    columns = np.sort(dense(X[:, filled]), axis=0)
    n = len(columns)
    position = np.arange(1, n)[:, None]
    run_start = np.maximum.accumulate(position * (columns[1:] != columns[:-1]), axis=0)
    return float(np.prod((position - run_start).sum(axis=0) / (n * (n - 1) / 2)))
