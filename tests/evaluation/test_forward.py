import warnings

import numpy as np
import pandas as pd
import pytest

from nearkin import MetricRegressor, TableEncoder, evaluate, fit_file
from nearkin.evaluation.forward import forward_splits
from nearkin.evaluation.naive import NaiveForecast
from nearkin.tables.leaks import find_leaks

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.runtime.messages.InputWarning")

RNG = np.random.default_rng(0)
WALK = pd.DataFrame(
    {
        "born": pd.Timestamp("1960") + pd.to_timedelta(RNG.integers(9000, size=200), "D"),
        "day": pd.date_range("2023-01-01", periods=200),
        "sales": 100 + RNG.normal(size=200).cumsum(),
    }
)


def test_forward_scores_are_those_of_fits_on_the_earlier_rows():
    scores = evaluate(WALK.sample(frac=1, random_state=0), "sales", folds=2)
    assert (scores.attrs["time"], scores.attrs["forward_is_worse"]) == ("day", True)
    assert (scores.columns[0], scores.index[-1]) == ("forward R2", "naive forecast")
    X, y, errors = WALK[["born", "day"]], WALK["sales"], []
    for cut in (110, 140, 170):
        predictions = MetricRegressor().fit(X[:cut], y[:cut]).predict(X[cut : cut + 30])
        errors.append(abs(predictions - y[cut : cut + 30]).mean())
    assert scores.loc["KGMML", "forward MAE"] == pytest.approx(np.mean(errors))


def test_a_date_without_drift_does_not_lead_and_any_column_can_be_the_time():
    scores = evaluate(WALK, "sales", time="Born", folds=3)
    assert (scores.attrs["time"], scores.attrs["forward_is_worse"]) == ("born", False)
    assert scores.columns[0] == "R2"
    numbered = WALK.assign(day=np.arange(200) // 2)
    assert evaluate(numbered, "sales", time="day", folds=2).attrs["forward_is_worse"]
    with pytest.raises(ValueError, match="needs 20 rows to fit on"):
        evaluate(WALK.assign(day=7), "sales", time="day")


def test_no_split_parts_one_time_or_holds_a_row_without_one(rng):
    times = np.r_[np.nan, 3e6, rng.integers(12, size=300)]
    splits = forward_splits(times, rng.random(302))
    assert len(splits) == 3
    for train, held in splits:
        assert times[train].max() < times[held].min() <= times[held].max() < 12


def test_the_naive_forecast_is_the_last_value_of_each_series(rng):
    walks = rng.normal(size=(60, 3)).cumsum(axis=0) + np.array([0, 50, 100])
    X = np.tile(np.eye(3), (60, 1))
    np.testing.assert_allclose(NaiveForecast().fit(X, walks.ravel()).predict(np.eye(3)), walks[-1])


def leaks_in(table, y, groups=None):
    return list(find_leaks(TableEncoder().fit_parse(table), np.asarray(y), groups))


def test_a_column_that_gives_the_target_away_is_found_whatever_its_kind(rng):
    left, size = rng.random(500) < 0.1, rng.lognormal(size=500)
    table = pd.DataFrame(
        {
            "hint": left + rng.normal(0, 0.4, 500),
            "refund": left * size,
            "reason": np.where(left, rng.choice(["price", "moved"], 500), ""),
            "ended": np.where(left, "2024-05-01", ""),
            "joined": pd.date_range("2020", periods=500),
            "name": np.char.add("N", (np.arange(500) * 4 // 5).astype(str)),
        }
    )
    assert set(leaks_in(table, left)) == {"refund", "reason", "ended"}
    assert leaks_in(table.assign(tax=np.log(size) + rng.normal(0, 0.05, 500)), size) == ["tax"]


def test_copies_of_a_row_are_no_leak(rng, tmp_path):
    table = pd.DataFrame(rng.normal(size=(50, 3))).add_prefix("x").assign(y=np.arange(50) % 2)
    table = table.loc[table.index.repeat(40)]
    assert "leaks" not in evaluate(table, "y", folds=2).attrs
    table.to_csv(tmp_path / "copies.csv", index=False)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit_file(tmp_path / "copies.csv", "y")
    table.assign(x3=table["y"] + 0.5).to_csv(tmp_path / "copies.csv", index=False)
    with pytest.warns(UserWarning, match="'x3' predicts 'y'") as caught:
        fit_file(tmp_path / "copies.csv", "y")
    assert len(caught) == 1
