"""`nearkin neighbors` and `nearkin match`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.people import people, true_pairs
from nearkin import KinIndex, load, save

FIT = "fit", "cases.csv", "--target", "kind", "-o", "model"
SAVED = Path(__file__).parents[1] / "persistence" / "saved"


@pytest.mark.parametrize("ids", ["unique", "repeated", "none"])
def test_a_row_is_left_out_of_its_own_list(nearkin, cases, ids):
    table = {
        "unique": cases,
        "repeated": cases.assign(id=np.arange(60) // 2 + 100),
        "none": cases.iloc[:, 1:],
    }
    table[ids].to_csv("cases.csv", index=False)
    assert nearkin(*FIT, *["--id", "id"] * (ids != "none")).code == 0
    name = "id" if ids == "unique" else "row"
    for among in ([], ["--among", "cases.csv"]):
        whole = nearkin("neighbors", "model", "cases.csv", "-k", 3, *among).table
        others = nearkin("neighbors", "model", "cases.csv", "-k", 2, "--skip-self", *among).table
        expected = whole[whole[name] != whole[f"neighbor_{name}"]].assign(rank=["1", "2"] * 60)
        pd.testing.assert_frame_equal(others, expected.reset_index(drop=True))


def test_another_file_is_searched_and_why_gives_both_values(nearkin, cases):
    assert nearkin(*FIT).code == 0
    other = cases[40:].drop(columns=["id", "kind"]).assign(b=lambda t: t["b"] + 0.01)
    other.to_excel("other.xlsx", index=False)
    kin = nearkin(
        "neighbors", "model", "cases.csv", "-k", 1, "--among", "other.xlsx", "--why"
    ).table[40:]
    assert kin.columns[:8].tolist() == [
        "id", "rank", "neighbor_row", "distance", "why_1", "share_1", "value_1", "neighbor_value_1",
    ]  # fmt: skip
    assert kin["neighbor_row"].astype(int).tolist() == [*range(2, 22)]
    assert {*kin["why_1"], *kin["share_1"], *kin["why_2"]} == {"b", "1", ""}
    np.testing.assert_allclose(kin["value_1"].astype(float), cases["b"][40:])
    np.testing.assert_allclose(kin["neighbor_value_1"].astype(float), other["b"])
    assert (
        "cannot tell"
        in nearkin("neighbors", "model", "cases.csv", "--among", "other.xlsx", "--skip-self").err
    )
    other.drop(columns="b").to_csv("other.csv", index=False)
    assert (
        "In other.csv: There is no column 'b'"
        in nearkin("neighbors", "model", "cases.csv", "--among", "other.csv").err
    )


def test_the_command_and_python_share_an_index(nearkin, cases):
    assert nearkin(*FIT).code == 0
    model = load("model")
    assert not {"row_ids_", "embedding_"} & vars(model).keys()
    expected = nearkin("neighbors", "model", "cases.csv", "--why").table
    found = (index := model.kin_index()).query(cases, why=1)
    assert found["id"].tolist() == expected["neighbor_id"].tolist()
    assert found["why_1"].fillna("").tolist() == expected["why_1"].tolist()
    save(index.remove("000").add(cases[:1], ["=new"]), "index")
    assert nearkin("neighbors", "index", "cases.csv").table["neighbor_id"][0] == "'=new"
    assert (
        nearkin("neighbors", "index", "cases.csv", "--among", "cases.csv").table["neighbor_id"][0]
        == "000"
    )
    with pytest.raises(ValueError, match="no longer has"):
        model.fit(cases[::2].drop(columns="kind"), cases["kind"][::2]).kin_index()


def test_an_index_of_arrays_takes_a_file_of_numbers(nearkin):
    save(KinIndex().fit([[0, 0], [3, 4]], ids=["a", "b"]), "index")
    Path("rows.csv").write_text("x,y\n3,3\n")
    assert (
        nearkin("neighbors", "index", "rows.csv", "-k", 1).out
        == "row,rank,neighbor_id,distance\n2,1,b,1\n"
    )


@pytest.mark.parametrize("path", sorted(SAVED.glob("format-[15]/command-*.nearkin")), ids=str)
def test_an_old_model_keeps_its_rows_and_explains_among_a_file(nearkin, path):
    from saved_models import TABLE

    TABLE.to_csv("table.csv", index=False)
    kin = nearkin("neighbors", path, "table.csv", "-k", 1).table
    assert kin["neighbor_id"].tolist() == kin["id"].tolist() == [*map(str, range(30))]
    assert "--among" in nearkin("neighbors", path, "table.csv", "--why").err
    assert "why_1" in nearkin("neighbors", path, "table.csv", "--why", "--among", "table.csv").table


def pairs_in(table, shift=0):
    return {
        (int(a) - shift, int(b) - shift)
        for a, b in zip(table["first"], table["second"], strict=True)
    }


def test_from_no_pairs_to_the_duplicates(nearkin):
    table, person = people(1000)
    table.to_csv("people.csv", index=False)
    truth = set(map(tuple, true_pairs(person)))

    def mark(sheet):
        marks = [
            "Yes" if (int(a) - 1, int(b) - 1) in truth else "no"
            for a, b in sheet.iloc[:, :2].to_numpy()
        ]
        sheet.assign(same=["", *marks[1:]]).to_excel("marks.xlsx", index=False)

    first = nearkin("match", "people.csv", "-o", "marks.csv")
    assert "Mark some pairs" in nearkin("match", "people.csv", "--pairs", "marks.csv").err, (
        first.err
    )
    sheet = pd.read_csv("marks.csv", dtype=str, keep_default_na=False)
    assert sheet["town_2"].tolist() == table["town"].iloc[sheet["second"].astype(int) - 1].tolist()
    assert 20 < len(pairs_in(sheet, 1) & truth) < 80
    mark(sheet)
    more = nearkin("match", "people.csv", "--pairs", "marks.xlsx", "--suggest", 30).table
    assert (more["same"] == "").tolist() == [True] * 30 + [False] * 99
    assert len(pairs_in(more)) == 129
    mark(more)
    found = nearkin("match", "people.csv", "--pairs", "marks.xlsx", "--save", "matcher").table
    assert found.columns.tolist() == ["first", "second", "probability", "group"]
    assert len(pairs_in(found, 1) ^ truth) <= 0.03 * len(truth)

    (a, b), *_ = pairs_in(found)
    Path("own.csv").write_text(f"{a},{b},no\n1,2,yes\n")
    again = nearkin("match", "people.csv", "--model", "matcher", "--pairs", "own.csv").table
    assert {(a, b), (1, 2)} & pairs_in(again) == {(1, 2)}


def test_two_files_are_linked_by_their_own_ids(nearkin):
    table, person = people(1000)
    table[:400].assign(id=range(400)).to_csv("left.csv", index=False)
    right = table[400:].rename(columns={"family": "Family", "town": "city"})
    right.assign(key=[f"-{i}x" for i in range(400, 1000)]).to_csv("right.csv", index=False, sep=";")
    truth = {(str(a), f"'-{b}x") for a, b in true_pairs(person) if a < 400 <= b}
    sheet = nearkin("match", "left.csv", "right.csv").table
    sheet.assign(
        same=[pair in truth for pair in zip(sheet["first"], sheet["second"], strict=True)]
    ).to_csv("marks.csv", index=False)
    found = nearkin("match", "left.csv", "right.csv", "--pairs", "marks.csv").table
    assert found.columns.tolist() == ["first", "second", "probability"]
    assert len(set(zip(found["first"], found["second"], strict=True)) ^ truth) <= 0.05 * len(truth)
    swapped = nearkin("match", "right.csv", "left.csv", "--pairs", "marks.csv").table
    assert len(set(zip(swapped["second"], swapped["first"], strict=True)) ^ truth) <= 0.05 * len(
        truth
    )


def test_ids_that_lost_their_zeros_still_find_themselves(nearkin, cases):
    save(KinIndex().fit(pd.read_csv("cases.csv"), ids="id"), "index")
    kin = nearkin("neighbors", "index", "cases.csv", "--skip-self").table
    assert (kin["id"].astype(int) != kin["neighbor_id"].astype(int)).all()


def test_results_are_no_marks_and_ids_with_gaps_name_no_record(nearkin):
    table, person = people(100)
    table.assign(id=["", "", *(f"p{i}" for i in range(98))]).to_csv("people.csv", index=False)
    pd.DataFrame(true_pairs(person) + 1).to_csv("marks.csv", index=False, header=False)
    result = nearkin(
        "match", "people.csv", "--pairs", "marks.csv", "-o", "found.csv", "--save", "model"
    )
    assert "Not compared: 'id'" in result.err
    assert pairs_in(pd.read_csv("found.csv"), 1) >= set(map(tuple, true_pairs(person)))
    assert "These are probabilities" in nearkin("match", "people.csv", "--pairs", "found.csv").err
    assert "gaps or repeats" in nearkin("match", "people.csv", "--id", "id").err
    assert "Use nearkin match" in nearkin("predict", "model", "people.csv").err
