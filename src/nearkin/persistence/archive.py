"""The ZIP archive of a manifest and its arrays."""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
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


def write_archive(path: FilePath, manifest: dict[str, Any], arrays: Sequence[Array]) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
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


def array_reader(archive: zipfile.ZipFile, model: Any) -> Callable[[int], Array]:
    """Reads an array by its number. Each use in `model` gets a copy, which it may change."""
    _require_room(archive, (f"{number}.npy" for number in _array_numbers(model)))

    def read(number: int) -> Array:
        with archive.open(f"{number}.npy") as member:
            return np.asarray(np.lib.format.read_array(member, allow_pickle=False))

    return read


def _array_numbers(model: Any) -> Iterator[int]:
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
