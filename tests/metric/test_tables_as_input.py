"""Tables that go straight into KGMML and the predictors."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import nearkin
from nearkin import KGMML, KinIndex, MetricClassifier, MetricRegressor, TableEncoder


def homes(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "area": np.where(rng.random(n) < 0.1, np.nan, rng.uniform(30, 200, n)),
            "city": rng.choice(["Oslo", "Bergen", "Molde"], n),
            "sold": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1500, size=n), "D"),
            "note": [
                f"{rng.choice(['worn', 'new'])} flat with a view, number {i}" for i in range(n)
            ],
        }
    )
    price = table["area"].fillna(60) + 80 * (table["city"] == "Oslo") + 15 * table["sold"].dt.year
    price += 60 * table["note"].str.startswith("new") + rng.normal(size=n) * 5
    return table, price.to_numpy()


(TABLE, PRICE), (NEW, TRUTH) = homes(300, 0), homes(300, 1)


@pytest.fixture(scope="module")
def model():
    return MetricRegressor().fit(TABLE, PRICE)


def test_every_kind_of_column_counts_as_it_does_in_a_pipeline(model):
    pipeline = make_pipeline(TableEncoder(), MetricRegressor()).fit(TABLE, PRICE)
    assert model.score(NEW, TRUTH) > 0.97
    np.testing.assert_allclose(model.predict(NEW), pipeline.predict(NEW))
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (4, list(TABLE))


@pytest.mark.parametrize("form", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_give_the_same(model, form):
    other = MetricRegressor().fit(form(TABLE), PRICE)
    np.testing.assert_allclose(other.predict(form(NEW)), model.predict(NEW))


def test_a_row_gets_one_answer_alone_as_a_dict_and_in_any_order_of_columns(model):
    expected = model.predict(NEW[:8])
    np.testing.assert_allclose(
        [model.predict(row)[0] for row in NEW[:8].to_dict("records")], expected
    )
    np.testing.assert_allclose(model.predict(NEW[:8].to_dict("records")), expected)
    np.testing.assert_allclose(model.predict(NEW[:8].iloc[:, ::-1].assign(more=1)), expected)
    with pytest.raises(ValueError, match="city"):
        model.predict(NEW.drop(columns="city"))


def test_the_distance_the_neighbours_and_an_index_take_the_table(model, tmp_path):
    Z = model.metric_.transform(NEW[:2])
    distance = pickle.loads(pickle.dumps(model.metric_.get_metric()))
    assert distance(*NEW[:2].to_numpy()) == pytest.approx(np.linalg.norm(Z[0] - Z[1]))
    found = model.kneighbors(NEW[:5], 3)[1]
    assert KinIndex(model).fit(TABLE).query(NEW[:5], 3)["id"].tolist() == found.ravel().tolist()
    index, row = KinIndex(model).fit(TABLE), NEW.iloc[0].to_dict()
    assert index.query(row, 3)["id"].tolist() == found[0].tolist()
    pd.testing.assert_frame_equal(index.explain(row, [3]), index.explain(NEW[:1], [3]))
    nearkin.save(model, tmp_path / "model")
    np.testing.assert_array_equal(nearkin.load(tmp_path / "model").predict(NEW), model.predict(NEW))


def test_every_way_to_fit_takes_the_table():
    is_dear, pairs = np.median(PRICE) < PRICE, np.arange(300).reshape(-1, 2)
    fits = [
        KGMML().fit_pairs(TABLE, pairs, np.equal(*is_dear[pairs.T])),
        KGMML().partial_fit(TABLE[:150], is_dear[:150]).partial_fit(TABLE[150:], is_dear[150:]),
        KGMML(landmarks=TABLE[:30]).fit(TABLE, is_dear),
    ]
    assert all(np.isfinite(fit.transform(NEW)).all() for fit in fits)
    assert cross_val_score(MetricClassifier(n_neighbors=5), TABLE, is_dear, cv=2).min() > 0.85


@pytest.mark.parametrize("name", ["product", "product_id"])
def test_each_of_many_levels_gets_its_own_prediction(name, rng):
    effects, level = rng.normal(size=600), np.arange(2400) % 600
    table = pd.DataFrame({name: [f"P{i}" for i in level], "x": rng.random(2400)})
    model = MetricRegressor().fit(table, effects[level] + rng.normal(size=2400) / 5)
    assert model.score(table[:600].assign(x=rng.random(600)), effects) > 0.95
    unknown = model.predict(pd.DataFrame({name: ["Q1", "Q2"], "x": 0.5}))
    assert abs(unknown - effects.mean()).max() < 0.3


def test_a_pipeline_tells_more_than_256_levels_apart_too(rng):
    effects, level = rng.normal(size=400), np.arange(1200) % 400
    table = pd.DataFrame({"product": [f"P{i}" for i in level], "x": rng.random(1200)})
    model = make_pipeline(TableEncoder(), MetricRegressor())
    model.fit(table, effects[level] + rng.normal(size=1200) / 5)
    assert model.score(table[:400].assign(x=0.5), effects) > 0.95


def test_stored_embeddings_are_bounded_by_the_encoded_width(monkeypatch):
    monkeypatch.setattr("nearkin.metric.predictors.base._MOST_STORED", 300 * 64)
    assert MetricRegressor().fit(TABLE, PRICE).places_.rows.shape == (300, 64)


def test_a_table_of_numbers_is_a_matrix_whose_later_gaps_get_the_median(rng):
    X = rng.normal(size=(60, 3))
    table = pd.DataFrame(X, columns=list("abc"))
    model = MetricRegressor().fit(table, X[:, 0])
    np.testing.assert_allclose(model.predict(table), MetricRegressor().fit(X, X[:, 0]).predict(X))
    with pytest.warns(UserWarning, match="'b' get the median"):
        found = model.predict({"c": 1, "b": None, "a": 0.5})
    assert found == model.predict({"a": 0.5, "b": table["b"].median(), "c": 1})
    with pytest.raises(ValueError, match="no 'c'"):
        model.predict({"a": 1, "b": 2})
