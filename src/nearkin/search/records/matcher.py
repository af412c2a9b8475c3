"""Finding the records that stand for the same thing, from a few marked pairs."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.estimator import Estimator
from nearkin.inputs.validation import check_number, seeded
from nearkin.numerics.arrays import Array
from nearkin.search.records.compare.comparisons import Records
from nearkin.search.records.compare.fields import Asked
from nearkin.search.records.entities import entity_table
from nearkin.search.records.learning import learn_from_marks
from nearkin.search.records.marks import NO_MARKS, KnownMarks, Marks, Tables
from nearkin.search.records.reading import RecordReader
from nearkin.search.records.resolving import EVEN_CHANCE, Resolution, resolve_records
from nearkin.search.store.ids import refuse_ids
from nearkin.tables.names import name_list


class RecordMatcher(Estimator):
    """Finds the duplicates in a table, or the links between two, from a few marked pairs.

    Records are compared column by column, by their n-grams, words, codes and amounts. The marks
    teach a distance, under which an index finds candidates, and a classifier that judges those.
    The probabilities hold for all pairs of the table, however many of the marked ones match.

    Parameters
    ----------
    ids, drop : column names
        Not compared. Nor is a column that only tells the rows apart, such as `id`.
    keep : column names
        Compared even if they look like ids.
    text_model : str or path, optional
        A sentence encoder as in `TableEncoder`, by which whole records are also compared.
    random_state : int, generator or None
        Seeds the folds, the random pairs and the trees.
    n_jobs : int, optional
        Threads. By default as many as BLAS has.
    verbose : bool
        Show progress on standard error.

    Attributes
    ----------
    column_weights_ : dict
        Each compared column's share of the learned distance. The rest goes to the whole record.

    Examples
    --------
    >>> import pandas as pd
    >>> names = ["Ann Berg", "Bo Chen", "Cy Dahl", "Di Eng", "Ed Fry", "Flo Gunn", "Gus Hale"]
    >>> table = pd.DataFrame({"name": [*names, "Berg, Ann", "BO CHEN", "Cy Dahl.", "Fry, Ed"]})
    >>> matcher = RecordMatcher().fit(table, [(0, 7), (1, 8), (2, 9), (0, 1)], [1, 1, 1, 0])
    >>> matcher.duplicates(table).sort_values("first")[["first", "second"]].values.tolist()
    [[0, 7], [1, 8], [2, 9], [4, 10]]
    >>> matcher.resolve(table)["entity"].nunique()
    7
    """

    def __init__(
        self,
        ids: Sequence[str] = (),
        drop: Sequence[str] = (),
        keep: Sequence[str] = (),
        *,
        text_model: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.ids = ids
        self.drop = drop
        self.keep = keep
        self.text_model = text_model
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, table: Any, pairs: Any, same: Any = None, *, other: Any = None) -> Self:
        """Learn from marked pairs, of which at least three must match.

        Parameters
        ----------
        table : DataFrame (pandas, Polars or Arrow)
            All records, and not only the marked ones, since the probabilities are fitted to it.
        pairs : array of shape (m, 2)
            Labels of the table's index. A table without one counts from 0.
        same : array of shape (m,), optional
            True, 1 or "yes" for a match, and False, 0, -1 or "no" for none. By default all match.
        other : DataFrame, optional
            A second table, to which the second of each pair belongs.
        """
        with self._fitting():
            tables = Tables.of(table, other)
            self._fit(tables, Marks.of(tables.numbers(pairs), same, tables))
        return self

    def predict_proba(self, table: Any, pairs: Any, *, other: Any = None) -> Array:
        """(m, 2) chances that each pair is not a match, and that it is. The rest is as in `fit`."""
        check_is_fitted(self)
        with self._running():
            tables = Tables.of(table, other)
            used, numbers = np.unique(tables.numbers(pairs), return_inverse=True)
            records = self.reader_(tables, used)
            chances = self._chances(records, numbers.reshape(-1, 2), len(tables))
        return np.column_stack([1 - chances, chances])

    def predict(self, table: Any, pairs: Any, *, other: Any = None) -> Array:
        """Whether each pair is more likely a match than not."""
        return np.asarray(self.predict_proba(table, pairs, other=other)[:, 1] >= 0.5)

    def resolve(self, table: Any, previous: Any = None) -> Any:
        """The entity of every record.

        Two groups of records are joined while their pairs have a mean probability of a half. The
        marks of `fit` hold for the records that are in this table: a "yes" is always joined, and a
        "no" never is. Marks that contradict each other raise a `ValueError` that names them.

        Parameters
        ----------
        table : DataFrame (pandas, Polars or Arrow)
            All records, the earlier ones too.
        previous : DataFrame, optional
            The result of an earlier run, in which a record had the same index label. Each of its
            entities passes its id to the new one that has most of its records.

        Returns
        -------
        DataFrame
            Each record's `id` in the table's index, its `entity`, and the `confidence` from 0 to 1
            that it belongs there and nowhere else. Given `previous`, a column of that name has the
            earlier entity. `attrs["merges"]` then maps each entity that joins earlier ones to
            those, and `attrs["splits"]` each earlier one that came apart to its new entities.
        """
        check_is_fitted(self)
        with self._running():
            tables = Tables.of(table)
            found = self._resolve(tables, self.reader_(tables))
            return entity_table(tables.names[0], found.groups, found.confidence, previous)

    def duplicates(self, table: Any, min_probability: float = 0.5) -> Any:
        """The pairs within a table that match, with the likeliest first.

        Returns
        -------
        DataFrame
            The `first` and `second` record's label, their `probability`, and their `group` from 1.
            The groups are the entities of `resolve`, so a pair whose records are in two has none.
            Of an entity with over 100 records, only some pairs are listed.
        """
        return self._list(Tables.of(table), min_probability)

    def link(
        self, left: Any, right: Any, min_probability: float = 0.5, *, one_to_one: bool = False
    ) -> Any:
        """As `duplicates`, with each `first` in `left` and each `second` in `right`, and no group.

        A record may have several links. With `one_to_one` it has at most one, and the links are
        the set with the greatest sum of log odds. Two records that are left over when most others
        have a link are then likelier to match, so a link's own `probability` may be a low one.
        """
        return self._list(Tables.of(left, right), min_probability, one_to_one)

    @property
    def column_weights_(self) -> dict[str, float]:
        roles = self.reader_.roles
        shares = self.importance_.reshape(len(roles) + 1, -1).sum(axis=1)
        return dict(zip(roles, shares.tolist(), strict=False))

    @property
    def _asked(self) -> Asked:
        return Asked(*map(name_list, (self.ids, self.drop, self.keep)))

    def _fit(self, tables: Tables, marks: Marks) -> Records:
        taught = marks.for_learning(tables)
        taught.require_matches()
        self.reader_, records = RecordReader.fit(tables, self._asked, self.text_model)
        lesson = learn_from_marks(records, taught, tables.n_left, seeded(self.random_state))
        self.importance_, self.judge_, self.odds_ = lesson
        self.marks_: KnownMarks | None = KnownMarks.of(marks, records.tokens)
        return records

    def _chances(self, records: Records, pairs: Array, n_records: int) -> Array:
        return self.odds_(records.scores(pairs, self.judge_), n_records)

    def _resolve(
        self, tables: Tables, records: Records, marks: Marks = NO_MARKS, least: float = EVEN_CHANCE
    ) -> Resolution:
        """Under these marks and those of the fit."""
        if self.marks_ is not None:
            marks = marks.over(self.marks_.among(records.tokens, tables.n_left))
        if tables.n_left is None:
            marks.require_consistent(tables)
        marks = marks.undisputed()

        def judge(pairs: Array) -> Array:
            return self._chances(records, pairs, len(records))

        cut = max(least, EVEN_CHANCE)
        return resolve_records(records, self.importance_, judge, marks, tables.n_left, cut)

    def _list(self, tables: Tables, least: float, one_to_one: bool = False) -> Any:
        check_is_fitted(self)
        check_number("min_probability", least, high=1)
        with self._running():
            found = self._resolve(tables, self.reader_(tables), least=least)
            kept = found.listed(least, tables.sizes if one_to_one else None)
            return listed_matches(tables, found, kept, one_to_one)


def listed_matches(tables: Tables, found: Resolution, kept: Array, one_to_one: bool) -> Any:
    """What `duplicates` and `link` return, for the pairs with the numbers `kept`."""
    table = tables.named(found.pairs[kept]).assign(probability=found.chances[kept])
    if one_to_one:
        for side in table["first"], table["second"]:
            refuse_ids(pd.Index(side[side.duplicated()]), "marked yes twice, so not one to one")
    if tables.n_left is None:
        first, second = found.groups[found.pairs[kept].T]
        numbers = 1 + pd.factorize(np.where(first == second, first, np.nan))[0]
        table["group"] = numbers if numbers.all() else pd.arrays.IntegerArray(numbers, numbers == 0)
    return table
