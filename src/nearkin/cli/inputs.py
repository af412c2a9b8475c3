"""From the user's file and options to rows, labels and ids, with a note on each decision."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.cli.console import note
from nearkin.cli.options import Roles, Source
from nearkin.io.cells import as_labels, count_kinds
from nearkin.io.columns import AS_ASKED, NUMBER, look_alikes
from nearkin.io.encoder import TableEncoder
from nearkin.io.header import find_columns, listed
from nearkin.io.limits import MOST_CLASSES, require_within
from nearkin.io.tables import ReadOptions, join_blocks, read_blocks, seekable
from nearkin.numerics.arrays import Array

_MOST_NOTES = 25


@dataclass(frozen=True)
class Table:
    """An open table, which can be read more than once."""

    path: Path
    options: ReadOptions

    def blocks(self) -> Iterator[Any]:
        return read_blocks(self.path, self.options)

    def whole(self, is_data: Callable[[Any], bool] | None = None) -> Any:
        """All rows. There is no header if `is_data` says so of the first row's cells."""
        bare = replace(self.options, header_row=0)
        if is_data is not None and self.options.header_row is None:
            try:
                first = next(read_blocks(self.path, bare)).iloc[0]
            except ValueError:  # as under a title, which has fewer cells than the rows
                first = None
            if first is not None and is_data(first):
                return join_blocks(read_blocks(self.path, bare))
        return join_blocks(self.blocks())


@contextmanager
def opened(source: Source) -> Iterator[Table]:
    delimiter = "\t" if source.delimiter in ("tab", "\\t") else source.delimiter
    options = ReadOptions(
        source.encoding, delimiter, source.decimal, source.header_row, source.sheet
    )
    with seekable(source.file) as path:
        yield Table(path, options)


def read_whole(source: Source) -> Any:
    with opened(source) as table:
        return table.whole()


def split_target(frame: Any, target: str) -> tuple[Any, Any]:
    """The other columns, and the target's labels as a categorical. Both skip unlabelled rows."""
    (name,) = find_columns([target], frame.columns)
    codes, texts = as_labels(frame[name])
    labels = pd.Series(pd.Categorical.from_codes(codes, texts), frame.index, name=name)
    frame = frame.drop(columns=name)
    if texts[0] == "":
        return frame[codes > 0], labels[codes > 0].cat.remove_categories("")
    return frame, labels


def note_unlabelled(rows: list[int], target: str) -> None:
    if rows:
        note(f"Skipped, for having no {target!r}: row{'s' * (len(rows) > 1)} {listed(rows, 5)}.")


def check_classes(labels: Any) -> Array:
    """The labels as an array of text, if they are classes from which a distance can be learned."""
    classes, name = labels.cat.categories, labels.name
    require_within(len(classes), MOST_CLASSES, f"classes in column {name!r}")
    if len(classes) < 2:
        raise ValueError(f"Column {name!r} has one class only, or none. Two are needed.")
    is_numbers = count_kinds(classes.to_series())[1] == 0
    has_fractions = is_numbers and classes.str.contains(r"[.,]\d*[1-9]").any()
    if len(classes) == len(labels) or (
        is_numbers and len(classes) > max(20, len(labels) * (0.02 if has_fractions else 0.5))
    ):
        raise ValueError(
            f"Column {name!r} has {len(classes):,} different values in {len(labels):,} rows. "
            "The target must hold classes, not ids or continuous amounts."
        )
    if alike := look_alikes(classes):
        warnings.warn(f"{alike[0]!r} and {alike[1]!r} count as different classes.", stacklevel=2)
    return np.asarray(labels, dtype=object)


def fit_encoder(frame: Any, roles: Roles) -> TableEncoder:
    """Decide what each column is, and say so."""
    asked: dict[str, Any] = {name: columns or () for name, columns in vars(roles).items()}
    encoder = TableEncoder(**asked).fit(frame)
    plain = [c.name for c in encoder.columns_ if c.role == NUMBER and not c.note]
    if plain:
        note(f"Numbers: {listed(plain)}.")
    others = sorted((c for c in encoder.columns_ if c.note), key=lambda c: bool(c.feature_names))
    for place, column in enumerate(others):
        if place >= _MOST_NOTES and column.feature_names:
            note(f"{len(others) - place:,} more columns are categories or have gaps.")
            break
        unused = "" if column.feature_names else " Not a feature."
        note(f"{column.name!r}: {column.role} ({column.note}).{unused}")
    if any(not c.feature_names and c.note not in (AS_ASKED, "empty") for c in others):
        note("--keep makes a column a feature, and --drop leaves one out.")
    return encoder
