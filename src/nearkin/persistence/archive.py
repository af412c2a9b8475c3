"""The ZIP archive of a manifest and its arrays."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.runtime.files import FilePath, replacing
from nearkin.runtime.memory import require_memory

_MANIFEST = "manifest.json"
_BEFORE_FIRST_NAME = 30  # bytes in the header of a ZIP member
_CHUNK = 2**18  # bytes read at a time, and far more than the header of a .npy file takes

DAMAGE = (
    zipfile.BadZipFile, EOFError, OSError, ValueError, LookupError, TypeError, AttributeError,
    RuntimeError, ArithmeticError, SyntaxError, TokenError, zlib.error,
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
    """Each call gives a new array, which the caller may change.

    The whole member is read first, so that its checksum is verified before its .npy header is
    trusted. The array is then a view of those bytes, and needs no second copy.
    """
    content = _read_member(archive, f"{name}.npy")
    header = io.BytesIO(content[:_CHUNK].tobytes())
    if np.lib.format.read_magic(header) != (1, 0):  # later versions are for structured dtypes
        raise ValueError(f"{name}.npy has an unknown version.")
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(header)
    values = np.frombuffer(content[header.tell() :].data, dtype)  # refuses Python objects
    return values.reshape(shape, order="F" if is_fortran else "C")


def _read_member(archive: zipfile.ZipFile, name: str) -> Array:
    """A member's bytes. zipfile verifies the CRC-32 when it reaches the last one."""
    _require_room(archive, [name])
    content = np.empty(archive.getinfo(name).file_size, np.uint8)
    with archive.open(name) as member:
        for start in range(0, len(content), _CHUNK):
            chunk = content[start : start + _CHUNK].data
            chunk[:] = member.read(len(chunk))  # raises ValueError if there are too few bytes
    return content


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
    size = 0
    for info in map(archive.getinfo, members):
        # A damaged size must not be reported as a lack of memory.
        if info.compress_type == zipfile.ZIP_STORED and info.file_size != info.compress_size:
            raise ValueError(f"{info.filename} has a wrong size.")
        size += info.file_size
    require_memory(size / 8, "Loading this model", "Use a larger machine.")
