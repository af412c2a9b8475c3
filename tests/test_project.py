"""The examples and the benchmarks' quick mode."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

from benchmarks import common, paper

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem
)
def test_each_example_prints_what_it_says(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    promised = re.findall(r"# prints: (.*)", path.read_text())
    output = capsys.readouterr().out
    assert promised
    assert all(line in output for line in promised)


def test_the_readmes_python_runs():
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL):
        exec(code, names)
    assert names["model"].score(names["X_new"], names["y_new"]) > 0.9


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("benchmarks/[!_]*.py")), ids=lambda path: path.stem
)
def test_each_benchmark_loads_and_says_what_it_is_for(path):
    assert import_module(f"benchmarks.{path.stem}").__doc__


def test_the_guide_to_deployment_prints_what_it_shows(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/deployment.md").read_text("utf-8")
    code, output = re.findall(r"```(?:python|text)\n(.*?)```", page, re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out == output


def test_the_papers_experiments_run_and_resume(tmp_path, monkeypatch):
    paper.main(["--quick", "--out", str(tmp_path)])
    tables = (tmp_path / "paper-quick.md").read_text()
    assert tables.count("| wine |") == 2
    assert (tmp_path / "paper-quick.png").exists()
    monkeypatch.delattr(common, "error_and_time")
    paper.main(["--quick", "--out", str(tmp_path)])
    assert (tmp_path / "paper-quick.md").read_text() == tables
