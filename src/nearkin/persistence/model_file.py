"""Saving and loading estimators. docs/model-files.md describes the format."""

import os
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
from nearkin.persistence.migrations.stored import Fields, each_object
from nearkin.runtime.files import FilePath
from nearkin.runtime.messages import Parameter, warn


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


def load(path: FilePath, *, text_model: FilePath | None = None) -> Any:
    """Read what `save` or a command wrote, in this or any earlier release.

    No code from the file is run. A damaged, foreign or newer file raises ValueError.

    Parameters
    ----------
    path : str or path
        The model file.
    text_model : str or path, optional
        For a model that was fitted with a pretrained sentence encoder, the encoder's new location:
        a folder, or a name on the Hugging Face Hub. If its weights differ from those of the fit,
        the model raises ValueError when it first encodes text.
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
        if text_model is not None:
            model = _with_text_model(model, os.fspath(text_model), path)
        with _blaming(path):
            estimator = decode(model, read)
            if not isinstance(estimator, BaseEstimator):
                raise ValueError("It holds no estimator.")
    return estimator


def is_model_file(path: Path) -> bool:
    """Whether it starts as one, so that a command can tell it from a table."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return open_archive(file, path) is not None


def _with_text_model(model: Any, text_model: str, path: FilePath) -> Any:
    """The stored model, in which each mention of a text model has the new location."""
    from nearkin.tables.encode.sentences import text_model_location

    encoders: list[Fields] = []
    estimators: list[Fields] = []

    def collect(stored: Fields) -> Fields:
        if stored["type"] == "sentence_encoder":
            encoders.append(stored["parameters"])
        elif stored["parameters"].get("text_model") is not None:
            estimators.append(stored["parameters"])
        return stored

    with _blaming(path):
        model = each_object(model, collect)
    for parameters in encoders:
        parameters.update(text_model_location(text_model))
    for parameters in estimators:  # so that another fit finds it too
        parameters["text_model"] = text_model
    if not encoders and not estimators:
        warn(Parameter("text_model"), f" is not used, as {path} has no text model.")
    return model


@contextmanager
def _blaming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise ValueError(f"{path} is damaged, or not a nearkin model file: {error!r}") from None
