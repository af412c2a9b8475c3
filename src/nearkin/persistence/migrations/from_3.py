"""In format 3, a column was a number or a category, and quantile scaling stopped at its ends."""

import re
from typing import Any

from nearkin.persistence.migrations.stored import Fields, each_object, stored_part

_NOTHING: Fields = {"tuple": []}
_ID_WORD = re.compile(r"(?i:(?<![^\W_])(id|uuid|guid|key))(?![^\W_])|[a-z](Id|ID|Key)(?![a-z])")


def from_3(model: Any) -> Any:
    return each_object(model, _widened)


def _widened(old: Fields) -> Fields:
    name, parameters = old["type"], old["parameters"]
    if name == "Scaler":
        parameters = parameters | {"slopes": 0.0}
    elif name == "TableEncoder":
        parameters = parameters | {"texts": _NOTHING, "text_model": None, "date_order": None}
    elif name == "Column":
        parameters = _column(**parameters)
    return old | {"parameters": parameters}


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
