"""The column of a table that is to be predicted."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.inputs.validation import check_option
from nearkin.numerics.arrays import Array
from nearkin.numerics.outliers import is_extreme
from nearkin.numerics.sampling import tenths
from nearkin.runtime.messages import InputError, Parameter, logger, warn
from nearkin.tables.encode.roles import is_padded, is_whole, role_of_type
from nearkin.tables.limits import MOST_CLASSES, MOST_LABELS, require_within
from nearkin.tables.names import find_columns, listed
from nearkin.tables.parse.label_sets import as_label_sets, label_indicators, lists_labels
from nearkin.tables.parse.labels import as_labels, look_alikes
from nearkin.tables.parse.numbers import NumberReader, numbers_in
from nearkin.tables.wild_targets import without_wild_targets

CLASSES, NUMBERS, LABELS = "classes", "numbers", "labels"

_FEW_VALUES = 20


def find_task(frame: Any, target: str, asked: str | None = None) -> str:
    """Whether a column holds classes, numbers or several labels a row. A guess is logged."""
    check_option("task", asked, None, CLASSES, NUMBERS, LABELS)
    (name,) = find_columns([target], frame.columns)
    if asked is not None:
        return asked
    if (known := _read(name, frame)) is None:
        return _task_of_text(name, frame[name])
    task = _task_of(name, known)
    other = Parameter("task", NUMBERS if task == CLASSES else CLASSES)
    logger.info("%r is taken for %s. If that is wrong, pass %s.", name, task, other)
    return task


def _task_of_text(name: str, cells: Any) -> str:
    classes, labels = Parameter("task", CLASSES), Parameter("task", LABELS)
    if (are_lists := lists_labels(cells)) is None:
        doubt = f"Some cells in column {name!r} may list several labels. Pass "
        raise InputError(doubt, labels, " if they do, and else ", classes, ".")
    if are_lists:
        logger.info(
            "%r is taken for several labels a row. If that is wrong, pass %s.", name, classes
        )
    else:
        logger.info("%r is taken for classes.", name)
    return LABELS if are_lists else CLASSES


def _read(name: str, frame: Any) -> Array | None:
    """The column's numbers, if that is what it mostly holds."""
    if role_of_type(frame[name]) is not None or is_padded(frame[name]):
        return None
    numbers = numbers_in(frame, name)
    known = numbers.values[np.isfinite(numbers.values)]
    return known if len(known) > 4 * numbers.bad.sum() else None


def _task_of(name: str, known: Array) -> str:
    if (known == known[0]).all():
        return NUMBERS
    values, counts = np.unique(known[~is_extreme(known)], return_counts=True)
    if len(values) <= _FEW_VALUES and np.median(counts) > 1:
        return CLASSES
    if not is_whole(values):
        return NUMBERS
    is_numbered = values[0] in (0, 1) and np.ptp(values) < len(values)
    if is_numbered and 4 * counts.min() >= counts.max() > 1:
        return CLASSES
    if np.ptp(values) > 2 * len(values) and 20 * len(values) > len(known):
        return NUMBERS
    raise InputError(
        f"Column {name!r} has {len(values):,} different whole numbers in {len(known):,} rows, "
        "which could be classes or amounts. Pass ",
        *(Parameter("task", CLASSES), " or ", Parameter("task", NUMBERS), "."),
    )


def split_target(frame: Any, target: str, task: str = CLASSES) -> tuple[Any, Any]:
    """The other columns and the target, as a categorical or floats, in the rows that have one."""
    (name,) = find_columns([target], frame.columns)
    if task == NUMBERS:
        y = pd.Series(NumberReader(frame).strictly([name])[name], frame.index, name=name)
    else:
        codes, texts = (as_label_sets if task == LABELS else as_labels)(frame[name])
        is_blank = texts[0] == ""
        y = pd.Series(
            pd.Categorical.from_codes(codes - is_blank, texts[is_blank:]), frame.index, name=name
        )
    frame, is_known = frame.drop(columns=name), y.notna().to_numpy()
    return (frame, y) if is_known.all() else (frame[is_known], y[is_known])


def check_target(y: Any, task: str) -> Array:
    """A target from `split_target` as text or floats, if a distance can be learned from it."""
    if y.dtype.kind == "f":
        if y.nunique() < 2:
            state = f"holds the constant number {y.iloc[0]:.15g}" if len(y) else "is empty"
            raise ValueError(f"Column {y.name!r} {state}, so there is nothing to learn.")
        return np.asarray(y)
    classes, name = y.cat.categories, y.name
    if task == LABELS:
        if len(classes) < 2 or (count := label_indicators(classes).shape[1]) < 2:
            raise ValueError(f"Column {name!r} needs two labels, and rows that differ in them.")
        require_within(count, MOST_LABELS, f"labels in column {name!r}")
        return np.asarray(y, dtype=object)
    require_within(len(classes), MOST_CLASSES, f"classes in column {name!r}")
    if len(classes) < 2:
        raise ValueError(f"Column {name!r} has one class only, or none. Two are needed.")
    if len(classes) == len(y):
        raise ValueError(
            f"Column {name!r} has a different value in each of its {len(y):,} rows. "
            "The target must hold classes or amounts, and not ids."
        )
    if alike := look_alikes(classes):
        warn(f"{alike[0]!r} and {alike[1]!r} count as different classes.")
    return np.asarray(y, dtype=object)


def strata_of(y: Array) -> Array:
    """Each row's class or, of numbers, its tenth: what folds and samples spread evenly."""
    return tenths(y) if y.dtype.kind == "f" else np.unique(y, return_inverse=True)[1]


def unlabelled_rows(frame: Any, labels: Any) -> list[Any]:
    """The rows of `frame` that `split_target` left out of `labels`."""
    return list(frame.index.difference(labels.index).tolist())


def warn_unlabelled(rows: list[Any], target: str) -> None:
    if rows:
        which = f"row{'s' * (len(rows) > 1)} {listed(rows, 5)}"
        warn(f"Skipped, for having no {target!r}: {which}.")


def labelled_rows(table: Any, target: str, task: str) -> tuple[Any, Any]:
    """`split_target`, with a warning for the rows that it skips and a check of the rest."""
    frame, labels = split_target(table, target, task)
    warn_unlabelled(unlabelled_rows(table, labels), labels.name)
    check_target(labels, task)
    return frame, labels


def tame_rows(frame: Any, labels: Any) -> tuple[Any, Any]:
    """The rows less any with a wild number for a target, which would decide every score."""
    if labels.dtype.kind != "f":
        return frame, labels
    weights = without_wild_targets(labels.to_numpy()[:, None], None, labels.index)
    return (frame, labels) if weights is None else (frame[weights > 0], labels[weights > 0])


def require_target_or_pairs(target: Any, pairs: Any) -> None:
    if (target is None) == (pairs is None):
        raise InputError("Give either ", Parameter("target"), " or ", Parameter("pairs"), ".")
