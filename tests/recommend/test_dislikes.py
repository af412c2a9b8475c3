import numpy as np
import pandas as pd
import pytest
from helpers import interactions, shop

from nearkin import SimilarityRecommender
from nearkin.recommend import compare, evaluate, time_split
from nearkin.recommend.usage.ratings import rating_scale

CRITIC = pd.DataFrame({"user": -1, "item": [0, 15, 16, 17, 18], "rating": [5, 1, 2, 1, 2]})
RATED = pd.concat([interactions().assign(rating=5), CRITIC]).assign(time=0)


@pytest.mark.parametrize("more", [{}, {"time": "time", "repeats": True}])
def test_a_low_rating_pulls_in_nothing_and_is_never_listed(more):
    model = SimilarityRecommender(weight="rating", **more).fit(RATED)
    assert model.dislike_ == 2.5
    assert (model.recommend(-1)["item"] < 15).all()
    assert set(model.recommend(-1, 60)["item"]).isdisjoint([15, 16, 17, 18])
    assert set(model.explain(-1, 19).query("part == 'similar'")["item"]) <= {0}
    history = CRITIC.set_index("item")["rating"].to_dict()
    pd.testing.assert_frame_equal(
        model.recommend_from_history(history), model.recommend(-1).drop(columns="user")
    )
    assert (model.recommend_from_history([20], 5)["item"] // 15 == 1).all()


def test_counts_pull_however_small():
    model = SimilarityRecommender(weight="rating", dislike=None).fit(RATED)
    assert (model.recommend(-1, 5)["item"] // 15 == 1).all()


@pytest.mark.parametrize(
    ("name", "weights", "expected"),
    [
        ("w", [1, 3, 4, 4, 5], 2.5),
        ("Stars", [1, 1, 1, 5], 2.5),
        ("userRating", [1, 1, 2, 10], 5),
        ("rating", [4, 5, 5], 2.5),
        ("rating", [1, 20, 35000], None),
        ("quantity", [1, 1, 1, 2, 6], None),
        ("quantity", [1, 2, 2], None),
        ("times_liked", [1, 1, 1, 8], None),
        ("account_rating", [1, 1, 5], 2.5),
        ("playcount", [1, 5, 5], None),
        ("started", [1, 1, 5], None),
        (True, [1, 1], None),
        ("rating", [1, 2, 3, 4, 5] * 10 + [10], 2.5),
        ("rating", [1, 2, 3, 4, 5] * 10 + [999], 2.5),
        ("rating", [1, 2, 3, 4, 5] * 10 + [-1], 2.5),
        ("rating", [0, 1, 2, 2, 3, 4], 2),
        ("rating", [0, 0, 0, 1], 0.5),
        ("thumb", [-1, -1, 1], 0),
        ("score", [-100, -20, 30, 100], 0),
    ],
)
def test_ratings_are_told_from_counts(name, weights, expected):
    assert rating_scale(np.array(weights), name) == (expected, None)


def test_the_latest_rating_stands():
    again = pd.DataFrame({"user": -1, "item": [15, 0, 16], "rating": [5, 1, 2], "time": 1})
    model = SimilarityRecommender(weight="rating", time="time")
    updated = model.fit(RATED).partial_fit(again).histories_.toarray()
    np.testing.assert_array_equal(
        updated, model.fit(pd.concat([again, RATED])).histories_.toarray()
    )
    assert np.flatnonzero(updated[0]).tolist() == [15]


def test_a_dislike_is_no_hit():
    model = SimilarityRecommender(weight="rating").fit(RATED)
    first = model.recommend(-1, 1)["item"][0]
    test = pd.DataFrame({"user": -1, "item": [first, 59, 15], "rating": [1, 5, 5]})
    assert evaluate(model, test, 1)["hit_rate"] == 0


@pytest.mark.parametrize(("time", "listed"), [(1, False), (9, True)])
def test_the_latest_rating_stands_whenever_it_arrives(time, listed):
    rows = pd.DataFrame(
        {"user": list("aabb"), "item": list("xyxy"), "rating": [5, 1, 5, 5], "t": 5}
    )
    model = SimilarityRecommender(weight="rating", time="t", repeats=True).fit(rows)
    model.partial_fit(pd.DataFrame({"user": ["a"], "item": ["y"], "rating": [5], "t": [time]}))
    assert ("y" in model.recommend("a")["item"].tolist()) == listed


@pytest.mark.parametrize("more", [{}, {"time": "time", "repeats": True}])
def test_a_quantity_of_0_is_no_interaction(more):
    orders, model = shop().assign(quantity=1), SimilarityRecommender(weight="quantity", **more)
    expected = model.fit(orders).recommend(range(9))
    cancelled = expected[["user", "item"]].assign(quantity="0", time=orders["time"].max())
    cancelled.loc[0, ["user", "item"]] = 9999
    both = pd.concat([cancelled, orders])
    pd.testing.assert_frame_equal(model.partial_fit(cancelled).recommend(range(9)), expected)
    pd.testing.assert_frame_equal(model.fit(both).recommend(range(9)), expected)
    assert 9999 not in model.items_
    train, test = time_split(orders, "time")
    early = cancelled.assign(time=train["time"].max())
    pd.testing.assert_frame_equal(
        compare(model, pd.concat([early, train]), test=pd.concat([cancelled, test])),
        compare(model, train, test=test),
    )
    lists = model.recommend_from_history([3])
    assert model.recommend_from_history({3: 1, lists["item"][1]: 0}).equals(lists)


@pytest.mark.parametrize(
    ("name", "top", "dislike"),
    [("country_rating", 100, "auto"), ("liked", 1, "auto"), ("hours", 50, None), ("count", 5, 0)],
)
def test_any_other_0_is_never_listed(name, top, dislike):
    rows = pd.DataFrame({"user": list("aabb"), "item": list("xyxy"), name: [top, 0, top, top]})
    assert SimilarityRecommender(weight=name, dislike=dislike).fit(rows).recommend("a").empty


@pytest.mark.parametrize("mark", [0, -1])
def test_the_commonest_rating_below_the_scale_is_a_use_without_one(mark):
    rows = interactions()
    rows["rating"] = np.resize([mark, mark, mark, 2, 7, 10], len(rows))
    model = SimilarityRecommender(weight="rating").fit(rows)
    assert (model.dislike_, model.unrated_) == (5, mark)
    expected = SimilarityRecommender(weight="rating").fit(rows.replace({"rating": {mark: 10}}))
    pd.testing.assert_frame_equal(model.recommend(), expected.recommend())
    model.partial_fit(pd.DataFrame({"user": [-1], "item": [3], "rating": [mark]}))
    assert model.histories_[[-1]].data > 0
    assert model.recommend_from_history({3: mark}).equals(model.recommend_from_history([3]))


def test_thumbs_down_are_dislikes_and_no_counts():
    thumbs = RATED.assign(rating=np.where(RATED["rating"] > 2, 1, -1))
    lists = SimilarityRecommender(weight="rating").fit(thumbs).recommend(-1, 60)
    assert (lists["item"][:10] < 15).all()
    assert set(lists["item"]).isdisjoint([15, 16, 17, 18])
    with pytest.raises(ValueError, match="below 0"):
        SimilarityRecommender(weight="rating", dislike=None).fit(thumbs)


@pytest.mark.parametrize("stray", [10, 99, -999])
def test_a_few_ratings_off_the_scale_do_not_move_it(stray):
    ratings = np.r_[np.tile([1.0, 2, 3, 4, 5], 20), [stray] * 4]
    assert rating_scale(ratings, "rating") == (2.5, None)
