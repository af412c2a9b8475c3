from pathlib import Path

import numpy as np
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


@pytest.fixture
def with_model(nearkin):
    """Runs a file's text through a model with times and quantities."""
    shop().assign(n=1).to_csv("o.csv", index=False)
    assert not nearkin("recommend", "o.csv", "--time", "time", "--weight", "n", "--save", "m").code

    def run(text, *flags):
        Path("new.csv").write_text(text)
        return nearkin("recommend", "new.csv", "--model", "m", *flags)

    return run


def test_rows_without_an_item_or_a_user_add_nothing(with_model):
    plain = with_model("user\n7\n").table
    for rows in ("7,,,\n", "7,,,\n,3,,1\n"):
        pd.testing.assert_frame_equal(with_model(f"user,item,time,n\n{rows}").table, plain)


def test_orders_with_an_unknown_item_column_are_not_ignored(with_model):
    text = "user,StockCode,time,n\n7,3,2024-12-31,1\n"
    assert ((result := with_model(text)).code, "--item" in result.err) == (1, True)
    assert "Rows added: 1." in with_model(text, "--item", "StockCode").err
    assert "--item" in with_model("user,town\n7,Leeds\n").err


def test_similar_items_are_for_those_in_the_file(with_model):
    result = with_model("item\n3\n40\n", "--similar")
    assert (set(result.table["of"]), "user" in result.err.lower()) == ({"3", "40"}, False)


@pytest.mark.parametrize(("names", "is_user"), [("1 2 3", False), ("AB CD EF", True)])
def test_a_word_for_a_gap_is_no_user_among_numbered_ones(names, is_user, nearkin):
    users = [*names.split(), "NA"]
    pd.DataFrame({"user": users * 2, "item": list("xxyzyzzw")}).to_csv("o.csv", index=False)
    assert ("NA" in set(nearkin("recommend", "o.csv").table["user"])) == is_user


def test_evaluate_reads_the_last_days_as_the_whole_file_does(nearkin):
    orders = shop().assign(n=1).query("time < '2024-01-29' or '2024-02-02' < time < '2024-02-12'")
    orders = pd.concat([orders, orders[orders["time"] == orders["time"].max()][:1].assign(n=-1)])
    orders.to_csv("o.csv", index=False, date_format="%d/%m/%Y")
    result = nearkin("recommend", "o.csv", "--time", "time", "--weight", "n", "--evaluate")
    assert "after 2024-02-0" in " ".join(result.out.split())


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("3\n40\n", ()),
        ("StockCode\n3\n40\n", ()),
        ("item,name\n3,tea\n40,milk\n", ()),
        ("name,StockCode\ntea,3\nmilk,40\n", ("--item", "StockCode")),
    ],
)
def test_a_list_of_items_may_have_any_header_or_more_columns(text, flags, with_model):
    assert set(with_model(text, "--similar", *flags).table["of"]) == {"3", "40"}


@pytest.mark.parametrize(("error", "is_saved"), [(BrokenPipeError, True), (PermissionError, False)])
def test_an_update_outlasts_a_closed_pipe_but_no_failure(error, is_saved, with_model, monkeypatch):
    def write(*_):
        raise error

    monkeypatch.setattr("nearkin.cli.recommend.write_csv", write)
    assert with_model("user,item\nnew,3\n", "--save", "m").code
    assert ("new" in load("m").users_) == is_saved


@pytest.mark.parametrize("flags", [(), ("--evaluate",)])
def test_times_of_day_are_neither_suggested_nor_taken_for_dates(flags, nearkin):
    orders = shop()
    orders = orders.assign(time=[f"{i % 24}:30" for i in range(len(orders))], date=orders["time"])
    orders.to_csv("o.csv", index=False)
    assert "If 'date' says when" in nearkin("recommend", "o.csv").err
    result = nearkin("recommend", "o.csv", "--time", "time", *flags)
    assert (result.code, "times of day and no dates" in result.err) == (1, True)


@pytest.mark.parametrize("name", ["rating", "thumbs"])
def test_a_negative_rating_is_no_return(name, nearkin):
    Path("o.csv").write_text(f"user,item,{name}\na,x,1\na,y,-1\nb,x,1\nb,y,1\n")
    result = nearkin("recommend", "o.csv", "--weight", name)
    assert "Ratings up to 0 are dislikes, and 1 pairs" in result.err
    assert result.table.empty


def test_ratings_that_are_not_used_are_named_and_their_scale_can_be_given(nearkin):
    ratings = np.resize([0, 0, 0, 7, 8, 9, 3], 140)
    rows = {"user": np.arange(140) // 5, "item": np.arange(140) % 11, "rating": ratings}
    pd.DataFrame(rows).to_csv("o.csv", index=False)
    assert "'rating' is not used" in nearkin("recommend", "o.csv").err
    rated = "recommend", "o.csv", "--weight", "rating"
    assert "and 20 pairs are such. The commonest rating, 0," in nearkin(*rated).err
    assert "and 60 pairs are such." in nearkin(*rated, "--dislike", 0).err
    assert "--weight" in nearkin("recommend", "o.csv", "--dislike", 2).err
