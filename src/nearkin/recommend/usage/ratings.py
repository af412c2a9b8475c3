"""Telling ratings from counts, and the ratings that are dislikes."""

import re
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array

_TOP_OF_A_SCALE = 10
_BEYOND_THE_SCALE = 1.5  # times what 95% of the ratings reach, as a 10 is on a scale to 5
_ENOUGH_RATINGS = 20  # among fewer, the highest may well be the only one at the top of the scale
_RATING_NAME = re.compile(r"(?i)rating|(?<![a-z])(rated|stars?|score|grade)(?![a-z])")
_OPINION_NAME = re.compile(r"(?i)like|thumb|vote|feedback")
_COUNT_NAME = re.compile(
    r"(?i)(?<!ac)(?<!dis)count(?![ry])|quantity|qty|amount|units|plays|clicks|(?<!re)views|visits"
    r"|^n$"
)


def names_counts(name: Any) -> bool:
    return bool(_COUNT_NAME.search(str(name)))


def names_opinions(name: Any) -> bool:
    """Whether a number below 0 in this column would be a dislike, and no return."""
    is_named = _RATING_NAME.search(str(name)) or _OPINION_NAME.search(str(name))
    return bool(is_named) and not names_counts(name)


def zero_is_no_use(name: Any, dislike: Any) -> bool:
    """It is in counts, unless the user's `dislike` makes ratings of them."""
    return names_counts(name) and dislike in ("auto", None)


def top_rating(dislike: float | None) -> float:
    """The weight of an item that was used but not rated, given the highest dislike."""
    return max(2 * (dislike or 0), 1)


def rating_scale(weights: Array, name: Any) -> tuple[float | None, float | None]:
    """The highest dislike, or None for counts; and any rating that means "used, but not rated".

    Ratings go up to 10 at most. Unless the name tells, they lie mostly in the upper half of their
    range, where counts lie mostly at the bottom. The dislikes are the lower half of the scale.
    """
    if not len(weights) or names_counts(name):
        return None, None
    unrated = _unrated(weights)
    rated = np.sort(weights if unrated is None else weights[weights != unrated])
    rated = rated[abs(rated) <= _BEYOND_THE_SCALE * np.quantile(abs(rated), 0.95, method="higher")]
    stray = max(len(rated) // 100, 1) if len(rated) >= _ENOUGH_RATINGS else 0
    low, top = rated[stray], rated[-1 - stray]  # so that a few slips do not set the scale
    if low < 0 and low <= -top / 2:  # thumbs, or a scale such as -10 to 10
        return 0.0, None
    is_ratings = (
        _RATING_NAME.search(str(name)) or weights.min() < 0 or np.median(rated) > (low + top) / 2
    )
    return (float(top / 2), unrated) if top <= _TOP_OF_A_SCALE and is_ratings else (None, None)


def _unrated(weights: Array) -> float | None:
    """A 0 or a -1 that is the commonest value, alone below a scale of three steps or more."""
    values, counts = np.unique(weights, return_counts=True)
    is_apart = len(values) > 3 and values[0] in (0, -1) and values[1] > 0
    return float(values[0]) if is_apart and counts.argmax() == 0 else None
