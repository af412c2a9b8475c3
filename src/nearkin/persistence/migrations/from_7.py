"""Format 7 named each part after its class, and kept the predictors' state in other forms."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nearkin.persistence.migrations.stored import (
    NOT_SET,
    Fields,
    each_object,
    parameters_in,
    stored_part,
)

Read = Callable[[Any], Any]

_PUBLIC = {
    "DMLMJ", "GBLMNN", "GMML", "KGMML", "KinIndex", "LMNN", "LowRankGMML", "MKLM",
    "MetricClassifier", "MetricRegressor", "MinMaxScaler", "PairClassifier", "Pipeline",
    "RecordMatcher", "SKLM", "SimilarityClustering", "SimilarityPropagation",
    "SimilarityRecommender", "StandardScaler", "TableEncoder", "TableModel",
}  # fmt: skip
_PRIOR_ROWS, _NEAREST_ROWS = 0.3, 20
_NEW_STATE: Fields = {"duplicates_": None, "novelty_": None, "decay_": None}


def from_7(model: Any, read: Read) -> Any:
    return each_object(model, partial(_migrated, read=read))


def _migrated(old: Fields, read: Read) -> Fields:
    name, parameters, state = old["type"], dict(old["parameters"]), old["state"]
    if name == "KGMML":
        state = state and state | {"reader_": None}
    elif name == "MetricClassifier":
        state = state and _classifier(read, **state)
    elif name == "MetricRegressor":
        state = state and _regressor(**state)
    elif name == "SimilarityClustering" and state:  # whose stability was never measured
        unknown = [[k, {"floats": [{"float": "nan"}] * k}] for k, _ in state["levels_"]["dict"]]
        state = state | {"level_stabilities_": {"dict": unknown}}
    elif name == "Scaler":
        parameters["bounds"] = None
    elif name == "InvertedFile":
        parameters["margins"] = _floats(np.zeros(len(read(parameters["centres"]["array"]))))
    elif name == "Column":
        parameters |= {"decimal": None, "has_thousands": False, "distribution": None}
    elif name == "SimilarityRecommender":
        state = state and state | {"unrated_": None}
    elif name == "RecordMatcher":
        state = state and state | {"marks_": None}
    elif name == "RecordReader":
        parameters["joins_scripts"] = False
    elif name == "Segment":
        parameters |= {"fields": None, "words": None}
    elif name == "DateEncoder":
        parameters["strays"] = {"tuple": []}
    elif name == "Blend":
        parameters["least_popularity"] = 0.0
    elif name == "NgramEncoder":
        parameters["least_known"] = 0.0
    elif name == "Guide":
        parameters["graph_floor"] = 1e-3
    elif name == "TableEncoder":
        parameters |= {"max_categories": 256, "rare_tokens": False}
    elif name == "CategoryEncoder":
        parameters["code_width"] = int(parameters.pop("has_others"))  # a code of 1 is an indicator
    elif name == "SentenceEncoder":
        parameters |= {"revision": None, "pooling": None}  # the probe vector shows the pooling
    kind = name if name in _PUBLIC else re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()
    return old | {"type": kind, "parameters": parameters, "state": state}


def _classifier(
    read: Read,
    space_: Any,
    references_: Fields,
    evidence_weights_: Fields,
    mapped_: Any,
    **kept: Any,
) -> Fields:
    """The logits were one weighted sum. Each of its terms goes to the calibration or to a vote."""
    weights, known = read(evidence_weights_["array"]).tolist(), parameters_in(references_)
    weights += [0.0] * (5 - len(weights))
    kept |= _NEW_STATE | {
        "left_out_accuracy_": NOT_SET,
        "mean_": None,
        "class_shares_": _shares(read, kept["codes_"]),
    }
    if isinstance(space_, str):
        vote = _vote(space_, references_, kept["n_neighbors_"], [*weights[:3], 0.0])
        return kept | {"scores_": None, "calibration_": None, "votes_": {"tuple": [vote]}}

    of_votes, of_scores, of_sizes, of_logs, of_nearness = weights
    c = len(read(known["centres"]["array"]))
    row_weights = known["weights"] and read(known["weights"]["array"])
    sizes = np.bincount(read(known["codes"]["array"]), row_weights, c) + _PRIOR_ROWS
    calibration = stored_part(
        "calibration",
        matrix=_floats(of_scores * np.eye(c)),
        log_weight=of_logs,
        intercepts=_floats(of_sizes * np.log(sizes / sizes.sum())),
        softness=float(0.02 + sizes.min() / sizes.sum() / 4),
    )
    votes = []
    if of_votes:
        votes.append(_vote("scores", references_, kept["n_neighbors_"], [of_votes, 0, 0, 0]))
    if of_nearness:
        centres = _floats(np.zeros((c, read(mapped_["array"]).shape[1])))
        rows = stored_part("references", **known | {"rows": mapped_, "centres": centres})
        votes.append(_vote("whole", rows, _NEAREST_ROWS, [0, 0, 0, of_nearness]))
    scores = stored_part("scores", map=space_, correction=None, trend=None)
    return kept | {"scores_": scores, "calibration_": calibration, "votes_": {"tuple": votes}}


def _regressor(space_: Any, voters_: Any, kin_: Any, **kept: Any) -> Fields:
    """The plain mean of the nearest rows, and their share beside the scores, are now one part."""
    scores = mean = None
    if voters_ is not None:
        rows, targets, weights = voters_["tuple"]
        fields = {"rows": rows, "targets": targets, "weights": weights, "k": kept["n_neighbors_"]}
        mean = stored_part("neighbor_mean", space=space_, share=1.0, **fields)
    else:
        scores = stored_part("scores", map=space_, correction=None, trend=None)
        mean = kin_ and stored_part("neighbor_mean", space="whole", **parameters_in(kin_))
    new = {"scores_": scores, "mean_": mean, "duplicate_intervals_": None, "quantiles_": None}
    return kept | _NEW_STATE | new | {"doubt_": NOT_SET}


def _shares(read: Read, codes: Fields) -> Fields:
    known = read(codes["array"])
    return _floats(np.bincount(known[known >= 0]) / np.count_nonzero(known >= 0))


def _vote(space: str, references: Fields, k: Any, weights: list[float]) -> Fields:
    return stored_part("vote", space=space, references=references, k=k, weights=_floats(weights))


def _floats(values: Any) -> Fields:
    return {"floats": np.asarray(values, float).tolist()}
