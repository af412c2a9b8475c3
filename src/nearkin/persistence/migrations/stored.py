"""Walking and making the objects of a stored model."""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]

NOT_SET = {"unset": None}


def each_object(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy in which `change(content)` has replaced each object's content, from the inside out."""
    if isinstance(value, list):
        return [each_object(item, change) for item in value]
    if not isinstance(value, dict):
        return value
    inner = {key: each_object(item, change) for key, item in value.items()}
    return {"object": change(inner["object"])} if inner.keys() == {"object"} else inner


def stored_part(name: str, **parameters: Any) -> Fields:
    """An object that has no state."""
    return {"object": {"type": name, "parameters": parameters, "state": None, "output": None}}


def parameters_in(stored: Fields) -> Fields:
    parameters: Fields = stored["object"]["parameters"]
    return parameters
