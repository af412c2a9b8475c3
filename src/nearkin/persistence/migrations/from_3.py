"""In format 3, a column was a number or a category, and quantile scaling stopped at its ends.

Targets were classes, a fit had one kernel, and `MetricClassifier` always took a vote.
"""

import re
from typing import Any

from nearkin.persistence.migrations.stored import (
    NOT_SET,
    Fields,
    each_object,
    parameters_in,
    stored_part,
)

_NOTHING: Fields = {"tuple": []}
_ID_WORD = re.compile(r"(?i:(?<![^\W_])(id|uuid|guid|key))(?![^\W_])|[a-z](Id|ID|Key)(?![a-z])")


def from_3(model: Any) -> Any:
    return each_object(model, _widened)


def _widened(old: Fields) -> Fields:
    name, parameters, state = old["type"], old["parameters"], old["state"]
    if name in ("KGMML", "GMML", "LowRankGMML", "DMLMJ") and state:
        state = state | {"target_": NOT_SET if state["classes_"] == NOT_SET else "classes"}
    if name == "Scaler":
        parameters = parameters | {"slopes": 0.0}
    elif name == "TableEncoder":
        parameters = parameters | {"texts": _NOTHING, "text_model": None, "date_order": None}
    elif name == "Column":
        parameters = _column(**parameters)
    elif name == "KGMML":
        parameters, state = (
            parameters | {"target": "auto", "blend": None},
            state and state | {"blend_": None},
        )
    elif name == "GMML":
        parameters = parameters | {"target": "auto"}
    elif name == "References":
        parameters = parameters | {"weights": None}
    elif name == "MetricClassifier":
        parameters, state = parameters | {"class_weight": None}, state and _classifier(**state)
    return old | {"parameters": parameters, "state": state}


def _classifier(kin_rows_: Any, **kept: Any) -> Fields:
    """The rows for search were kept apart only if the vote was in the class part."""
    voters = parameters_in(kept["references_"])
    return kept | {
        "space_": "whole" if kin_rows_ is None else "class part",
        "places_": stored_part("Places", rows=kin_rows_ or voters["rows"], marks=None),
        "codes_": voters["codes"],
    }


def _column(fill: Any, span: Any, categories: Any, **kept: Any) -> Fields:
    encoders = {
        "number": stored_part("NumberEncoder", fill=fill, span=span, flags_gaps=False),
        "category": stored_part("CategoryEncoder", categories=categories, has_others=False),
    }
    is_named = kept["exclusion"] == "asked" or bool(_ID_WORD.search(kept["name"]))
    return kept | {
        "encoder": encoders.get(kept["role"]),
        "names_subjects": kept["role"] == "id" and is_named,
        "gap_words": _NOTHING,
        "date_order": None,
    }
