"""Rows that would give each other away, and so must be held out together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils.validation import has_fit_parameter

from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import group_numbers
from nearkin.numerics.arrays import Array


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
