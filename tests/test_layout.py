"""Imports point down the layers and form no cycle, and each name has one meaning."""

import ast
import re
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import nearkin

SOURCE = Path(nearkin.__file__).parent
LAYERS = [
    {"__main__"},
    {"cli"},
    {"report"},
    {"persistence"},
    {"evaluation"},
    {"search"},
    {"papers"},
    {"metric"},
    {"similarity"},
    {"recommend"},
    {"tables"},
    {"inputs"},
    {"numerics"},
    {"runtime"},
]
TREES = {
    ".".join(("nearkin", *path.relative_to(SOURCE).with_suffix("").parts)).removesuffix(
        ".__init__"
    ): ast.parse(path.read_text("utf-8"))
    for path in SOURCE.rglob("*.py")
}


def imports_in(tree):
    """The modules that it needs: by statement, through the package's names, or by string."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import"
            for name in (alias.name for alias in node.names):
                yield _home(node.module, name)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "nearkin":
            yield _home("nearkin", node.attr)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"nearkin\.[\w.]*", str(node.value)):
            assert node.value in TREES, f"{node.value!r} is not a whole module's name"
            yield node.value


def _home(module, name):
    if module == "nearkin" and name in nearkin.__all__:
        return getattr(nearkin, name).__module__
    return f"{module}.{name}" if f"{module}.{name}" in TREES else module


IMPORTS = {name: set(imports_in(tree)) - {"nearkin"} for name, tree in TREES.items()}
del IMPORTS["nearkin"]  # which imports nothing until a name is asked for


@pytest.mark.parametrize(
    "code",
    [
        "from nearkin.metric.learners.gmml import GMML",
        "from nearkin.metric.learners import gmml",
        "def f():\n    from nearkin import GMML",
        "nearkin.GMML()",
        "import_module('nearkin.metric.learners.gmml')",
    ],
)
def test_every_way_to_import_is_seen(code):
    assert set(imports_in(ast.parse(code))) == {"nearkin.metric.learners.gmml"}


def test_imports_point_down():
    depth = {name: level for level, names in enumerate(LAYERS) for name in names}
    for module, imported in IMPORTS.items():
        own = module.split(".")[1]
        for other in imported:
            package, *rest = other.split(".")
            if package == "nearkin" and rest[0] != own:
                assert depth[rest[0]] > depth[own], f"{module} imports {other}"
            assert not (own == "numerics" and package in ("pandas", "pyarrow")), module


def test_there_is_no_cycle_of_modules_or_of_folders():
    def folder(module):
        return module.rpartition(".")[0] if module.count(".") > 2 else None

    folders = defaultdict(set)
    for module, imported in IMPORTS.items():
        if own := folder(module):
            folders[own] |= {folder(m) for m in imported if m in TREES} - {own, None}
    for graph in (IMPORTS, folders):
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            pytest.fail(" <- ".join(error.args[1]))


def test_a_folder_holds_one_idea():
    sizes = Counter(module.rpartition(".")[0] for module in TREES)
    assert max(sizes.values()) <= 14, sizes.most_common(1)


def test_each_name_has_one_meaning():
    homes = defaultdict(list)
    for module, tree in TREES.items():
        for node in tree.body if module.split(".")[1:2] not in (["cli"], ["__main__"]) else ():
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name[0] != "_":
                homes[node.name].append(module)
    # Both are public: one scores distances, and the other a recommender.
    assert [name for name, modules in homes.items() if len(modules) > 1] == ["evaluate"]


def test_only_the_command_names_flags():
    for module, tree in TREES.items():
        texts = (str(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant))
        assert module.startswith("nearkin.cli") or not any(
            re.search(r"--\w", t) for t in texts if "\n" not in t
        ), module
