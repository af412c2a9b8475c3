"""A table with its target, ready to be split into folds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.evaluation.folds import copies_in, with_copies
from nearkin.metric.supervision.sampling import sample_classes
from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import logger
from nearkin.tables.encode.encoder import TableEncoder, unfitted
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.encode.subjects import Subjects, subjects_of
from nearkin.tables.read.source import TableFile, given_table
from nearkin.tables.target import (
    find_task,
    labelled_rows,
    strata_of,
    tame_rows,
)

_MOST_FEATURES = 50_000_000


@dataclass(frozen=True)
class LabelledTable:
    """Rows that have a target, that as `split_target` gives it, a fitted encoder and its parse."""

    frame: Any
    labels: Any
    encoder: TableEncoder
    parsed: ParsedTable
    task: str

    @property
    def y(self) -> Array:
        return np.asarray(self.labels)

    @cached_property
    def subjects(self) -> Array:
        """A number for each row. Rows that share it must not be on both sides of a test."""
        return with_copies(self._subjects.all, self._copies, len(self.frame))

    @cached_property
    def id_groups(self) -> Array:
        """`subjects`, less those that are only guessed from the `subject_features`."""
        return with_copies(self._subjects.ids, self._copies, len(self.frame))

    @cached_property
    def fitting_groups(self) -> Array:
        """The `groups` with which `nearkin fit` would learn from these rows."""
        return with_copies(self._subjects.for_fitting, self._copies, len(self.frame))

    @property
    def subject_features(self) -> tuple[str, ...]:
        return self._subjects.features

    @cached_property
    def _subjects(self) -> Subjects:
        return subjects_of(self.frame, self.encoder.columns_)

    @cached_property
    def _copies(self) -> Array | None:
        return copies_in(self.parsed.features())

    def encoded_from(self, train: Array) -> ParsedTable:
        """All rows, with encoders fitted on these alone. The roles stay as they are."""
        fitted = self.parsed.take(train).fitted(
            self.encoder.text_source, self.encoder.max_categories, self.encoder.rare_tokens
        )
        return replace(self.parsed, columns=fitted.columns)

    def sampled(self, size: int) -> "LabelledTable":
        rows = sample_classes(strata_of(self.y), size, np.random.default_rng(0))
        frame, labels = self.frame.iloc[rows], self.labels.iloc[rows]
        return LabelledTable(frame, labels, self.encoder, self.parsed.take(rows), self.task)


def labelled_table(
    table: Any, target: str, task: str | None = None, encoder: Any = None, **options: Any
) -> LabelledTable:
    """From the arguments of `evaluate`."""
    table = given_table(table, _sample_of, **options)
    task = find_task(table, str(target), task)
    frame, labels = tame_rows(*labelled_rows(table, str(target), task))
    encoder = unfitted(encoder)
    data = LabelledTable(frame, labels, encoder, encoder.fit_parse(frame, labels), task)
    if len(frame) > (room := _MOST_FEATURES // data.parsed.spans[-1].stop):
        logger.info(f"The table has many features, so {room:,} random rows are used.")
        return data.sampled(room)
    return data


def _sample_of(file: TableFile) -> Any:
    table, is_whole = file.sample()
    if not is_whole:
        logger.info(f"The table is large, so {len(table):,} random rows are used.")
    return table
