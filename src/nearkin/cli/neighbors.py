"""`nearkin neighbors`."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.cli.apply import metric_of, named_columns, write_answers
from nearkin.cli.shared.models import SavedModel
from nearkin.cli.shared.notes import note
from nearkin.cli.shared.options import Source
from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.metric.predictors.regressor import MetricRegressor
from nearkin.numerics.neighbors.approximate import repays_an_index
from nearkin.search.index import KinIndex, without_own_rows
from nearkin.search.table_model import telling_ids, training_index, training_vectors
from nearkin.tables.encode.encoder import id_columns
from nearkin.tables.encode.notes import DriftCounter
from nearkin.tables.frames import beside
from nearkin.tables.names import loose
from nearkin.tables.parse.label_sets import joined_labels
from nearkin.tables.parse.labels import label_of, whole_number
from nearkin.tables.read.source import read_beside

_DECIMALS = 9


def run(
    path: Path,
    source: Source,
    ids: list[str] | None,
    output: Path | None,
    k: int,
    among: Path | None,
    skip_self: bool,
    why: int,
    text_model: str | None,
) -> None:
    model = SavedModel(path, text_model)
    if among is not None:
        kin = _other_file(model, among, source, ids)
    elif isinstance(model.whole, KinIndex):
        kin = _Kin(lambda _: model.whole)
    else:
        kin = _training_rows(model, why)

    def answer(frame: Any, drift: DriftCounter) -> Any:
        known = id_columns(frame, model.encoder, ids)
        found = kin.query(model.rows(frame, known, drift), len(frame), k + skip_self, why)
        if known.columns.empty or (kin.has_vague_ids and "row" not in known):
            known = beside(known, frame.index.to_frame(name="row"))
        if skip_self and len(found):
            own = _name_one_row(known.iloc[found["row"]], kin.names(found["id"]))
            found = without_own_rows(found, own, k)
        about = beside(kin.names(found["id"]).add_prefix("neighbor_"), kin.labels(found["id"]))
        rest = found.loc[:, "distance":].round(_DECIMALS)
        results = pd.concat([found["rank"], about, rest], axis=1)
        return beside(known.iloc[found["row"]], results.rename(columns=_as_neighbor))

    write_answers(source, output, answer)


class _Kin:
    """The rows that are searched. `index` builds their index, and is told whether to be exact.

    `ids` has their id columns, unless the index itself names them. A `predictor` has their labels.
    """

    def __init__(
        self, index: Callable[[bool], KinIndex], ids: Any = None, predictor: Any = None
    ) -> None:
        self._index, self._ids, self._predictor = cache(index), ids, predictor
        self._n_queries = 0

    def query(self, rows: Any, n: int, k: int, why: int) -> Any:
        """The search is exact until the queries are enough to repay an approximate index."""
        self._n_queries += n
        is_exact = self._ids is None or not repays_an_index(self._n_queries, len(self._ids))
        return self._index(is_exact).query(rows, k, why=why)

    @property
    def has_vague_ids(self) -> bool:
        """Whether its ids needed the rows' numbers beside them, as those of subjects do."""
        return self._ids is not None and self._ids.shape[1] > 1 and self._ids.columns[-1] == "row"

    def names(self, found: Any) -> Any:
        return found.to_frame() if self._ids is None else self._ids.iloc[found]

    def labels(self, found: Any) -> Any:
        if isinstance(last := self._predictor, MetricClassifier):
            spelled = joined_labels if last.codes_.ndim == 2 else pd.Categorical.from_codes
            labels = spelled(last.codes_[found], last.classes_)
            return pd.DataFrame({"neighbor_label": labels})
        if isinstance(last, MetricRegressor):
            return named_columns(last.targets_[found], "neighbor_label")
        return pd.DataFrame()


def _training_rows(model: SavedModel, why: int) -> _Kin:
    metric_of(model)
    vectors = training_vectors(model.whole)
    model.require(vectors is not None, "list training rows. Name a table with --among")
    assert vectors is not None
    kept = getattr(model.whole, "rows_", None)
    if why and getattr(kept, "values", None) is None:
        raise ValueError(
            f"{model.path} does not hold its training rows' values, which --why needs. Name "
            "their table with --among."
        )
    ids = kept.ids if kept else pd.DataFrame({"row": np.arange(len(vectors)) + 1})
    return _Kin(partial(training_index, model.whole), ids, model.last)


def _other_file(model: SavedModel, path: Path, source: Source, ids: list[str] | None) -> _Kin:
    if not isinstance(model.whole, KinIndex):
        metric_of(model)
    drift = DriftCounter()
    with read_beside(path, **source.options) as frame:
        theirs = set(map(loose, frame.columns))
        known = id_columns(frame, model.encoder, [n for n in ids or () if loose(n) in theirs])
        rows = model.rows(frame, known, drift)
    for text in drift.notes():
        note(f"In {path}: {text}")
    return _Kin(lambda exact: KinIndex(model.whole, exact=exact).fit(rows), telling_ids(known))


def _name_one_row(own: Any, kin: Any) -> Any:
    """Whether the id columns that both sides have agree or, if there is none, the first ones."""
    theirs = {loose(name): name for name in kin.columns}
    shared = [(name, theirs[loose(name)]) for name in own.columns if loose(name) in theirs]
    if not shared and (own.columns[0] == "row" or kin.columns[0] == "row"):
        raise ValueError(
            f"--skip-self cannot tell which row is which: one side has {own.columns[0]!r}, and the "
            f"other {kin.columns[0]!r}."
        )
    agree = [
        _plain(own[a]) == _plain(kin[b]) for a, b in shared or [(own.columns[0], kin.columns[0])]
    ]
    return np.logical_and.reduce(agree)


def _plain(ids: Any) -> Any:
    """pandas reads 007 as 7."""
    return np.array([whole_number(text) or text for text in map(label_of, ids.tolist())], object)


def _as_neighbor(name: str) -> str:
    return name.replace("kin_value", "neighbor_value") if name.startswith("kin_value_") else name
