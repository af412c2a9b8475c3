"""The column of a table that is to be predicted."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import warn
from nearkin.tables.limits import MOST_CLASSES, require_within
from nearkin.tables.names import find_columns, listed
from nearkin.tables.parse.labels import as_labels, look_alikes
from nearkin.tables.parse.numbers import NumberReader


def split_target(frame: Any, target: str) -> tuple[Any, Any]:
    """The other columns, and the target's labels as a categorical. Both skip unlabelled rows."""
    (name,) = find_columns([target], frame.columns)
    codes, texts = as_labels(frame[name])
    labels = pd.Series(pd.Categorical.from_codes(codes, texts), frame.index, name=name)
    frame = frame.drop(columns=name)
    if texts[0] == "":
        return frame[codes > 0], labels[codes > 0].cat.remove_categories("")
    return frame, labels


def check_classes(labels: Any) -> Array:
    """The labels as an array of text, if they are classes from which a distance can be learned."""
    classes, name = labels.cat.categories, labels.name
    require_within(len(classes), MOST_CLASSES, f"classes in column {name!r}")
    if len(classes) < 2:
        raise ValueError(f"Column {name!r} has one class only, or none. Two are needed.")
    is_numbers = not NumberReader(classes.to_frame(name="y")).read(["y"])["y"].bad.any()
    has_fractions = is_numbers and classes.str.contains(r"[.,]\d*[1-9]").any()
    if len(classes) == len(labels) or (
        is_numbers and len(classes) > max(20, len(labels) * (0.02 if has_fractions else 0.5))
    ):
        raise ValueError(
            f"Column {name!r} has {len(classes):,} different values in {len(labels):,} rows. "
            "The target must hold classes, not ids or continuous amounts."
        )
    if alike := look_alikes(classes):
        warn(f"{alike[0]!r} and {alike[1]!r} count as different classes.")
    return np.asarray(labels, dtype=object)


def unlabelled_rows(frame: Any, labels: Any) -> list[Any]:
    """The rows of `frame` that `split_target` left out of `labels`."""
    return list(frame.index.difference(labels.index).tolist())


def warn_unlabelled(rows: list[Any], target: str) -> None:
    if rows:
        which = f"row{'s' * (len(rows) > 1)} {listed(rows, 5)}"
        warn(f"Skipped, for having no {target!r}: {which}.")
