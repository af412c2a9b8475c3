"""Telling ratings from counts, and the ratings that are dislikes."""

import re
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array

_TOP_OF_A_SCALE = 10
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


def highest_dislike(weights: Array, name: Any) -> float | None:
    """Half of the top rating, or None if the weights are counts.

    Ratings go up to 10 at most. Unless the name tells, they lie mostly in the upper half of their
    range, where counts lie mostly at the bottom.
    """
    if not len(weights) or weights.max() > _TOP_OF_A_SCALE or names_counts(name):
        return None
    leans_high = np.median(weights) > (weights.min() + weights.max()) / 2
    return float(weights.max() / 2) if leans_high or _RATING_NAME.search(str(name)) else None
