"""`nearkin search`, and the scores of a distance from pairs."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.tables import DOCS

PAGES = {
    "orders/tracking.md": "# Tracking\nFollow a shipment with the carrier's number.",
    "orders/returns.md": "# Returns\nSend an item back within 30 days for a refund.",
    "account.txt": "Reset your password, or change your café's address.",
}
CLICKS = "query,document\nwhere is my parcel,orders/tracking.md\nmoney back,orders/returns.md\n"


@pytest.fixture
def files(nearkin):
    for name, text in (PAGES | {".git/notes.md": "password"}).items():
        (path := Path("help", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-16" if name.endswith("txt") else "utf-8")
    Path("clicks.csv").write_text(CLICKS)
    Path("more-clicks.csv").write_text("query,document\nlog in,account.txt\nold,gone.md\n")
    Path("queries.txt").write_text("refund, please\n\nwhere is my parcel\n")
    Path("shop.csv").write_text("sku,name,brand\n007,=Tea pot,Acme\n8,Tea cup,Zed\n9,Jam,Acme\n")


@pytest.mark.usefixtures("files")
def test_the_examples_of_the_manual(nearkin):
    shell, python = re.findall(
        r"```(?:sh|python)\n(.*?)```", (DOCS / "text-search.md").read_text("utf-8"), re.DOTALL
    )
    results = [nearkin(*shlex.split(line)[1:]) for line in shell.splitlines()]
    assert [each.code for each in results] == [0] * 4
    assert "BM25" in results[0].out
    assert results[1].table["id"][0] == "orders/tracking.md"
    assert pd.read_csv("hits.csv")["id"].str.startswith("orders/").all()
    assert "no document 'gone.md'" in results[3].err
    for query, page in (("log in", "account.txt"), ("money back", "orders/returns.md")):
        assert nearkin("search", "help.nearkin", query).table["id"][0] == page
    assert nearkin("search", "help.nearkin", "queries.txt", "-k", 1).table["row"].tolist() == [
        "1",
        "3",
    ]
    exec(python, made := {})
    assert made["index"].query("parcel has not arrived")["id"][0] == "orders/tracking.md"


@pytest.mark.usefixtures("files")
def test_a_table_with_filters_and_shown_columns(nearkin):
    hits = nearkin("search", "shop.csv", "tea", "--where", "brand=Acme", "--show", "name").table
    assert hits[["id", "name"]].to_numpy().tolist() == [["007", "'=Tea pot"], ["9", "Jam"]]
    either = nearkin("search", "shop.csv", "tea", "--where", "sku=8", "--where", "sku=9", "--why")
    assert either.table["id"].tolist() == ["8", "9"]
    assert "ngrams" in either.table
    assert nearkin("search", "shop.csv", "tea", "--where", "sku=..7.5").table["id"].item() == "007"
    assert "No hit" in nearkin("search", "shop.csv", "tea", "--where", "brand=x").err


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    "clicks",
    [
        "brew,007\nspread,9\n",
        "Product;Search term\n7;brew\n9;spread\n;no click\n",
        "user,query,rank,doc_id,clicked\nann,brew,8,007,yes\nbo,brew,9,9,no\nbo,spread,8,9,yes\n",
        "query,sku,is_clicked\nbrew,007,True\nbrew,9,False\nbrew,9,False\nspread,9,True\n",
        "query,click_count,sku\nbrew,9,007\nspread,8,9\n",
        "query_id,doc_id,score\n9,007,2\n9,9,0\n8,9,1\n",
    ],
)
def test_click_logs_as_they_come(nearkin, clicks):
    Path("log.csv").write_text(clicks)
    Path("asked.csv").write_text("query_id,text\n9,brew\n8,spread\n")
    hits = nearkin("search", "shop.csv", "asked.csv", "--clicks", "log.csv", "-k", 1).table
    assert hits[["query_id", "id"]].to_numpy().tolist() == [["9", "007"], ["8", "9"]]


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("shop.csv", "Give a query"),
        ("shop.csv querys.csv", "querys.csv: No such file"),
        ("shop.csv --evaluate", "needs --clicks"),
        ("shop.csv tea --clicks clicks.csv", "ids of the documents"),
        ("shop.csv tea --where brand", "COLUMN=VALUE"),
        ("shop.csv tea --where brnd=x", "Did you mean 'brand'"),
        ("shop.csv --save shop.csv", "overwritten"),
        ("help --clicks clicks.csv --save clicks.csv", "overwritten"),
    ],
)
def test_mistakes_are_named(nearkin, arguments, message):
    result = nearkin("search", *arguments.split())
    assert (result.code, message in result.err) == (1, True), result.err


def test_a_distance_from_pairs_is_scored_beside_the_raw_one(nearkin):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(150, 3)).repeat(2, axis=0), rng.normal(size=(300, 5))]
    pd.DataFrame(X).add_prefix("x").to_csv("rows.csv", index_label="id")
    for name, rows in (("pairs", np.arange(300)), ("random", rng.permutation(300))):
        pd.DataFrame(rows.reshape(-1, 2), columns=["a", "b"]).to_csv(f"{name}.csv", index=False)

    def recall(pairs):
        methods = json.loads(nearkin("evaluate", "rows.csv", "--pairs", pairs, "--json").out)[
            "methods"
        ]
        return methods["learned"]["recall@1"], methods["raw distance"]["recall@1"]

    learned, raw = recall("pairs.csv")
    assert learned > 0.5 > 0.3 > raw
    assert max(recall("random.csv")) < 0.1
    told = nearkin("fit", "rows.csv", "--pairs", "pairs.csv", "-o", "model").err
    assert re.search(r"Recall@1 on 30 held-out rows: learned [\d.]+%, raw distance", told)
