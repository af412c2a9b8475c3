"""A pretrained text model: finding its files, and running it on ONNX Runtime."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from nearkin.numerics.arrays import Array, unit_rows
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks, thread_count

_NETWORKS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _MODULES = "tokenizer.json", "modules.json"

# The * also matches weights that are stored beside the network, such as model.onnx_data.
NETWORK_FILES = (_TOKENIZER, *(f"{name}*" for name in _NETWORKS))
POOLING_FILES = (_MODULES, "*_Pooling/config.json")

_MAX_TOKENS, _BATCH_SIZE = 256, 32
_MAX_CACHED_TEXTS = 50_000

# Each takes token vectors (texts, tokens, width) and a mask (texts, tokens) that is False for the
# padding on the right. The mean needs no division, since all vectors are scaled to length 1.
_POOLINGS: dict[str, Callable[[Array, Array], Any]] = {
    "mean": lambda tokens, mask: tokens.sum(axis=1, where=mask[..., None]),
    "cls": lambda tokens, mask: tokens[:, 0],
    "max": lambda tokens, mask: tokens.max(axis=1, where=mask[..., None], initial=-np.inf),
    "lasttoken": lambda tokens, mask: tokens[np.arange(len(mask)), mask.sum(axis=1) - 1],
}
BUILT_IN_POOLING = "built-in"
"""The pooling of a network whose output is already one vector for each text."""

# Before 5.4, sentence-transformers wrote one boolean for each pooling mode.
_MODE_OF_FLAG = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


def find_text_model(
    source: str, revision: str | None = None, files: tuple[str, ...] = NETWORK_FILES
) -> tuple[Path, str | None]:
    """The model's folder on this machine, and its commit if it comes from the Hugging Face Hub.

    From the Hub, `files` are downloaded at the commit `revision`, or else at the latest one.
    """
    if revision is None and Path(source).is_dir():
        return Path(source).resolve(), None
    if Path(source).is_absolute():
        raise ValueError("there is no such folder")
    folder = _download(source, revision, files)
    return folder, folder.name  # the Hub's cache names each snapshot after its commit


@lru_cache
def _download(name: str, revision: str | None, files: tuple[str, ...]) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, revision=revision, allow_patterns=list(files)))


def configured_pooling(folder: Path) -> str:
    """The pooling that the model's sentence-transformers files ask for. Without them, the mean."""
    path, config = folder / "1_Pooling" / "config.json", {}
    modules = _read_json(folder / _MODULES) if (folder / _MODULES).exists() else []
    for module in modules:
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            path = folder / module["path"] / "config.json"
        elif kind not in ("Transformer", "Normalize"):
            raise ValueError(f"it has a {kind} module, which nearkin does not apply")
    if modules or path.exists():
        config = _read_json(path)

    flagged = [mode for flag, mode in _MODE_OF_FLAG.items() if config.get(flag)]
    modes = config.get("pooling_mode", flagged or "mean")
    pooling = modes if isinstance(modes, str) else " + ".join(modes)
    if pooling == "mean_sqrt_len_tokens":  # differs from the mean only in the vector's length
        return "mean"
    if pooling not in _POOLINGS:
        raise ValueError(f"its pooling is {pooling}, and not one of {', '.join(_POOLINGS)}")
    return pooling


class TextNetwork:
    """A loaded tokenizer and network. It caches vectors, as cross-validation repeats its texts."""

    def __init__(self, folder: Path) -> None:
        found = [folder / name for name in _NETWORKS if (folder / name).is_file()]
        if not found or not (folder / _TOKENIZER).is_file():
            raise ValueError(f"it needs {_TOKENIZER}, and {' or '.join(_NETWORKS)}")
        self._tokenizer, self._pad_id = _load_tokenizer(folder / _TOKENIZER)
        self._session = _start_session(found[0])
        self._cache: dict[str, dict[str, Array]] = {}
        self._lock = threading.Lock()
        output, _ = self._run(["a"])
        self.poolings = (BUILT_IN_POOLING,) if output.ndim == 2 else tuple(_POOLINGS)

    def embed(self, texts: Sequence[str], pooling: str) -> Array:
        """One row of length 1 for each text. `pooling` is one of `self.poolings`."""
        with self._lock:
            cache = self._cache.setdefault(pooling, {})
            # A batch of texts with similar lengths needs little padding.
            new = sorted(set(texts) - cache.keys(), key=lambda text: (len(text), text))
            batches = blocks(len(new), _BATCH_SIZE)
            for batch in track(batches, "Encoding text" if len(new) > 1 else None):
                cache.update(zip(new[batch], self._pooled(new[batch], pooling), strict=True))
            vectors = np.array([cache[text] for text in texts], float)
            if len(cache) > _MAX_CACHED_TEXTS:
                cache.clear()
        return np.asarray(unit_rows(vectors))

    def _pooled(self, texts: list[str], pooling: str) -> Array:
        """A text that has no tokens gets a vector of zeros."""
        output, mask = self._run(texts)
        vectors = output if pooling == BUILT_IN_POOLING else _POOLINGS[pooling](output, mask)
        return np.where(mask.any(axis=1, keepdims=True), vectors, 0)

    def _run(self, texts: list[str]) -> tuple[Array, Array]:
        """The network's first output, and the mask of the tokens that are not padding."""
        encodings = self._tokenizer.encode_batch(texts)
        lengths = np.array([len(encoding) for encoding in encodings])
        positions = np.tile(np.arange(max(lengths.max(), 1)), (len(texts), 1))
        mask = positions < lengths[:, None]
        ids, type_ids = np.full(mask.shape, self._pad_id), np.zeros(mask.shape, int)
        ids[mask] = [token for encoding in encodings for token in encoding.ids]
        type_ids[mask] = [token for encoding in encodings for token in encoding.type_ids]
        inputs: dict[str, Array] = {
            "input_ids": ids,
            "attention_mask": mask,
            "token_type_ids": type_ids,
            "position_ids": positions,
        }
        names = [each.name for each in self._session.get_inputs()]
        if unknown := [name for name in names if name not in inputs]:
            raise ValueError(f"its network needs the input {unknown[0]}, which nearkin cannot give")
        outputs = self._session.run(None, {name: inputs[name].astype(np.int64) for name in names})
        return outputs[0], mask


@lru_cache(maxsize=2)
def load_network(folder: Path) -> TextNetwork:
    return TextNetwork(folder)


def _load_tokenizer(path: Path) -> tuple[Any, int]:
    """A tokenizer that truncates and does not pad, and the id of its padding token."""
    from tokenizers import Tokenizer

    # tokenizers 0.x and 1.x have different methods for these settings, but read the same JSON.
    settings = _read_json(path)
    pad_id = (settings.get("padding") or {}).get("pad_id", 0)
    settings["padding"] = None
    settings["truncation"] = {
        "max_length": _MAX_TOKENS,
        "strategy": "LongestFirst",
        "direction": "Right",
        "stride": 0,
    }
    tokenizer: Any = Tokenizer.from_str(json.dumps(settings))
    # In 1.x only a compiled tokenizer can encode, and 0.x has no such step.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer, pad_id


def _start_session(path: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # must be set before ONNX Runtime starts
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows event tracing, which ignores the variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
