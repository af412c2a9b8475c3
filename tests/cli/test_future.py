import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearkin import load


@pytest.fixture
def sales(rng, tmp_path):
    price = rng.uniform(5, 10, 200).round(2)
    rows = {"day": pd.date_range("2023-01-01", periods=200), "price": price}
    table = pd.DataFrame(rows).assign(sold=200 - 9 * price + 3 * rng.normal(size=200).cumsum())
    table.to_csv(tmp_path / "sales.csv", index=False)
    return table


def test_evaluate_and_the_report_lead_with_the_forward_score(nearkin, sales):
    asked = "evaluate", "sales.csv", "--target", "sold", "--folds", 2
    said = nearkin(*asked, "--report", "page.html").out
    assert said.startswith("Later rows are harder")
    assert said.index("naive forecast") < said.index("Cross-validation, on shuffled rows")
    page = Path("page.html").read_text("utf-8")
    assert (
        page.index("Forward in time") < page.index(">Scores<") < page.index("The error over time")
    )
    scores = json.loads(nearkin(*asked, "--json", "--time", "day").out)
    assert scores["forward"]["KGMML"]["mae"] > 1.5 * scores["methods"]["KGMML"]["mae"]


def test_a_leak_is_named_first(nearkin, sales):
    sales.drop(columns="day").assign(tax=sales["sold"] / 5).to_csv("leak.csv", index=False)
    said = nearkin("evaluate", "leak.csv", "--target", "sold", "--folds", 2).out
    assert said.startswith("'tax' predicts 'sold' almost perfectly alone")
    assert "'tax' predicts" in nearkin("fit", "leak.csv", "--target", "sold", "-o", "model").err


def test_a_wild_target_is_named_by_its_row_in_the_file(nearkin, sales):
    sales.assign(sold=sales["sold"].where(sales.index != 5, 99_999)).to_csv("wild.csv", index=False)
    result = nearkin("evaluate", "wild.csv", "--target", "sold", "--folds", 2, "--json")
    assert "row 7." in result.err
    assert json.loads(result.out)["methods"]["KGMML"]["r2"] > 0.8
    assert "row 7." in nearkin("fit", "wild.csv", "--target", "sold", "-o", "model").err


def test_a_fitted_model_gives_intervals_and_novelty_in_python_and_in_the_command(nearkin, sales):
    assert nearkin("fit", "sales.csv", "--target", "sold", "-o", "model").code == 0
    rows = b"day,price\n2023-07-25,7.5\n2023-07-25,750\n"
    result = nearkin("predict", "model", "-", "--novelty", "--interval", 0.9, stdin=rows)
    assert "training rows, so that their predictions are unsure: 1 of 2." in result.err
    model, row = load("model"), {"day": "2023-07-25", "price": 7.5}
    expected = np.r_[model.predict(row), model.predict_interval(row)[0], model.novelty(row)]
    np.testing.assert_allclose(result.table.iloc[0].astype(float), expected, atol=1e-4)
    assert not hasattr(model, "predict_proba")
