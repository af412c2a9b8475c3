"""A row's encoding and prediction do not depend on the other rows in its batch."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin import (
    KinIndex,
    MetricClassifier,
    MetricRegressor,
    SimilarityRecommender,
    TableEncoder,
)

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.runtime.messages.InputWarning")

# For each column: the cells of the training rows, and odd ones that new rows may have too.
CELLS = {
    "day": (["03/04/2022", "25/04/2022", "01/06/2022"], ["05/13/2022", "2022-05-06", "soon", ""]),
    "price": (["1.250", "2.5", "30.125"], ["2,5", "3,75", "", "999999999", "10 - 20"]),
    "preis": (["1,250", "1.200,5", "2.000"], ["2.5", "3.75", "NA"]),
    "trip": (["2h 50m", "45 min", "3h"], ["1 day", "0", ""]),
    "town": (["Oslo", "Rome", "Graz"], ["OSLO", "Bern", ""]),
    "paid": (["yes", "no"], ["TRUE", "maybe", ""]),
}


@cache
def answers():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(usual, 90) for name, (usual, _) in CELLS.items()})
    y = (table["town"] == "Oslo") + 1.0 * (table["price"] == "1.250") + rng.normal(size=90) / 9
    index = KinIndex().fit(table)
    return (
        TableEncoder().fit(table).transform,
        MetricClassifier().fit(table, y > 0.5).predict_proba,
        MetricRegressor().fit(table, y).predict_interval,
        lambda rows: index.query(rows, 3)["distance"].to_numpy().reshape(-1, 3),
    )


ROWS = st.fixed_dictionaries({name: st.sampled_from(a + b) for name, (a, b) in CELLS.items()})


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(ROWS, min_size=2, max_size=12))
def test_a_row_gets_the_same_answer_alone_and_in_any_batch(rows):
    batch = pd.DataFrame(rows)
    for answer in answers():
        np.testing.assert_allclose(answer(batch)[:1], answer(batch[:1]), rtol=1e-6, atol=1e-9)


def test_the_fitted_order_of_dates_holds_and_the_odd_cell_is_named():
    encoder = TableEncoder().fit(pd.DataFrame({"day": ["28/01/2022", "03/07/2022"]}))
    with pytest.warns(UserWarning, match="Row 1, column 'day': '05/13/2022' cannot start"):
        found = encoder.transform(pd.DataFrame({"day": ["01/02/2022", "05/13/2022"]}))
    expected = encoder.transform(pd.DataFrame({"day": ["2022-02-01", "2022-05-13"]}))
    np.testing.assert_array_equal(found, expected)


def test_the_fitted_decimal_mark_holds_and_the_odd_cell_is_named():
    encoder = TableEncoder().fit(pd.DataFrame({"kg": [0.5, 2.25]}))
    new = pd.DataFrame({"kg": ["1.250", "2,5"]})
    with pytest.warns(UserWarning, match=r"'2,5' has another decimal mark.*read as 1\.25"):
        assert encoder.transform(new).ravel().tolist() == [1.25, 2.5]
    assert encoder.set_params(decimal=",").transform(new).ravel().tolist() == [1250, 2.5]


def test_an_update_of_a_recommender_keeps_the_fitted_order_of_dates():
    old = pd.DataFrame({"user": list("aab"), "item": list("xyx"), "t": "28/01/2022"})
    new = pd.DataFrame({"user": list("cd"), "item": "x", "t": ["01/02/2022", "02/13/2022"]})
    times = SimilarityRecommender(time="t").fit(old).partial_fit(new).occasions_.times
    assert np.unique(times - times.min()).tolist() == [0, 4, 16]
