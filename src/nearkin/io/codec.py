"""Estimators as JSON and plain arrays, and back. Only the listed classes can be rebuilt."""

import dataclasses
import datetime
import math
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

import nearkin
from nearkin.numerics.arrays import Array

# A file names a class, and never its module, so classes can move. Their fields are the format.
_PARTS = {
    "nearkin.io.columns": ["Column"],
    "nearkin.metric.classifier": ["References"],
    "nearkin.metric.gblmnn": ["BoostedMap"],
    "nearkin.metric.tally": ["Tally"],
    "nearkin.numerics.features": ["FeatureMap"],
    "nearkin.numerics.kernel_mix": ["KernelMix", "Points", "View"],
    "nearkin.numerics.kernels": ["Kernel"],
    "nearkin.numerics.scaling": ["Scaler", "Weighted"],
    "nearkin.numerics.scatter": ["ClassSums"],
    "nearkin.numerics.trees": ["Tree"],
    "sklearn.pipeline": ["Pipeline"],
    "sklearn.preprocessing": ["MinMaxScaler", "StandardScaler"],
}
_SPARSE = {"csr": sparse.csr_array, "csc": sparse.csc_array}
_PLAIN_KINDS = "biufUSMm"


@cache
def _classes() -> dict[str, type]:
    public = {name: getattr(nearkin, name) for name in nearkin.__all__}
    parts = {name: getattr(import_module(m), name) for m, names in _PARTS.items() for name in names}
    return {name: value for name, value in (public | parts).items() if isinstance(value, type)}


class Encoder:
    """Turns a value into JSON, setting its arrays aside. An array used twice is stored once."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._numbers: dict[int, int] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self(list(value))}
        if isinstance(value, dict):
            return {"dict": [self(list(item)) for item in value.items()]}
        if isinstance(value, range | slice):
            return {type(value).__name__: self([value.start, value.stop, value.step])}
        if isinstance(value, datetime.date):
            is_day = not isinstance(value, datetime.datetime)
            return {"date" if is_day else "timestamp": value.isoformat()}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self(value.get_state(legacy=False))}
        if isinstance(value, np.random.Generator) and type(value.bit_generator) is np.random.PCG64:
            return {"generator": self(value.bit_generator.state)}
        return self._container(value)

    def _container(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype.kind not in _PLAIN_KINDS:
                return {"objects": self(value.tolist())}
            if id(value) not in self._numbers:
                self._numbers[id(value)] = len(self.arrays)
                self.arrays.append(value)
            return {"array": self._numbers[id(value)]}
        if sparse.issparse(value):
            value = value if value.format in _SPARSE else value.tocsr()
            return {
                value.format: self([value.data, value.indices, value.indptr, list(value.shape)])
            }
        if isinstance(value, pd.Index):
            return {"index": self([value.to_numpy(), str(value.dtype)])}
        if isinstance(value, pd.DataFrame):
            return {"frame": self({name: pd.Index(column) for name, column in value.items()})}
        if _classes().get(name := type(value).__name__) is type(value):
            return {"object": [name, {field: self(item) for field, item in vars(value).items()}]}
        raise ValueError(
            f"{value!r:.80} cannot be saved, since a model file holds no code. "
            "Use nearkin's own estimators, and kernels by name."
        )


def decode(value: Any, array: Callable[[int], Array]) -> Any:
    """The inverse of `Encoder`. `array` reads an array by its number."""
    if isinstance(value, list):
        return [decode(item, array) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return array(content)
    if kind == "object":
        name, fields = content
        return _rebuild(name, {field: decode(item, array) for field, item in fields.items()})
    return _BUILDERS[kind](decode(content, array))


def _rebuild(name: str, fields: dict[str, Any]) -> Any:
    cls: Any = _classes()[name]
    if dataclasses.is_dataclass(cls):
        return cls(**fields)  # type: ignore[operator]
    estimator: BaseEstimator = cls.__new__(cls)
    if hidden := [field for field in fields if callable(getattr(cls, field, None))]:
        raise ValueError(f"{name}.{hidden[0]} is not data.")
    vars(estimator).update(fields)
    return estimator


def _sparse_matrix(form: str) -> Callable[[list[Any]], Any]:
    def build(parts: list[Any]) -> Any:
        data, indices, indptr, shape = parts
        if indices.dtype.kind != "i" or indptr.dtype.kind != "i" or (np.diff(indptr) < 0).any():
            raise ValueError("A sparse matrix has broken indices.")
        matrix = _SPARSE[form]((data, indices, indptr), tuple(shape))
        matrix.check_format(full_check=True)  # compiled loops trust these indices
        return matrix

    return build


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    if not 0 <= state["state"]["pos"] <= len(state["state"]["key"]):
        raise ValueError("A random state is broken.")
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def _generator(state: Any) -> np.random.Generator:
    generator = np.random.default_rng()
    generator.bit_generator.state = state
    return generator


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "tuple": tuple,
    "dict": dict,
    "range": lambda ends: range(*ends),
    "slice": lambda ends: slice(*ends),
    "date": datetime.date.fromisoformat,
    "timestamp": pd.Timestamp,
    "random_state": _random_state,
    "generator": _generator,
    "objects": lambda items: np.fromiter(items, object, len(items)),
    "index": lambda parts: pd.Index(parts[0], dtype=parts[1], tupleize_cols=False),
    "frame": pd.DataFrame,
    **{form: _sparse_matrix(form) for form in _SPARSE},
}
