"""Dates, vectors and text as features, and each as one block among other columns."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from nearkin import (
    KGMML,
    MetricClassifier,
    SimilarityRecommender,
    TableEncoder,
    evaluate,
)
from nearkin.numerics.spheres import find_blocks
from nearkin.tables.parse.dates import day_text, read_dates

MOMENTS = pd.Series(pd.date_range("2023-12-25 00:00", periods=40, freq="197h30min"))
TOPICS = [["card", "pin", "wallet"], ["parcel", "courier", "box"], ["login", "password", "email"]]


def sentences(y, rng):
    words = ["please", "my", "the", "help", "today", "with", "again", "is", "wrong", "new"]
    return [" ".join(rng.permutation([*rng.choice(words, 5), rng.choice(TOPICS[k])])) for k in y]


def held_out_error(table, y):
    model = make_pipeline(TableEncoder(), MetricClassifier()).fit(table[::2], y[::2])
    return 1 - model.score(table[1::2], y[1::2])


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.000Z", "%Y/%m/%d %H:%M:%S+02:00", "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M", "%d-%b-%y %H:%M", "%B %d, %Y, %I:%M%p",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)  # fmt: skip
def test_a_date_is_the_same_in_every_spelling(form):
    days = (MOMENTS - pd.Timestamp("1970")) / pd.Timedelta(days=1)
    np.testing.assert_allclose(
        read_dates(MOMENTS.dt.strftime(form)).values, days, atol=1e-6, rtol=0
    )


def test_typed_dates_show_their_own_clock():
    expected = read_dates(MOMENTS).values
    zoned = MOMENTS.dt.tz_localize(datetime.timezone(datetime.timedelta(hours=9)))
    for cells in (
        zoned,
        zoned.astype(object),
        zoned.astype("timestamp[us, tz=+09:00][pyarrow]"),
        MOMENTS.astype("timestamp[us][pyarrow]"),
    ):
        np.testing.assert_allclose(read_dates(cells).values, expected, atol=1e-6, rtol=0)
    clocks = read_dates(pd.Series([datetime.time(6), "6:00 pm", None, "soon"]))
    np.testing.assert_array_equal(clocks.values, [0.25, 0.75, np.nan, np.nan])
    assert clocks.bad.tolist() == [False, False, False, True]


def test_years_of_two_digits_run_from_1940():
    days = read_dates(pd.Series(["31/12/40", "31-Dec-39"])).values
    assert list(map(day_text, days)) == ["1940-12-31", "2039-12-31"]


def test_the_order_of_day_and_month_is_remembered_or_asked_for(read):
    day_first, new = MOMENTS.dt.strftime("%d/%m/%Y").to_frame("day"), "day\n01/02/2024\n"
    encoder = TableEncoder().fit(day_first)
    expected = encoder.transform(read("day\n2024-02-01\n"))
    np.testing.assert_array_equal(encoder.transform(read(new)), expected)
    encoder.fit(MOMENTS.dt.normalize().to_frame("day"))
    with pytest.raises(ValueError, match=r"'01/02/2024' could start.*date_order="):
        encoder.transform(read(new))
    np.testing.assert_array_equal(encoder.transform(read(new, date_order="dmy")), expected)


@pytest.mark.parametrize("part", ["weekend", "night", "winter", "later"])
def test_a_date_carries_its_cycles_and_its_trend(part, rng):
    when = pd.Timestamp("2020") + pd.to_timedelta(rng.uniform(0, 1460, 1600), "D")
    y = {
        "weekend": when.day_of_week >= 5,
        "night": (when.hour + 4) % 24 < 10,
        "winter": when.month % 12 < 3,
        "later": when.year > 2021,
    }[part]
    assert held_out_error(pd.DataFrame({"when": when, "noise": rng.random(1600)}), y) < 0.07


def test_vectors_keep_their_distances_in_every_form(rng):
    V = rng.normal(size=(60, 40)) * np.geomspace(1, 30, 40) + 500
    encoder = TableEncoder().fit(pd.DataFrame({"v": list(V)}))
    X = encoder.transform(pd.DataFrame({"v": list(V)}))
    assert spearmanr(pdist(X), pdist(V)).statistic > 0.99
    for cells in (V.tolist(), [str(v) for v in V.tolist()]):
        np.testing.assert_allclose(encoder.transform(pd.DataFrame({"v": cells})), X)
    with pytest.raises(ValueError, match="Row 1, column 'v': expected a list of 40"):
        encoder.transform(pd.DataFrame({"v": [V[0], V[1, :3]]}))
    with pytest.warns(UserWarning, match="have no vector"):
        assert np.isfinite(encoder.transform(pd.DataFrame({"v": [None, []]}))).all()


def test_text_keeps_the_distances_of_its_ngrams(rng):
    texts = sentences(np.arange(90) % 3, rng)
    X = TableEncoder().fit_transform(pd.DataFrame({"t": texts}))
    oracle = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
    assert spearmanr(pdist(X), pdist(oracle.fit_transform(texts).toarray())).statistic > 0.9


@pytest.mark.parametrize("texts", [["", ""], ["a", "漢"], ["x" * 50_000, "x y", None]])
def test_any_text_has_length_one(texts):
    X = TableEncoder(texts=["t"]).fit_transform(pd.DataFrame({"t": texts}))
    np.testing.assert_allclose(np.linalg.norm(X, axis=1), 1)


def everything(rng, n=120):
    y = np.arange(n) % 3
    return y, pd.DataFrame(
        {
            "n": rng.random(n),
            "text": ["", *sentences(y[1:], rng)],
            "kind": rng.choice(list("abc"), n),
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "ok": rng.random(n) < 0.5,
            "v": [None, *rng.normal(size=(n - 1, 5)).tolist()],
        }
    )


def test_each_column_of_many_features_is_found_as_a_block(rng):
    parsed = TableEncoder().fit_parse(everything(rng)[1])
    blocks = [span for span in parsed.spans if span.stop - span.start > 1]
    assert len(blocks) == 4
    assert find_blocks(parsed.features()) == blocks
    assert find_blocks(parsed.features().astype(np.float32)) == blocks


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas])
def test_polars_and_arrow_tables_work_as_pandas_does(convert, rng):
    y, table = everything(rng)
    encoder = TableEncoder().fit(table)
    np.testing.assert_allclose(
        TableEncoder().fit_transform(convert(table)), encoder.transform(table)
    )
    labelled = table.drop(columns="text").assign(y=y)
    scores = [evaluate(each, "y", folds=2)["error"] for each in (labelled, convert(labelled))]
    assert scores[0].equals(scores[1])

    numbers = pd.DataFrame(rng.random((120, 2)), columns=["p", "q"])
    for model in (KGMML(), MetricClassifier()):
        assert model.fit(convert(numbers), y).feature_names_in_.tolist() == ["p", "q"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(convert(numbers[["q", "p"]]))
    used = pd.DataFrame({"user": y + np.arange(120) // 9, "item": table["kind"]})
    lists = [SimilarityRecommender().fit(each).recommend() for each in (used, convert(used))]
    assert lists[0].to_numpy().tolist() == lists[1].to_numpy().tolist()


@pytest.mark.parametrize("decides", ["text", "number", "both"])
def test_text_and_numbers_do_not_outvote_each_other(decides, rng):
    topic, Z = rng.integers(3, size=600), rng.normal(size=(600, 6))
    high = Z[:, 0] > 0
    Z[:, 0] += high - 0.5
    y = {"text": topic, "number": high, "both": 2 * topic + high}[decides]
    assert held_out_error(pd.DataFrame(1000 * Z).assign(t=sentences(topic, rng)), y) < 0.03


def test_a_gap_can_tell(rng):
    y = rng.random(400) < 0.5
    table = pd.DataFrame(
        {"age": rng.random(400), "test": np.where(y, np.nan, rng.integers(3, size=400))}
    )
    assert held_out_error(table, y) == 0


def test_durations_are_read_in_seconds():
    cells = ["2h 50m", "8h", "1 day, 3 hours", "45 min", "1,5 hrs", "PT1H30S", "2 days 00:01:30"]
    encoder = TableEncoder().fit(pd.DataFrame({"trip": cells}))
    expected = [pd.Timedelta(each.replace("1,5 hrs", "90m")).total_seconds() for each in cells]
    assert encoder.transform(pd.DataFrame({"trip": cells})).ravel().tolist() == expected
    with pytest.raises(ValueError, match="'45' is not a finite number"):
        encoder.transform(pd.DataFrame({"trip": ["45"]}))


def test_a_range_among_numbers_is_its_midpoint():
    cells = [f"{500 + 7 * i}" for i in range(20)] + ["900 - 1100", "$10 to $15", "0.5\u20131.5"]
    encoder = TableEncoder()
    assert encoder.fit_transform(pd.DataFrame({"m2": cells}))[-3:, 0].tolist() == [1000, 12.5, 1]
    assert "read as the midpoint" in encoder.columns_[0].note


def test_phone_numbers_are_no_ranges():
    table = pd.DataFrame({"phone": [f"555-{1000 + 37 * i}" for i in range(60)], "x": 0.5})
    assert TableEncoder().fit(table).columns_[0].role == "id"


def test_a_unit_of_time_may_be_singular_or_plural():
    table = pd.DataFrame({"wait": ["1 day", *(f"{i} days" for i in range(2, 40))]})
    np.testing.assert_allclose(TableEncoder().fit_transform(table)[:, 0], 86_400 * np.arange(1, 40))


def test_a_cell_that_takes_its_decimal_mark_from_new_rows_is_named():
    encoder = TableEncoder().fit(pd.DataFrame({"amount": ["1976.85", "13.5", "2.25"]}))
    with pytest.warns(UserWarning, match="'2,400' is read as 2.4"):
        encoder.transform(pd.DataFrame({"amount": ["2,400", "12,50"]}))
