"""`nearkin match`, from marks to entities."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.entities import pairwise_f1
from benchmarks.people import people


@pytest.fixture
def marked(nearkin):
    """A file without ids, the marks of its first round, and each record's person."""
    table, person = people(400)
    table.to_csv("people.csv", index=False)
    sheet = nearkin("match", "people.csv").table
    ends = sheet[["first", "second"]].to_numpy(int).T - 1
    sheet.assign(same=np.where(np.equal(*person[ends]), "yes", "no")).to_csv(
        "marks.csv", index=False
    )
    return table, person


def test_entities_merged_records_and_the_report(nearkin, marked):
    outputs = "--entities", "entities.csv", "--merged", "merged.csv", "--report", "report.html"
    result = nearkin("match", "people.csv", "--pairs", "marks.csv", *outputs)
    assert "estimates its precision" in result.err
    assert "another round is worth it" in result.err
    entities, merged = pd.read_csv("entities.csv"), pd.read_csv("merged.csv")
    assert pairwise_f1(marked[1], entities["entity"]) > 0.95
    assert merged["entity"].tolist() == entities["entity"].unique().tolist()
    assert merged["records"].sum() == 400
    assert "The least sure entities" in Path("report.html").read_text("utf-8")


def test_the_previous_entities_may_be_replaced_by_the_new_ones(nearkin, marked):
    assert nearkin("match", "people.csv", "--pairs", "marks.csv", "--save", "model").code == 0
    table = marked[0].assign(id=[f"+{i:03d}x" for i in range(400)])
    table[:360].to_csv("old.csv", index=False)
    table[::-1].to_csv("new.csv", index=False)
    asked = "--model", "model", "--entities", "entities.csv"
    assert nearkin("match", "old.csv", *asked).code == 0
    before = pd.read_csv("entities.csv", index_col="id")["entity"]
    assert "known records keep" in nearkin("match", "new.csv", *asked, "--previous", asked[-1]).err
    after = pd.read_csv("entities.csv", index_col="id")["entity"]
    assert (after[before.index] == before).mean() >= 0.99
    assert (
        "needs an id column" in nearkin("match", "people.csv", *asked, "--previous", asked[-1]).err
    )


def test_a_table_that_was_sorted_after_its_marks_is_refused(nearkin, marked):
    marked[0].sort_values("family").to_csv("people.csv", index=False)
    result = nearkin("match", "people.csv", "--pairs", "marks.csv")
    assert result.code == 1
    assert "The table has changed" in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--entities", "out.csv"], "need --pairs or --model"),
        (["--pairs", "marks.csv", "--one-to-one"], "--one-to-one needs two tables"),
        (["people.csv", "--pairs", "marks.csv", "--merged", "out.csv"], "within one table"),
    ],
)
def test_options_that_do_not_go_together(nearkin, marked, options, message):
    assert message in nearkin("match", "people.csv", *options).err


def test_a_new_first_round_does_not_replace_marks(nearkin, marked):
    before = Path("marks.csv").read_bytes()
    assert "holds marked pairs" in nearkin("match", "people.csv", "-o", "marks.csv").err
    assert Path("marks.csv").read_bytes() == before
    for _ in range(2):
        assert nearkin("match", "people.csv", "-o", "unmarked.csv").code == 0


@pytest.mark.parametrize("flag", ["-o", "--entities", "--merged"])
def test_marks_that_stand_nowhere_else_are_never_written_over(nearkin, marked, flag):
    sheet = pd.read_csv("marks.csv")
    sheet[:60].to_csv("some.csv", index=False)
    result = nearkin("match", "people.csv", "--pairs", "some.csv", flag, "marks.csv")
    assert "holds marked pairs" in result.err
    pd.testing.assert_frame_equal(pd.read_csv("marks.csv"), sheet)


def test_a_round_may_be_written_again(nearkin, marked):
    for output in "more.csv", "more.csv":
        asked = "--pairs", "marks.csv", "--suggest", "10", "-o", output
        assert nearkin("match", "people.csv", *asked).code == 0
        assert pd.read_csv(output)["same"].notna().sum() == 100


def test_entities_without_ids_name_their_rows_in_the_file(nearkin, marked):
    lines = Path("people.csv").read_text("utf-8").splitlines()
    lines.insert(5, "," * (marked[0].shape[1] - 1))
    Path("people.csv").write_text("\n".join(lines), "utf-8")
    nearkin("match", "people.csv", "--pairs", "marks.csv", "--entities", "entities.csv")
    assert pd.read_csv("entities.csv")["row"].tolist() == [2, 3, 4, 5, *range(7, 403)]


def test_ids_that_lost_their_zeros_and_a_merged_file_as_previous(nearkin, marked):
    marked[0].assign(id=[f"{i:05d}" for i in range(1, 401)]).to_csv("people.csv", index=False)
    asked = "match", "people.csv", "--pairs", "marks.csv", "--entities", "entities.csv"
    assert nearkin(*asked, "--merged", "merged.csv").code == 0
    assert pairwise_f1(marked[1], pd.read_csv("entities.csv")["entity"]) > 0.95
    assert "These are merged records" in nearkin(*asked, "--previous", "merged.csv").err
