"""The ZIP archive of a manifest and its arrays."""

import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.runtime.files import FilePath, replacing
from nearkin.runtime.memory import require_memory

_MANIFEST = "manifest.json"
_BEFORE_FIRST_NAME = 30  # bytes in the header of a ZIP member

DAMAGE = (
    zipfile.BadZipFile, EOFError, OSError, ValueError, LookupError, TypeError, AttributeError,
    RuntimeError, OverflowError,
)  # fmt: skip
"""What reading a broken file can raise."""


def write_archive(path: FilePath, manifest: dict[str, Any], arrays: Mapping[str, Array]) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def open_archive(file: BinaryIO, path: FilePath) -> zipfile.ZipFile | None:
    """None if the file is something else than an archive with a manifest."""
    start = file.read(_BEFORE_FIRST_NAME + len(_MANIFEST))
    try:
        archive = zipfile.ZipFile(file)
    except DAMAGE:
        if start.endswith(_MANIFEST.encode()):
            raise ValueError(f"{path} is cut short or damaged.") from None
        return None
    return archive if _MANIFEST in archive.namelist() else None


def read_manifest(archive: zipfile.ZipFile) -> Any:
    _require_room(archive, [_MANIFEST])
    return json.loads(archive.read(_MANIFEST))


def read_array(archive: zipfile.ZipFile, name: Any) -> Array:
    """Each call gives a new array, which the caller may change."""
    _require_room(archive, [f"{name}.npy"])
    with archive.open(f"{name}.npy") as member:
        return np.asarray(np.lib.format.read_array(member, allow_pickle=False))


def require_room_for(archive: zipfile.ZipFile, model: Any) -> None:
    """Refuse a model whose arrays, counted once for each use, cannot fit in memory."""
    _require_room(archive, (f"{name}.npy" for name in _array_names(model)))


def _array_names(model: Any) -> Iterator[Any]:
    waiting = [[model]]
    while waiting:
        for item in waiting.pop():
            if type(item) is list:
                waiting.append(item)
            elif type(item) is dict and len(item) == 1 and "array" in item:
                yield item["array"]
            elif type(item) is dict:
                waiting.append([*item.values()])


def _require_room(archive: zipfile.ZipFile, members: Iterable[str]) -> None:
    size = sum(archive.getinfo(member).file_size for member in members)
    require_memory(size / 8, "Loading this model", "Use a larger machine.")
