"""Telling ratings from counts, and the ratings that are dislikes."""

import re
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array

_TOP_OF_A_SCALE = 10
_RATING_NAME = re.compile(
    r"(?i)rating|(?<![a-z])(rated|stars?|score|grade|liked|thumbs?|vote|feedback)(?![a-z])"
)
_COUNT_NAME = re.compile(
    r"(?i)count|quantity|qty|amount|units|plays|clicks|(?<!re)views|visits|^n$"
)


def names_counts(name: Any) -> bool:
    return bool(_COUNT_NAME.search(str(name)))


def names_ratings(name: Any) -> bool:
    return bool(_RATING_NAME.search(str(name))) and not names_counts(name)


def highest_dislike(weights: Array, name: Any) -> float | None:
    """Half of the top rating, or None if the weights are counts.

    Ratings go up to 10 at most. Unless the name tells, they lie mostly in the upper half of their
    range, where counts lie mostly at the bottom.
    """
    if not len(weights) or weights.max() > _TOP_OF_A_SCALE or names_counts(name):
        return None
    leans_high = np.median(weights) > (weights.min() + weights.max()) / 2
    return float(weights.max() / 2) if leans_high or names_ratings(name) else None
