"""Files of every version open whole, and the format cannot change without a new version."""

import json
import os
import re
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import pytest
from saved_models import MODELS, answers, record, schema
from sklearn.base import clone

from nearkin import load, save
from nearkin.persistence.archive import read_array
from nearkin.persistence.migrations import FORMAT_VERSION, READABLE_VERSIONS, migrated
from nearkin.persistence.schema import SCHEMAS

SAVED = Path(__file__).parent / "saved"
FILES = sorted(SAVED.glob("*/*.nearkin"))


def assert_same_answers(actual, expected):
    for method, values in expected.items():
        assert actual[method] == pytest.approx(values, abs=1e-5), method


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_file_gives_its_answers_and_goes_on_learning(path, tmp_path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), load(path)
    assert expected["repr"].partition("(")[0] in [each.__name__ for each in type(model).__mro__]
    assert clone(model).get_params().keys() == model.get_params().keys()
    save(model, tmp_path / "again")
    for actual in (record(model), record(load(tmp_path / "again"))):
        assert actual.keys() == expected.keys()
        for stage in expected.keys() - {"repr"}:
            assert_same_answers(actual[stage], expected[stage])


def test_the_schema_is_that_of_the_newest_version():
    """If this fails, add a migration and write its folder with tests/saved_models.py."""
    assert {folder.name for folder in SAVED.iterdir()} == {f"format-{n}" for n in READABLE_VERSIONS}
    newest = SAVED / f"format-{FORMAT_VERSION}"
    assert schema() == json.loads((newest / "schema.json").read_text())
    assert {path.stem for path in newest.glob("*.nearkin")} == set(MODELS)


def test_every_estimator_and_part_has_a_saved_file():
    import nearkin

    stored = "".join(
        zipfile.ZipFile(path).read("manifest.json").decode()
        for path in (SAVED / f"format-{FORMAT_VERSION}").glob("*.nearkin")
    )
    assert set(re.findall(r'"type": "(\w+)"', stored)) == set(SCHEMAS)
    assert {name for name in nearkin.__all__ if name[0].isupper()} <= set(SCHEMAS)


def test_a_migration_changes_nothing_that_it_is_given():
    for path in FILES:
        archive = zipfile.ZipFile(path)
        manifest = json.loads(text := archive.read("manifest.json"))
        migrated(manifest["model"], manifest["version"], partial(read_array, archive))
        assert manifest == json.loads(text)


def test_a_new_process_gives_identical_results():
    paths = [path for path in FILES if path.parent.name == f"format-{FORMAT_VERSION}"]
    code = (
        "import json, sys, nearkin, saved_models;"
        "print(json.dumps([saved_models.answers(nearkin.load(path)) for path in sys.argv[1:]]))"
    )
    # One BLAS thread, as in this process: the number of threads can change the last digits.
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", code, *paths]
    output = subprocess.check_output(command, cwd=SAVED.parents[1], env=env)
    assert json.loads(output) == [answers(load(path)) for path in paths]
