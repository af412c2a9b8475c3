from pathlib import Path

import pandas as pd
import pytest
from helpers import interactions, shop

from nearkin import SimilarityRecommender, load, save


@pytest.fixture
def orders(nearkin):
    frame = shop().rename(columns={"time": "Order date"})
    frame.to_csv("orders.csv", index=False, date_format="%d.%m.%Y")
    return "recommend", "orders.csv", "--time", "order date"


def test_the_command_gives_what_python_gives(nearkin, orders):
    lists = nearkin(*orders, "--repeats", "--why", "-n", 3).table
    expected = SimilarityRecommender(time="time", repeats=True).fit(shop().astype(str))
    expected = expected.recommend(lists["user"].unique(), 3, why=True)
    for name in ("item", "source", "why"):
        assert lists[name].tolist() == expected[name].tolist()


def test_repeats_and_times_are_pointed_out(nearkin, orders):
    assert "--repeats" in (notes := nearkin(*orders[:2]).err)
    assert "If 'Order date' says when" in notes
    assert "--repeats" not in nearkin(*orders, "--repeats").err
    interactions().to_csv("once.csv", index=False)
    assert "--repeats" not in nearkin("recommend", "once.csv").err


def test_evaluate_and_the_report(nearkin, orders):
    result = nearkin(*orders, "--evaluate", "--report", "r.html")
    page = Path("r.html").read_text("utf-8")
    for words in ("after 2024-11-0", "nearkin", "recently popular", "buy again", "all items"):
        assert words in " ".join(result.out.split())
        assert words in page
    assert "rank" not in result.out


def test_a_later_return_does_not_reach_the_evaluation(nearkin):
    orders, outputs = shop().assign(n=1), []
    returns = orders.drop_duplicates(["user", "item"], keep=False).query("time < '2024-06'")
    returns = returns.assign(n=-1, time=orders["time"].max())
    for rows in (returns.assign(user=-1), returns):
        pd.concat([orders, rows]).to_csv("o.csv", index=False)
        flags = "--time", "time", "--weight", "n", "--evaluate"
        outputs.append(nearkin("recommend", "o.csv", *flags).out)
    assert "nearkin" in outputs[0]
    assert outputs[0] == outputs[1]


def test_users_text_stays_text_in_the_report(nearkin):
    interactions().astype(str).radd("<b>").to_csv("used.csv", index=False)
    assert nearkin("recommend", "used.csv", "--report", "r.html").code == 0
    page = Path("r.html").read_text("utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;" in page


@pytest.mark.parametrize("more", [{}, {"time": "time", "weight": "count"}])
def test_a_file_with_items_updates_the_histories(nearkin, more):
    save(model := SimilarityRecommender(**more).fit(interactions().assign(time=1)), "m")
    first, before = model.recommend(0, 1)["item"][0], Path("m").read_bytes()
    Path("new.csv").write_text(f"User,Item\n0,{first}\nnew,20\n1,\n")
    lists = nearkin("recommend", "new.csv", "--model", "m", "-n", 60).table.groupby("user")["item"]
    assert str(first) not in lists.get_group("0").tolist()
    assert int(lists.first()["new"]) // 15 == 1
    assert set(lists.groups) == {"0", "1", "new"}
    assert Path("m").read_bytes() == before
    assert nearkin("recommend", "new.csv", "--model", "m", "--save", "m").code == 0
    assert first not in load("m").recommend(0, 60)["item"].tolist()
    assert load("m").items_.equals(model.items_)


def test_similar_and_excluded_items(nearkin):
    interactions().to_csv("used.csv", index=False)
    Path("gone.csv").write_text("1\n2\n")
    command = (
        "recommend",
        "used.csv",
        "--exclude",
        3,
        "--exclude",
        "x",
        "--exclude-file",
        "gone.csv",
    )
    result = nearkin(*command)
    assert "not in the data: 'x'" in result.err
    assert {"1", "2", "3"}.isdisjoint(result.table["item"])
    every = nearkin(*command, "--similar", "-n", 2).table
    assert len(every) == 120
    assert {"1", "2", "3"}.isdisjoint(every["item"])
    assert (every["of"].astype(int) // 15 == every["item"].astype(int) // 15).all()
    assert nearkin(*command, "--similar-to", 0, "-n", 2).table.equals(every[:2])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("--time", "user"), "cannot hold both the users and the times"),
        (("--similar-to", "x"), "The item 'x' was not in the fit"),
        (("--similar", "--why"), "cannot go with similar items"),
        (("--model", "m", "--evaluate"), "--evaluate is for learning"),
        (("--model", "m", "--time", "count"), "fitted without --time"),
    ],
)
def test_mistakes_are_named(nearkin, more, message):
    interactions().to_csv("used.csv", index=False)
    save(SimilarityRecommender().fit(interactions()), "m")
    result = nearkin("recommend", "used.csv", *more)
    assert (result.code, result.out) == (1, "")
    assert message in result.err
