import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import interactions, shop
from scipy import sparse

from nearkin import SimilarityRecommender
from nearkin.recommend.scores.item_model import ItemModel

FRAME = interactions()
FIXED = {"l2": 2.0, "item_power": 0.25, "user_power": 0.5, "popularity_power": 0.2, "tol": 1e-6}


def by_id(model, matrix, rows):
    return pd.DataFrame(matrix.toarray(), rows, model.items_).sort_index().sort_index(axis=1)


@pytest.mark.parametrize(
    "more",
    [{}, {"weight": "count"}, {"weight": "count", "damping": None}, {"kernel": "tanimoto"},
     {"n_candidates": 5}],
)  # fmt: skip
def test_touched_columns_equal_a_full_fit_and_the_others_stay(more):
    new = pd.DataFrame({"user": [0, -5, -5, 1], "item": [3, 3, 20, 20], "count": 2})
    model = SimilarityRecommender(**FIXED, **more).fit(FRAME)
    before = model.similarity_.toarray()
    whole = SimilarityRecommender(**FIXED, **more).fit(pd.concat([FRAME, new]))
    after = model.partial_fit(new).similarity_.toarray()
    np.testing.assert_allclose(after[[3, 20]], whole.similarity_.toarray()[[3, 20]], atol=1e-5)
    np.testing.assert_array_equal(np.delete(after, [3, 20], 0), np.delete(before, [3, 20], 0))
    pd.testing.assert_frame_equal(*(by_id(m, m.histories_, m.users_) for m in (model, whole)))


@pytest.mark.parametrize("features", [None, pd.DataFrame(np.eye(4).repeat(15, axis=0))])
@pytest.mark.parametrize("kernel", ["degree", "mix"])
def test_new_rows_users_and_items_count_at_once(kernel, features):
    model = SimilarityRecommender(kernel).fit(FRAME, item_features=features)
    first = model.recommend(0, 1)["item"][0]
    fans = pd.DataFrame({"user": range(2, 200, 4), "item": "fad"})
    model.partial_fit(pd.concat([fans, pd.DataFrame({"user": ["0", "new"], "item": [first, 20]})]))
    assert first not in model.recommend(0, 60)["item"].tolist()
    assert model.recommend("new", 1)["item"][0] // 15 == 1
    assert "fad" in model.recommend(202)["item"].tolist()
    assert (model.recommend_from_history(["fad"], 5)["item"] // 15 == 2).all()
    assert len(model.users_) == 301


def test_habits_equal_those_of_a_full_fit():
    orders = shop()
    model = SimilarityRecommender(time="time", repeats=True, half_life=30)
    late = (orders["time"] > "2024-12-01") | (orders["user"] == 7) | (orders["item"] == 7)
    whole, updated = (
        copy.copy(model).fit(orders),
        model.fit(orders[~late]).partial_fit(orders[late]),
    )
    for name in ("counts", "recent"):
        both = (by_id(m, getattr(m.habits_, name), m.users_) for m in (whole, updated))
        pd.testing.assert_frame_equal(*both)
    assert len(whole.recommend().merge(updated.recommend(), on=["user", "item"])) > 0.8 * 4000


def test_a_matrix_may_grow():
    X = sparse.csr_array((FRAME["count"], (FRAME["user"], FRAME["item"])))
    model = SimilarityRecommender().partial_fit(X)
    model.partial_fit(sparse.csr_array(([1, 1], ([301, 301], [20, 61])), (302, 62)))
    assert model.recommend(301, 1)["item"][0] // 15 == 1
    assert model.recommend(300)["source"].eq("popular").all()


def test_no_rows_change_nothing():
    orders = shop()
    model = SimilarityRecommender(time="time").fit(orders)
    before = model.recommend()
    pd.testing.assert_frame_equal(model.partial_fit(orders[:0]).recommend(), before)


@pytest.mark.parametrize(
    ("change", "error"),
    [({"item": None}, ValueError), ({"time": 5}, ValueError), ({"n": -1}, ValueError),
     ({}, KeyboardInterrupt)],
)  # fmt: skip
def test_a_failed_update_leaves_the_model_as_it_was(change, error, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    orders = shop().assign(n=1)
    model = SimilarityRecommender(time="time", weight="n").fit(orders[:2000])
    before = pickle.dumps(vars(model))
    monkeypatch.setattr(ItemModel, "scoring_weights", interrupt)
    with pytest.raises(error):
        model.partial_fit(orders[2000:].assign(**{"user": -1} | change))
    assert pickle.dumps(vars(model)) == before
