"""Writing a file so that a failure leaves the old one whole, and names the user's own path."""

import io
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

FilePath = str | os.PathLike[str]


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Let an OSError in the body name `path`, in place of a draft or of nothing."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


class _NamedFile(io.FileIO):
    """A failed write has no file name of its own."""

    def __init__(self, file: FilePath | int, mode: str, known_as: FilePath, **options: Any) -> None:
        self._known_as = known_as
        with naming(known_as):
            super().__init__(file, mode, **options)

    def write(self, data: Any, /) -> int:
        with naming(self._known_as):
            return super().write(data)


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` only once the body has finished.

    If it then cannot, as while another program holds `path` open, it is kept under another name.
    """
    if is_stream(Path(path)):
        with io.BufferedWriter(_NamedFile(path, "w", path)) as stream:
            yield stream
        return
    target = Path(path).resolve()
    with _draft_for(target, path) as (draft, file):
        with naming(path):
            if target.exists():
                shutil.copymode(target, draft)
        yield file
        with naming(path):
            file.flush()
            os.fsync(file.fileno())
            file.close()
            _put_in_place(draft, target)


def require_writable(path: Path) -> None:
    """Raise now the error that `replacing` is likely to raise after the work."""
    if is_stream(path):
        return
    if path.exists():
        path.open("ab").close()
    with _draft_for(path.resolve(), path):
        pass


def is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, which cannot be replaced."""
    return path.exists() and not path.is_file()


@contextmanager
def scratch_file() -> Iterator[BinaryIO]:
    """A temporary file that leaves nothing behind. An error in writing names its folder."""
    with tempfile.TemporaryFile(buffering=0) as file:
        named = _NamedFile(file.fileno(), "r+", tempfile.gettempdir(), closefd=False)
        with io.BufferedRandom(named) as buffered:
            yield buffered


@contextmanager
def _draft_for(target: Path, known_as: FilePath) -> Iterator[tuple[Path, BinaryIO]]:
    draft = target.with_name(f".nearkin-{secrets.token_hex(8)}.part")
    try:
        with io.BufferedWriter(_NamedFile(draft, "x", known_as)) as file:
            yield draft, file
    finally:
        with suppress(OSError):
            draft.unlink()


def _put_in_place(draft: Path, target: Path) -> None:
    try:
        draft.replace(target)
    except OSError as error:
        spare = draft.rename(target.with_stem(f"{target.stem}-{secrets.token_hex(3)}"))
        raise OSError(error.errno, f"{error.strerror}. The results are in {spare}") from None
