"""An object taken apart by its schema, and rebuilt through its constructor."""

import warnings
from collections.abc import Collection
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator, clone

from nearkin.persistence.schema import SCHEMAS, class_named, name_of, parameters_of

UNSET = object()
"""In place of state that a fit did not set, so that a file names all of it."""


class Parts(NamedTuple):
    """`state` is None before a fit, and `output` is what `set_output` was given."""

    type: str
    parameters: dict[str, Any]
    state: dict[str, Any] | None
    output: str | None


def taken_apart(value: Any) -> Parts:
    name = name_of(type(value))
    if name is None:
        raise ValueError(f"{value!r:.80} cannot be saved, since {_why_not_saved(value)}")
    parameters = {field: getattr(value, field) for field in parameters_of(name)}
    state = {field: vars(value).get(field, UNSET) for field in SCHEMAS[name].state}
    if fitted := _without_unset(state):
        _require_whole(name, fitted)
        parameters |= {
            field: clone(parameters[field], safe=False) for field in SCHEMAS[name].cloned
        }
    if isinstance(value, BaseEstimator):
        for field in sorted(vars(value).keys() - {*parameters, *state}):
            if not field.startswith("_"):
                message = f"{name}.{field} is no part of a model, and is not saved."
                warnings.warn(message, stacklevel=2)
    output = getattr(value, "_sklearn_output_config", {}).get("transform")
    return Parts(name, parameters, state if fitted else None, output)


def rebuilt(parts: Parts) -> Any:
    name = parts.type
    if name not in SCHEMAS:
        raise ValueError(f"There is no type {name!r}.")
    _require_fields(name, parts.parameters, parameters_of(name))
    value = class_named(name)(**parts.parameters)
    if parts.state is not None:
        _require_fields(name, parts.state, SCHEMAS[name].state)
        _require_whole(name, fitted := _without_unset(parts.state))
        vars(value).update(fitted)
    return value if parts.output is None else value.set_output(transform=parts.output)


def _why_not_saved(value: Any) -> str:
    if hasattr(value, "fit"):
        return "a model file holds no code. Use nearkin's own estimators."
    if callable(value):
        return "a model file holds no code. If it is a kernel, give a kernel's name instead."
    return (
        f"a model file cannot hold values of type {type(value).__name__}. If it is an id or a "
        "label, convert those to text or numbers before the fit."
    )


def _without_unset(state: dict[str, Any]) -> dict[str, Any]:
    return {field: item for field, item in state.items() if item is not UNSET}


def _require_whole(name: str, state: dict[str, Any]) -> None:
    for field in SCHEMAS[name].lacking(state):
        raise ValueError(f"{name} lacks the field {field!r}.")


def _require_fields(name: str, found: Collection[str], expected: Collection[str]) -> None:
    for field in sorted({*found} ^ {*expected}):
        problem = "lacks the" if field in expected else "has the unknown"
        raise ValueError(f"{name} {problem} field {field!r}.")
