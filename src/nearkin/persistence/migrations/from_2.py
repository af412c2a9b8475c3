"""In format 2, KGMML had no open part, and PairClassifier no probabilities."""

import math
from typing import Any

from nearkin.persistence.migrations.stored import Fields, each_object, stored_part

_CLASS_PART_ALONE = {
    "balance": 1,
    "open_ridge": "auto",
    "open_scaling": "auto",
    "unit_length": "auto",
}
_NO_OPEN_PART = {"balance_": 1.0, "open_ridge_": None, "open_scaling_": None, "unit_length_": False}
_LOG_ODDS_OF_COPIES = 4.0


def from_2(model: Any) -> Any:
    return each_object(model, _widened)


def _widened(old: Fields) -> Fields:
    name, parameters, state = old["type"], old["parameters"], old["state"]
    if name == "Checkpoint":
        parameters = _checkpoint(parameters)
    elif name == "KGMML":
        parameters, state = parameters | _CLASS_PART_ALONE, state and state | _NO_OPEN_PART
    elif name == "MetricClassifier" and state:
        state = state | {"kin_rows_": None}
    elif name == "PairClassifier" and state:
        state = state | {"slope_": _slope(state["threshold_"])}
    return old | {"parameters": parameters, "state": state}


def _checkpoint(old: Fields) -> Fields:
    """There are now sums for each of several spaces. Only KGMML's settings are an object."""
    settings = old["settings"]
    if "object" in settings:
        settings = stored_part("Recipe", geometry=settings, joining=None)
    return old | {"sums": {"tuple": [old["sums"]]}, "settings": settings}


def _slope(threshold: Any) -> float:
    """The held-out pairs were not kept, so this is the slope at which two copies get 98%."""
    if isinstance(threshold, dict):  # a NumPy number or an infinity, which a user assigned
        threshold = threshold.get("scalar", [None])[0]
    is_usable = isinstance(threshold, int | float) and 1e-300 < threshold < math.inf
    return _LOG_ODDS_OF_COPIES / threshold if is_usable else 1.0
