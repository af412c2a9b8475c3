import gzip
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import interactions
from sklearn.metrics import adjusted_rand_score

from benchmarks.people import people, true_pairs
from nearkin import MetricClassifier, load, save

COMMAND = [sys.executable, "-m", "nearkin"]
CLOSED_PIPE = 141
FIT = ("fit", "cases.csv", "--target", "kind", "-o", "model")


def test_evaluate(nearkin, cases):
    result = nearkin(
        "evaluate", "cases.csv", "--target", "KIND", "--json", "--compare", "--folds", 2
    )
    scores = json.loads(result.out)
    assert (scores["rows"], scores["classes"], len(scores["methods"])) == (60, 3, 9)
    assert scores["methods"].pop("constant")["auc"] == 0.5
    del scores["methods"]["boosted trees"]  # whose leaves want 20 rows each
    assert all(method["error"] < 0.1 for method in scores["methods"].values())
    assert "'id': id" in result.err
    assert "1 missing" in result.err


def test_evaluate_is_not_fooled_by_a_saved_row_number(nearkin, rng):
    pd.DataFrame({"x": rng.random(120), "y": np.arange(120) // 40}).to_csv("sorted.csv")
    scores = json.loads(nearkin("evaluate", "sorted.csv", "--target", "y", "--json").out)
    assert scores["methods"]["KGMML"]["error"] > 0.5


@pytest.mark.parametrize("key", ["patient_id", None])
def test_evaluate_is_not_fooled_by_repeated_subjects(key, nearkin, rng):
    frame = pd.DataFrame(rng.random((60, 4))).add_prefix("x").assign(y=rng.integers(2, size=60))
    visits = frame.loc[frame.index.repeat(3)]
    if key:
        visits = visits.assign(x0=visits["x0"] + 1e-3 * rng.random(180))
        visits.insert(0, "doctor_id", rng.integers(25, size=180))
    visits.to_csv("visits.csv", index=bool(key), index_label=key)
    result = nearkin("evaluate", "visits.csv", "--target", "y", "--json")
    scores = json.loads(result.out)
    assert scores["subject_features"] == ["patient_id"] if key else " fold" in result.err
    assert scores["guessing_error"] == pytest.approx(frame["y"].value_counts().min() / 60)
    assert all(method["error"] > 0.3 for method in scores["methods"].values())


def test_predict_says_what_is_new_in_the_rows(nearkin, cases):
    assert nearkin(*FIT).code == 0
    result = nearkin("predict", "model", "-", stdin=b"a,b,c,shift\n,1,1,day\n1,9000,1,night\n")
    assert len(result.table) == 2
    notes = [line for line in result.err.splitlines() if line.startswith("Column")]
    assert [line.partition(": 1 of 2 rows ")[2][:15] for line in notes] == [
        "have no number,", "lie far outside", "hold a value th"
    ]  # fmt: skip


def test_demo(nearkin):
    result = nearkin("demo")
    assert result.code == 0
    assert all(words in result.out for words in ("Euclidean", "proline high", "like tea"))
    found, needless = re.findall(r"doubts (\d+) of those, and (\d+)", result.out)[0]
    assert int(found) > 75
    assert int(needless) < 10
    assert Path("nearkin-demo.png").read_bytes().startswith(b"\x89PNG")


def test_fit_and_use_a_model(nearkin, cases):
    assert nearkin(*FIT).code == 0
    new = cases[::-7].assign(shift="night", extra=1)[["extra", "c", "shift", "b", "a", "id"]]
    new.rename(columns=str.upper).to_csv("new.csv", index=False, sep=";", decimal=",")
    expected = {"ID": new["id"].tolist(), "prediction": cases["kind"][::-7].tolist()}
    assert nearkin("predict", "model", "new.csv").table.to_dict("list") == expected
    piped = nearkin(
        "predict", "model", "-", "--proba", stdin=gzip.compress(Path("new.csv").read_bytes())
    )
    assert piped.table.columns.tolist() == ["ID", "prediction", "p_007", "p_NA", "p_other"]
    assert load("model").predict(new).tolist() == expected["prediction"]

    vectors = nearkin("transform", "model", "cases.csv").table.set_index("id").astype(float)
    kin = nearkin("neighbors", "model", "cases.csv", "-k", 2).table
    encoder, predictor = load("model")
    X = encoder.transform(cases)
    np.testing.assert_allclose(vectors, predictor.metric_.transform(X), atol=1e-5)
    assert (
        kin["neighbor_id"].tolist() == vectors.index[predictor.kneighbors(X, 2)[1].ravel()].tolist()
    )
    assert kin["id"].tolist() == cases["id"].repeat(2).tolist()


def test_a_model_that_was_fitted_on_a_table_in_python(nearkin, cases):
    table = cases[["a", "b", "c"]].assign(shift=["early", "late"] * (len(cases) // 2))
    save(model := MetricClassifier().fit(table, cases["kind"]), "model")
    table.to_csv("new.csv", index=False)
    found = nearkin("predict", "model", "new.csv").table["prediction"]
    assert found.tolist() == model.predict(table).tolist()
    vectors = nearkin("transform", "model", "new.csv").table.astype(float)
    np.testing.assert_allclose(vectors, model.metric_.transform(table), atol=1e-5)
    assert len(nearkin("neighbors", "model", "new.csv", "-k", 2).table) == 2 * len(table)


def test_a_table_too_large_for_memory_is_read_in_parts(nearkin, cases, monkeypatch):
    assert nearkin(*FIT).code == 0
    whole = nearkin("predict", "model", "cases.csv").table
    monkeypatch.setattr("nearkin.tables.read.source.CELLS_IN_MEMORY", 200)
    monkeypatch.setattr("nearkin.tables.read.delimited.LONGEST_LINE", 512)
    assert nearkin(*FIT).code == 0
    assert load("model").kin_index().ids_.tolist() == cases["id"].tolist()
    pd.testing.assert_frame_equal(nearkin("predict", "model", "cases.csv").table, whole)


def test_fit_from_pairs(nearkin, cases, rng):
    first, second = (cases.iloc[rows].reset_index() for rows in rng.integers(60, size=(2, 150)))
    marks = np.where(first["kind"] == second["kind"], "Yes", "no")
    pd.DataFrame({"a": first["id"], "b": second["id"], "same": marks}).to_csv(
        "pairs.csv", index=False
    )
    fit = ("fit", "cases.csv", "--pairs", "pairs.csv", "--drop", "kind", "-o", "model")
    assert nearkin(*fit).code == 0
    kin = nearkin("neighbors", "model", "cases.csv").table
    assert (kin["id"].astype(int) // 20 == kin["neighbor_id"].astype(int) // 20).all()
    assert "cannot predict" in nearkin("predict", "model", "cases.csv").err
    Path("pairs.csv").write_text("a,b,same\n001,002,yes\n003,999,no\n")
    assert "Row 3, column 'b': '999' is not in the id column" in nearkin(*fit).err


def test_fit_from_alike_pairs(nearkin, cases):
    rows = np.arange(60).reshape(-1, 2)
    Path("pairs.csv").write_text("".join(f"{a:03d},{b:03d}\n" for a, b in rows))
    result = nearkin("fit", "cases.csv", "--pairs", "pairs.csv", "--drop", "kind", "-o", "model")
    assert "30 pairs. With no column of marks, all are taken to be alike." in result.err
    kin = nearkin("neighbors", "model", "cases.csv").table
    assert (kin["id"].astype(int) // 20 == kin["neighbor_id"].astype(int) // 20).all()


def test_evaluate_scores_search_where_there_are_classes_enough(nearkin, cases):
    command = "evaluate", "cases.csv", "--target", "kind"
    few = json.loads(nearkin(*command, "--json").out)["methods"]["KGMML"]
    assert (few["seen_recall_at_1"], few["unseen_map_at_r"]) == (1, None)
    assert "unseen MAP@R" not in nearkin(*command).out
    cases.assign(kind=np.arange(60) // 10).to_csv("cases.csv", index=False)
    assert "unseen MAP@R" in nearkin(*command).out


def test_labels_that_differ_only_in_case_get_a_warning(nearkin, cases):
    cases.loc[59, "kind"] = "Other"
    cases.to_csv("cases.csv", index=False)
    assert "Warning: 'Other' and 'other' count as different classes" in nearkin(*FIT).err


def test_a_model_saved_from_python(nearkin, cases):
    save(MetricClassifier().fit(cases[["b", "c"]], cases["kind"]), "model")
    assert nearkin("predict", "model", "cases.csv").table["prediction"].equals(cases["kind"])


@pytest.mark.parametrize(
    "options", [(), ("--mix",), ("--view", "a,b", "--view", "c*"), ("--view", "shift")]
)
def test_cluster(options, nearkin, cases):
    first = nearkin(
        "cluster", "cases.csv", "--drop", "kind", "--clusters", 3, "--save", "m", *options
    )
    assert adjusted_rand_score(cases["kind"], first.table["cluster"]) > 0.9
    assert first.table["id"].equals(cases["id"])
    assert nearkin("cluster", "cases.csv", "--model", "m").out == first.out


def test_recommend(nearkin):
    frame = interactions().map("{:03d}".format).rename(columns={"user": "User ID"})[::-1]
    frame.to_csv("used.csv", index=False)
    lists = nearkin("recommend", "used.csv", "-n", 2, "--save", "m").table
    assert lists.columns.tolist() == ["user", "item", "score", "rank", "source"]
    assert lists["user"].tolist() == frame["User ID"].unique().repeat(2).tolist()
    assert (lists["user"].astype(int) % 4 == lists["item"].astype(int) // 15).mean() > 0.95
    later = nearkin("recommend", "-", "--model", "m", "-n", 2, stdin=b"who\n299\nnew\n").table
    assert later[:2].equals(lists[:2])
    assert later["source"].tolist()[2:] == ["popular"] * 2
    for form in (b"299\nnew\n", b"Mailing list\n\nuser_id\n299\nnew\n", b"n,user\n1,299\n2,new\n"):
        assert nearkin("recommend", "-", "--model", "m", "-n", 2, stdin=form).table.equals(later)


def test_text_cannot_become_a_formula_or_markup(nearkin, cases):
    kinds = {"NA": "=1+1", "007": "-1", "other": "@[red]x"}
    cases.replace({"kind": kinds}).rename(columns={"id": "+id", "a": "[/b]\x1b[2J"}).to_csv(
        "cases.csv", index=False
    )
    notes = nearkin(*FIT).err
    assert "[/b]" in notes
    assert "\x1b" not in notes
    table = nearkin("predict", "model", "cases.csv").table
    assert table.columns[0] == "'+id"
    assert set(table["prediction"]) == {"'=1+1", "-1", "'@[red]x"}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("evaluate", "absent.csv", "--target", "kind"), "absent.csv: No such file"),
        (("evaluate", ".", "--target", "kind"), "Is a directory"),
        (("evaluate", "cases.csv", "--target", "kinds"), "Did you mean 'kind'"),
        (("evaluate", "cases.csv", "--target", "id"), "could be classes or amounts"),
        (("evaluate", "cases.csv", "--target", "id", "--task", "classes"), "must hold classes"),
        (("evaluate", "cases.csv", "--target", "kind", "--task", "numbers"), "'other' is not a"),
        (("evaluate", "cases.csv", "--target", "kind", "--task", "both"), "must be one of"),
        (("evaluate", "cases.csv", "--target", "shift"), "one class only"),
        (("fit", "cases.csv", "-o", "model"), "--target COLUMN or --pairs"),
        ((*FIT[:-1], "cases.csv"), "would be overwritten"),
        ((*FIT[:-1], "no/model"), "no folder"),
        (("predict", "cases.csv", "cases.csv"), "not a nearkin model"),
        (("cluster", "cases.csv", "--clusters", 99), "99 clusters were asked of only 60"),
        (("cluster", "cases.csv", "--model", "m", "--clusters", 2), "cannot go with --model"),
        (("cluster", "cases.csv", "-o", "out.xlsx"), "Results are CSV"),
        (("recommend", "cases.csv"), "--user"),
    ],
)
def test_a_mistake_gives_one_message(args, message, nearkin, cases):
    result = nearkin(*args)
    assert (result.code, result.out, result.err.count("Error:")) == (1, "", 1)
    assert message in result.err


def test_a_mistake_reaches_the_shell(tmp_path):
    (tmp_path / "bad.csv").write_text("a,b\n1,2\n3,4\nend\n")
    command = [*COMMAND, "cluster", tmp_path / "bad.csv"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith("Error: Row 4 has 1 cell, not 2: 'end'")


def test_a_failed_run_leaves_the_old_output(nearkin, cases):
    assert nearkin(*FIT).code == 0
    Path("out.csv").write_text("old")
    assert (
        "no column 'b'"
        in nearkin("predict", "model", "-", "-o", "out.csv", stdin=b"a,c\n1,2\n").err
    )
    assert Path("out.csv").read_text() == "old"


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "nearkin", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in result.stdout
    assert not any(name in result.stderr for name in ("sklearn", "numba", "pandas"))


def test_a_closed_pipe_ends_quietly(nearkin, cases):
    assert nearkin(*FIT).code == 0
    pd.concat([cases] * 50).to_csv("many.csv", index=False)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "transform", "model", "many.csv"], **pipes) as process:
        assert process.stdout.readline().startswith(b"id,kgmml0")
        process.stdout.close()
        assert set(process.stderr.read().split()) <= {b"Reading..."}
    assert process.returncode == CLOSED_PIPE


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("5.1,3.5\n4.9,3.0\n", "Pass --header-row 0 if"),
        ('a,b\n"1,250",2\n"3,500",4\n', '--decimal "." or --decimal ","'),
        ("a,b\n1,2\n3,4\nkeep=,5\n", "'keep=' is not a finite number.*--category or --drop"),
        ("id\n1\n2\n3\n", "Name one with --keep"),
        ("a,b\n1,2\n1,2\n1,2,3\n", "--delimiter and --header-row"),
    ],
)
def test_the_command_names_flags(content, advice, nearkin):
    result = nearkin("cluster", "-", stdin=content.encode())
    assert result.code == 1
    assert re.search(advice, result.err)


def test_notes_and_a_pairs_file_name_flags_too(nearkin, cases):
    Path("pairs.csv").write_text("a,b,same\n001,002,yes\n001,002,yes\n001,003,no,4\n")
    result = nearkin("fit", "cases.csv", "--pairs", "pairs.csv", "-o", "model")
    assert result.code == 1
    assert "--keep makes a column a feature" in result.err
    assert re.search("In pairs.csv: Row 4.*--delimiter", result.err)


def test_a_job_too_large_names_no_python_parameter(nearkin, cases, monkeypatch):
    monkeypatch.setattr("nearkin.runtime.memory._ALWAYS_FITS", 10_000)
    monkeypatch.setattr("nearkin.runtime.memory.available_memory", lambda: 20_000)
    result = nearkin(*FIT)
    assert result.code == 1
    assert "60 landmarks needs about" in result.err
    assert "n_landmarks" not in result.err


def test_orders_as_a_shop_exports_them(nearkin):
    used = interactions().assign(n=2)
    used.to_csv("clean.csv", index=False)
    extra = pd.DataFrame({"user": [np.nan, 0, 0], "item": [1, 999, 999], "n": [1, 3, -3]})
    pd.concat([used, extra]).to_csv("orders.csv", index=False)  # the gap makes users "0.0"
    result = nearkin("recommend", "orders.csv", "--weight", "n", "--save", "m")
    assert re.search(r"(?s)Skipped 1 of .* Returns in 1 of", result.err)
    clean = nearkin("recommend", "clean.csv", "--weight", "n").table
    assert sorted(result.table["item"]) == sorted(clean["item"])
    later = nearkin("recommend", "-", "--model", "m", stdin=b"100\n101\n").table
    assert later["user"].unique().tolist() == ["100.0", "101.0"]
    for baskets in (b"tea,jam\ntea\njam,bun\n", b"tea,jam,\ntea,,\njam,bun,fig\n"):
        assert "a basket takes several rows" in nearkin("recommend", "-", stdin=baskets).err


def test_text_dates_and_vectors_go_through_every_command(nearkin, cases, rng):
    table = cases.assign(
        note=[f"the <b>{kind}</b> one came {i} days late" for i, kind in enumerate(cases["kind"])],
        day=[f"0{i % 9 + 1}/03/2024" for i in range(60)],
        vector=list(rng.random((60, 4))),
    )
    table.to_parquet("cases.parquet")
    file, order = "cases.parquet", ("--date-order", "dmy")
    assert "--date-order dmy or" in nearkin("fit", file, *FIT[2:]).err
    assert nearkin("fit", file, *FIT[2:], *order, "--report", "fit.html").code == 0
    assert nearkin("predict", "model", file).table["prediction"].equals(cases["kind"])
    assert nearkin("cluster", file, "--drop", "kind", *order, "--report", "cluster.html").code == 0
    for page in map(Path, ("fit.html", "cluster.html")):
        assert "<td>vector</td>" in (text := page.read_text("utf-8"))
        assert "note[0]" not in text
        assert "<b>other" not in text


def test_a_whole_number_price_goes_through_every_command(nearkin, cases):
    prices = (1000 * (cases["b"] + cases["c"]) + 50_000).round().astype(int)
    cases.assign(price=["NA", *prices[1:]]).to_csv("cases.csv", index=False)
    result = nearkin("evaluate", "cases.csv", "--target", "price", "--json", "--compare")
    scores = json.loads(result.out)
    assert "'price' is taken for numbers" in result.err
    assert (scores["task"], scores["rows"], scores["beats_guessing"]) == ("numbers", 59, True)
    assert scores["methods"]["KGMML"]["r2"] > 0.95 > 0.05 > scores["methods"]["constant"]["r2"]

    assert (
        nearkin("fit", "cases.csv", "--target", "price", "-o", "m", "--report", "p.html").code == 0
    )
    assert "90% intervals" in Path("p.html").read_text("utf-8")
    found = nearkin("predict", "m", "cases.csv", "--interval", 0.9).table.astype(float)
    assert found.columns.tolist() == ["id", "prediction", "low", "high"]
    assert prices.between(found["low"], found["high"]).mean() > 0.85
    kin = nearkin("neighbors", "m", "cases.csv", "-k", 1).table[1:]
    assert kin["neighbor_label"].astype(int).tolist() == prices[1:].tolist()
    assert "cannot give probabilities" in nearkin("predict", "m", "cases.csv", "--proba").err


def test_a_model_that_cannot_beat_guessing_says_so_first(nearkin, cases, rng):
    cases.assign(kind=rng.permutation(cases["kind"])).to_csv("cases.csv", index=False)
    result = nearkin("evaluate", "cases.csv", "--target", "kind", "--report", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert result.out.startswith("The model is no better than guessing.")
    assert page.index("no better than guessing") < page.index("<section>")
    assert "columns that matter" not in page


@pytest.mark.parametrize(
    "words",
    [
        "evaluate cases.csv --target kind --folds 2 --report kept",
        "recommend used.csv --evaluate --save kept",
        "recommend used.csv --evaluate -o kept",
        "recommend used.csv --save kept",
        "cluster cases.csv --save kept",
        "match people.csv --pairs marks.csv --save kept",
    ],
)
def test_files_are_written_though_the_pipe_is_closed(words, nearkin, cases, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    table, person = people(100)
    table.to_csv("people.csv", index=False)
    pd.DataFrame(true_pairs(person) + 1).to_csv("marks.csv", index=False, header=False)
    interactions().to_csv("used.csv", index=False)
    closed = io.TextIOWrapper(io.FileIO(writing, "w"), write_through=True)
    with closed, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed)
        assert nearkin(*words.split()).code == CLOSED_PIPE
    assert Path("kept").stat().st_size
