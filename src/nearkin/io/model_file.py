"""Saving and loading estimators. docs/model-files.md describes the format."""

import json
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from nearkin import __version__
from nearkin.io.codec import Encoder, decode
from nearkin.io.files import FilePath, replacing
from nearkin.numerics.arrays import Array
from nearkin.runtime.memory import require_memory

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_DAMAGE = (
    zipfile.BadZipFile, EOFError, OSError, ValueError, LookupError, TypeError, AttributeError,
    RuntimeError, OverflowError,
)  # fmt: skip


def save(estimator: Any, path: FilePath) -> None:
    """Write an estimator, or a Pipeline of them, to one file of plain arrays and JSON.

    The file may hold training rows, so share it only where you would share the data. If writing
    fails or is interrupted, a file that was at `path` stays as it was.
    """
    if not isinstance(estimator, BaseEstimator):
        raise ValueError(f"save takes an estimator and then a path; got {estimator!r:.80}.")
    encoder = Encoder()
    manifest = {
        "format": "nearkin",
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "model": encoder(estimator),
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
        for number, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: FilePath) -> Any:
    """Read what `save` or a command wrote. No code from the file is run."""
    with Path(path).open("rb") as file:
        start = file.read(30 + len(_MANIFEST))
        try:
            archive = zipfile.ZipFile(file)
            is_ours = _MANIFEST in archive.namelist()
        except _DAMAGE:
            if start.endswith(_MANIFEST.encode()):
                raise ValueError(f"{path} is cut short or damaged.") from None
            is_ours = False
        if not is_ours:
            raise ValueError(f"{path} is not a nearkin model file.")
        try:
            manifest = _read_manifest(archive)
            if manifest["format"] == "nearkin" and manifest["version"] == FORMAT_VERSION:
                return _read_model(archive, manifest["model"])
            is_newer = manifest["format"] == "nearkin" and manifest["version"] > FORMAT_VERSION
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or not a nearkin model file: {error!r}") from None
    if is_newer:
        raise ValueError(
            f"{path} has format version {manifest['version']}, and this nearkin reads up to "
            f"{FORMAT_VERSION}. Upgrade to a newer nearkin."
        )
    raise ValueError(f"{path} is not a nearkin model file.")


def _read_manifest(archive: zipfile.ZipFile) -> Any:
    size = sum(member.file_size for member in archive.infolist())
    require_memory(size / 8, "Loading this model", "Use a larger machine.")
    return json.loads(archive.read(_MANIFEST))


def _read_model(archive: zipfile.ZipFile, model: Any) -> Any:
    @cache
    def array(number: int) -> Array:
        with archive.open(f"{number}.npy") as member:
            return np.asarray(np.lib.format.read_array(member, allow_pickle=False))

    estimator = decode(model, array)
    if not isinstance(estimator, BaseEstimator):
        raise ValueError("It holds no estimator.")
    return estimator
