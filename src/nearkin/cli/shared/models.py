"""Models as the commands make and load them, and the ids that go with their output."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.cli.shared.options import Roles
from nearkin.persistence.model_file import load
from nearkin.runtime.messages import InputError
from nearkin.search.space import own_encoder
from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.encode.notes import DriftCounter
from nearkin.tables.names import find_columns
from nearkin.tables.parse.numbers import NumberReader


class SavedModel:
    """A model file from a command or from Python, split into its preparation and its last step."""

    def __init__(self, path: Path, text_model: str | None = None) -> None:
        try:
            self.path, self.whole = path, load(path, text_model=text_model)
        except InputError:  # about the text model, and not the file
            raise
        except ValueError as error:
            is_table = path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet")
            raise ValueError(f"{error}{' Name the model first.' * is_table}") from None
        steps = [step for _, step in getattr(self.whole, "steps", [(None, self.whole)])]
        *self._preparation, self.last = steps
        first = getattr(getattr(self.whole, "space_", None), "encoder", steps[0])
        self._has_own_encoder = own_encoder(first) is not None
        self.encoder = first if isinstance(first, TableEncoder) else own_encoder(first)

    def require(self, is_able: bool, job: str) -> None:
        if not is_able:
            raise ValueError(f"{self.path} holds a {type(self.last).__name__}, which cannot {job}.")

    def rows(self, frame: Any, ids: Any, drift: DriftCounter) -> Any:
        """The parsed table. Without an encoder, all columns but the `ids` must be numbers."""
        if self.encoder is not None:
            drift.add(parsed := self.encoder.parse(frame))
            return parsed
        frame = frame.drop(columns=ids.columns)
        names = getattr(self.whole, "feature_names_in_", None)
        found = frame.columns if names is None else find_columns(names, frame.columns)
        numbers = NumberReader(frame).strictly(found)
        X = np.column_stack([numbers[name] for name in found])
        return X if names is None else pd.DataFrame(X, columns=names)

    def features(self, rows: Any) -> Any:
        """What the last step takes, from those `rows`."""
        X, steps = rows, self._preparation
        if self.encoder is not None and not self._has_own_encoder:
            X, steps = rows.features(), steps[1:]
            names = getattr([*steps, self.last][0], "feature_names_in_", None)
            X = X if names is None else pd.DataFrame(X, columns=names)
        for step in steps:
            X = step.transform(X)
        return X


def encoder_for(roles: Roles) -> TableEncoder:
    asked: dict[str, Any] = {name: columns or () for name, columns in vars(roles).items()}
    asked["text_model"] = roles.text_model
    return TableEncoder(**asked)
