"""A messy table in, a matrix of numbers out."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.validation import check_number, check_option
from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import InputError, Parameter, warn
from nearkin.tables.encode.cells import Cells
from nearkin.tables.encode.column import ASKED, CATEGORY, ID, LEFT_OUT, NAMED, TEXT, Column
from nearkin.tables.encode.notes import DriftCounter, tell_roles
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.encode.roles import examine, role_of_type
from nearkin.tables.encode.subjects import find_subjects, subjects_of
from nearkin.tables.frames import as_frame, each_column, from_dicts, is_table
from nearkin.tables.limits import MOST_COLUMNS, require_within
from nearkin.tables.names import find_columns, loose, name_list
from nearkin.tables.parse.dates import DATE_ORDERS

_AS_ASKED = {
    "ids": Column("", ID, "as asked", ASKED, names_subjects=True),
    "drop": Column("", LEFT_OUT, "as asked", ASKED),
    "categories": Column("", CATEGORY),
    "texts": Column("", TEXT),
}


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a pandas, Polars or Arrow table into numeric features.

    Each column is numbers, booleans, categories, dates, free text or vectors. Ids are left out. A
    column that becomes many features gives rows of length 1, and the learners scale it as one.

    `transform` finds columns by name, in any order and case, and ignores extra ones. It warns of
    unknown categories, far-off numbers and gaps where the training rows had none.

    Parameters
    ----------
    ids, drop : column names
        Kept out of the features. The commands copy ids to their output.
    keep : column names
        Used as features even if they look like ids.
    categories : column names
        Categories, whatever they hold.
    decimal : "." or ",", optional
        The decimal mark, for tables in which "1,250" could be read both ways.
    texts : column names
        Free text, however short.
    text_model : str or path, optional
        A sentence encoder for free text, in place of n-grams: a folder or a name on the Hugging
        Face Hub, with `tokenizer.json` and `onnx/model.onnx`. It needs the extra `text`.
    date_order : "dmy" or "mdy", optional
        For columns in which every date could be read both ways, as "01/02/2024" can.
    max_categories : int
        The commonest values of a category that get an indicator column each. Every other value
        gets its own short code in 16 more columns.
    rare_tokens : bool
        Encode free text so that rare tokens such as model numbers count, which suits finding the
        same item. By default it is reduced to its main directions, which suits predicting a topic.

    Attributes
    ----------
    columns_ : list
        For each column its `name`, its `role` ("number", "boolean", "category", "date", "text",
        "vector", "id" or "left out"), a `note` on what was done, and its `feature_names`.
    decimal_ : str or None
        The decimal mark, if it was given or had to be told from other columns.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": [7, 8, 9], "size": ["1,5", "", "2,5"], "tint": list("rgr")})
    >>> TableEncoder().set_output(transform="pandas").fit_transform(table)
       size  size is missing  tint=g  tint=r
    0   1.5              0.0     0.0     1.0
    1   2.0              1.0     1.0     0.0
    2   2.5              0.0     0.0     1.0
    """

    def __init__(
        self,
        ids: Sequence[str] = (),
        drop: Sequence[str] = (),
        keep: Sequence[str] = (),
        categories: Sequence[str] = (),
        decimal: str | None = None,
        *,
        texts: Sequence[str] = (),
        text_model: Any = None,
        date_order: str | None = None,
        max_categories: int = 256,
        rare_tokens: bool = False,
    ) -> None:
        self.ids = ids
        self.drop = drop
        self.keep = keep
        self.categories = categories
        self.decimal = decimal
        self.texts = texts
        self.text_model = text_model
        self.date_order = date_order
        self.max_categories = max_categories
        self.rare_tokens = rare_tokens

    def fit(self, X: Any, y: Any = None) -> Self:
        """Decide what each column is. The labels `y` serve only to find columns of subjects."""
        self.fit_parse(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and then `transform`, parsing each cell once."""
        return self.fit_parse(X, y).features()

    def transform(self, X: Any) -> Any:
        """The (n, n_features) matrix of a table with the same columns."""
        return self.parse_new(X).features()

    def subjects(self, X: Any) -> Array | None:
        """A number for each row's subject, for `groups=`. None if no subject has two rows."""
        check_is_fitted(self)
        return subjects_of(as_frame(X), self.columns_).all

    def fit_parse(self, X: Any, y: Any = None, *, is_supervised: bool = False) -> ParsedTable:
        """`fit`, and return what `parse` would.

        `is_supervised` says that a model will learn which columns count, as it does given `y`.
        """
        frame = as_frame(X)
        check_option("decimal", self.decimal, None, ".", ",")
        check_option("date_order", self.date_order, None, *DATE_ORDERS)
        check_number("max_categories", self.max_categories, low=1, whole=True)
        require_within(frame.shape[1], MOST_COLUMNS, "columns")
        asked, cells = self._asked(frame.columns), Cells(frame, self.decimal, self.date_order)
        columns = _roles(cells, asked)
        has_labels = y is not None and np.asarray(y).shape == (len(frame),)
        if has_labels or is_supervised:
            columns = _with_recurring_ids(cells, columns)
        table = self._fitted(cells, columns)
        if has_labels:
            open_to_doubt = [c for c in columns.values() if c.names_subjects or c.name not in asked]
            if found := find_subjects(open_to_doubt, cells, table, np.asarray(y)):
                table = self._fitted(cells, columns := columns | found)
        columns |= {column.name: column for column in table.columns}
        self.columns_, self.decimal_ = list(columns.values()), cells.reader.mark
        self.n_features_in_, self.feature_names_in_ = (
            frame.shape[1],
            np.array(frame.columns, object),
        )
        tell_roles(self.columns_)
        return table

    def parse(self, X: Any) -> ParsedTable:
        """The values in the columns that are used. Their `features()` are those of `transform`."""
        check_is_fitted(self)
        X = from_dicts(X)
        frame, used = as_frame(X), used_columns(self.columns_)
        if not is_table(X):
            if frame.shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X has {frame.shape[1]} features, but TableEncoder is expecting "
                    f"{self.n_features_in_} features as input."
                )
            frame.columns = self.feature_names_in_
        wanted = [column.name for column in used]
        if frame.attrs.get("omits_zeros"):
            frame = frame.reindex(columns=wanted, fill_value=0.0)
        present = set(map(loose, frame.columns)) if any(c.names_subjects for c in used) else ()
        for column in filter(_is_subject_category, used):  # a new subject need not have a name
            frame = frame if loose(column.name) in present else frame.assign(**{column.name: ""})
        names = find_columns(wanted, frame.columns)
        fitted = dict(zip(names, used, strict=True))
        return Cells(frame, self.decimal, self.date_order, fitted, self.decimal_).parsed(
            used, names
        )

    def parse_new(self, X: Any) -> ParsedTable:
        """`parse`, with a warning for what the training rows did not have."""
        table = self.parse(X)
        for note in DriftCounter().add(table, only_new=True).notes():
            warn(note)
        return table

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Each starts with its column's name, which is all of a number's."""
        check_is_fitted(self)
        return np.array([name for c in self.columns_ for name in c.feature_names], object)

    @property
    def text_source(self) -> str | None:
        """`text_model` as text."""
        return None if self.text_model is None else os.fspath(self.text_model)

    def _asked(self, names: Any) -> dict[str, str]:
        """The option that names each column."""
        asked: dict[str, str] = {}
        for option in (*_AS_ASKED, "keep"):
            for name in find_columns(name_list(getattr(self, option)), names):
                if asked.setdefault(name, option) != option:
                    both = Parameter(asked[name]), " and ", Parameter(option)
                    raise InputError(f"Column {name!r} is in both ", *both, ".")
        return asked

    def _fitted(self, cells: Cells, columns: dict[str, Column]) -> ParsedTable:
        if not (used := used_columns(columns.values())):
            reasons = [f"{c.name!r}: {c.role}, {c.note}" for c in columns.values()]
            raise InputError(
                f"No column is left to learn from ({'; '.join(reasons[:8])}). Name one with ",
                *(Parameter("keep"), " or ", Parameter("texts"), "."),
            )
        if self.text_model is not None and all(column.role != TEXT for column in used):
            unused = Parameter("text_model"), " is not used, as no column is free text. "
            warn(*unused, "Name one with ", Parameter("texts"), ".")
        table = cells.parsed(used, [column.name for column in used]).fitted(
            self.text_source, self.max_categories, self.rare_tokens
        )
        require_within(table.spans[-1].stop, MOST_COLUMNS, "features once columns are encoded")
        return table

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _roles(cells: Cells, asked: dict[str, str]) -> dict[str, Column]:
    frame = cells.frame
    types = {
        name: role_of_type(own) for name, own in frame.items() if asked.get(name) not in _AS_ASKED
    }
    cells.read_numbers([name for name, role in types.items() if role is None])

    def decide(name: str) -> Column:
        if name in types:
            return examine(name, cells, types[name], keep=name in asked)
        return replace(_AS_ASKED[asked[name]], name=name)

    return {column.name: column for column in each_column(decide, frame.columns, len(frame))}


def _with_recurring_ids(cells: Cells, columns: dict[str, Column]) -> dict[str, Column]:
    """With labels to learn from, a column such as `store_id` is a category if its values recur."""

    def recurs(column: Column) -> bool:
        is_key = column.exclusion == NAMED and column.names_subjects
        return is_key and 2 * cells.frame[column.name].nunique() <= len(cells.frame)

    note = "may name subjects, by its name"
    return columns | {
        name: Column(name, CATEGORY, note, names_subjects=True)
        for name, column in columns.items()
        if recurs(column)
    }


def _is_subject_category(column: Column) -> bool:
    return column.names_subjects and column.role == CATEGORY


def used_columns(columns: Any) -> list[Column]:
    return [column for column in columns if column.exclusion is None]


def unfitted(encoder: TableEncoder | None) -> TableEncoder:
    """A copy of the encoder's options, or the default ones."""
    return TableEncoder() if encoder is None else clone(encoder)


def id_columns(frame: Any, encoder: TableEncoder | None, asked: list[str] | None = None) -> Any:
    """The columns asked for, or else those that were ids in the fit and are in this table too."""
    if asked:
        return frame[find_columns(asked, frame.columns)]
    columns = getattr(encoder, "columns_", [])
    known = {loose(c.name) for c in columns if c.role == ID or _is_subject_category(c)}
    return frame[[name for name in frame.columns.tolist() if known and loose(name) in known]]


def table_model(encoder: TableEncoder, estimator: Any) -> Any:
    """A Pipeline, so that `nearkin.load` gives a model that takes the same tables."""
    return Pipeline([("table", encoder), ("model", estimator)])
