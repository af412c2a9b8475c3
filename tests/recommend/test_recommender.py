import re

import numpy as np
import pandas as pd
import pytest
from helpers import interactions, peak_memory
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import ElasticNet

from nearkin import SKLM, SimilarityRecommender
from nearkin.inputs.estimator import with_chosen_parameters
from nearkin.numerics.kernels.cooccurrence import cooccurrence
from nearkin.recommend import evaluate, net_orders, random_split

FRAME = interactions()
X = pd.crosstab(FRAME["user"], FRAME["item"]).to_numpy(float)


@pytest.fixture(scope="module")
def model():
    return SimilarityRecommender().fit(FRAME)


def test_the_linear_kernel_equals_elastic_net():
    l1, l2 = 0.5, 8.0
    weights = SimilarityRecommender("linear", l1, l2).fit(FRAME).weights_.toarray()
    net = ElasticNet(
        alpha=(l1 + l2) / len(X),
        l1_ratio=l1 / (l1 + l2),
        fit_intercept=False,
        positive=True,
        tol=1e-10,
    )
    for j in range(X.shape[1]):
        expected = np.insert(net.fit(np.delete(X, j, 1), X[:, j]).coef_, j, 0)
        np.testing.assert_allclose(weights[:, j], expected, atol=2e-4)


@pytest.mark.parametrize(("kernel", "onward"), [("degree", 1.5), ("cosine", 0), ("tanimoto", 0)])
def test_each_kernel_equals_its_formula(kernel, onward):
    items, users = X.sum(axis=0), X.sum(axis=1)
    K, a = {
        "degree": (X.T * users**-0.5 @ X * np.outer(items, items) ** -0.3, 0.3),
        "cosine": (1 - cdist(X.T, X.T, "cosine"), 0.5),
        "tanimoto": (1 - cdist(X.T, X.T, "jaccard"), 0),
    }[kernel]
    A = SKLM("precomputed", 0, 2).fit(K).similarity_.T.toarray()
    W = items[:, None] ** -a * A * items**0.2
    expected = np.where(X > 0, 0, (X + onward * np.where(X > 0, 0, X @ W)) @ W)
    model = SimilarityRecommender(
        kernel, 0, 2, item_power=0.3, user_power=0.5, popularity_power=0.2, onward=onward
    )
    lists = model.fit(FRAME).recommend(n=3)
    np.testing.assert_allclose(lists["score"], expected[lists["user"], lists["item"]], rtol=2e-3)
    np.testing.assert_allclose(lists["score"], -np.sort(-expected)[:, :3].ravel(), rtol=2e-3)


def test_an_entry_budget_drops_the_least_similar_pairs():
    exact = X.T @ X
    kept = cooccurrence(sparse.csr_array(X), np.ones(len(X)), 900).toarray()
    cosines = 1 - cdist(X.T, X.T, "cosine")
    assert 700 < np.count_nonzero(kept) < 1100
    np.testing.assert_array_equal(kept[kept > 0], exact[kept > 0])
    assert cosines[kept > 0].min() > cosines[kept == 0].max() - 1e-6


@pytest.mark.parametrize("kernel", ["degree", "mix", ["linear", "tanimoto"]])
def test_finds_the_users_tastes(kernel):
    train, test = random_split(FRAME)
    model = SimilarityRecommender(kernel).fit(train)
    assert evaluate(model, test)["recall"] > 0.7
    assert np.sqrt(model.kernel_weights_).sum() == pytest.approx(1)
    assert abs(with_chosen_parameters(model).fit(train).weights_ - model.weights_).max() < 1e-6


@pytest.mark.parametrize("weight", [None, "count"])
def test_explanations_add_up_to_the_score(weight):
    model = SimilarityRecommender(weight=weight).fit(FRAME)
    for row in model.recommend([0, 5], 4).itertuples():
        parts = model.explain(row.user, row.item)
        assert parts["contribution"].sum() == pytest.approx(row.score)
        assert parts["contribution"].is_monotonic_decreasing
        assert X[row.user, parts["item"]].all()


def test_a_history_gives_what_its_user_gets():
    model = SimilarityRecommender(weight="count").fit(FRAME)
    history = FRAME[FRAME["user"] == 3].set_index("item")["count"].to_dict()
    pd.testing.assert_frame_equal(
        model.recommend_from_history(history), model.recommend(3).drop(columns="user")
    )


def test_similar_items_and_exported_weights(model):
    similar = model.similar_items(0, 5)
    assert similar["rank"].tolist() == [1, 2, 3, 4, 5]
    assert set(similar["item"]) < set(range(1, 15))
    table = model.export_weights()
    np.testing.assert_array_equal(
        model.weights_[table["item"].values, table["recommended"].values], table["weight"]
    )
    with pytest.raises(ValueError, match="item 999 was not"):
        model.similar_items(999)


def test_similar_items_for_many_at_once(model):
    every = model.similar_items(n=3, excluded=[1])
    for item in (0, 59):
        one = model.similar_items(item, 60).query("item != 1")[:3]
        assert every[every["of"] == item]["item"].tolist() == one["item"].tolist()
    assert model.similar_items([5, 2], 1)["of"].tolist() == [5, 2]


def test_unwanted_rows_of_the_kernel_hold_their_diagonal():
    wanted = np.arange(60) % 7 == 0
    K = cooccurrence(sparse.csr_array(X), np.ones(len(X)), 10**6, wanted).toarray()
    np.testing.assert_array_equal(K, X.T @ X * np.maximum(wanted[:, None], np.eye(60)))


def test_editing_the_exported_weights_leaves_the_similarities():
    model = SimilarityRecommender().fit(FRAME)
    before = model.similar_items(0)
    assert model.weights_.has_sorted_indices
    model.weights_.data[::2] = 0
    model.weights_.eliminate_zeros()
    pd.testing.assert_frame_equal(model.similar_items(0), before)


def test_features_let_an_unused_item_be_recommended():
    features = pd.DataFrame(np.eye(4)[np.r_[np.arange(60) // 15, 2]], index=[*range(60), 777])
    model = SimilarityRecommender().fit(FRAME, item_features=features)
    lists = model.recommend(range(4), allowed=[777])
    assert lists["source"][lists["score"].idxmax()] == "similar"
    assert lists["user"][lists["score"].idxmax()] == 2
    assert set(model.recommend_from_history([777], 5)["item"] // 15) == {2}


@pytest.mark.parametrize(
    "rename",
    [lambda i: f"{i:04d}", lambda i: 2**53 + 1 + i, lambda i: 2**63 + i, lambda i: 2**70 + i],
)
def test_ids_come_back_as_given(rename, model):
    renamed = SimilarityRecommender(user="who", item="what")
    renamed.fit(
        pd.DataFrame({"who": [*map(rename, FRAME["user"])], "what": [*map(rename, FRAME["item"])]})
    )
    lists, expected = renamed.recommend([rename(1), rename(2)]), model.recommend([1, 2])
    for column in ("user", "item"):
        assert lists[column].tolist() == [*map(rename, expected[column])]


def test_order_repeats_and_containers_do_not_matter(model):
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    shuffled = pd.concat([FRAME, FRAME[:99]]).sample(frac=1, random_state=0)
    for data in (shuffled, FRAME.astype("category"), wide, sparse.csr_matrix(3 * X.astype(int))):
        pd.testing.assert_frame_equal(
            SimilarityRecommender().fit(data).recommend(), model.recommend()
        )


def test_long_lists_hold_no_seen_or_excluded_item(model):
    lists = model.recommend([0], 10**9, excluded=[20, 21, "other"])
    assert sorted(lists["item"]) == sorted(set(np.flatnonzero(X[0] == 0)) - {20, 21})
    assert lists["score"].is_monotonic_decreasing
    assert set(model.recommend(allowed=[1, 2, 3], excluded=[2])["item"]) == {1, 3}
    assert model.recommend(allowed=[]).empty
    assert model.recommend([]).empty


def test_an_unknown_item_is_skipped_with_a_warning(model):
    with pytest.warns(UserWarning, match="1 unknown items.*'x'"):
        lists = model.recommend_from_history([1, "x", 2, 2])
    pd.testing.assert_frame_equal(lists, model.recommend_from_history([1, 2]))


def test_strangers_get_popular_items_marked_as_such(model):
    popular = np.argsort(-X.sum(axis=0), kind="stable")[:5].tolist()
    mixed = model.recommend([0, "new", 1], 5)
    for lists in (mixed[mixed["user"] == "new"], model.recommend_from_history([], 5)):
        assert lists["item"].tolist() == popular
        assert set(lists["source"]) == {"popular"}
    assert mixed["item"][10:].tolist() == model.recommend(1, 5)["item"].tolist()


def test_a_user_of_nearly_everything_keeps_memory_bounded():
    n = 20_000
    frame = pd.concat([FRAME, pd.DataFrame({"user": -1, "item": np.arange(5, n)})])
    model = SimilarityRecommender(n_candidates=20, n_jobs=2)
    assert peak_memory(lambda: model.fit(frame).recommend()) < n * n
    assert set(model.recommend(-1)["item"]) == set(range(5))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"user": ["a", None]}, "Row 8 has no id in column 'user'"),
        ({"item": ["", "b"]}, "Row 7 has no id in column 'item'"),
        ({"item": [1, np.nan]}, "Row 8 has no id"),
        ({"count": [1, -2]}, "Row 8, column 'count'"),
        ({"count": [0, 0]}, "no interactions"),
    ],
)
def test_bad_rows_are_named(change, message):
    frame = pd.DataFrame({"user": ["a", "b"], "item": ["a", "b"], "count": [1, 1]} | change, [7, 8])
    with pytest.raises(ValueError, match=message):
        SimilarityRecommender(weight="count").fit(frame)


@pytest.mark.parametrize("spell", ["{}".format, "{}.0".format, int, float])
def test_ids_that_spell_one_whole_number_match(spell):
    used = interactions()
    model = SimilarityRecommender().fit(used.map(spell))
    expected = model.recommend([spell(100)], 3)
    assert (expected["source"] == "similar").all()
    best = int(float(expected["item"][0]))
    for other in (int, float, str, "{}.0".format):
        assert model.recommend([other(100)], 3)["item"].equals(expected["item"])
        assert spell(best) not in model.recommend([100], 3, excluded=[other(best)])["item"].tolist()
    assert model.recommend_from_history([3, "3"]).equals(model.recommend_from_history([3]))


def test_two_known_spellings_stay_apart():
    used = pd.DataFrame({"user": ["7", "007", "a", "a", "b", "b"], "item": list("pqprqs")})
    lists = SimilarityRecommender().fit(used).recommend(["7", "007", 7], 1)
    assert lists["item"].tolist()[:2] == ["r", "s"]
    assert lists["source"].tolist() == ["similar", "similar", "popular"]


def test_a_row_of_a_matrix_is_not_taken_for_ids():
    model = SimilarityRecommender().fit(interactions())
    row = model.histories_[[0]]
    for form in (
        row,
        sparse.csr_matrix(row),
        row.toarray(),
        row.toarray()[0],
        row.toarray()[0].tolist(),
    ):
        with pytest.raises(ValueError, match=r"Expected (item )?ids"):
            model.recommend_from_history(form)


def test_guests_are_skipped_and_returns_netted():
    rows = [
        ("a", "x", 3),
        (None, "x", 1),
        ("a", "y", 1),
        ("a", "x", -1),
        ("b", "x", 2),
        ("a", "y", -1),
    ]
    orders = pd.DataFrame([*rows, ("b", "z", -4), ("", "z", 1)], columns=["user", "item", "n"])
    with pytest.warns(UserWarning, match="of [68] rows") as caught:
        netted = net_orders(orders, weight="n")
    assert netted.to_numpy().tolist() == [["a", "x", 2], ["b", "x", 2]]
    assert [re.findall(r"\d", str(each.message)) for each in caught] == [list("28"), list("362")]


def test_returns_come_off_the_latest_purchases():
    orders = pd.DataFrame({"user": "a", "item": "x", "n": [2, -3, 1, 2], "day": [3, 4, 1, 2]})
    with pytest.warns(UserWarning, match="Returns in 1 of 4"):
        netted = net_orders(orders, weight="n", time="day")
    assert netted[["day", "n"]].to_numpy().tolist() == [[1, 1], [2, 1]]


def test_the_second_step_is_taken_only_where_held_out_rows_gain_by_it():
    """Two steps reach further along a ring of items. Within closed sets they add nothing."""
    rng, users = np.random.default_rng(0), np.arange(3000).repeat(4)
    on_a_ring = (users // 2 + rng.integers(16, size=len(users))) % 1500
    in_sets = users % 100 * 5 + rng.integers(5, size=len(users))
    fits = (pd.DataFrame({"user": users, "item": items}) for items in (on_a_ring, in_sets))
    assert [SimilarityRecommender().fit(rows).onward_ > 0 for rows in fits] == [True, False]
