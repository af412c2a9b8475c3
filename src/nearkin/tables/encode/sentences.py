"""Free text, by a pretrained sentence encoder on ONNX Runtime."""

import json
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from nearkin.numerics.arrays import Array, unit_rows
from nearkin.runtime.messages import InputError, Parameter
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks, thread_count
from nearkin.tables.encode.column import Oddity
from nearkin.tables.parse.labels import Labels

_NETWORKS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_MOST_TOKENS, _BATCH = 256, 32
_REMEMBERED = 50_000
_PROBE = "Birds of a feather flock together."  # saved models hold its vector


@dataclass(frozen=True)
class SentenceEncoder:
    """`source` is a folder or a name on the Hugging Face Hub. `probe` tells if it has changed."""

    source: str
    probe: Array

    @classmethod
    def fit(cls, source: str) -> tuple["SentenceEncoder", str]:
        source = str(Path(source).resolve()) if Path(source).is_dir() else source
        return cls(source, _network(source).embed([_PROBE])[0]), f"by {source}"

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(f"[{i}]" for i in range(len(self.probe)))

    def encode(self, labels: Labels) -> Array:
        network = _network(self.source)
        (probe,) = network.embed([_PROBE])
        if probe.shape != self.probe.shape or probe @ self.probe < 0.99:
            raise ValueError(f"The text model {self.source} has changed since the fit. Fit again.")
        return np.asarray(network.embed(labels.texts)[labels.codes])

    def oddities(self, labels: Labels) -> Iterator[Oddity]:
        """New texts are the rule."""
        yield from ()


class _Network:
    """A loaded model. It remembers the last texts, which cross-validation asks for again."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Padding, Tokenizer, Truncation

        found = [folder / name for name in _NETWORKS if (folder / name).is_file()]
        if not found or not (folder / _TOKENIZER).is_file():
            raise ValueError(f"it needs {_TOKENIZER}, and {' or '.join(_NETWORKS)}")
        tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.truncation = Truncation(_MOST_TOKENS)
        tokenizer.padding = Padding(pad_id=getattr(tokenizer.padding, "pad_id", 0))
        self._tokenizer = tokenizer.compile()
        pooling = (
            json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        )
        self._takes_first_token = pooling.get("pooling_mode_cls_token", False)

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        self._session = onnxruntime.InferenceSession(found[0], options, ["CPUExecutionProvider"])
        self._known: dict[str, Array] = {}
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Array:
        """Rows of length 1. Texts of like lengths go together, which saves padding."""
        with self._lock:
            new = sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text))
            for part in track(blocks(len(new), _BATCH), "Encoding text" if len(new) > 1 else None):
                self._known.update(zip(new[part], self._run(new[part]), strict=True))
            vectors = np.array([self._known[text] for text in texts], float)
            if len(self._known) > _REMEMBERED:
                self._known.clear()
        return np.asarray(unit_rows(vectors))

    def _run(self, texts: list[str]) -> Array:
        tokens = self._tokenizer.encode_batch(texts)
        fields = {
            "input_ids": "ids",
            "attention_mask": "attention_mask",
            "token_type_ids": "type_ids",
        }
        inputs = {
            name: np.array([getattr(each, field) for each in tokens], np.int64)
            for name, field in fields.items()
        }
        wanted = {each.name: inputs[each.name] for each in self._session.get_inputs()}
        outputs: list[Array] = self._session.run(None, wanted)
        if outputs[0].ndim == 2:  # the network pools its tokens itself
            return outputs[0]
        if self._takes_first_token:
            return outputs[0][:, 0].copy()
        return np.asarray(outputs[0].sum(axis=1, where=inputs["attention_mask"][..., None] > 0))


@lru_cache(maxsize=2)
def _network(source: str) -> _Network:
    try:
        from huggingface_hub import snapshot_download

        if Path(source).is_dir():
            return _Network(Path(source))
        return _Network(
            Path(snapshot_download(source, allow_patterns=[*_NETWORKS, _TOKENIZER, _POOLING]))
        )
    except ImportError:
        advice = " needs an extra: pip install 'nearkin[text]'."
        raise InputError(Parameter("text_model"), advice) from None
    except Exception as error:  # the three libraries' errors have no base in common
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"The text model {source!r} cannot be loaded: {reason}") from None
