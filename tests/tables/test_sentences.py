"""Pretrained sentence encoders: one real model, and tiny ones that are written here."""

import json
import os
import shutil
import subprocess
import sys
import uuid
import zipfile

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
from huggingface_hub.utils import filter_repo_objects
from sklearn.base import clone
from sklearn.preprocessing import normalize
from tiny_text_model import VECTORS, WORDS, write_text_model

from nearkin import TableEncoder, load, save
from nearkin.tables.encode import text_model

REAL_MODEL = "Xenova/all-MiniLM-L6-v2"
TABLE = pd.DataFrame({"t": ["red cat", "blue dog red bird dog", "bird"]})
POOLINGS = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}


def expected(pooling):
    tokens = [VECTORS[[WORDS.index(word) for word in text.split()]] for text in TABLE["t"]]
    return pytest.approx(normalize([POOLINGS[pooling](each) for each in tokens]), abs=1e-6)


def fitted(source):
    return TableEncoder(texts=["t"], text_model=source).fit(TABLE)


def modules(*kinds):
    return [
        {"path": f"{number}_{kind}", "type": f"sentence_transformers.models.{kind}"}
        for number, kind in enumerate(kinds)
    ]


def test_a_real_model_knows_words_that_the_rows_lack():
    known = ["The dog is barking", "A cat sleeps", "Stocks fell today", "The bank raised rates"]
    known = pd.DataFrame({"t": known})
    encoder = TableEncoder(texts=["t"], text_model=REAL_MODEL).fit(known)
    X = encoder.transform(pd.DataFrame({"t": ["My puppy howls", "Shares plunged", "a " * 900, ""]}))
    assert (X @ encoder.transform(known).T)[:2].argmax(axis=1).tolist() == [0, 2]
    np.testing.assert_allclose(np.linalg.norm(X, axis=1), 1)

    text_model.load_network.cache_clear()
    unpadded = encoder.transform(pd.DataFrame({"t": ["My puppy howls"]}))
    np.testing.assert_allclose(unpadded, X[:1], atol=1e-5)


def test_a_text_model_that_cannot_serve_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"cannot be loaded: it needs tokenizer\.json"):
        fitted(tmp_path)
    with pytest.warns(UserWarning, match="text_model= is not used"):
        TableEncoder(text_model=tmp_path).fit(pd.DataFrame({"t": ["a", "b"]}))


@pytest.mark.parametrize(
    ("config", "pooling"),
    [
        (None, "mean"),
        *[({"pooling_mode": mode}, mode) for mode in POOLINGS],
        ({"pooling_mode": ["max"]}, "max"),
        ({"pooling_mode": "mean_sqrt_len_tokens"}, "mean"),
        ({"pooling_mode": "max", "pooling_mode_cls_token": True}, "max"),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, "cls"),
        ({"pooling_mode_mean_tokens": True}, "mean"),
        ({"pooling_mode_max_tokens": True}, "max"),
        ({"pooling_mode_lasttoken": True}, "lasttoken"),
        ({"pooling_mode_cls_token": False}, "mean"),
    ],
)
def test_the_configured_pooling_is_applied(config, pooling, tmp_path):
    listed = config and modules("Transformer", "Pooling", "Normalize")
    encoder = fitted(write_text_model(tmp_path, config, listed))
    assert encoder.transform(TABLE) == expected(pooling)
    assert not encoder.transform(pd.DataFrame({"t": [""]})).any()


@pytest.mark.parametrize(
    ("config", "listed", "message"),
    [
        ({"pooling_mode": "weightedmean"}, None, "pooling is weightedmean"),
        ({"pooling_mode": ["cls", "mean"]}, None, r"pooling is cls \+ mean"),
        ({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}, None, r"cls \+ max"),
        ({"pooling_mode": "cls"}, modules("Transformer", "Pooling", "Dense"), "a Dense module"),
    ],
)
def test_what_would_not_be_applied_is_refused(config, listed, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        fitted(write_text_model(tmp_path, config, listed))


def test_a_network_that_pools_needs_no_configuration(tmp_path):
    write_text_model(tmp_path, listed=modules("Transformer", "Dense"), pools=True)
    assert fitted(tmp_path).transform(TABLE[2:]) == pytest.approx(
        normalize(VECTORS[[WORDS.index("bird")]]), abs=1e-6
    )


def test_a_long_text_is_cut(tmp_path):
    encoder = fitted(write_text_model(tmp_path, {"pooling_mode": "lasttoken"}))
    X = encoder.transform(pd.DataFrame({"t": ["red " * 255 + "cat dog", "cat"]}))
    np.testing.assert_array_equal(X[0], X[1])


def write_format_7(path, encoder):
    """The file that release 0.2 wrote for this encoder, as far as the migration can tell."""

    def older(content):
        if content.get("type") == "sentence_encoder":
            del content["parameters"]["revision"], content["parameters"]["pooling"]
            content["type"] = "SentenceEncoder"
        return content

    save(encoder, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"], object_hook=older) | {"version": 7}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_an_old_file_keeps_the_pooling_of_its_fit(pooling, tmp_path):
    """Release 0.2 ignored most of the configuration, so it does not tell how a fit pooled."""
    folder = write_text_model(tmp_path / "text", {"pooling_mode": pooling})
    write_format_7(tmp_path / "model", fitted(folder))
    write_text_model(folder, {"pooling_mode": "max"}, modules("Transformer", "Pooling", "Dense"))
    assert load(tmp_path / "model").transform(TABLE) == expected(pooling)


def test_a_moved_folder_can_be_named(tmp_path):
    old = write_text_model(tmp_path / "old", {"pooling_mode": "max"})
    save(fitted(old), path := tmp_path / "model")
    new = old.rename(tmp_path / "new")
    with pytest.raises(ValueError, match=r"no such folder.*text_model= when you load"):
        load(path).transform(TABLE)

    save(load(path, text_model=new), path)
    assert load(path).transform(TABLE) == expected("max")
    assert clone(load(path)).fit_transform(TABLE) == expected("max")

    for number, vectors in enumerate([-VECTORS, VECTORS[:, :3]]):
        other = write_text_model(tmp_path / f"other-{number}", vectors=vectors)
        with pytest.raises(ValueError, match="has changed since the fit"):
            load(path, text_model=other).transform(TABLE)


def test_a_location_for_a_model_without_text_gets_a_warning(tmp_path):
    save(TableEncoder(), tmp_path / "model")
    with pytest.warns(UserWarning, match="text_model= is not used"):
        load(tmp_path / "model", text_model="somewhere")


@pytest.fixture
def commits(monkeypatch, tmp_path):
    """A stand-in for one repository on the Hub. Add a folder to make a commit of that name."""
    folders = []
    (blobs := tmp_path / "blobs").mkdir()

    def download(name, revision, allow_patterns):
        commit = {folder.name: folder for folder in folders}[revision or folders[-1].name]
        files = [file.relative_to(commit) for file in commit.rglob("*") if file.is_file()]
        snapshot = tmp_path / "snapshots" / commit.name
        names = [file.as_posix() for file in files]
        for file in filter_repo_objects(names, allow_patterns=allow_patterns):
            (snapshot / file).parent.mkdir(parents=True, exist_ok=True)
            # As in the real cache, files are links into one folder, except on Windows.
            blob = shutil.copy(commit / file, blobs / uuid.uuid4().hex)
            (snapshot / file).unlink(missing_ok=True)
            (shutil.copy if os.name == "nt" else os.symlink)(blob, snapshot / file)
        return str(snapshot)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    text_model._download.cache_clear()
    yield folders
    text_model._download.cache_clear()


def test_a_new_commit_does_not_change_a_saved_model(commits, tmp_path):
    commits.append(write_text_model(tmp_path / "first", {"pooling_mode": "cls"}))
    save(fitted("tiny/model"), tmp_path / "model")
    commits.append(write_text_model(tmp_path / "second", vectors=-VECTORS))
    text_model._download.cache_clear()
    assert load(tmp_path / "model").transform(TABLE) == expected("cls")


@pytest.mark.parametrize("data", ["model.onnx_data", "model.onnx.data"])
def test_external_weights_are_downloaded(data, commits, tmp_path):
    commits.append(write_text_model(tmp_path / "first", external_data=data))
    assert fitted("tiny/model").transform(TABLE) == expected("mean")


@pytest.mark.parametrize(("given", "seen"), [(None, "1"), ("0", "0")])
def test_telemetry_is_off_before_onnx_runtime_is_imported(given, seen, tmp_path):
    code = """if True:
        import os, sys
        def stop_at_import(event, args):
            if event == "import" and args[0] == "onnxruntime":
                print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
                os._exit(0)
        sys.addaudithook(stop_at_import)
        from nearkin.tables.encode.sentences import SentenceEncoder
        SentenceEncoder.fit(sys.argv[1])
    """
    env = {k: v for k, v in (os.environ | {"ORT_DISABLE_TELEMETRY": given}).items() if v}
    command = [sys.executable, "-c", code, write_text_model(tmp_path)]
    assert subprocess.check_output(command, env=env, text=True).strip() == seen
