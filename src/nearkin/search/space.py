"""The way from users' rows to the vectors among which kin are near."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.metric.learners.base import MetricLearner
from nearkin.metric.predictors.base import KinPredictor
from nearkin.metric.predictors.places import Places
from nearkin.metric.predictors.spaces import embed
from nearkin.numerics.arrays import Array, Rows, dense, same_format
from nearkin.numerics.scaling import Scaler
from nearkin.search.shares import shares_along_paths, shares_of_squares
from nearkin.search.store.kept import KeptValues, readable
from nearkin.tables.encode.categories import CategoryEncoder, truths_in
from nearkin.tables.encode.column import BOOLEAN, DATE, NUMBER, VECTOR, Column
from nearkin.tables.encode.encoder import TableEncoder, used_columns

_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True)
class KinSpace:
    """A table's `encoder`, and then either fitted `steps` or the plain distance's `scaler`.

    `places` are where a predictor keeps its training rows.
    """

    encoder: TableEncoder | None = None
    steps: tuple[Any, ...] = ()
    scaler: Scaler | None = None
    places: Places | None = None

    @classmethod
    def of(cls, model: Any) -> "KinSpace":
        """Of a fitted transformer or predictor, or a Pipeline of them."""
        steps, encoder, places = steps_of(model), None, None
        if isinstance(steps[0], TableEncoder):
            encoder = steps.pop(0)
        if steps and isinstance(steps[-1], KinPredictor):
            steps[-1], places = steps[-1].metric_, steps[-1].places_
        if steps and encoder is None:
            encoder = own_encoder(steps[0])
        return cls(encoder, tuple(steps), None, places)

    @property
    def is_identity(self) -> bool:
        return self.encoder is None and not self.steps

    def vectors(self, features: Rows) -> Rows:
        Z = self._mapped(features)
        return Z if self.places is None else self.places.of_queries(Z)

    def shares(self, first: KeptValues, second: KeptValues) -> Array:
        """(m, columns): what each column adds to the squared distance within each of m pairs."""
        (A, starts), (B, _) = self._features(first), self._features(second)
        if not self.steps:
            return shares_of_squares(dense(self._mapped(A) - self._mapped(B)).astype(float), starts)
        return shares_along_paths(
            lambda X: self._mapped(same_format(X, A)), dense(A), dense(B), starts
        )

    def cells(self, values: KeptValues) -> Sequence[Array]:
        """Each column's values, to be read by people."""
        if self.encoder is None:
            return list(dense(values.numbers).T)
        return list(map(readable, self.columns, values.as_table(self.columns).values))

    def typed_cells(self, values: KeptValues, column: int) -> Any:
        """One column's values as a Series of numbers, times or text, for filters."""
        if self.encoder is None:
            return pd.Series(dense(values.numbers[:, [column]]).ravel())
        cells, role = values.as_table(self.columns).values[column], self.columns[column].role
        if role == VECTOR:
            raise ValueError(f"Column {self.columns[column].name!r} holds vectors.")
        if role == DATE:
            return pd.Series((cells * _MILLISECONDS_A_DAY).round().astype("datetime64[ms]"))
        if role == BOOLEAN:
            return pd.Series(pd.array(truths_in(cells.texts), "boolean").take(cells.codes))
        if role == NUMBER:
            return pd.Series(cells)
        return pd.Series(pd.array(cells.texts, "string[pyarrow]").take(cells.codes))

    def forgetting(self, removed: KeptValues, is_held: Callable[[int, str], bool]) -> "KinSpace":
        """The same space, whose encoder no longer names the categories of only the `removed` rows.

        `is_held` says whether a remaining row has a text in a column of labels.
        """
        if self.encoder is None:
            return self
        labels = [column for column in self.columns if column.role not in (NUMBER, DATE, VECTOR)]
        changed = {}
        for number, (column, texts) in enumerate(zip(labels, removed.texts, strict=True)):
            if isinstance(categories := column.encoder, CategoryEncoder):
                named = set(texts).intersection(categories.categories)
                changed[column.name] = categories.forgetting(
                    {t for t in named if not is_held(number, t)}
                )
        encoder = copy(self.encoder)
        encoder.columns_ = [  # a note may quote a cell
            replace(column, note="", encoder=changed.get(column.name, column.encoder))
            for column in encoder.columns_
        ]
        return replace(self, encoder=encoder)

    @cached_property
    def columns(self) -> list[Column]:
        return used_columns(getattr(self.encoder, "columns_", ()))

    def _features(self, values: KeptValues) -> tuple[Rows, Array]:
        """With the first of each column's."""
        if self.encoder is None:
            return values.numbers, np.arange(values.numbers.shape[1])
        table = values.as_table(self.columns)
        return table.features(), np.array([span.start for span in table.spans])

    def _mapped(self, X: Rows) -> Rows:
        for step in self.steps:
            if isinstance(step, MetricLearner):  # whose checks would take longer than a search
                X = step.map_(X, "Mapping rows")
                continue
            names = getattr(step, "feature_names_in_", None)
            X = embed(step, X if names is None else pd.DataFrame(dense(X), columns=names))
        X = X if self.scaler is None else self.scaler(X)
        if sparse.issparse(X):
            return X
        return np.ascontiguousarray(X, np.float32 if X.dtype == np.float32 else float)


def own_encoder(model: Any) -> TableEncoder | None:
    """That of a `KGMML` or a predictor which was fitted on a table with more than numbers."""
    return getattr(getattr(model, "metric_", model), "table_encoder", None)


def steps_of(model: Any) -> list[Any]:
    """The estimators of a Pipeline, or the model alone."""
    if not hasattr(model, "steps"):
        return [model]
    return [
        each
        for _, step in model.steps
        if step not in (None, "passthrough")
        for each in steps_of(step)
    ]
