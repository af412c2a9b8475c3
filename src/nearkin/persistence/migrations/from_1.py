"""Format 1 stored each object as its name and all of its attributes."""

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


def from_1(model: Any) -> Any:
    return each_object(model, _split)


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
