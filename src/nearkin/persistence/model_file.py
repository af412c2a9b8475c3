"""Saving and loading estimators. docs/model-files.md describes the format."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from nearkin import __version__
from nearkin.persistence.archive import (
    DAMAGE,
    open_archive,
    read_array,
    read_manifest,
    require_room_for,
    write_archive,
)
from nearkin.persistence.codec import JsonEncoder, decode
from nearkin.persistence.migrations import FORMAT_VERSION, READABLE_VERSIONS, migrated
from nearkin.runtime.files import FilePath


def save(estimator: Any, path: FilePath) -> None:
    """Write an estimator, or a Pipeline of them, to one file of plain arrays and JSON.

    The file may hold training rows, so share it only where you would share the data. If writing
    fails or is interrupted, a file that was at `path` stays as it was.
    """
    if not isinstance(estimator, BaseEstimator):
        raise ValueError(f"save takes an estimator and then a path; got {estimator!r:.80}.")
    encoder = JsonEncoder()
    header = {"format": "nearkin", "version": FORMAT_VERSION, "written_by": __version__}
    write_archive(path, header | {"model": encoder(estimator)}, encoder.arrays)


def load(path: FilePath) -> Any:
    """Read what `save` or a command wrote, in this or any earlier release.

    No code from the file is run. A cut, foreign or newer file raises ValueError.
    """
    with Path(path).open("rb") as file:
        archive = open_archive(file, path)
        with _blaming(path):
            manifest = {} if archive is None else read_manifest(archive)
            version = manifest["version"] if manifest.get("format") == "nearkin" else None
        if archive is None or type(version) is not int or version < 1:
            raise ValueError(f"{path} is not a nearkin model file.")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{path} has format version {version}, and this nearkin reads up to "
                f"{FORMAT_VERSION}. Upgrade to a newer nearkin."
            )
        if version not in READABLE_VERSIONS:
            raise ValueError(
                f"{path} has format version {version}, which was never released. Open it with "
                "nearkin 0.2 and save it again."
            )
        with _blaming(path):
            read = partial(read_array, archive)
            model = migrated(manifest["model"], version, read)
            require_room_for(archive, model)
            estimator = decode(model, read)
            if not isinstance(estimator, BaseEstimator):
                raise ValueError("It holds no estimator.")
    return estimator


@contextmanager
def _blaming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise ValueError(f"{path} is damaged, or not a nearkin model file: {error!r}") from None
