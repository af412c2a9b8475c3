"""In format 6, the recommender took one step, and knew no times, repeats or dislikes.

`KGMML` had one solver, and the predictors took no evidence from their kin.
"""

from typing import Any

from nearkin.persistence.migrations.stored import NOT_SET, Fields, each_object

_PARAMETERS = {
    "onward": 0.0,
    "dislike": None,
    "time": None,
    "half_life": "auto",
    "date_order": None,
    "repeats": False,
}
_STATE = {"onward_": 0.0} | dict.fromkeys(
    ["dislike_", "feature_kernel_", "occasions_", "blend_", "habits_"]
)
_NO_KIN: dict[str, Fields] = {
    "MetricClassifier": {"mapped_": NOT_SET},
    "MetricRegressor": {"kin_": None},
}


def from_6(model: Any) -> Any:
    return each_object(model, lambda old: _without_kin(_solved_directly(_of_one_step(old))))


def _of_one_step(old: Fields) -> Fields:
    if old["type"] != "SimilarityRecommender":
        return old
    state = old["state"] and old["state"] | _STATE
    return old | {"parameters": old["parameters"] | _PARAMETERS, "state": state}


def _solved_directly(old: Fields) -> Fields:
    if old["type"] != "KGMML":
        return old
    state = old["state"] and old["state"] | {"solver_": NOT_SET}
    return old | {"parameters": old["parameters"] | {"solver": "direct"}, "state": state}


def _without_kin(old: Fields) -> Fields:
    if old["type"] not in _NO_KIN:
        return old
    return old | {"state": old["state"] and old["state"] | _NO_KIN[old["type"]]}
