"""`KinIndex` beside brute force."""

import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import GMML, KGMML, KinIndex, MetricClassifier, TableEncoder, load, save
from nearkin.numerics.neighbors.inverted_file import InvertedFile
from nearkin.search.store import collection


def brute(queries, rows, ids, k):
    distances = cdist(queries, rows)
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    return np.array(ids, object)[order].ravel().tolist(), np.sort(distances)[:, :k].ravel()


@pytest.mark.parametrize("form", ["dense", "sparse", "learned", "cells"])
@pytest.mark.parametrize("seed", range(3))
def test_random_changes_agree_with_brute_force(form, seed, tmp_path, monkeypatch):
    """With few rows an inverted file visits all of its cells, and so must be exact too."""
    monkeypatch.setattr(collection, "_SMALLEST_INDEXED", 12)
    monkeypatch.setattr(collection, "_MOST_APPROXIMATE", 8)
    rng, shaped = np.random.default_rng(seed), sparse.csr_array if form == "sparse" else np.array
    X = rng.normal(size=(30, 4))
    model = GMML().fit(X, X[:, 0] > 0) if form == "learned" else None
    mapped = model.transform if model else np.asarray
    index, held = KinIndex(model, exact=form != "cells").fit(shaped(X)), dict(enumerate(X))
    for step in range(80):
        action = rng.integers(3)
        if action == 0 and len(held) < 55:
            new = {f"{step}.{i}": rng.normal(size=4) for i in range(rng.integers(1, 12))}
            index.add(shaped(np.array([*new.values()])), [*new])
            held |= new
        elif action == 1:
            gone = [name for name in held if rng.random() < 0.2]
            index.remove(gone)
            held = {name: row for name, row in held.items() if name not in gone}
        elif action == 2:
            save(index, tmp_path / "index")
            index = load(tmp_path / "index")
        assert index.ids_.tolist() == [*held]
        if held:
            queries, k = rng.normal(size=(3, 4)), int(rng.integers(1, 8))
            found = index.query(shaped(queries), k)
            ids, distances = brute(mapped(queries), mapped([*held.values()]), [*held], k)
            assert found["id"].tolist() == ids
            np.testing.assert_allclose(found["distance"], distances, atol=1e-7)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index: index.add([[1, 1], [2, 2]], ["new", "a"]), "id 'a' is in the index already"),
        (lambda index: index.add([[1, 1], [2, 2]], ["new", "new"]), "id 'new' is given twice"),
        (lambda index: index.add([[1, 1], [2, 2]], ["new"]), "2 rows and 1 ids"),
        (lambda index: index.add([[1, 1], [2, 2]], ["new", None]), "position 1 is missing"),
        (lambda index: index.add([[1, np.nan]], ["new"]), "NaN at row 0"),
        (lambda index: index.add([[1, 1, 1]], ["new"]), "3 features"),
        (lambda index: index.remove(["a", "x", 7]), "ids 'x', 7 are not in the index"),
        (lambda index: index.remove(["a", "a"]), "id 'a' is given twice"),
        (lambda index: index.fit([[1, 1], [2, 2]], ids=[3, 3]), "id 3 is given twice"),
        (lambda index: index.explain([[1, 1]], ["x"]), "id 'x' is not in the index"),
        (lambda index: index.explain([[1, 1]] * 2, ["a"] * 3), "3 for 2 rows"),
        (lambda index: index.query(np.array([[1, np.inf]])), "infinity"),
        (lambda index: index.query([[1, 1]], 0), "k must be"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(change, message):
    index = KinIndex().fit([[0, 0], [3, 4]], ids=["a", "b"])
    with pytest.raises(ValueError, match=message):
        change(index)
    assert index.query([[0, 0]]).to_numpy().tolist() == [[0, 1, "a", 0], [0, 2, "b", 5]]


def test_ids_come_back_as_given():
    ids = [2**63 + 1, 2**53 + 1, "007", 7, 0.5]
    index = KinIndex().fit([[0]], ids=ids[:1])
    for place, name in enumerate(ids[1:], 1):
        index.add([[place]], name)
    assert [*map(repr, index.query([[0]], 9)["id"])] == [*map(repr, ids)]


def test_an_emptied_index_answers_nothing_and_fills_again():
    index = KinIndex().fit([[0.0], [1]]).remove([0, 1])
    assert index.query([[0]], why=1).empty
    assert index.query().columns.tolist() == ["row", "rank", "id", "distance"]
    assert index.add([[5]], [0]).query([[1]])["distance"].tolist() == [4]
    assert index.query().empty


def test_without_rows_none_is_its_own_kin_though_copies_are():
    found = KinIndex().fit([[0], [0], [0], [9]], ids=[*"abcd"]).query(k=1, why=1)
    assert found[["row", "id", "distance"]].to_numpy().tolist() == [
        ["a", "b", 0], ["b", "a", 0], ["c", "a", 0], ["d", "a", 9],
    ]  # fmt: skip
    assert found["why_1"].isna().tolist() == [True, True, True, False]


def test_it_keeps_its_own_copy_of_the_rows_and_the_model(wine):
    X, y = wine[0].copy(), wine[1]
    model = GMML().fit(X, y)
    indexes = KinIndex().fit(X), KinIndex(model).fit(X)
    before = [index.query(wine[0][:3], why=2) for index in indexes]
    X[:] = 0
    model.fit(wine[0], y > 0)
    for index, expected in zip(indexes, before, strict=True):
        pd.testing.assert_frame_equal(index.query(wine[0][:3], why=2), expected)


def test_a_removed_row_is_in_no_saved_copy(tmp_path):
    table = pd.DataFrame({"note": [f"a note about the case {i}" for i in range(30)]})
    table.loc[7, "note"] = "a note about the secret"
    index = KinIndex().fit(table, ids=[f"id{i}." for i in range(30)]).remove("id7.")
    save(index, tmp_path / "index")
    for stored in (zipfile.ZipFile(tmp_path / "index").read("manifest.json"), pickle.dumps(index)):
        assert b"id8." in stored
        assert b"id7." not in stored
        assert b"secret" not in stored


def test_a_predictors_index_gives_its_kin(wine):
    X, y = wine
    distances, rows = (model := MetricClassifier().fit(X[::2], y[::2])).kneighbors(X[:20], 3)
    for index in (KinIndex().fit(X[::2], y[::2]), KinIndex(model).fit(X[::2])):
        found = index.query(X[:20], 3)
        assert found["id"].tolist() == rows.ravel().tolist()
        np.testing.assert_allclose(found["distance"], distances.ravel(), atol=1e-7)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "model",
    [
        KGMML(),
        PCA(2),
        make_pipeline(StandardScaler(), GMML()),
        make_pipeline(TableEncoder(), GMML()),
    ],
    ids=repr,
)
def test_any_transformer_gives_the_distance(model, wine):
    X, y = pd.DataFrame(wine[0]).add_prefix("x"), wine[1]
    learning = KinIndex(model).fit(X, y)
    Z = model.fit(X, y).transform(X)
    for index in (learning, KinIndex(model).fit(X)):
        np.testing.assert_allclose(
            index.query(X[:5])["distance"], brute(Z[:5], Z, y, 5)[1], atol=1e-6
        )


def test_a_table_is_scaled_and_goes_by_its_index_or_a_column():
    table = pd.DataFrame(
        {"sku": [*"abcd"], "cents": [0, 900, 1000, 9000], "kg": [1, 1, 9, 9]}, [*"wxyz"]
    )
    query = pd.DataFrame({"KG": [9], "cents": [850]})
    assert KinIndex().fit(table.drop(columns="sku")).query(query, 1)["id"].tolist() == ["y"]
    for given in (table, pl.from_pandas(table)):
        assert KinIndex().fit(given, ids="sku").query(query, 1)["id"].tolist() == ["c"]


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_300, 12)) + 2 * rng.normal(size=(20, 12))[rng.integers(20, size=20_300)]
    return 1e9 + X[:20_000], 1e9 + X[20_000:]


def recall(index, X, queries, ids):
    found = index.query(queries, 10)["id"].to_numpy().reshape(-1, 10, 1)
    return (found == np.reshape(brute(queries, X, ids, 10)[0], (-1, 1, 10))).any(axis=2).mean()


def test_the_approximate_index_keeps_its_recall_and_is_not_rebuilt(large, tmp_path, monkeypatch):
    X, queries = large
    index, ids = KinIndex(exact=False).fit(X), np.arange(len(X))
    assert 0.95 <= recall(index, X, queries, ids) < 1
    monkeypatch.setattr(InvertedFile, "fit", None)
    kept = ids % 5 > 1
    index.remove(ids[~kept]).add(queries[:5], -1 - ids[:5])
    save(index, tmp_path / "index")
    for each in (index, load(tmp_path / "index")):
        assert (
            recall(each, np.r_[X[kept], queries[:5]], queries, np.r_[ids[kept], -1 - ids[:5]])
            >= 0.95
        )


def test_it_is_exact_while_that_is_fast(large):
    X, queries = large
    index, ids = (
        KinIndex().fit(X).remove(range(0, len(X), 3)),
        np.flatnonzero(np.arange(len(X)) % 3),
    )
    assert recall(index, X[ids], queries, ids) == recall(index, X[ids], queries[:3], ids) == 1


def test_threads_query_while_another_changes_far_rows(large):
    X, queries = large
    index = KinIndex(exact=False).fit(X)
    expected = [index.query(row[None], 3)["id"].tolist() for row in queries]

    def change():
        for i in range(60):
            index.add(X[:2] + 1e3, [f"a{i}", f"b{i}"]).remove(f"a{i}")

    with ThreadPoolExecutor(5) as pool:
        changing = pool.submit(change)
        found = pool.map(lambda row: index.query(row[None], 3, why=1)["id"].tolist(), queries)
        assert list(found) == expected
        changing.result()
    assert len(index.ids_) == len(X) + 60


def test_a_saved_index_holds_no_rows_of_the_index_that_lent_its_distance(tmp_path):
    lender = KinIndex().fit([[0], [1]], ids=["secret", "other"])
    save(KinIndex(lender).fit([[5]]), tmp_path / "index")
    assert b"secret" not in zipfile.ZipFile(tmp_path / "index").read("manifest.json")
    assert load(tmp_path / "index").query([[1]])["distance"].tolist() == [4]


@pytest.mark.parametrize("way", ["name", "series", "own encoder", "fitted"])
def test_the_id_column_is_no_feature_and_names_added_rows(way, rng):
    table, y = (
        pd.DataFrame({"listing": rng.permutation(9000)[:40], "x": rng.normal(size=40)}),
        np.arange(30) % 2,
    )
    model = {
        "own encoder": make_pipeline(TableEncoder(), GMML()),
        "fitted": GMML().fit(table[["x"]][:30], y),
    }.get(way)
    ids = table["listing"][:30] if way == "series" else "Listing"
    index = KinIndex(model).fit(table[:30], y if way == "own encoder" else None, ids)
    assert (
        index.add(table[30:39]).add(table[39:], "LISTING").ids_.tolist()
        == table["listing"].tolist()
    )
    assert index.explain(table[:1], index.ids_[1]).columns.tolist() == [
        "row",
        "id",
        "x",
        "x of row",
        "x of kin",
    ]
    with pytest.raises(ValueError, match="no column 'lsting'"):
        index.add(table[:1], "lsting")
    assert len(index.remove(dict.fromkeys(table["listing"][:5]).keys()).ids_) == 35


def test_a_model_that_gives_no_distance_is_refused():
    with pytest.raises(ValueError, match="gives no distance"):
        KinIndex(Ridge()).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="takes no y"):
        KinIndex(KinIndex().fit([[0]])).fit([[0], [1]], [0, 1])


def test_the_category_of_a_removed_row_is_in_no_saved_file(tmp_path, rng):
    towns = np.r_[["Zzyzx"], rng.choice(["Oslo", "Rome"], 39)]
    table = pd.DataFrame({"size": rng.random(40), "town": towns})
    index = KinIndex().fit(table)
    before = index.query(table[:3], 40).query("id > 1")["distance"]
    save(index.remove([0, 1]), tmp_path / "index")
    content = (tmp_path / "index").read_bytes()
    assert (b"Zzyzx" in content, b"Oslo" in content) == (False, True)
    np.testing.assert_allclose(load(tmp_path / "index").query(table[:3], 40)["distance"], before)


def test_metadata_routing_changes_nothing(rng):
    table = pd.DataFrame({"size": rng.random(60), "shop_id": np.arange(60) // 3})
    y, weights = np.arange(60) % 2, rng.random(60)

    def answers():
        nested = MetricClassifier(make_pipeline(StandardScaler(), GMML()))
        nested.fit(table, y, sample_weight=weights)
        return np.r_[KinIndex().fit(table, y).query()["distance"], nested.predict(table)]

    with config_context(enable_metadata_routing=True):
        routed = answers()
    np.testing.assert_allclose(routed, answers())
