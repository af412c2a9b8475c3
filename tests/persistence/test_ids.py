"""Ids and class labels come back from a model file equal, and of the same type."""

import datetime as dt
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil.tz import tzoffset
from saved_models import X

import nearkin as nk

SIX = range(6)
# Paris changes its clocks within these hours.
HOURS = pd.to_datetime("2024-10-26 22:00", utc=True) + pd.to_timedelta(list(SIX), "h")


def objects(values):
    return pd.Index(list(values), dtype=object)


IDS = {
    "uuid": objects(UUID(int=i) for i in SIX),
    "decimal": objects(Decimal(f"{i}.10") for i in SIX),
    "fraction": objects(Fraction(i, 7) for i in SIX),
    "bytes": objects(bytes([255, i, 0]) for i in SIX),
    "path": objects(Path("images", f"{i}.png") for i in SIX),
    "date": objects(dt.date(2024, 1, i + 1) for i in SIX),
    "time": objects(dt.time(i, microsecond=5) for i in SIX),
    "datetime": objects(dt.datetime(2024, 1, i + 1) for i in SIX),
    "zoned datetime": objects(
        dt.datetime(2024, 1, i + 1, tzinfo=ZoneInfo("Asia/Tokyo")) for i in SIX
    ),
    "timedelta": objects(dt.timedelta(-i, 1, 2) for i in SIX),
    "numpy date": objects(np.datetime64(i, "D") for i in SIX),
    "pandas timedelta": objects(pd.to_timedelta(SIX, "ns")),
    "timedelta index": pd.to_timedelta(SIX, "h"),
    "time zone": HOURS.tz_convert("Europe/Paris"),
    "offset": HOURS.tz_convert(dt.timezone(dt.timedelta(hours=-3))),
    "dateutil zone": HOURS.tz_convert(tzoffset("JST", 9 * 3600)),
    "period": pd.period_range("2024", periods=6, freq="Q-MAR"),
    "interval": pd.interval_range(0, 6, closed="left"),
    "categorical": pd.CategoricalIndex(list("abcdef"), list("zfedcba"), ordered=True),
    "arrow decimal": pd.Index(map(Decimal, SIX), dtype=pd.ArrowDtype(pa.decimal128(5))),
}


def reloaded(model, tmp_path):
    nk.save(model, tmp_path / "model")
    return nk.load(tmp_path / "model")


def assert_same(actual, expected):
    assert [(type(v), v, str(v)) for v in actual] == [(type(v), v, str(v)) for v in expected]


@pytest.mark.parametrize("kind", IDS)
def test_the_ids_of_an_index(kind, tmp_path):
    index = nk.KinIndex().fit(X[:6], ids=IDS[kind])
    loaded, ids = reloaded(index, tmp_path), index.query(X[:6], 1)["id"]
    assert_same(loaded.query(X[:6], 1)["id"], ids)
    assert_same(sorted(loaded.remove(ids[:2]).query(X[:1], 4)["id"]), sorted(ids[2:]))


@pytest.mark.parametrize("kind", IDS)
def test_the_users_and_items_of_a_recommender(kind, tmp_path):
    ids, rows = IDS[kind], np.arange(20)
    model = nk.SimilarityRecommender().fit(
        pd.DataFrame({"user": ids[rows % 5], "item": ids[rows % 6]})
    )
    loaded = reloaded(model, tmp_path)
    assert_same(loaded.users_, model.users_)
    assert_same(loaded.items_, model.items_)
    assert_same(*(each.recommend(model.users_[:1], 2)["item"] for each in (loaded, model)))


@pytest.mark.parametrize("kind", IDS)
def test_the_labels_of_a_classifier(kind, tmp_path):
    model = nk.MetricClassifier(nk.GMML(), 3).fit(X, pd.Series(IDS[kind].repeat(5)))
    assert_same(reloaded(model, tmp_path).predict(X), model.predict(X))


@pytest.mark.parametrize(
    "values",
    [
        *(IDS[kind] for kind in ("categorical", "period", "interval", "time zone", "offset")),
        pd.Index([2**60 + 1, None], dtype="Int64"),
        pd.Index(["a", None], dtype="string"),
        pd.PeriodIndex(["2024-01", None], freq="M"),
        objects([1j, pd.NaT, pd.NA, (UUID(int=1), b""), np.timedelta64(3, "M")]),
    ],
    ids=lambda values: str(values.dtype),
)
def test_an_index_keeps_its_dtype_and_missing_values(values, tmp_path):
    pd.testing.assert_index_equal(reloaded(nk.TableEncoder(ids=values), tmp_path).ids, values)


def test_the_error_names_a_type_that_cannot_be_saved(tmp_path):
    index = nk.KinIndex().fit(X[:3], ids=list(Enum("Colour", "red green blue")))
    with pytest.raises(ValueError, match=r"values of type Colour.*an id or a label") as error:
        nk.save(index, tmp_path / "model")
    assert "kernel" not in str(error.value)
