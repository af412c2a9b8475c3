"""Predictions for later rows, for unfamiliar rows, and beside a wild target."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, r2_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import GMML, MetricClassifier, MetricRegressor, TableEncoder
from nearkin.metric.core.dates import find_dates
from nearkin.numerics.arrays import unit_rows
from nearkin.numerics.linalg.forward import forward_predictions
from nearkin.tables.wild_targets import is_wild

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.runtime.messages.InputWarning")


def days(n, start="2021-03-01", **more):
    return pd.DataFrame({"day": pd.date_range(start, periods=n, **more)})


def coverage(ends, truth):
    return np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1]))


def test_forward_predictions_equal_fits_on_the_earlier_rows(rng):
    K, Y = rbf_kernel(rng.normal(size=(30, 2))) + 0.1 * np.eye(30), rng.normal(size=(30, 2))
    windows = [slice(10, 18), slice(25, 30)]
    for held, found in zip(windows, forward_predictions(K.copy(), Y, windows), strict=True):
        m = held.start
        bordered = np.block([[K[:m, :m], np.ones((m, 1))], [np.ones(m), 0]])
        solved = np.linalg.solve(bordered, np.vstack([Y[:m], [0, 0]]))
        np.testing.assert_allclose(found, K[held, :m] @ solved[:-1] + solved[-1])


@pytest.mark.parametrize("step", ["h", "D", "7D", "MS", "YS"])
@pytest.mark.parametrize("odd", [None, "", "9999-12-31"])
def test_a_date_is_found_among_the_features_of_a_table(step, odd, rng):
    moments = days(24 if step == "7D" else 80, "1950-01-01", freq=step)["day"]
    n, cells = len(moments), moments.astype(str).tolist()
    cells[5] = cells[5] if odd is None else odd
    others = {"tint": rng.choice(list("rgb"), n), "v": list(rng.normal(size=(n, 3)))}
    X = TableEncoder().fit_transform(pd.DataFrame({"size": rng.random(n), "day": cells, **others}))
    (date,) = find_dates(X, X)
    expected = (moments - moments.min()) / (moments.max() - moments.min())
    np.testing.assert_allclose(np.delete(date(X), 5), np.delete(expected, 5), atol=1e-9)


def test_other_blocks_are_no_dates(rng):
    angles = 6.28 * rng.random(200)
    blocks = (
        np.cos(angles),
        np.sin(angles),
        unit_rows(rng.random((200, 4))),
        np.eye(2)[:, [0] * 200].T,
    )
    assert find_dates(X := np.column_stack(blocks), X) == []


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_steady_trend_goes_on(in_pipeline, rng):
    table = days(900).assign(offer=rng.integers(2, size=900))
    y = 200 + 0.5 * np.arange(900) + 40 * table["offer"] + rng.normal(0, 8, 900)
    model = make_pipeline(TableEncoder(), MetricRegressor()) if in_pipeline else MetricRegressor()
    model.fit(table[:500], y[:500])
    assert r2_score(y[500:], model.predict(table[500:])) > 0.95
    never = model.predict(pd.DataFrame({"day": ["9999-12-31"], "offer": 0}))
    assert y[:500].min() < never[0] < y[:500].max()


def test_intervals_hold_on_the_next_rows_of_random_walks_and_widen_with_time(rng):
    table, held = days(330), []
    for _ in range(8):
        y = 100 + rng.normal(size=330).cumsum()
        model = MetricRegressor().fit(table[:300], y[:300])
        predictions, ends = model.predict_with_interval(table)
        np.testing.assert_allclose(
            model.intervals_around(predictions[:300]), ends[:300], rtol=1e-6
        )  # rows within the period keep theirs
        assert np.ptp(ends[-1]) > np.ptp(ends[300]) > np.ptp(ends[299])
        held.append(coverage(ends[300:], y[300:]))
    assert np.mean(held) > 0.8


def test_a_date_without_drift_widens_nothing(rng):
    table = days(1000).assign(size=rng.normal(size=1000))
    y = 50 + 5 * np.sin(2 * table["size"]) + rng.normal(size=1000)
    predictions, ends = (
        model := MetricRegressor().fit(table[:800], y[:800])
    ).predict_with_interval(table[800:])
    assert model.scores_.trend is None
    assert np.ptp(ends, axis=1).mean() < 1.2 * np.ptp(model.intervals_around(predictions), 1).mean()


def test_probabilities_are_less_sure_later_if_the_rule_keeps_changing(rng):
    angles = np.repeat(rng.uniform(0, 2 * np.pi, 24), 40)
    table = days(960).assign(a=rng.normal(size=960), b=rng.normal(size=960))
    y = table["a"] * np.cos(angles) + table["b"] * np.sin(angles) > 0
    model = MetricClassifier().fit(table[:800], y[:800])
    assert log_loss(y[:800], model.predict_proba(table[:800])) < 0.5
    assert log_loss(y[800:], model.predict_proba(table[800:])) < 0.75


@pytest.mark.parametrize("metric", [None, StandardScaler()], ids=repr)
def test_novelty_is_even_on_ordinary_rows_and_1_on_far_ones(metric, rng):
    X = rng.normal(size=(1000, 3))
    y = X[:, 0] + X[:, 1] > 0
    model = MetricClassifier(metric).fit(X[:500], y[:500])
    quartiles = np.quantile(model.novelty(X[500:]), [0.25, 0.5, 0.75])
    np.testing.assert_allclose(quartiles, [0.25, 0.5, 0.75], atol=0.08)
    far = [[2, 0, 0], [30, 0, 0]]
    assert model.novelty(far)[1] == 1
    sure, unsure = model.predict_proba(far)[:, 1]
    assert sure > 0.9
    assert unsure == pytest.approx(y[:500].mean())


def test_intervals_widen_for_rows_in_another_unit(rng):
    homes = pd.DataFrame({"area": rng.uniform(900, 2500, 400), "noise": rng.normal(size=400)})
    prices = 0.2 * homes["area"] + rng.normal(0, 10, 400)
    model, new = MetricRegressor().fit(homes[:300], prices[:300]), homes[300:]
    in_metres = model.predict_interval(new.assign(area=new["area"] * 0.0929))
    assert coverage(in_metres, prices[300:]) > 0.85
    assert np.ptp(in_metres, axis=1).min() > 3 * np.ptp(model.predict_interval(new), axis=1).mean()


def test_a_blank_or_foreign_text_gets_the_class_shares(rng):
    topics = [["invoice", "refund", "payment"], ["parcel", "courier", "late"], ["login", "locked"]]
    fillers = ["please", "my", "the", "help", "today", "is", "with", "about"]
    texts = [" ".join([*rng.choice(fillers, 4), *rng.choice(topics[i % 3], 2)]) for i in range(240)]
    model = MetricClassifier().fit(pd.DataFrame({"text": texts}), np.arange(240) % 3)
    new = ["", "Wo bleibt denn unsere Lieferung", "今日は天気がいい", "help my parcel is late"]
    probabilities = model.predict_proba(pd.DataFrame({"text": new}))
    np.testing.assert_allclose(probabilities[:3], 1 / 3, atol=0.05)
    assert probabilities[3, 1] > 0.9


@pytest.mark.parametrize("wild", [99_999, -99_999])
def test_a_wild_target_is_named_and_changes_nothing(wild, rng):
    X = rng.normal(size=(400, 3))
    y = pd.Series(100 + 10 * X[:, 0] + rng.normal(size=400), index=np.arange(400) + 1000)
    wrong = y.where(y.index != 1007, wild)
    with pytest.warns(UserWarning, match=rf"\({wild}\) lies far beyond all others: row 1007"):
        model = MetricRegressor().fit(X[:300], wrong[:300])
    assert model.score(X[300:], y[300:]) > 0.98
    with pytest.warns(UserWarning, match="row 1007"):
        weights = abs(GMML().fit(X, wrong).components_).sum(axis=0)
    assert weights.argmax() == 0


def test_the_largest_values_of_a_heavy_tail_are_kept(rng):
    samples = [rng.pareto(1.2, 600) * (rng.random(600) < 0.4) for _ in range(300)]
    assert np.mean([is_wild(each).any() for each in samples]) < 0.02


def test_intervals_hold_after_a_fit_on_ten_rows(rng):
    held = []
    for _ in range(25):
        X = rng.normal(size=(110, 2))
        y = X[:, 0] + rng.normal(size=110)
        held.append(
            coverage(MetricRegressor().fit(X[:10], y[:10]).predict_interval(X[10:]), y[10:])
        )
    assert 0.87 < np.mean(held) < 0.97


def rising_sales(rng):
    table = days(360).assign(price=rng.normal(size=360))
    return table, 100 + 0.2 * np.arange(360) - 3 * table["price"] + rng.normal(0, 2, 360)


@pytest.mark.parametrize("year", ["2031", "2201"])
def test_a_mistyped_year_does_not_bend_later_predictions(rng, year):
    table, sold = rising_sales(rng)
    mistyped = table.assign(day=table["day"].mask(table.index == 5, pd.Timestamp(year)))
    fits = (MetricRegressor().fit(each[:300], sold[:300]) for each in (mistyped, table))
    error, clean_error = (abs(fit.predict(table[300:]) - sold[300:]).mean() for fit in fits)
    assert error < 1.5 * clean_error


def test_under_a_trend_a_row_without_a_date_gets_a_wide_interval(rng):
    table, sold = rising_sales(rng)
    model = MetricRegressor().fit(table[:300], sold[:300])
    assert coverage(model.predict_interval(table[300:].assign(day=pd.NaT)), sold[300:]) > 0.9


def test_periods_are_dates(rng):
    table = days(72, freq="MS")
    as_periods = TableEncoder().fit_transform(table.assign(day=table["day"].dt.to_period("M")))
    np.testing.assert_array_equal(as_periods, TableEncoder().fit_transform(table))


def test_a_rare_class_in_the_tail_is_still_trusted(rng):
    X = rng.lognormal(0, 1.5, (8000, 3))
    y = X[:, 0] > np.quantile(X[:, 0], 0.99)
    model = MetricClassifier().fit(X[:3000], y[:3000])
    assert np.mean(model.familiarity(X[3000:][y[3000:]]).trust > 0.9) > 0.9
