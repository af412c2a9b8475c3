import numpy as np
import pandas as pd
import pytest
from helpers import shop
from scipy import optimize, sparse

from nearkin import SimilarityRecommender
from nearkin.numerics.neighbors.ranking import Scoring, top_items
from nearkin.recommend import compare, evaluate, net_orders, time_split
from nearkin.recommend.scores.blend import Blend, Rehearsal
from nearkin.recommend.usage.times import read_times

ORDERS = shop()


@pytest.fixture(scope="module")
def model():
    return SimilarityRecommender(time="time", repeats=True).fit(ORDERS)


def test_time_finds_what_is_in_fashion():
    train, test = time_split(shop(again=0), "time", 0.2)
    timed, plain = (SimilarityRecommender(time=t).fit(train) for t in ("time", None))
    assert evaluate(timed, test, 5)["recall"] > evaluate(plain, test, 5)["recall"] + 0.05
    assert timed.recommend().merge(train, on=["user", "item"]).empty
    strangers = timed.recommend("new")
    assert (strangers["item"] % 30 >= 20).all()
    assert set(strangers["source"]) == {"popular"}


@pytest.mark.parametrize("time", ["time", None])
@pytest.mark.parametrize("again", [0, 0.4, 0.9])
def test_never_behind_the_plain_lists(time, again):
    recall = compare(SimilarityRecommender(time=time, repeats=True), shop(again), 5)["recall"]
    assert recall["all", "nearkin"] >= recall["all"].max() - 0.02  # the error with 400 users


def test_the_source_says_which_items_are_repeats(model):
    lists = model.recommend()
    bought = lists.merge(ORDERS.drop_duplicates(["user", "item"]), how="left")["time"].notna()
    assert (bought == (lists["source"] == "repeat")).all()
    assert 0 < bought.mean() < 1


@pytest.mark.parametrize(
    ("time", "repeats", "parts"),
    [
        ("time", True, {"similar", "recently popular", "used before", "used recently"}),
        ("time", False, {"similar", "recently popular"}),
        (None, True, {"similar", "popular", "used before", "used often"}),
    ],
)
@pytest.mark.parametrize("n_rows", [300, len(ORDERS)])
def test_named_parts_add_up_to_the_score(time, repeats, parts, n_rows):
    model, seen = SimilarityRecommender(time=time, repeats=repeats).fit(ORDERS[:n_rows]), set()
    for row in model.recommend([*ORDERS["user"][:2], "new"], 40, why=True).itertuples():
        explained = model.explain(row.user, row.item)
        assert explained["contribution"].sum() == pytest.approx(row.score, abs=1e-5)
        seen |= set(explained["part"])
        if row.source == "similar" and explained["part"][0] == "similar":
            assert row.why.startswith(f"like {explained['item'][0]}")
    assert seen <= parts
    assert seen == parts or n_rows > 300  # a fitted blend may give a part no weight


@pytest.mark.parametrize(
    "spell",
    [
        lambda t: t.dt.strftime("%Y-%m-%d"),
        lambda t: t.dt.strftime("%d/%m/%Y 00:00"),
        lambda t: t.dt.strftime("%Y%m%d").astype(int),
        lambda t: t.dt.date,
        lambda t: t.dt.tz_localize("Asia/Tokyo"),
        lambda t: (t - t.min()).dt.total_seconds() + 1.7e9,
    ],
)
def test_the_form_of_the_times_and_the_order_of_the_rows_do_not_matter(model, spell):
    rows = ORDERS.assign(time=spell(ORDERS["time"])).sample(frac=1, random_state=0)
    other = SimilarityRecommender(time="time", repeats=True).fit(rows)
    pd.testing.assert_frame_equal(other.recommend(range(9)), model.recommend(range(9)), rtol=1e-3)


@pytest.mark.parametrize("late", ["2204-01-01", "2025-11-01", "2025-04-01"])
def test_a_mistyped_year_does_not_age_all_other_rows(model, late):
    slip = pd.DataFrame({"user": [0, 1], "item": [0, 30], "time": [late, "1924-01-01"]})
    rows = pd.concat([ORDERS, slip.assign(time=pd.to_datetime(slip["time"]))])
    other = SimilarityRecommender(time="time", repeats=True).fit(rows)
    assert len(other.recommend().merge(model.recommend(), on=["user", "item"])) > 0.9 * 4000


def test_a_given_half_life_halves_the_counts():
    rows = pd.DataFrame({"user": "a", "item": list("xxyy"), "time": [0, 20, 10, 10]})
    model = SimilarityRecommender(time="time", half_life=10, repeats=True).fit(rows)
    assert model.half_life_ == 10
    assert model.habits_.recent.toarray().tolist() == [[1.25, 0.5]]
    assert model.recommend("a")["item"].tolist() == ["x", "y"]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2024-01-01", None], "Row 8 has no time in column 'time'"),
        ([1.0, np.inf], "Row 8 has no time"),
        (["01/02/2024", "03/04/2024"], 'date_order="dmy"'),
    ],
)
def test_bad_times_are_named(times, message):
    frame = pd.DataFrame({"user": ["a", "b"], "item": ["a", "b"], "time": times}, [7, 8])
    with pytest.raises(ValueError, match=message):
        SimilarityRecommender(time="time").fit(frame)


def test_the_gradient_of_the_blend_equals_finite_differences(monkeypatch):
    rng, losses = np.random.default_rng(0), []
    seen = Rehearsal(
        np.arange(60) // 10, rng.integers(9, size=60), rng.random(60) / 9, rng.random((60, 3)),
        (rng.random(60) < 0.3) / 2,
    )  # fmt: skip
    minimize = optimize.minimize
    monkeypatch.setattr(
        optimize, "minimize", lambda f, *a, **k: losses.append(f) or minimize(f, *a, **k)
    )
    Blend.first_guess(1, 1, True).fitted(seen, 3 * rng.random((9, 4)))
    point = rng.random(11)
    slopes = optimize.approx_fprime(point, lambda x: losses[0](x)[0])
    np.testing.assert_allclose(losses[0](point)[1], slopes, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_lists_equal_a_sort_of_all_scores(seed):
    rng = np.random.default_rng(seed)
    H, W, own = (
        (rng.random(shape) * (rng.random(shape) < 0.1)).astype(np.float32)
        for shape in ((20, 30), (30, 30), (20, 30))
    )
    own = np.where(own > 0.7, -np.inf, own - 0.3 * (own > 0))
    gains, bases, allowed = rng.random(30), rng.random(30), rng.random(30) < 0.8
    scoring = Scoring(sparse.csr_array(H), sparse.csr_array(own), gains, bases)
    items, scores = top_items(scoring, sparse.csr_array(W), 5, allowed, rng.permutation(30))
    expected = np.where(allowed, gains * np.sqrt(H @ W) + bases + own, -np.inf)
    np.testing.assert_array_equal(items, np.argsort(-expected)[:, :5])
    np.testing.assert_allclose(scores, -np.sort(-expected)[:, :5], rtol=1e-5)


def test_a_repeat_says_how_often_it_was_used():
    orders = shop().drop_duplicates()
    lists = (
        SimilarityRecommender(time="time", repeats=True).fit(orders).recommend(range(20), why=True)
    )
    said = lists.set_index(["user", "item"])["why"].str.extract(r"used (\d+) times")[0].dropna()
    assert len(said) > 20
    assert said.astype(int).tolist() == orders.value_counts(["user", "item"])[said.index].tolist()


@pytest.mark.parametrize("form", ["%Y%m", "%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "period"])
def test_packed_numbers_and_periods_are_dates(form):
    dates = pd.Series(pd.to_datetime(["2023-11-01", "2023-12-01", "2024-01-01"]))
    column = dates.dt.to_period("M") if form == "period" else dates.dt.strftime(form).astype(int)
    times, clock = read_times(column.to_frame("t"), "t")
    assert (clock.has_dates, np.diff(times).tolist()) == (True, [30, 31])


@pytest.mark.parametrize(
    ("amounts", "times", "left"),
    [
        ([-5, 2], [1, 2], [2]),
        ([-1, 2], [1, 1], [1]),
        ([3, -1, 2], [1, 2, 3], [2, 2]),
        ([3, 2, -4, 1, -1], [1, 2, 3, 4, 5], [1]),
        ([-1, 3], None, [2]),
    ],
)
def test_a_return_comes_off_no_later_purchase(amounts, times, left):
    orders = pd.DataFrame({"user": "a", "item": "x", "n": amounts, "t": times})
    with pytest.warns(UserWarning, match="Returns in"):
        assert net_orders(orders, weight="n", time=times and "t")["n"].tolist() == left


def test_times_of_day_are_refused_and_the_first_day_of_1970_is_not():
    rows = pd.DataFrame({"user": list("aab"), "item": list("xyx"), "t": "1970-01-01"})
    assert SimilarityRecommender(time="t").fit(rows).recommend("b")["item"].tolist() == ["y"]
    for clock in ("9:41 pm", pd.Timestamp("09:41").time()):
        with pytest.raises(ValueError, match="times of day and no dates"):
            SimilarityRecommender(time="t").fit(rows.assign(t=clock))
