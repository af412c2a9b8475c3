"""One corrupt row among a thousand hardly changes the answers for the others."""

import numpy as np
import pandas as pd
import pytest
from helpers import shop
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from nearkin import (
    GMML,
    KinIndex,
    MetricClassifier,
    SimilarityClustering,
    SimilarityRecommender,
    TableEncoder,
    find_drift,
)
from nearkin.numerics.arrays import unit_rows

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.runtime.messages.InputWarning")

N = 1000


@st.composite
def clean_and_corrupt(draw):
    """Rows in mixed units, in one unit or of length 1. The last has one wrong cell, or all."""
    seed, form = draw(st.integers(0, 2**16)), draw(st.sampled_from(["mixed", "shared", "unit"]))
    d = 6 if form == "mixed" else 40
    X, y = make_blobs(N, d, centers=4, cluster_std=1.5 if d == 6 else 6, random_state=seed)
    X = {"mixed": X * np.geomspace(0.01, 100, d), "shared": X, "unit": unit_rows(X)}[form]
    corrupt, columns = X.copy(), draw(st.sampled_from([0, d - 1, slice(None)]))
    corrupt[-1, columns] = draw(st.sampled_from([-99_999, 999_999_999, 1e20]))
    return X, corrupt, y


def overlap(first, second, k):
    first, second = (np.reshape(each.to_numpy(), (-1, k)) for each in (first, second))
    return (first[:, :, None] == second[:, None, :]).any(axis=2).mean()


@settings(max_examples=20, derandomize=True, deadline=None)
@given(clean_and_corrupt())
def test_the_neighbours_in_an_index_of_a_table(data):
    tables = [pd.DataFrame(X) for X in data[:2]]
    lists = [KinIndex().fit(table).query(tables[0][:200], 10)["id"] for table in tables]
    assert overlap(*lists, 10) > 0.98


@settings(max_examples=3, derandomize=True, deadline=None)
@given(clean_and_corrupt(), st.sampled_from([None, GMML()]))
def test_the_neighbours_under_a_learned_distance(data, metric):
    X, corrupt, y = data
    models = [MetricClassifier(metric).fit(rows[200:], y[200:]) for rows in (X, corrupt)]
    clean, dirty = (np.mean(y[:200] == y[200:][m.kneighbors(X[:200], 5)[1]].T) for m in models)
    assert dirty > clean - 0.02


@settings(max_examples=6, derandomize=True, deadline=None)
@given(clean_and_corrupt(), st.sampled_from([4, "auto"]))
def test_the_clusters(data, k):
    labels = [SimilarityClustering(k).fit_predict(X)[:-1] for X in data[:2]]
    assert adjusted_rand_score(*labels) > 0.95


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.integers(0, 2**16),
    st.sampled_from([-99_999, 1e20]),
    st.sampled_from(["9999-12-31", "1900-01-01"]),
)
def test_the_encoding_and_what_counts_as_drift(seed, number, day):
    rng = np.random.default_rng(seed)
    days = np.datetime64("2024-03-01") + rng.integers(90, size=N)
    amounts, vectors = rng.lognormal(size=N), rng.normal(size=(N, 5))
    clean = pd.DataFrame({"amount": amounts, "day": days.astype(str), "vector": list(vectors)})
    last = pd.DataFrame({"amount": [number], "day": [day], "vector": [np.full(5, number)]})
    encoders = [TableEncoder().fit(table) for table in (clean, pd.concat([clean[:-1], last]))]
    before, after = (each.set_output(transform="pandas").transform(clean[:-1]) for each in encoders)
    np.testing.assert_allclose(before, after[before.columns], atol=0.03)
    # The far-off date counts as missing, and its indicator is 0 in all other rows.
    assert not after.drop(columns=before.columns).to_numpy().any()
    shifted = clean[:50].assign(amount=-500, day="2026-01-01")
    assert set(find_drift(encoders[1], shifted)["column"]) == {"amount", "day"}


ORDERS = shop().assign(rating=lambda rows: np.resize([5, 4, 4, 3, 1], len(rows)))
ORDERS["time"] = ORDERS["time"].dt.strftime("%Y-%m-%d")
SETTINGS = {"l2": 5, "item_power": 0.25, "user_power": 0.5, "popularity_power": 0.2, "onward": 0}


def lists_of(orders, **parameters):
    model = SimilarityRecommender(time="time", **SETTINGS, **parameters).fit(orders)
    return model.recommend(range(400), 5)["item"]


@settings(max_examples=8, derandomize=True, deadline=None)
@given(
    st.sampled_from(["9999-12-31", "1970-01-01", "2042-06-01"]),
    st.sampled_from([10, 55, -1]),
    st.booleans(),
)
def test_the_recommendations(day, rating, repeats):
    corrupt = ORDERS.copy()
    corrupt.loc[::N, ["time", "rating"]] = day, rating
    lists = [lists_of(rows, weight="rating", repeats=repeats) for rows in (ORDERS, corrupt)]
    assert overlap(*lists, 5) > 0.93


@pytest.mark.parametrize("n_orders", [3000, 9000])
def test_one_eager_customer_does_not_make_an_item_popular(n_orders):
    times = pd.date_range(end="2024-12-30", periods=200, freq="h").astype(str)
    eager = pd.DataFrame({"user": 0, "item": 999, "time": times})
    assert np.mean(lists_of(pd.concat([ORDERS[:n_orders], eager])) == 999) < 0.01


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y%m%d"])
def test_placeholder_dates_do_not_set_the_clock(form):
    clean = ORDERS.assign(time=shop()["time"].dt.strftime(form))
    corrupt = clean.copy()
    corrupt.loc[::50, "time"] = "9999-12-31" if "-" in form else "99991231"
    assert overlap(lists_of(clean), lists_of(corrupt), 5) > 0.85
