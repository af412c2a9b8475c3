"""`nearkin neighbors`."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.cli.apply import metric_of, named_columns, write_answers
from nearkin.cli.models import SavedModel
from nearkin.cli.notes import note
from nearkin.cli.options import Source
from nearkin.metric.predictors.classifier import MetricClassifier
from nearkin.metric.predictors.regressor import MetricRegressor
from nearkin.numerics.neighbors.approximate import repays_an_index
from nearkin.search.index import KinIndex, without_own_rows
from nearkin.search.table_model import telling_ids, training_index, training_vectors
from nearkin.tables.encode.encoder import id_columns
from nearkin.tables.encode.notes import DriftCounter
from nearkin.tables.frames import beside
from nearkin.tables.names import loose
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
) -> None:
    model = SavedModel(path)
    if among is not None:
        kin: _Kin = _OtherFile(model, among, source, ids)
    else:
        kin = _SavedIndex(model) if isinstance(model.whole, KinIndex) else _TrainingRows(model, why)

    def answer(frame: Any, drift: DriftCounter) -> Any:
        known = id_columns(frame, model.encoder, ids)
        found = kin.query(model.rows(frame, known, drift), len(frame), k + skip_self, why)
        if known.columns.empty or (kin.has_vague_ids and "row" not in known):
            known = beside(known, frame.index.to_frame(name="row"))
        if skip_self and len(found):
            own = _name_one_row(known.iloc[found["row"]], kin.names(found["id"]))
            found = without_own_rows(found, own)
        about = beside(kin.names(found["id"]).add_prefix("neighbor_"), kin.labels(found["id"]))
        rest = found.loc[:, "distance":].round(_DECIMALS)
        results = pd.concat([found["rank"], about, rest], axis=1)
        return beside(known.iloc[found["row"]], results.rename(columns=_as_neighbor))

    write_answers(source, output, answer)


class _Kin:
    """The rows that are searched, with their id columns in `ids`."""

    ids: Any

    def __init__(self) -> None:
        self._n_queries, self._index = 0, cache(self.index)

    def index(self, exact: bool | str) -> KinIndex:
        raise NotImplementedError

    def query(self, rows: Any, n: int, k: int, why: int) -> Any:
        """The search is exact until the queries are enough to repay an approximate index."""
        self._n_queries += n
        is_exact = not repays_an_index(self._n_queries, len(self.ids))
        return self._index(is_exact).query(rows, k, why=why)

    @property
    def has_vague_ids(self) -> bool:
        """Whether its ids needed the rows' numbers beside them, as those of subjects do."""
        return bool(self.ids.shape[1] > 1 and self.ids.columns[-1] == "row")

    def names(self, found: Any) -> Any:
        return self.ids.iloc[found]

    def labels(self, found: Any) -> Any:
        return pd.DataFrame()


class _TrainingRows(_Kin):
    def __init__(self, model: SavedModel, why: int) -> None:
        super().__init__()
        metric_of(model)
        self._model, vectors = model, training_vectors(model.whole)
        model.require(vectors is not None, "list training rows. Name a table with --among")
        assert vectors is not None
        kept = getattr(model.whole, "rows_", None)
        if why and getattr(kept, "values", None) is None:
            raise ValueError(
                f"{model.path} does not hold its training rows' values, which --why needs. Name "
                "their table with --among."
            )
        self.ids = kept.ids if kept else pd.DataFrame({"row": np.arange(len(vectors)) + 1})

    def index(self, exact: bool | str) -> KinIndex:
        return training_index(self._model.whole, exact)

    def labels(self, found: Any) -> Any:
        if isinstance(last := self._model.last, MetricClassifier):
            labels = pd.Categorical.from_codes(last.codes_[found], last.classes_)
            return pd.DataFrame({"neighbor_label": labels})
        if isinstance(last, MetricRegressor):
            return named_columns(last.targets_[found], "neighbor_label")
        return super().labels(found)


class _OtherFile(_Kin):
    def __init__(
        self, model: SavedModel, path: Path, source: Source, ids: list[str] | None
    ) -> None:
        super().__init__()
        if not isinstance(model.whole, KinIndex):
            metric_of(model)
        self._model, drift = model.whole, DriftCounter()
        with read_beside(path, **source.options) as frame:
            theirs = set(map(loose, frame.columns))
            known = id_columns(frame, model.encoder, [n for n in ids or () if loose(n) in theirs])
            self._rows, self.ids = model.rows(frame, known, drift), telling_ids(known)
        for text in drift.notes():
            note(f"In {path}: {text}")

    def index(self, exact: bool | str) -> KinIndex:
        return KinIndex(self._model, exact=exact).fit(self._rows)


class _SavedIndex(_Kin):
    def __init__(self, model: SavedModel) -> None:
        super().__init__()
        self._saved, self.ids = model.whole, pd.DataFrame(columns=["id"])

    def index(self, exact: bool | str) -> KinIndex:
        saved: KinIndex = self._saved
        return saved

    def names(self, found: Any) -> Any:
        return found.to_frame()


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
