import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from saved_models import NAMES, X, answers, fitted, y

from nearkin import GMML, KGMML, load, save

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("folder", sorted(SAVED.iterdir()), ids=lambda folder: folder.name)
def test_files_of_every_format_version_still_open(folder):
    expected = json.loads((folder / "answers.json").read_text())
    for name, values in expected.items():
        actual = answers(load(folder / f"{name}.nearkin"))
        np.testing.assert_allclose(actual, values, atol=1e-5, err_msg=name)


def test_a_new_process_gives_identical_results(tmp_path):
    expected = {}
    for name in NAMES:
        save(model := fitted(name), tmp_path / name)
        expected[name] = answers(model)
        assert repr(load(tmp_path / name)) == repr(model)
    code = (
        "import json, os, sys, nearkin, saved_models as m; os.chdir(sys.argv[1]);"
        "print(json.dumps({name: m.answers(nearkin.load(name)) for name in m.NAMES}))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path], cwd=SAVED.parents[1])
    assert json.loads(output) == expected


def test_a_loaded_model_can_go_on_learning(tmp_path):
    save(GMML(0.5, 0.01, None).partial_fit(X[::2], y[::2]), tmp_path / "m")
    resumed = load(tmp_path / "m").partial_fit(X[1::2], y[1::2])
    np.testing.assert_allclose(resumed.components_, GMML(0.5, 0.01, None).fit(X, y).components_)


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file(failure, tmp_path, monkeypatch):
    def fail(*args, **kwargs):
        raise failure

    (path := tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(failure):
        save(fitted("GMML"), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_function_cannot_be_saved(tmp_path):
    with pytest.raises(ValueError, match="holds no code"):
        save(KGMML(np.dot), tmp_path / "model")


def edited(tmp_path, name, edit):
    with zipfile.ZipFile(SAVED / "format-1" / f"{name}.nearkin") as old:
        members = {member: old.read(member) for member in old.namelist()}
    with zipfile.ZipFile(tmp_path / "edited", "w") as new:
        for member, content in members.items():
            new.writestr(member, edit(member, content))
    return tmp_path / "edited"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 1', b'"version": 2', "format version 2.*Upgrade"),
        (b'"nearkin"', b'"other"', "not a nearkin model"),
        (b'"FeatureMap"', b'"os.system"', "damaged"),
        (b'"verbose"', b'"transform"', "not data"),
    ],
)
def test_foreign_and_newer_files_are_refused(old, new, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load(edited(tmp_path, "GMML", lambda _, content: content.replace(old, new)))


def with_arrays(change):
    def edit(member, content):
        if not member.endswith(".npy"):
            return content
        np.save(file := io.BytesIO(), change(np.load(io.BytesIO(content))))
        return file.getvalue()

    return edit


def test_pickled_arrays_are_refused(tmp_path):
    with pytest.raises(ValueError, match="damaged"):
        load(edited(tmp_path, "GMML", with_arrays(lambda array: array.astype(object))))


@pytest.mark.parametrize("name", NAMES)
def test_one_broken_array_is_an_error_or_harmless(name, tmp_path):
    """Never a crash in compiled code, which would end this test run."""
    changes = [lambda a: a + 10**6 if a.dtype.kind == "i" else a[..., :-1], lambda a: a[:-1]]
    with zipfile.ZipFile(SAVED / "format-1" / f"{name}.nearkin") as archive:
        members = archive.namelist()[1:]
    for victim in members:
        for change in map(with_arrays, changes):
            path = edited(tmp_path, name, lambda m, c, v=victim, f=change: f(m, c) if m == v else c)
            try:
                values = answers(load(path))
            except (ValueError, IndexError):
                continue
            assert np.isfinite(values).all()


def test_cut_flipped_and_foreign_files(tmp_path):
    whole, path = (SAVED / "format-1" / "KGMML.nearkin").read_bytes(), tmp_path / "model"
    middle = len(whole) // 2
    for content, message in [
        (whole[:middle], "cut short"),
        (whole[:middle] + bytes(99) + whole[middle + 99 :], "damaged"),
        (b"a,b\n1,2\n", "not a nearkin model"),
        (b"", "not a nearkin model"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            load(path)
