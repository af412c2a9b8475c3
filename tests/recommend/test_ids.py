"""Ids that spell whole numbers."""

import pandas as pd
import pytest
from helpers import interactions

from nearkin import SimilarityRecommender
from nearkin.recommend import random_split

FRAME = interactions()[["user", "item"]]
FEW = pd.DataFrame({"user": [1, 1, 2], "item": list("xyx")})


@pytest.mark.parametrize("kind", [str, object, "category"])
def test_numbers_as_text_give_what_the_numbers_give(kind):
    text = FRAME.astype(str).astype(kind)
    assert random_split(text)[1].index.equals(random_split(FRAME)[1].index)
    first, second = (SimilarityRecommender().fit(each).recommend() for each in (FRAME, text))
    pd.testing.assert_frame_equal(second.astype({"user": int, "item": int}), first)


@pytest.mark.parametrize(("role", "again"), [("user", "1"), ("user", "1.0"), ("item", "01")])
def test_two_spellings_in_one_fit_are_named(role, again):
    rows = pd.DataFrame({"user": [1, 2, 2], "item": [1, 2, 3]}, dtype=object)
    rows.loc[2, role] = again
    with pytest.warns(UserWarning, match=f"'{role}', 1 and '{again}' count as different"):
        SimilarityRecommender().fit(rows)


@pytest.mark.parametrize("known", [int, float, str])
@pytest.mark.parametrize("new", [7, 7.0, "7", "7.0"])
def test_a_new_number_takes_the_type_of_the_known_ones(known, new):
    model = SimilarityRecommender().fit(FEW.astype({"user": known}))
    model.partial_fit(pd.DataFrame({"user": [new], "item": ["x"]}))
    assert [type(each) for each in model.users_.tolist()] == [known] * 3
    assert float(model.users_[2]) == 7


@pytest.mark.parametrize(
    ("known", "new"), [(int, ["007"]), (int, ["7", "7.0"]), (int, ["a"]), (float, [2**53 + 1])]
)
def test_a_new_id_that_would_lose_something_stays_as_given(known, new):
    model = SimilarityRecommender().fit(FEW.astype({"user": known}))
    assert model.partial_fit(pd.DataFrame({"user": new, "item": "x"})).users_[2:].tolist() == new
