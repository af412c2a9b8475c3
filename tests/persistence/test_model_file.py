"""Writing, and what `load` refuses."""

import copy
import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import peak_memory
from saved_models import DEFAULTS, X, answers, y
from sklearn.pipeline import make_pipeline

from nearkin import GMML, KGMML, load, save
from nearkin.persistence.migrations import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"
NEWEST = SAVED / f"format-{FORMAT_VERSION}"


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file(failure, tmp_path, monkeypatch):
    def fail(*args, **kwargs):
        raise failure

    (path := tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(failure):
        save(GMML().fit(X, y), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_function_cannot_be_saved(tmp_path):
    with pytest.raises(ValueError, match="holds no code"):
        save(KGMML(np.dot), tmp_path / "model")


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


@pytest.mark.filterwarnings("error")
def test_a_flipped_bit_is_refused_or_changes_nothing(rng, tmp_path):
    """Every bit of a file, but for the middle of its one array."""
    # zipfile reads 4 kB ahead, so it would reach the checksum of a smaller array by chance.
    prior = rng.random((40, 40))
    save(GMML(prior=prior), path := tmp_path / "model")
    whole, parameters = path.read_bytes(), GMML(prior=None).get_params()
    data = whole.index(prior.tobytes())
    for position in [*range(data + 8), *range(data + prior.nbytes - 8, len(whole))]:
        for bit in range(8):
            damaged = bytearray(whole)
            damaged[position] ^= 1 << bit
            path.write_bytes(damaged)
            try:
                model = load(path)
            except ValueError:
                continue
            np.testing.assert_array_equal(model.prior, prior, strict=True)
            assert model.get_params() | {"prior": None} == parameters


@pytest.mark.parametrize(
    "array",
    [np.array(2.5), np.empty((0, 3)), np.asfortranarray(X), X[::2, ::2], np.array(["", "é"])],
    ids=["0-d", "empty", "fortran", "strided", "text"],
)
def test_an_array_keeps_its_layout_and_can_be_changed(array, tmp_path):
    save(GMML(prior=array), tmp_path / "model")
    loaded = load(tmp_path / "model").prior
    np.testing.assert_array_equal(loaded, array, strict=True)
    assert loaded.flags.f_contiguous == array.flags.f_contiguous
    assert loaded.flags.writeable
    assert loaded.flags.aligned


def test_loading_makes_no_second_copy_of_an_array(tmp_path):
    save(GMML(prior=(prior := np.ones((2000, 1000)))), tmp_path / "model")
    assert peak_memory(lambda: load(tmp_path / "model")) < 1.2 * prior.nbytes


def test_an_attribute_of_the_users_is_not_lost_silently(tmp_path):
    (model := GMML().fit(X, y)).owner = "me"
    with pytest.warns(UserWarning, match="GMML.owner is no part of a model"):
        save(model, tmp_path / "model")


def test_equal_arrays_are_stored_once_and_load_apart(tmp_path):
    save(make_pipeline(GMML(prior=np.eye(4)), GMML(prior=np.eye(4))), tmp_path / "model")
    names = zipfile.ZipFile(tmp_path / "model").namelist()
    assert names == ["manifest.json", "model/steps/0/1/prior.npy"]
    first, second = load(tmp_path / "model")
    assert not np.shares_memory(first.prior, second.prior)


def test_a_renamed_class_needs_no_migration(monkeypatch, tmp_path):
    from nearkin.numerics.kernels import features
    from nearkin.persistence.schema import SCHEMAS

    renamed = type("Renamed", (features.FeatureMap,), {})
    monkeypatch.setattr(features, "Renamed", renamed, raising=False)
    monkeypatch.setitem(
        SCHEMAS, "feature_map", replace(SCHEMAS["feature_map"], class_name="Renamed")
    )
    model = load(NEWEST / "GMML.nearkin")
    assert type(model.map_) is renamed
    save(model, tmp_path / "again")
    stored = (zipfile.ZipFile(path) for path in (NEWEST / "GMML.nearkin", tmp_path / "again"))
    old, new = (json.loads(archive.read("manifest.json"))["model"] for archive in stored)
    assert old == new


def edited(tmp_path, name, edit, folder=NEWEST):
    with zipfile.ZipFile(folder / f"{name}.nearkin") as old:
        members = {member: old.read(member) for member in old.namelist()}
    with zipfile.ZipFile(tmp_path / "edited", "w") as new:
        for member, content in members.items():
            new.writestr(member, edit(member, content))
    return tmp_path / "edited"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": %d' % FORMAT_VERSION, b'"version": 99', "format version 99.*Upgrade"),
        (b'"version": %d' % FORMAT_VERSION, b'"version": 0', "not a nearkin model"),
        (b'"version": %d' % FORMAT_VERSION, b'"version": 4', "version 4, which was never released"),
        (b'"nearkin"', b'"other"', "not a nearkin model"),
        (b'"feature_map"', b'"os.system"', "no type 'os.system'"),
        (b'"verbose"', b'"transform"', "unknown field 'transform'"),
    ],
)
def test_foreign_and_newer_files_are_refused(old, new, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load(edited(tmp_path, "GMML", lambda _, content: content.replace(old, new)))


def fields_in(value):
    """Each dictionary of an object's fields, in any version of the format."""
    if isinstance(value, dict) and (content := value.get("object")):
        found = (
            [content[1]]
            if isinstance(content, list)
            else [content, content["parameters"], content["state"]]
        )
        yield from filter(None, found)
    for item in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from fields_in(item)


@pytest.mark.parametrize("folder", sorted(SAVED.iterdir()), ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", ["GMML", "KGMML-parts", "SKLM", "SimilarityRecommender"])
def test_each_missing_or_unknown_field_is_refused(name, folder, tmp_path):
    manifest = json.loads(zipfile.ZipFile(folder / f"{name}.nearkin").read("manifest.json"))
    # Format 1 left out what a fit had not set.
    may_lack = {"tally_", "classes_", "pairs_"} if folder.name == "format-1" else set()

    def assert_refused():
        text = json.dumps(manifest)
        path = edited(tmp_path, name, lambda m, c: text if m == "manifest.json" else c, folder)
        with pytest.raises(ValueError, match="damaged"):
            load(path)

    for fields in list(fields_in(manifest)):
        if "offsets" in fields:  # format 1 stored these, which are now derived
            continue
        whole = copy.copy(fields)
        for field in whole.keys() - may_lack:
            del fields[field]
            assert_refused()
            fields.update(whole)
        for field in ("novel", "novel_"):
            fields[field] = 1
            assert_refused()
            del fields[field]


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


@pytest.mark.filterwarnings("ignore:Skipped .* unknown items")
@pytest.mark.parametrize("name", DEFAULTS)
def test_one_broken_array_is_an_error_or_harmless(name, tmp_path):
    """Never a crash in compiled code, which would end this test run."""
    changes = [lambda a: a + 10**6 if a.dtype.kind == "i" else a[..., :-1], lambda a: a[:-1]]
    with zipfile.ZipFile(NEWEST / f"{name}.nearkin") as archive:
        members = archive.namelist()[1:]
    for victim in members:
        for change in map(with_arrays, changes):
            path = edited(tmp_path, name, lambda m, c, v=victim, f=change: f(m, c) if m == v else c)
            try:
                values = answers(load(path))
            except (ValueError, IndexError):
                continue
            numbers = [v for each in values.values() for v in each if not isinstance(v, str)]
            assert np.isfinite(numbers).all()
