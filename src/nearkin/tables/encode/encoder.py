"""A messy table in, a matrix of numbers out."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_array, check_is_fitted

from nearkin.numerics.arrays import Array
from nearkin.runtime.memory import require_memory
from nearkin.runtime.messages import InputError, Parameter
from nearkin.runtime.threads import thread_map
from nearkin.tables.cells import NumberReader
from nearkin.tables.encode.columns import (
    ASKED,
    CATEGORY,
    ID,
    LEFT_OUT,
    NUMBER,
    Column,
    as_categories,
    category_column,
    examine,
)
from nearkin.tables.limits import MOST_COLUMNS, require_within
from nearkin.tables.names import column_names, find_columns
from nearkin.validation import check_option


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a DataFrame of numbers, text and gaps into numeric features.

    Numbers may be written as text, and missing ones get the training rows' median. Other text
    becomes one 0/1 feature for each category. Ids, row numbers, dates and free text are left
    out. A column of numbers with a stray word is an error, and never a category.

    `transform` finds columns by name, in any order and case. It ignores extra columns, and an
    unseen category sets none of its column's features.

    Parameters
    ----------
    ids, drop : column names
        Kept out of the features. The commands copy ids to their output.
    keep : column names
        Used as features even if they look like ids, dates or free text.
    categories : column names
        Categories, even if they hold numbers.
    decimal : "." or ",", optional
        The decimal mark, for tables in which "1,250" could be read both ways.

    Attributes
    ----------
    columns_ : list
        For each column its `name`, its `role` ("number", "category", "id" or "left out") and a
        `note` on what was done.
    decimal_ : str or None
        The decimal mark, if it was given or had to be told from other columns.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> table = pd.DataFrame({"id": [7, 8, 9], "size": ["1,5", "", "2,5"], "colour": list("rgr")})
    >>> TableEncoder().set_output(transform="pandas").fit_transform(table)
       size  colour=g  colour=r
    0   1.5       0.0       1.0
    1   2.0       1.0       0.0
    2   2.5       0.0       1.0
    """

    def __init__(
        self,
        ids: Sequence[str] = (),
        drop: Sequence[str] = (),
        keep: Sequence[str] = (),
        categories: Sequence[str] = (),
        decimal: str | None = None,
    ) -> None:
        self.ids = ids
        self.drop = drop
        self.keep = keep
        self.categories = categories
        self.decimal = decimal

    def fit(self, X: Any, y: Any = None) -> Self:
        """Decide what each column is. `y` is ignored."""
        self._fit(as_frame(X))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and then `transform`, reading each number once."""
        frame = as_frame(X)
        return self._encode(frame, self._fit(frame))

    def _fit(self, frame: Any) -> NumberReader:
        check_option("decimal", self.decimal, None, ".", ",")
        require_within(frame.shape[1], MOST_COLUMNS, "columns")
        asked: dict[str, str] = {}
        for option in ("ids", "drop", "keep", "categories"):
            names = getattr(self, option)
            for name in find_columns([names] if isinstance(names, str) else names, frame.columns):
                if asked.setdefault(name, option) != option:
                    raise InputError(
                        f"Column {name!r} is in both ",
                        Parameter(asked[name]),
                        " and ",
                        Parameter(option),
                        ".",
                    )

        reader = NumberReader(frame, self.decimal)
        columns = _each(lambda n: _decide(n, frame[n], reader, asked.get(n)), frame.columns, frame)
        width = sum(len(column.feature_names) for column in columns)
        require_within(width, MOST_COLUMNS, "features once categories become columns")
        if not width:
            reasons = "; ".join(f"{c.name!r}: {c.role}, {c.note}" for c in columns[:8])
            raise InputError(
                f"No column is left to learn from ({reasons}). Name one with ",
                Parameter("keep"),
                ".",
            )
        self.columns_, self.decimal_, self.n_features_in_ = columns, reader.mark, frame.shape[1]
        self.feature_names_in_ = np.array(frame.columns, object)
        return reader

    def transform(self, X: Any) -> Any:
        """The (n, n_features) matrix of a table with the same columns."""
        check_is_fitted(self)
        frame = as_frame(X)
        if not hasattr(X, "columns") and frame.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {frame.shape[1]} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input."
            )
        if not hasattr(X, "columns"):
            frame.columns = self.feature_names_in_
        return self._encode(frame, NumberReader(frame, self.decimal, self.decimal_))

    def _used_in(self, frame: Any) -> tuple[list[Column], list[str]]:
        """The columns that give features, and what the frame calls each."""
        used = [column for column in self.columns_ if column.feature_names]
        return used, find_columns([column.name for column in used], frame.columns)

    def _encode(self, frame: Any, reader: NumberReader) -> Array:
        used, names = self._used_in(frame)
        starts = np.cumsum([0, *(len(column.feature_names) for column in used)])
        job = f"A table of {len(frame):,} x {starts[-1]:,} features"
        require_memory(len(frame) * starts[-1], job, "Drop columns with many categories.")

        out = np.zeros((len(frame), starts[-1]), order="F")

        def fill(index: int) -> None:
            column, name, start = used[index], names[index], starts[index]
            if column.role == NUMBER:
                out[:, start] = reader.strictly(name, column.unit)
                out[np.isnan(out[:, start]), start] = column.fill
            else:
                codes, texts = as_categories(frame[name])
                indices = column.indices_of(texts)[codes]
                out[np.flatnonzero(indices >= 0), start + indices[indices >= 0]] = 1

        _each(fill, range(len(used)), frame)
        return out

    def parse_numbers(self, X: Any) -> Any:
        """The columns in use, with the numbers among them as floats. Nothing is filled in."""
        frame = as_frame(X)
        reader = NumberReader(frame, self.decimal, self.decimal_)
        parsed = {
            name: reader.strictly(name, column.unit) if column.role == NUMBER else frame[name]
            for column, name in zip(*self._used_in(frame), strict=True)
        }
        return pd.DataFrame(parsed, index=frame.index)

    def with_fixed_roles(self) -> "TableEncoder":
        """An unfitted encoder for the output of `parse_numbers`, which keeps these roles."""
        return TableEncoder(
            keep=[column.name for column in self.columns_ if column.role == NUMBER],
            categories=[column.name for column in self.columns_ if column.role == CATEGORY],
        )

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A number keeps its column's name, and a category is "column=value"."""
        check_is_fitted(self)
        return np.array([name for c in self.columns_ for name in c.feature_names], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _each(function: Callable[[Any], Any], columns: Iterable[Any], frame: Any) -> list[Any]:
    """Threads pay only on long columns."""
    return thread_map(function, columns) if len(frame) > 20_000 else list(map(function, columns))


def as_frame(X: Any) -> Any:
    if not isinstance(X, pd.DataFrame):
        names = getattr(X, "columns", None)
        X = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False), columns=names)
    if not len(X):
        raise ValueError("The table has no rows.")
    return X.set_axis(column_names(X.columns), axis=1)


def _decide(name: str, column: Any, reader: NumberReader, option: str | None) -> Column:
    if option in ("ids", "drop"):
        return Column(name, ID if option == "ids" else LEFT_OUT, "as asked", exclusion=ASKED)
    if option == "categories" or isinstance(column.dtype, pd.CategoricalDtype):
        return category_column(name, column.value_counts(dropna=False))
    return examine(name, column, reader, keep=option == "keep")


def table_model(encoder: TableEncoder, estimator: Any) -> Any:
    """A Pipeline, so that `nearkin.load` gives a model that takes the same tables."""
    return Pipeline([("table", encoder), ("model", estimator)])
