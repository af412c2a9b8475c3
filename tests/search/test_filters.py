"""Filters and replacement in KinIndex, and rare tokens in its text."""

import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import pairwise_distances

from nearkin import KGMML, KinIndex, SearchIndex, TableEncoder, load, save

N = 60
TABLE = pd.DataFrame(
    {
        "id": np.arange(N) + 100,
        "size": np.arange(N) % 20 / 2,
        "city": ["Oslo", "Malmö", "", "007"] * 15,
        "sold": [True, False, False] * 20,
        "day": pd.date_range("2024-01-01", periods=N),
        "owner": 2**60 + np.arange(N) % 2,
        "note": "a home",
    }
)
CONDITIONS = [
    ({"city": "Malmö"}, TABLE["city"] == "Malmö"),
    ({"City": ["Oslo", None]}, TABLE["city"].isin(["Oslo", ""])),
    ({"city": "007", "sold": False}, (TABLE["city"] == "007") & ~TABLE["sold"]),
    ({"sold": "True"}, TABLE["sold"]),
    ({"size": 2}, TABLE["size"] == 2),
    ({"size": "1.5"}, TABLE["size"] == 1.5),
    ({"size": slice(1, 2.5)}, TABLE["size"].between(1, 2.5)),
    ({"day": slice("2024-02-20", None)}, TABLE["day"] >= "2024-02-20"),
    ({"day": datetime.date(2024, 1, 9)}, TABLE["day"] == "2024-01-09"),
    ({"owner": 2**60 + 1}, TABLE["owner"] == 2**60 + 1),
    ({"id": range(105, 109)}, TABLE["id"].between(105, 108)),
    ({"city": lambda cells: cells.str.startswith("O")}, TABLE["city"] == "Oslo"),
    ({"city": "Rome"}, TABLE["id"] < 0),
]


@pytest.fixture(scope="module", params=["typed", "as text"])
def indexes(request, tmp_path_factory):
    table = TABLE if request.param == "typed" else TABLE.astype(str).assign(id=TABLE["id"])
    found = []
    for index in (KinIndex(TableEncoder(drop=["owner"])), SearchIndex(texts=["note"])):
        index.fit(table[:45], ids="id").add(table[45:])
        save(index, path := tmp_path_factory.mktemp("indexes") / "index")
        found.append(load(path))
    return found


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("where", "passes"), CONDITIONS)
def test_conditions_agree_with_pandas(indexes, where, passes):
    for index, query in zip(indexes, (TABLE[:1], "home"), strict=True):
        assert sorted(index.query(query, N, where=where)["id"]) == TABLE["id"][passes].tolist()


@pytest.mark.parametrize(("exact", "least"), [(True, 1), (False, 0.95)])
@pytest.mark.parametrize("share", [0.002, 0.2, 0.7])
def test_a_filtered_search_is_a_search_among_the_passing_rows(exact, least, share):
    X = np.random.default_rng(0).random((6000, 4))
    hits = KinIndex(exact=exact).fit(X).query(X[:50], 5, where={0: slice(None, share)})
    distances = np.where(X[:, 0] <= share, pairwise_distances(X[:50], X), np.inf)
    assert np.mean(hits["id"] == distances.argsort()[:, :5].ravel()) >= least


def test_rows_outside_the_filter_get_k_neighbours_too():
    index = KinIndex().fit(np.arange(5.0)[:, None])
    found = index.query(k=2, where={0: [0, 1]}, why=1)
    assert found.groupby("row")["id"].agg(list).tolist() == [[1], [0], [1, 0], [1, 0], [1, 0]]
    assert (found["value_1"] == found["row"]).all()
    assert index.query(k=2, where={0: 9}).empty


def test_replacing_is_one_step_that_fails_whole():
    index = KinIndex().fit([[0.0], [5]], ids=["a", "b"])
    with pytest.raises(ValueError, match="features"):
        index.add([[1, 2]], ["a"], replace=True)
    assert index.query([[0]])["distance"].tolist() == [0, 5]
    index.add([[9], [7]], ["a", "c"], replace=True)
    assert index.query([[0]])["id"].tolist() == ["b", "c", "a"]


def test_model_numbers_decide_among_like_names():
    rng = np.random.default_rng(0)
    words, codes = np.array([f"word{i}x" for i in range(40)]), rng.integers(1 << 24, 1 << 28, 600)
    names = [f"{' '.join(rng.choice(words, 3))} {code:x}" for code in codes.repeat(2)]
    table, pairs = pd.DataFrame({"name": names}), np.arange(1200).reshape(-1, 2)
    learned = KGMML(n_landmarks=50, balance=0, open_ridge=None).fit_pairs(table[:100], pairs[:50])
    for model in (None, learned):
        found = KinIndex(model).fit(table[::2]).query(table[1::2], 1)
        assert np.mean(found["id"] == pairs[:, 0]) > 0.95
