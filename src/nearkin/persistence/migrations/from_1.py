"""From format 1 to format 7.

Format 1 stored each object as its name and all of its attributes. Each parameter that has been
added since gets the value under which the model behaves as it did.
"""

import math
import re
from typing import Any

from nearkin.persistence.migrations.stored import (
    NOT_SET,
    Fields,
    each_object,
    parameters_in,
    stored_part,
)

_NAMES = ("feature_names_in_",)
_CLOSED_FORM = (*_NAMES, "classes_", "checkpoint_", "map_")
_SOMETIMES_SET = {
    "KGMML": (*_CLOSED_FORM, "rank_", "n_components_"),
    "LowRankGMML": (*_CLOSED_FORM, "loss_", "n_iter_"),
    "Pipeline": ("row_ids_", "embedding_"),
    **dict.fromkeys(("GMML", "DMLMJ"), _CLOSED_FORM),
    **dict.fromkeys(
        ("LMNN", "GBLMNN", "MetricClassifier", "SKLM", "MKLM", "SimilarityClustering",
         "SimilarityPropagation", "StandardScaler", "MinMaxScaler"),
        _NAMES,
    ),
}  # fmt: skip
_SCIKIT_LEARNS = "Pipeline", "StandardScaler", "MinMaxScaler"
_LINEAR_SETTINGS = {"GMML": ("ridge", "t"), "LowRankGMML": ("ridge", "n_components", "t")}
_NOTHING: Fields = {"tuple": []}
_ID_WORD = re.compile(r"(?i:(?<![^\W_])(id|uuid|guid|key))(?![^\W_])|[a-z](Id|ID|Key)(?![a-z])")
_LOG_ODDS_OF_COPIES = 4.0

_NEW_PARAMETERS: dict[str, Fields] = {
    "KGMML": {
        "balance": 1, "open_ridge": "auto", "open_scaling": "auto", "unit_length": "auto",
        "target": "auto", "blend": None, "robust": False, "solver": "direct",
    },
    "GMML": {"target": "auto"},
    "MetricClassifier": {"class_weight": None},
    "References": {"weights": None},
    "Scaler": {"slopes": 0.0},
    "SimilarityPropagation": {"learn_metric": False},
    "SimilarityRecommender": {
        "onward": 0.0, "dislike": None, "time": None, "half_life": "auto", "date_order": None,
        "repeats": False,
    },
    "TableEncoder": {"texts": _NOTHING, "text_model": None, "date_order": None},
}  # fmt: skip
_NEW_STATE: dict[str, Fields] = {
    "KGMML": {
        "balance_": 1.0, "open_ridge_": None, "open_scaling_": None, "unit_length_": False,
        "blend_": None, "robust_": False, "doubt_": NOT_SET, "solver_": NOT_SET,
    },
    "MetricClassifier": {"floors_": None, "doubt_": NOT_SET, "mapped_": NOT_SET, "space_": "whole"},
    "SimilarityPropagation": {"guide_": None},
    "SimilarityRecommender": {
        "onward_": 0.0, "dislike_": None, "feature_kernel_": None, "occasions_": None,
        "blend_": None, "habits_": None,
    },
}  # fmt: skip


def from_1(model: Any) -> Any:
    return each_object(each_object(model, _split), _extended)


def _extended(old: Fields) -> Fields:
    name, state = old["type"], old["state"]
    parameters = old["parameters"] | _NEW_PARAMETERS.get(name, {})
    if name == "Checkpoint":
        parameters = _checkpoint(**parameters)
    elif name == "Column":
        parameters = _with_encoder(**parameters)
    if state is not None and name == "Pipeline":  # on which `nearkin fit` set ids and vectors
        vectors = None if state["embedding_"] == NOT_SET else state["embedding_"]
        rows = stored_part("TrainingRows", ids=state["row_ids_"], vectors=vectors, values=None)
        name, state = "TableModel", {"rows_": rows}
    elif state is not None:
        state = state | _NEW_STATE.get(name, {}) | _derived_state(name, state)
    return old | {"type": name, "parameters": parameters, "state": state}


def _derived_state(name: str, state: Fields) -> Fields:
    if name in ("KGMML", "GMML", "LowRankGMML", "DMLMJ"):
        return {"target_": NOT_SET if state["classes_"] == NOT_SET else "classes"}
    if name == "MetricClassifier":
        voters = parameters_in(state["references_"])
        places = stored_part("Places", rows=voters["rows"], marks=None)
        return {"places_": places, "codes_": voters["codes"]}
    if name == "PairClassifier":
        return {"slope_": _slope(state["threshold_"])}
    if name == "SimilarityPropagation":
        return {"spread_": state["label_distributions_"]}
    if name == "SimilarityClustering":
        return {"levels_": {"dict": [[state["n_clusters_"], state["labels_"]]]}}
    return {}


def _checkpoint(sums: Fields, settings: Fields) -> Fields:
    """There are now sums for each of several spaces. Only KGMML's settings are an object."""
    if "object" in settings:
        settings = stored_part("Recipe", geometry=settings, joining=None)
    return {"sums": {"tuple": [sums]}, "settings": settings}


def _slope(threshold: Any) -> float:
    """The held-out pairs were not kept, so this is the slope at which two copies get 98%."""
    if isinstance(threshold, dict):  # a NumPy number or an infinity, which a user assigned
        threshold = threshold.get("scalar", [None])[0]
    is_usable = isinstance(threshold, int | float) and 1e-300 < threshold < math.inf
    return _LOG_ODDS_OF_COPIES / threshold if is_usable else 1.0


def _with_encoder(fill: Any, span: Any, categories: Any, **kept: Any) -> Fields:
    """A column was a number or a category."""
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


def _split(content: list[Any]) -> Fields:
    """Attributes that end in an underscore are the state, and the others are the parameters."""
    name, fields = content[0], dict(content[1])
    output = dict(fields.pop("_sklearn_output_config", {"dict": []})["dict"]).get("transform")
    if name in _SCIKIT_LEARNS:
        fields = {field: item for field, item in fields.items() if not field.startswith("_")}
    parameters = {field: item for field, item in fields.items() if not field.endswith("_")}
    state = {field: item for field, item in fields.items() if field.endswith("_")}

    if name == "Tally":
        name = "RunningSums"
    elif name == "ClassSums":
        parameters["pools"] = parameters.pop("groups")
    elif name == "Column":
        parameters = _column(parameters)
    elif name == "KernelMix":
        parameters = _kernel_mix(parameters)
    elif name == "KGMML" and state:
        state = _kgmml(parameters, state)
    elif name == "StandardScaler" and isinstance(state.get("n_samples_seen_"), int | float):
        state["n_samples_seen_"] = {"scalar": [state["n_samples_seen_"], "float64"]}
    elif "tally_" in state:
        settings = {"dict": [[key, state[f"{key}_"]] for key in _LINEAR_SETTINGS[name]]}
        state["checkpoint_"] = stored_part(
            "Checkpoint", sums=state.pop("tally_"), settings=settings
        )

    whole = dict.fromkeys(_SOMETIMES_SET.get(name, ()), NOT_SET) | state
    return {
        "type": name,
        "parameters": parameters,
        "state": whole if state else None,
        "output": output,
    }


def _column(old: Fields) -> Fields:
    """Some files lack `span` and `unit`, and only the note said why a column was left out."""
    exclusion = None
    if old["role"] in ("id", "left out"):
        exclusion = {"as asked": "asked", "empty": "empty"}.get(old["note"], "guessed")
    unbounded = {"tuple": [{"float": "-inf"}, {"float": "inf"}]}
    return {"span": unbounded, "unit": ""} | old | {"exclusion": exclusion}


def _kernel_mix(old: Fields) -> Fields:
    """Each view had its own entry for the rows. Views that shared them name the same arrays."""
    new = dict(old)
    rows = [parameters_in(points)["rows"] for points in new.pop("training")["tuple"]]
    distinct = [each for i, each in enumerate(rows) if rows.index(each) == i]
    return new | {
        "sources": {"tuple": list(map(distinct.index, rows))},
        "rows": {"tuple": distinct},
    }


def _kgmml(parameters: Fields, old: Fields) -> Fields:
    """What only a further solve needs moves beside the sums, or goes if there are none."""
    state = {field: item for field, item in old.items() if field != "detail_axes_"}
    limit = state.pop("rank_limit_")
    usual = "all" if parameters["n_components"] is None else "pooled"
    state.setdefault("pairs_", usual if parameters["pairs"] == "auto" else parameters["pairs"])
    if "tally_" in state:
        settings = stored_part(
            "Geometry",
            ridge=state["ridge_"],
            t=state["t_"],
            rank="auto" if parameters["rank"] == "auto" else limit,
            n_components=parameters["n_components"],
            detail=parameters["detail"],
            detail_axes=None if parameters["n_components"] is None else old["detail_axes_"],
        )
        state["checkpoint_"] = stored_part(
            "Checkpoint", sums=state.pop("tally_"), settings=settings
        )
    return state
