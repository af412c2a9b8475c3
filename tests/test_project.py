"""The layout, the examples and the benchmarks' quick mode."""

import ast
import re
import runpy
from pathlib import Path

import pytest

from benchmarks import common, paper
from nearkin.numerics.significance import corrected_p_value, verdict

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"cli", "__main__"},
    {"report"},
    {"io"},
    {"metric", "similarity", "recommend"},
    {"base", "lazy"},
    {"validation"},
    {"numerics"},
    {"runtime"},
]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_down():
    depth = {name: level for level, names in enumerate(LAYERS) for name in names}
    for path in (ROOT / "src/nearkin").rglob("*.py"):
        own = path.relative_to(ROOT / "src/nearkin").parts[0].removesuffix(".py")
        for module in imports_of(path) if own != "__init__" else ():
            package, *rest = module.split(".")
            if package == "nearkin" and rest and rest[0] != own and own != "__main__":
                assert depth[rest[0]] > depth[own], f"{path} imports {module}"
            assert not (own == "numerics" and package == "pandas"), path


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


def test_the_papers_experiments_run_and_resume(tmp_path, monkeypatch):
    paper.main(["--quick", "--out", str(tmp_path)])
    tables = (tmp_path / "paper-quick.md").read_text()
    assert tables.count("| wine |") == 3
    assert (tmp_path / "paper-quick.png").exists()
    monkeypatch.delattr(common, "error_and_time")
    paper.main(["--quick", "--out", str(tmp_path)])
    assert (tmp_path / "paper-quick.md").read_text() == tables


def test_the_corrected_t_test_equals_a_case_worked_out():
    # The variance 2.5 times (1/5 + 1/4) gives t = sqrt(8), for which 4 degrees of freedom give:
    assert corrected_p_value([1, 2, 3, 4, 5], 5) == pytest.approx(1 - (2 / 3) ** 0.5 * 7 / 6)
    assert [verdict([1, 2, 3, 4, 5], other, 5) for other in (0, 3, 7)] == ["loss", "tie", "win"]
