"""The reference lists everything, and no table of results is written by hand."""

import inspect
import re

import pandas as pd
import pytest

import nearkin
import nearkin.papers
import nearkin.recommend
import nearkin.report
from benchmarks.tables import BLOCK, DOCS, Publisher, checksum
from nearkin.persistence.schema import SCHEMAS, parameters_of

INNER_STATE = {"map_", "mix_", "checkpoint_", "calibration_", "votes_", "scores_", "duplicates_"}
INNER_STATE |= {"places_", "space_", "mean_", "mixtures_", "intervals_", "duplicate_intervals_"}
INNER_STATE |= {"novelty_", "decay_", "quantiles_"}
INNER_STATE |= {"collection_", "reader_", "importance_", "judge_", "odds_", "marks_"}
INNER_STATE |= {"encoder_", "clicks_", "ranker_"}
DERIVED = {"components_", "ids_", "column_weights_", "half_life_", "feature_weights_", "stability_"}
PAGES = {path.name: path.read_text("utf-8") for path in DOCS.glob("*.md")}


def test_the_reference_lists_every_public_name():
    modules = nearkin, nearkin.papers, nearkin.recommend, nearkin.report
    public = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    assert set(re.findall(r":: (\S+)", (DOCS / "api/index.rst").read_text())) == public


@pytest.mark.parametrize("name", [name for name in nearkin.__all__ if name in SCHEMAS])
def test_each_parameter_and_fitted_attribute_is_documented(name):
    def listed(section):
        text = inspect.getdoc(getattr(nearkin, name)).split(f"{section}\n-")[1].split("\n\n")[0]
        heads = re.findall(r"^\w[^:\n]*", text, re.MULTILINE)
        return {word.strip() for head in heads for word in head.split(",")}

    assert listed("Parameters") == set(parameters_of(name))
    assert listed("Attributes") - DERIVED == set(SCHEMAS[name].state) - INNER_STATE


@pytest.mark.parametrize("page", PAGES)
def test_tables_of_results_are_as_a_benchmark_wrote_them(page):
    for block in BLOCK.finditer(PAGES[page]):
        assert checksum(block["table"]) == block["check"], block["name"]
    assert not re.findall(r"\| \d+\.\d+.*", BLOCK.sub("", PAGES[page]))


def test_each_table_stands_once():
    names = [block["name"] for text in PAGES.values() for block in BLOCK.finditer(text)]
    assert len(set(names)) == len(names) > 0


def test_a_benchmark_replaces_its_own_table_alone(tmp_path):
    marks = [f"<!-- {name}: written by a benchmark, 0 -->\nold\n<!-- end -->" for name in "ab"]
    (page := tmp_path / "page.md").write_text("\ntext\n".join(marks))
    publish = Publisher(True, tmp_path)
    publish("b", pd.DataFrame({"x": [0.126]}, ["row"]))
    first, second = BLOCK.finditer(page.read_text())
    assert (first[0], second["table"]) == (
        marks[0],
        "\n|  | x |\n| --- | --- |\n| row | 0.13 |\n\n",
    )
    with pytest.raises(ValueError, match="'c'"):
        publish("c", pd.DataFrame())
