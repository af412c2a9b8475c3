"""In format 4, every label was taken as given, and propagation had its graph alone."""

from typing import Any

from nearkin.persistence.migrations.stored import NOT_SET, Fields, each_object


def from_4(model: Any) -> Any:
    return each_object(model, _trusting)


def _trusting(old: Fields) -> Fields:
    name, parameters, state = old["type"], old["parameters"], old["state"]
    if name == "KGMML":
        parameters = parameters | {"robust": False}
        state = state and state | {"robust_": False, "doubt_": NOT_SET}
    elif name == "MetricClassifier":
        state = state and state | {"floors_": None, "doubt_": NOT_SET}
    elif name == "SimilarityPropagation":
        parameters = parameters | {"learn_metric": False}
        state = state and state | {"spread_": state["label_distributions_"], "guide_": None}
    return old | {"parameters": parameters, "state": state}
