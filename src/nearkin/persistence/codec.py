"""Values as JSON and plain arrays, and back."""

import hashlib
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from nearkin.numerics.arrays import Array
from nearkin.persistence.objects import UNSET, Parts, rebuilt, taken_apart
from nearkin.persistence.scalars import SCALAR_BUILDERS, scalar_parts
from nearkin.tables.parse.labels import bytes_and_ends

_SPARSE = {"csr": sparse.csr_array, "csc": sparse.csc_array}
_PLAIN_KINDS = "biufUSMm"
_AS_THEY_ARE = {str, bool, int, type(None)}


class JsonEncoder:
    """Turns a value into JSON, setting its arrays aside under the paths of their fields.

    Equal arrays are stored once, under the first of their names.
    """

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._names: dict[tuple[Any, ...], str] = {}
        self._path = ["model"]

    def _at(self, step: object, value: Any) -> Any:
        """The JSON of a field or an item of the present value."""
        self._path.append(str(step))
        try:
            return self(value)
        finally:
            self._path.pop()

    def __call__(self, value: Any) -> Any:
        if type(value) in _AS_THEY_ARE:
            return value
        if value is UNSET:
            return {"unset": None}
        if scalar := scalar_parts(value):
            kind, content = scalar
            return {kind: self(content)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if isinstance(value, int | float | str):
            return value
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, list):
            return [self._at(number, item) for number, item in enumerate(value)]
        if isinstance(value, tuple):
            return {"tuple": self(list(value))}
        if isinstance(value, dict):
            return {"dict": self([list(item) for item in value.items()])}
        if isinstance(value, range | slice):
            return {type(value).__name__: self([value.start, value.stop, value.step])}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self(value.get_state(legacy=False))}
        if isinstance(value, np.random.Generator) and type(value.bit_generator) is np.random.PCG64:
            return {"generator": self(value.bit_generator.state)}
        return self._container(value)

    def _container(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype.kind not in _PLAIN_KINDS:
                return {"objects": self(value.tolist())}
            name = self._names.setdefault(_fingerprint(value), "/".join(self._path))
            self.arrays.setdefault(name, value)
            return {"array": name}
        if sparse.issparse(value):
            value = value if value.format in _SPARSE else value.tocsr()
            return {
                value.format: self([value.data, value.indices, value.indptr, list(value.shape)])
            }
        if isinstance(value, pa.LargeStringArray):
            return {"texts": self(list(bytes_and_ends(value)))}
        if isinstance(value, pd.CategoricalIndex):
            return {"categorical": self([value.codes, value.categories, value.ordered])}
        if isinstance(value, pd.Index):
            return {"index": self(_index_parts(value))}
        if isinstance(value, pd.DataFrame):
            return {"frame": self({name: pd.Index(column) for name, column in value.items()})}
        return {"object": _with_values(taken_apart(value), self._at)._asdict()}


def decode(value: Any, array: Callable[[Any], Array]) -> Any:
    """The inverse of `JsonEncoder`. `array` reads an array by its name."""
    if isinstance(value, list):
        return [decode(item, array) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return array(content)
    if kind == "object":
        return rebuilt(_with_values(Parts(**content), lambda _, field: decode(field, array)))
    return _BUILDERS[kind](decode(content, array))


def _with_values(parts: Parts, convert: Callable[[str, Any], Any]) -> Parts:
    def converted(fields: dict[str, Any]) -> dict[str, Any]:
        return {
            name: v if type(v) in _AS_THEY_ARE else convert(name, v) for name, v in fields.items()
        }

    state = None if parts.state is None else converted(parts.state)
    return Parts(parts.type, converted(parts.parameters), state, parts.output)


def _index_parts(index: Any) -> list[Any]:
    """Its values, and the name of its dtype."""
    if isinstance(index.dtype, np.dtype):
        return [index.to_numpy(), str(index.dtype)]
    try:
        pd.api.types.pandas_dtype(name := str(index.dtype))
    except (TypeError, NotImplementedError):  # pandas cannot parse some names, as Arrow's decimals
        name = "object"
    # A NumPy array of integers cannot hold a missing value, and floats would round large ids.
    return [index.to_numpy(object if index.hasnans else None), name]


def _fingerprint(array: Array) -> tuple[Any, ...]:
    content = array.ravel("A").view(np.uint8).data if array.nbytes else b""
    return array.dtype, array.shape, array.flags.f_contiguous, hashlib.sha256(content).digest()


def _sparse_matrix(form: str) -> Callable[[list[Any]], Any]:
    def build(parts: list[Any]) -> Any:
        data, indices, indptr, shape = parts
        if indices.dtype.kind != "i" or indptr.dtype.kind != "i" or (np.diff(indptr) < 0).any():
            raise ValueError("A sparse matrix has broken indices.")
        matrix = _SPARSE[form]((data, indices, indptr), tuple(shape))
        matrix.check_format(full_check=True)  # compiled loops trust these indices
        return matrix

    return build


def _texts(parts: list[Array]) -> Any:
    content, ends = parts
    buffers = [None, pa.py_buffer(ends.astype(np.int64, casting="no")), pa.py_buffer(content)]
    texts = pa.Array.from_buffers(pa.large_string(), len(ends) - 1, buffers)
    texts.validate(full=True)  # compiled loops trust these offsets
    return texts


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
    "unset": lambda _: UNSET,
    "float": float,
    "floats": lambda values: np.array(values, float),
    "tuple": tuple,
    "dict": dict,
    "range": lambda ends: range(*ends),
    "slice": lambda ends: slice(*ends),
    "random_state": _random_state,
    "generator": _generator,
    "objects": lambda items: np.fromiter(items, object, len(items)),
    "index": lambda parts: pd.Index(parts[0], dtype=parts[1], tupleize_cols=False),
    "categorical": lambda parts: pd.CategoricalIndex(pd.Categorical.from_codes(*parts)),
    "frame": pd.DataFrame,
    "texts": _texts,
    **SCALAR_BUILDERS,
    **{form: _sparse_matrix(form) for form in _SPARSE},
}
