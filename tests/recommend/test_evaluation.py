import numpy as np
import pandas as pd
import pytest
from helpers import interactions, shop
from sklearn.base import clone

from nearkin import SimilarityRecommender
from nearkin.recommend import compare, evaluate, leave_one_out, random_split, time_split

COLUMNS = ["user", "item", "time"]
FRAME = interactions().assign(time=lambda frame: np.random.default_rng(0).permutation(len(frame)))


def test_scores_equal_a_case_worked_out():
    # No two items share a user, so lists follow popularity: a, b, c, d, e.
    model = SimilarityRecommender().fit(
        pd.DataFrame({"user": range(15), "item": list("aaaaabbbbcccdde")})
    )
    test = pd.DataFrame(
        [
            (0, "c"), (0, "e"), (0, "a"),  # gets b c d: a hit at 2 of two items, as "a" was seen
            (5, "a"), (5, "d"),  # gets a c d: hits at 1 and 3
            (99, "new"),  # gets a b c: a miss
        ],
        columns=["user", "item"],
    )  # fmt: skip
    second = 1 / np.log2(3)
    assert evaluate(model, test, 3) == pytest.approx(
        {
            "hit_rate": 2 / 3,
            "arhr": (1 / 2 + 1) / 3,
            "recall": (1 / 2 + 1) / 3,
            "ndcg": (second + 1.5) / (1 + second) / 3,
            "coverage": 4 / 5,
        }
    )


@pytest.mark.parametrize("split", [leave_one_out, random_split])
def test_repeated_rows_do_not_leak(split):
    frame = pd.concat([FRAME, FRAME])
    train, test = split(frame)
    assert len(train) + len(test) == len(frame)
    assert train.merge(test, on=["user", "item"]).empty
    assert set(test["user"]) <= set(train["user"])


def test_each_split_holds_out_what_it_says():
    sizes = FRAME.groupby("user").size()
    assert random_split(FRAME, 0.25)[1].groupby("user").size().equals((sizes // 4)[sizes >= 4])
    assert sorted(leave_one_out(FRAME, "time")[1].index) == sorted(
        FRAME.groupby("user")["time"].idxmax()
    )
    train, test = time_split(FRAME, "time", 0.1)
    assert train["time"].max() < test["time"].min()
    assert len(test) == pytest.approx(len(FRAME) / 10, abs=1)


def test_times_as_text_are_read_and_not_sorted_by_their_letters():
    assert time_split(FRAME.astype(str), "time")[1].index.equals(time_split(FRAME, "time")[1].index)
    with pytest.raises(ValueError, match=r"Row 0 has no time in column 'time': 'soon' is no date"):
        time_split(FRAME.assign(time="soon"), "time")


def test_the_plain_lists_equal_a_case_worked_out():
    old = [(user, "old", 0) for user in "abcd"] + [("a", "mine", 0), ("a", "mine", 98)]
    train = pd.DataFrame([*old, *((user, "fad", 99) for user in "bcd")], columns=COLUMNS)
    train = pd.concat([train, pd.DataFrame([("e", "rare", 98), ("f", "old", 0)], columns=COLUMNS)])
    test = pd.DataFrame([("a", "mine", 100), ("e", "fad", 100), ("z", "fad", 100)], columns=COLUMNS)
    recall = compare(SimilarityRecommender(time="time"), train, 1, test)["recall"]
    assert recall.drop("nearkin", level="method").to_dict() == {
        ("new", "popular"): 0,
        ("new", "recently popular"): 1,
        ("all", "popular"): 0,
        ("all", "recently popular"): 0.5,
        ("all", "buy again"): 0.5,
    }


def test_a_comparison_holds_out_the_last_rows_and_scores_as_evaluate_does():
    orders, model = shop(), SimilarityRecommender(time="time", repeats=True)
    train, test = time_split(orders, "time", 0.15)
    expected = evaluate(clone(model).fit(train), test[test["user"].isin(train["user"])])
    assert compare(model, orders).loc["all", "nearkin"].drop("users").to_dict() == expected
    assert not hasattr(model, "weights_")
