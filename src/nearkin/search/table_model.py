"""A model that knows its training rows by name."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from nearkin.numerics.arrays import Array
from nearkin.numerics.neighbors.approximate import Searcher
from nearkin.search.index import KinIndex
from nearkin.search.space import KinSpace
from nearkin.search.store.collection import Collection, Segment
from nearkin.search.store.kept import KeptValues
from nearkin.tables.frames import beside


@dataclass(frozen=True)
class TrainingRows:
    """The id columns, the vectors unless a predictor has those, and perhaps the values."""

    ids: Any
    vectors: Array | None = None
    values: KeptValues | None = None


class TableModel(Pipeline):  # type: ignore[misc]
    """The Pipeline that `fit_file` and `nearkin fit` make, which keeps its training rows."""

    rows_: TrainingRows

    def kin_index(self, exact: bool | str = "auto") -> KinIndex:
        """A `KinIndex` of the training rows, by their id column or their row in the file."""
        if not hasattr(self, "rows_"):
            raise ValueError("This model no longer has its file's rows. Use KinIndex(model).fit.")
        names = telling_column(self.rows_.ids)
        return training_index(self, exact, None if names is None else pd.Index(names))

    @available_if(lambda self: hasattr(self[-1], "predict_interval"))  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """As in `MetricRegressor`."""
        return np.asarray(self[-1].predict_interval(self[0].transform(X), coverage))

    @available_if(lambda self: hasattr(self[-1], "novelty"))  # type: ignore[untyped-decorator]
    def novelty(self, X: Any) -> Array:
        """As in `MetricClassifier` and `MetricRegressor`."""
        return np.asarray(self[-1].novelty(self[0].transform(X)))

    @available_if(lambda self: hasattr(self[-1], "familiarity"))  # type: ignore[untyped-decorator]
    def familiarity(self, X: Any) -> Any:
        """As in `MetricClassifier` and `MetricRegressor`."""
        return self[-1].familiarity(self[0].transform(X))

    def fit(self, X: Any, y: Any = None, **parameters: Any) -> Self:
        """As in any Pipeline. The rows of the file are forgotten."""
        super().fit(X, y, **parameters)
        with suppress(AttributeError):
            del self.rows_
        return self

    def fit_transform(self, X: Any, y: Any = None, **parameters: Any) -> Any:
        return self.fit(X, y, **parameters).transform(X)


def telling_column(ids: Any) -> Any:
    """The first id column in which each row has a name of its own, if there is one."""
    is_telling = (c for _, c in ids.items() if c.is_unique and not (c.isna() | (c == "")).any())
    return next(is_telling, None)


def telling_ids(ids: Any) -> Any:
    """A file's id columns, and each row's number if they do not tell the rows apart."""
    is_telling = telling_column(ids) is not None
    return ids if is_telling else beside(ids, ids.index.to_frame(name="row"))


def training_vectors(model: Any) -> Array | None:
    """Those of a predictor's or a `TableModel`'s training rows."""
    places = KinSpace.of(model).places
    return getattr(model, "rows_", TrainingRows(None)).vectors if places is None else places.rows


def training_index(model: Any, exact: bool | str, ids: Any = None) -> KinIndex:
    """An index of the `training_vectors`, by default by their positions."""
    index, vectors = KinIndex(model, exact=exact), training_vectors(model)
    assert vectors is not None
    index.id_column_ = None if ids is None or ids.name == "row" else ids.name
    index._adopt(KinSpace.of(model), None)
    ids = pd.RangeIndex(len(vectors)) if ids is None else ids.rename(None)
    values = getattr(model, "rows_", TrainingRows(None)).values
    index.collection_ = Collection().with_rows(Segment(ids, Searcher(vectors), values), exact)
    return index
