"""Durations that are written with their units, such as "2h 50m", "PT45M" or "3 days 04:00:00"."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.tables.parse.labels import matches

DURATION = "duration"
"""The unit of a column whose cells each name their own units of time."""

_SECONDS = {"weeks?|wks?|w": 604_800, "days?|d": 86_400, "hours?|hrs?|h": 3600,
            "minutes?|mins?|m": 60, "seconds?|secs?|s": 1}  # fmt: skip
_PARTS = "T?".join(
    rf"(?:(?P<n{seconds}>\d+(?:[.,]\d+)?) ?(?:{names})[.,]* ?(?:and )?)?"
    for names, seconds in _SECONDS.items()
)
_CLOCK = r"(?:(?P<h>\d+):(?P<m>[0-5]\d):(?P<s>[0-5]\d(?:\.\d+)?))?"
_DURATION = rf"(?i)^P?{_PARTS}{_CLOCK}$"
_FACTORS = np.array([*_SECONDS.values(), 3600, 60, 1])


def looks_like_durations(text: Any) -> Array:
    return matches(text, _DURATION) & matches(text, r"(?i)\d ?[a-z]")


def count_units(text: Any) -> int:
    """How many units of time the cells use in all. With one, "5m" could as well be metres."""
    return int(
        (~np.isnan(_amounts(text.filter(pa.array(looks_like_durations(text)))))).any(1).sum()
    )


def in_seconds(text: Any) -> Array:
    """The seconds of each cell, or NaN if it is no duration. A bare 0 needs no unit."""
    seconds = np.where(matches(text, "^0$"), 0.0, np.nan)
    where = np.flatnonzero(looks_like_durations(text))
    seconds[where] = _FACTORS @ np.nan_to_num(_amounts(text.take(where)))
    return seconds


def _amounts(durations: Any) -> Array:
    """For each unit and cell, the number before that unit, or NaN."""
    parts = pc.extract_regex(pc.replace_substring(durations, ",", "."), _DURATION).flatten()
    numbers = (pc.cast(pc.if_else(pc.equal(part, ""), None, part), "double") for part in parts)
    return np.array([each.to_numpy(zero_copy_only=False) for each in numbers])
