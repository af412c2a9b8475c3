"""A live collection of rows, searched under a learned distance."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.arrow import as_pandas
from nearkin.inputs.lazy import gathered
from nearkin.inputs.validation import check_number, check_rows, check_switch
from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.neighbors.approximate import Searcher
from nearkin.runtime.memory import STREAM_BLOCK, require_memory
from nearkin.runtime.progress import track
from nearkin.runtime.threads import blocks
from nearkin.search.learning import learn_space
from nearkin.search.reasons import Reasons
from nearkin.search.space import KinSpace
from nearkin.search.store.collection import Collection, Segment
from nearkin.search.store.columns import StoredColumns
from nearkin.search.store.ids import (
    flat_ids,
    id_column_in,
    ids_of_rows,
    refuse_ids,
)
from nearkin.search.store.kept import KeptValues
from nearkin.search.store.live import ID_LOCK, LiveIndex
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.frames import as_frame, beside, is_table
from nearkin.tables.names import loose


class KinIndex(LiveIndex):
    """Keeps rows with ids, finds the nearest to new rows, and says why.

    Rows come and go with no refit. Any number of threads may query it, also while one changes it.
    `nearkin.save` and `nearkin.load` keep it, if they can its model.

    Parameters
    ----------
    model : transformer, predictor, Pipeline or KinIndex, optional
        The distance. A fitted one is used as it is, unless `fit` is given `y`. By default it is
        that of a `MetricClassifier` or a `MetricRegressor` on `y`, and else the plain distance.
        It takes numbers, or starts with a `TableEncoder`.
    exact : "auto" or bool
        Whether every row is compared. "auto" does so up to 100,000 rows. Sparse rows always are.
    n_jobs : int, optional
        Threads. By default as many as BLAS has.
    verbose : bool
        Show progress on standard error.

    Attributes
    ----------
    ids_ : pandas.Index
        Those of the rows that it holds now, from the oldest.
    id_column_ : str or None
        The column that held the ids at `fit`. It is no feature.
    n_features_in_, feature_names_in_
        The columns at `fit`, as in scikit-learn.

    Examples
    --------
    >>> index = KinIndex().fit([[0, 0], [3, 4], [6, 0]], ids=["a", "b", "c"])
    >>> index.add([[1, 0]], ["d"]).remove("a").query([[0, 0]], k=2)
       row  rank id  distance
    0    0     1  d       1.0
    1    0     2  b       5.0
    >>> index.explain([[0, 0]], ["b"])[["id", 0, 1]]
      id     0     1
    0  b  0.36  0.64
    """

    space_: KinSpace

    def __init__(
        self,
        model: Any = None,
        *,
        exact: bool | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.exact = exact
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, ids: Any = None) -> Self:
        """Learn the distance if there is a `y`, and keep the rows.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            A table may hold all that `TableEncoder` reads. The plain distance takes an array as it
            is, and standardises a table's columns unless they share a unit.
        y : array of shape (n,), optional
            Classes or numbers. Whole numbers and text are classes.
        ids : sequence or column name, optional
            A different one for each row. By default a pandas table's index, or else 0, 1, 2...
        """
        with self._fitting():
            check_switch("exact", self.exact)
            X = gathered(X)[0]
            named, self.id_column_ = ids_of_rows(X, ids), id_column_in(X, ids)
            if isinstance(self.model, KinIndex):
                self._share(self.model, y)
            else:
                self._adopt(learn_space(self.model, X, y, self.id_column_), X)
            self.collection_ = self._with_rows(Collection(), X, named)
        return self

    def query(self, X: Any = None, k: int = 5, *, where: Any = None, why: int = 0) -> Any:
        """Each row's k nearest kin, or all if there are fewer.

        Without X, those of the rows that it holds, of which none is in its own list.

        Parameters
        ----------
        X : n rows, optional
        k : int
        where : dict, optional
            List only rows that meet a condition on each named column: a value, a list of values,
            `slice(low, high)` with both ends included, or a function that flags a Series.
        why : int

        Returns
        -------
        DataFrame
            `row` is the position in X from 0 or, without X, the row's id. Then come the kin's
            `rank` from 1, its `id` and the `distance`. `why` adds that many of the largest shares
            from `explain`: `why_1` is the column, with its `share_1`, `value_1` and `kin_value_1`.
        """
        check_is_fitted(self)
        check_number("k", k, low=1, whole=True)
        check_number("why", int(why) if isinstance(why, bool) else why, whole=True)
        held = self.collection_
        with self._running():
            allowed = self._allowed(held, where)
            if X is None:
                return self._among_themselves(held, k, allowed, why)
            features, values = self._read(X, keeps=bool(why))
            table = _listed(held, self.space_.vectors(features), k, allowed)
            return self._with_reasons(table, held, values, why)

    def add(self, X: Any, ids: Any = None, replace: bool = False) -> Self:
        """Keep more rows, with `ids` as in `fit`. By default those are in its `id_column_`.

        An id that it holds is an error. With `replace`, the new row takes the old one's place.
        """
        check_is_fitted(self)
        return self._add(gathered(X)[0], ids, replace)

    def explain(self, X: Any, ids: Any) -> Any:
        """What each column adds to the squared distance between rows and their kin.

        A row turns into its kin one column at a time, and a column's share is the part of the way
        that its step covers. The shares add up to 1, or to 0 for rows at one place.

        Parameters
        ----------
        X : n rows
        ids : sequence of n k ids, or array of shape (n, k)
            Equally many for each row, such as the `id` column of `query`.

        Returns
        -------
        DataFrame
            For each `row` and `id`, a share under each column's name. Both values follow, as in
            "age of row" and "age of kin".
        """
        check_is_fitted(self)
        held, ids = self.collection_, flat_ids(ids)
        with self._running():
            features, values = self._read(X, keeps=True)
            k, rest = divmod(len(ids), n := features.shape[0])
            if rest or not k:
                raise ValueError(f"Each row needs equally many ids; got {len(ids)} for {n} rows.")
            pairs = pd.DataFrame({"row": np.arange(n).repeat(k), "id": ids})
            require_memory(8 * len(ids) * len(self._names), "Explaining these rows", "Pass fewer.")
            return beside(pairs, self._reasons(held, values, pairs, Reasons.of_all_columns))

    def _adopt(self, space: KinSpace, X: Any) -> None:
        """Expect the columns that the model knows, or else those of X."""
        self.space_, first = space, space.encoder or next(iter(space.steps), None)
        if hasattr(first, "n_features_in_"):
            self._expect_columns_of(first)
        else:
            check_rows(self, self._without_ids(X), reset=True)

    def _share(self, other: "KinIndex", y: Any) -> None:
        if y is not None or not hasattr(other, "space_"):
            raise ValueError("As a model, an index must be fitted, and takes no y.")
        self.space_ = other.space_
        self._expect_columns_of(other)

    def _expect_columns_of(self, model: Any) -> None:
        self.n_features_in_: int = model.n_features_in_
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_

    def _without_ids(self, X: Any) -> Any:
        if self.id_column_ is None or not is_table(X):
            return X
        X = as_pandas(X)
        return X.drop(columns=[name for name in X.columns if str(name).strip() == self.id_column_])

    def _read(self, X: Any, keeps: bool) -> tuple[Rows, Any]:
        """The features of X and, if it `keeps` them, its values."""
        if (encoder := self.space_.encoder) is None:
            rows = X if self._is_checked(X) else check_rows(self, self._without_ids(X), reset=False)
            return rows, KeptValues(rows)
        table = X if isinstance(X, ParsedTable) else encoder.parse_new(X)
        return table.features(), KeptValues.of(table) if keeps else None

    def _is_checked(self, X: Any) -> bool:
        """Whether X is one plain row, for which scikit-learn's checks outlast the search."""
        is_row = type(X) is np.ndarray and X.shape == (1, self.n_features_in_)
        return is_row and X.dtype.kind == "f" and bool(np.isfinite(X).all())

    def _with_rows(self, held: Collection, X: Any, ids: Any) -> Collection:
        features, values = self._read(X, keeps=True)
        if self.space_.encoder is None:  # the user may go on to change X
            features = (
                features.copy() if sparse.issparse(features) else np.array(features, order="C")
            )
            values = None if self.space_.is_identity else KeptValues(features)
        searcher, fields = Searcher(self.space_.vectors(features)), self._other_columns(X)
        return held.with_rows(Segment(ids, searcher, values, fields), self.exact)

    def _other_columns(self, X: Any) -> StoredColumns | None:
        """The columns of a table that are no features, which filters may still name."""
        if self.space_.encoder is None or isinstance(X, ParsedTable) or not is_table(X):
            return None
        frame, known = as_frame(X), {loose(name) for name in [*self._names, self.id_column_ or ""]}
        return StoredColumns.of(frame[[name for name in frame.columns if loose(name) not in known]])

    def _swap_in(self, changed: Collection, dropped: Any) -> None:
        """A learned distance keeps what it learned from dropped rows, but not their categories."""
        if len(dropped) and (held := self.collection_).has_values:
            self.space_ = self.space_.forgetting(held.values(dropped), changed.holds_text)
        self.collection_ = changed

    def _filter_columns(self, held: Collection) -> list[str]:
        return list(dict.fromkeys([*map(str, self._names), *super()._filter_columns(held)]))

    def _cells(self, segment: Segment, name: str) -> Any:
        names = list(map(str, self._names))
        if name not in names:
            return super()._cells(segment, name)
        self._require_values(Collection([segment]))
        values = segment.values or KeptValues(segment.searcher.rows)
        return self.space_.typed_cells(values, names.index(name))

    def _among_themselves(self, held: Collection, k: int, allowed: Any, why: int) -> Any:
        if not len(held):
            return _listed(held, np.empty((0, 1)), k, allowed)
        ids, table = held.ids(), _listed(held, held.vectors(), k + 1, allowed)
        is_own = pd.Series(ids.take(table["row"])) == table["id"]
        table = without_own_rows(table, is_own.to_numpy(bool), k)
        table = self._with_reasons(table, held, self._values(held, ids) if why else None, why)
        return table.assign(row=ids.take(table["row"]))

    def _with_reasons(self, table: Any, held: Collection, values: Any, why: int) -> Any:
        if not (why and len(table)):
            return table
        return beside(table, self._reasons(held, values, table, lambda each: each.largest(why)))

    def _reasons(
        self, held: Collection, values: KeptValues, table: Any, show: Callable[[Reasons], Any]
    ) -> Any:
        """For each `row` and `id` of the table. `values` are those of the rows."""
        space, parts, rows, ids = self.space_, [], table["row"].to_numpy(), pd.Index(table["id"])
        width = sum(len(c.feature_names) for c in space.columns) or self.n_features_in_
        for pairs in track(blocks(len(ids), min(STREAM_BLOCK // (8 * width), 500)), "Explaining"):
            both = values.take(rows[pairs]), self._values(held, ids[pairs])
            parts.append(show(Reasons(self._names, space.shares(*both), *map(space.cells, both))))
        return pd.concat(parts, ignore_index=True)

    def _values(self, held: Collection, ids: Any) -> KeptValues:
        self._require_values(held)
        with ID_LOCK:
            refuse_ids(ids[~held.holds(ids)], "not in the index")
            return held.values(ids)

    def _require_values(self, held: Collection) -> None:
        if not (held.has_values or self.space_.is_identity):
            raise ValueError(
                "This model has not kept the values of its training rows, so it cannot explain "
                "their distances or filter them. Search among the training table itself."
            )

    @property
    def _names(self) -> list[Any]:
        known = getattr(self, "feature_names_in_", range(self.n_features_in_))
        return [column.name for column in self.space_.columns] or list(known)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def without_own_rows(table: Any, is_own: Array, k: int) -> Any:
    """The equally long lists of a `query`, each without its row's own entry and cut to k."""
    is_own = is_own.reshape(-1, max(table["rank"].to_numpy().max(initial=0), 1))
    is_kept = ~(is_own & (is_own.cumsum(axis=1) == 1))
    ranks = (is_kept.cumsum(axis=1) * is_kept).ravel()
    return table.assign(rank=ranks)[(ranks > 0) & (ranks <= k)].reset_index(drop=True)


def _listed(held: Collection, Z: Rows, k: int, allowed: Any) -> Any:
    distances, ids = held.nearest(Z, k, allowed)
    rows, ranks = np.divmod(np.arange(distances.size), max(distances.shape[1], 1))
    columns = {"row": rows, "rank": ranks + 1, "id": ids, "distance": distances.ravel()}
    return pd.DataFrame(columns, copy=False)
