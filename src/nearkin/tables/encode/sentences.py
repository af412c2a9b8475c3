"""Free text as the vectors of a pretrained sentence encoder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import InputError, Parameter
from nearkin.tables.encode.column import Oddity
from nearkin.tables.encode.text_model import (
    BUILT_IN_POOLING,
    NETWORK_FILES,
    POOLING_FILES,
    TextNetwork,
    configured_pooling,
    find_text_model,
    load_network,
)
from nearkin.tables.parse.labels import Labels

_PROBE = "Birds of a feather flock together."  # never change it: saved models hold its vector
_MIN_PROBE_COSINE = 0.99
_REMEDY = (
    " Give the location of the text model that was used in the fit with ",
    Parameter("text_model"),
    " when you load the saved model, or fit again.",
)


@dataclass(frozen=True)
class SentenceEncoder:
    """Refers to a pretrained text model, whose weights are loaded when they are needed.

    `source` is a folder's full path, or a name on the Hugging Face Hub with the commit `revision`.
    `probe` is the vector of a fixed sentence, which shows whether the weights are still the same.
    `pooling` says how token vectors are combined. If it is None, it is the one that gives `probe`.
    """

    source: str
    revision: str | None
    pooling: str | None
    probe: Array

    @classmethod
    def fit(cls, source: str) -> tuple["SentenceEncoder", str]:
        with _explaining_errors(source):
            folder, revision = find_text_model(source, files=NETWORK_FILES + POOLING_FILES)
            network = load_network(folder)
            is_pooled = BUILT_IN_POOLING in network.poolings
            pooling = BUILT_IN_POOLING if is_pooled else configured_pooling(folder)
            (probe,) = network.embed([_PROBE], pooling)
        source = source if revision else str(folder)
        return cls(source, revision, pooling, probe), f"by {source}"

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(f"[{i}]" for i in range(len(self.probe)))

    def encode(self, labels: Labels) -> Array:
        with _explaining_errors(self.source, *_REMEDY):
            folder, _ = find_text_model(self.source, self.revision)
            network = load_network(folder)
        return np.asarray(network.embed(labels.texts, self._checked_pooling(network))[labels.codes])

    def oddities(self, labels: Labels) -> Iterator[Oddity]:
        """Nothing to report: it is normal for a text to be new."""
        yield from ()

    def comparable(self, labels: Labels) -> Array:
        return np.full(len(labels.codes), np.nan)

    def _checked_pooling(self, network: TextNetwork) -> str:
        """The pooling under which the network gives the stored probe vector."""
        cosines = {}
        for pooling in network.poolings:
            if self.pooling in (pooling, None):
                (vector,) = network.embed([_PROBE], pooling)
                if vector.shape == self.probe.shape and vector @ self.probe >= _MIN_PROBE_COSINE:
                    cosines[pooling] = vector @ self.probe
        if not cosines:
            raise InputError(f"The text model {self.source!r} has changed since the fit.", *_REMEDY)
        return max(cosines, key=cosines.__getitem__)


def text_model_location(source: str) -> dict[str, str | None]:
    """The `source` and `revision` of a `SentenceEncoder` for this folder or name on the Hub."""
    with _explaining_errors(source):
        folder, revision = find_text_model(source)
    return {"source": source if revision else str(folder), "revision": revision}


@contextmanager
def _explaining_errors(source: str, *remedy: object) -> Iterator[None]:
    try:
        yield
    except ImportError:
        advice = " needs an extra: pip install 'nearkin[text]'."
        raise InputError(Parameter("text_model"), advice) from None
    except Exception as error:  # the three libraries' errors have no base class in common
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        problem = f"The text model {source!r} cannot be loaded: {reason}."
        raise InputError(problem, *remedy) from None
