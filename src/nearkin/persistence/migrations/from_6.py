"""In format 6, the recommender took one step, and knew no times, repeats or dislikes."""

from typing import Any

from nearkin.persistence.migrations.stored import Fields, each_object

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


def from_6(model: Any) -> Any:
    return each_object(model, _of_one_step)


def _of_one_step(old: Fields) -> Fields:
    if old["type"] != "SimilarityRecommender":
        return old
    state = old["state"] and old["state"] | _STATE
    return old | {"parameters": old["parameters"] | _PARAMETERS, "state": state}
