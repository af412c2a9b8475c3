import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import all_pairs

from nearkin import audit

AUDIT = ("audit", "cases.csv", "--target", "kind")


@pytest.fixture
def mistaken(cases, tmp_path):
    cases.loc[[5, 47], "kind"] = ["=other", "007"]
    cases = cases.replace({"kind": {"other": "=other"}})
    cases.to_csv(tmp_path / "cases.csv", index=False)
    return cases


def test_the_wrong_labels_come_with_their_likely_ones_and_kin(nearkin, mistaken):
    result = nearkin(*AUDIT)
    found, kinds = result.table.set_index("id"), mistaken.set_index("id")["kind"]
    assert found[["label", "likely_label"]].T.to_dict("list") == {
        "005": ["'=other", "NA"],
        "047": ["007", "'=other"],
    }
    assert found["doubt"].astype(float).min() > 0.5
    for name, likely in {"005": "NA", "047": "=other"}.items():
        assert kinds[found.loc[name, ["kin_1", "kin_2", "kin_3"]]].tolist() == [likely] * 3
    assert "About 2 of the 60 labels" in result.err


def test_all_rows_in_order_and_the_same_in_python(nearkin, mistaken):
    found = nearkin(*AUDIT, "--min-doubt", 0).table
    assert sorted(found["id"]) == mistaken["id"].tolist()
    assert found["doubt"].astype(float).is_monotonic_decreasing
    assert (found["label"] != found["likely_label"]).all()
    assert audit(mistaken, "kind", min_doubt=0)["id"][:2].tolist() == found["id"][:2].tolist()


def test_clean_labels_give_a_header_alone(nearkin, cases):
    assert nearkin(*AUDIT).out == "id,label,likely_label,doubt,kin_1,kin_2,kin_3\n"


def test_rows_without_ids_are_numbered_as_in_the_file(nearkin, mistaken):
    mistaken.loc[2, "kind"] = None
    mistaken.drop(columns="id").to_csv("cases.csv", index=False)
    assert sorted(nearkin(*AUDIT).table["row"].astype(int)) == [7, 49]


def test_free_text_is_shown_and_a_small_class_has_fewer_kin():
    words = np.array(["my card was lost", "please refund the fee", "close the account"])
    kinds = np.r_[np.arange(60) % 2, 2, 2]
    table = pd.DataFrame({"label": [f"{words[k]} no {i} thanks" for i, k in enumerate(kinds)]})
    table["kind"] = np.r_[1, kinds[1:]]
    table.loc[2, "label"] = "close the account no 2 thanks"
    found = audit(table, "kind", min_doubt=0).set_index("row")
    assert found.loc[0, ["input_label", "likely_label"]].tolist() == [table["label"][0], "0"]
    assert found.loc[2, ["kin_1", "kin_2", "kin_3"]].isna().tolist() == [False, False, True]


@pytest.mark.parametrize("is_marked", [True, False])
def test_wrong_pairs(is_marked, nearkin, cases):
    pairs, similar = (each[::4] for each in all_pairs(np.arange(60) // 20))
    wrong = np.flatnonzero(~similar)[[10, 90, 200]]
    similar[wrong] = True
    table = pd.DataFrame(cases["id"].to_numpy()[pairs], columns=["a", "b"])
    (table.assign(same=similar) if is_marked else table[similar]).to_csv("pairs.csv", index=False)
    found = nearkin("audit", "cases.csv", "--pairs", "pairs.csv", "--drop", "kind").table
    assert sorted(found[["first", "second"]].values.tolist()) == table.loc[wrong].values.tolist()
    assert set(found["likely_label"]) == {"no"}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((), "Give either --target or --pairs"),
        (("--target", "shift"), "one class only"),
        (("--target", "kind", "-o", "cases.csv"), "overwritten"),
    ],
)
def test_refusals(args, message, nearkin, cases):
    result = nearkin("audit", "cases.csv", *args)
    assert (result.code, message in result.err) == (1, True)


def test_the_report_shows_the_doubtful_rows(nearkin, mistaken):
    nearkin("evaluate", "cases.csv", "--target", "kind", "--folds", 2, "--report", "page.html")
    section = Path("page.html").read_text().split("Labels to check")[1].split("</section>")[0]
    leads = [row for row in section.split("<tr") if 'class="lead"' in row]
    assert sorted(row.split("<td>")[4][:3] for row in leads) == ["005", "047"]


def test_the_likely_label_is_the_true_one_where_a_fit_knows_its_rows_by_heart(digits):
    X, y = (each[:800] for each in digits)
    given = np.where(np.arange(800) % 50 == 0, (y + 3) % 10, y)
    found = audit(pd.DataFrame(X).assign(y=given), "y", min_doubt=0).set_index("row")
    assert (found["likely_label"][np.arange(0, 800, 50)].astype(int) == y[::50]).sum() >= 15


def test_a_payee_stays_a_feature_and_is_scored_when_known_and_when_new(nearkin, rng):
    payee = rng.integers(30, size=360)
    rows = {
        "payee": np.char.add("Shop ", payee.astype(str)),
        "amount": (rng.lognormal(3, 1, 30)[payee] * rng.uniform(0.9, 1.1, 360)).round(2),
        "kind": np.array(list("abcde"))[payee % 5],
    }
    pd.DataFrame(rows).to_csv("bank.csv", index=False)
    assert nearkin("audit", "bank.csv", "--target", "kind").table.empty
    said = " ".join(nearkin("evaluate", "bank.csv", "--target", "kind", "--folds", 3).out.split())
    known, new = re.search(r"([\d.]+)% on rows with a known 'payee', and ([\d.]+)%", said).groups()
    assert float(known) < 2 < 50 < float(new)

    assert nearkin("fit", "bank.csv", "--target", "kind", "-o", "model").code == 0
    pd.DataFrame(rows).assign(amount=20).to_csv("next.csv", index=False)
    predicted = nearkin("predict", "model", "next.csv").table
    assert predicted["payee"].tolist() == rows["payee"].tolist()
    assert np.mean(predicted["prediction"] == rows["kind"]) > 0.95
    assert len(nearkin("predict", "model", "-", stdin=b"amount\n20.5\n").table) == 1


def test_typing_slips_are_listed_and_a_small_class_is_not(nearkin, rng):
    y = np.r_[np.arange(240) % 3, [3] * 6]
    labels = np.array(["billing", "typical", "returns", "atypical"], object)[y]
    labels[[0, 2, 5, 9]] = "biling", "retruns", "retruns", "Billing"
    table = pd.DataFrame(9 * np.eye(4)[y] + rng.normal(size=(246, 4))).add_prefix("x")
    table.assign(label=labels).to_csv("t.csv", index=False)
    found = nearkin("audit", "t.csv", "--target", "label", "--min-doubt", 0.5).table
    assert dict(zip(found["row"], found["likely_label"], strict=True)) == {
        "2": "billing", "4": "returns", "7": "returns", "11": "billing",
    }  # fmt: skip


def test_wrong_prices_are_listed_with_the_likely_ones(nearkin, rng):
    area = rng.uniform(40, 150, 300)
    prices = 2500 * area * rng.lognormal(0, 0.04, 300)
    prices[7::60] *= 10
    pd.DataFrame({"area": area, "price": prices.round(-2)}).to_csv("t.csv", index=False)
    found = (
        nearkin("audit", "t.csv", "--target", "price", "--min-doubt", 0.5)
        .table.astype(float)
        .sort_values("row")
    )
    assert found["row"].tolist() == list(range(9, 300, 60))
    np.testing.assert_allclose(found["likely_label"], 2500 * area[7::60], rtol=0.05)


def test_lists_of_labels_through_every_command(nearkin, rng):
    Y, names = rng.random((200, 3)) < 0.5, np.array(["billing", "delivery", "returns"])
    Y[~Y.any(axis=1), 0] = True
    cells = [";".join(rng.permutation(names[row])) for row in Y]
    wrong = np.flatnonzero(Y.all(axis=1))[0]
    cells[wrong] = "returns; billing"
    table = pd.DataFrame(8 * Y + rng.normal(size=Y.shape), columns=[*"xyz"])
    table.assign(tags=cells).to_csv("t.csv", index=False)
    truth, target = [";".join(names[row]) for row in Y], ("t.csv", "--target", "tags")

    found = nearkin("audit", *target, "--min-doubt", 0.5).table
    assert found[["row", "likely_label"]].to_numpy().tolist() == [[str(wrong + 2), truth[wrong]]]
    scores = json.loads(nearkin("evaluate", *target, "--json", "--report", "page.html").out)
    assert (scores["task"], scores["labels"]) == ("labels", 3)
    assert (
        scores["methods"]["KGMML"]["all_right"] > 0.97 > scores["methods"]["constant"]["all_right"]
    )
    assert "several labels a row" in nearkin("fit", *target, "-o", "model").err
    predicted = nearkin("predict", "model", "t.csv", "--proba").table
    assert np.mean(predicted["prediction"] == truth) > 0.99
    assert list(predicted)[1:] == [f"p_{name}" for name in names]
    assert (
        np.mean(nearkin("neighbors", "model", "t.csv", "-k", 1).table["neighbor_label"] == truth)
        > 0.99
    )


@pytest.mark.parametrize(("header", "sign"), [("a;b;score\n", 1), ("a;b;distance\n", -1), ("", 1)])
def test_a_file_of_graded_pairs(nearkin, rng, header, sign):
    X, pairs = rng.normal(size=(100, 4)), rng.integers(100, size=(600, 2))
    scores = sign * (5 - abs(X[pairs[:, 0], 0] - X[pairs[:, 1], 0]))
    pd.DataFrame(X).add_prefix("x").to_csv("t.csv", index=False)
    lines = (
        f"{a + 1};{b + 1};{score:.2f}\n".replace(".", ",")
        for (a, b), score in zip(pairs, scores, strict=True)
    )
    Path("pairs.csv").write_text(header + "".join(lines))
    assert (
        "600 pairs, which are more alike"
        in nearkin("fit", "t.csv", "--pairs", "pairs.csv", "-o", "m").err
    )
    Z = nearkin("transform", "m", "t.csv").table.to_numpy(float)
    assert (
        np.corrcoef(np.linalg.norm(Z[pairs[:, 0]] - Z[pairs[:, 1]], axis=1), sign * scores)[0, 1]
        < -0.8
    )
    assert nearkin("audit", "t.csv", "--pairs", "pairs.csv").code == 0
