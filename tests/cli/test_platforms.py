"""What the system around the command can do to it."""

import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from nearkin.runtime import files

COMMAND = [sys.executable, "-m", "nearkin"]
CLUSTER = "cluster", "cases.csv", "--clusters", 3
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_ends_quietly_and_leaves_nothing(name, tmp_path):
    number = getattr(signal, name)

    def allow():  # a background job inherits some signals ignored
        signal.signal(number, signal.SIG_DFL)

    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "preexec_fn": allow}
    with subprocess.Popen([*COMMAND, "demo"], **options) as process:
        assert any(b"Cross-validating" in line for line in process.stderr)
        assert list(tmp_path.iterdir())
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 128 + number
    assert not list(tmp_path.iterdir())


@posix
def test_under_nohup_a_closed_terminal_stays_ignored(nearkin, monkeypatch):
    monkeypatch.setattr(signal, "signal", handlers := Mock())
    monkeypatch.setattr(signal, "getsignal", {signal.SIGHUP: signal.SIG_IGN}.get)
    assert nearkin("--version").code == 0
    assert [call.args[0] for call in handlers.call_args_list] == [signal.SIGTERM]


def test_on_windows_a_view_is_not_matched_with_files(nearkin, cases):
    """Typer expands patterns where `os.name` is "nt", so that is what its module is shown."""
    script = (
        "import os, sys, types, typer.core; from nearkin.cli import main;"
        "typer.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'}); main()"
    )
    command = [sys.executable, "-c", script, *map(str, CLUSTER), "--view", "c*"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def test_a_folder_that_cannot_be_written_is_named_before_the_work(nearkin, cases, monkeypatch):
    def refuse(file, mode, known_as):
        with files.naming(known_as):
            raise PermissionError(errno.EACCES, "Permission denied", file)

    monkeypatch.setattr(files, "_NamedFile", refuse)
    result = nearkin(*CLUSTER, "-o", "out.csv")
    assert (result.code, result.err) == (1, "Error: out.csv: Permission denied\n")


def test_results_that_cannot_replace_the_old_file_are_kept(nearkin, cases, monkeypatch):
    Path("out.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", Mock(side_effect=PermissionError(errno.EACCES, "In use")))
    result = nearkin(*CLUSTER, "-o", "out.csv")
    (spare,) = Path().glob("out-*.csv")
    assert result.code == 1
    assert f"Error: out.csv: In use. The results are in {spare.resolve()}" in result.err
    assert (Path("out.csv").read_text(), len(pd.read_csv(spare))) == ("old", 60)
    assert not list(Path().glob(".*"))


@posix
@pytest.mark.parametrize(
    ("args", "named"),
    [
        (("cluster", "-o", "out.csv"), "out.csv"),
        (("cluster", "--save", "out"), "out"),
        (("cluster",), "standard output"),
        (("fit", "--target", "kind", "-o", "out"), "scratch"),
    ],
)
def test_a_failed_write_names_its_file(args, named, cases, tmp_path):
    import resource

    def allow_tiny_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (tmp_path / "scratch").mkdir()
    with (tmp_path / "printed").open("wb") as printed:
        result = subprocess.run(
            [*COMMAND, *args, "cases.csv"], cwd=tmp_path, stdout=printed, stderr=subprocess.PIPE,
            env=os.environ | {"TMPDIR": str(tmp_path / "scratch"), "PYTHONDONTWRITEBYTECODE": "1",
                              "PYTHONUNBUFFERED": "1"},
            preexec_fn=allow_tiny_files, text=True, check=False,
        )  # fmt: skip
    assert result.returncode == 1
    assert result.stderr.endswith(f"{named}: File too large\n")
    assert {path.name for path in tmp_path.rglob("*")} == {"cases.csv", "printed", "scratch"}


@pytest.mark.parametrize("command", ["neighbors", "predict", "transform"])
def test_a_small_file_is_answered_without_the_heavy_libraries(command, nearkin, cases):
    assert nearkin("fit", "cases.csv", "--target", "kind", "-o", "model").code == 0
    cases[:3].to_csv("few.csv", index=False)
    words = [sys.executable, "-X", "importtime", *COMMAND[1:], command, "model", "few.csv"]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"numba", "faiss", "matplotlib", "dask", "sklearn.ensemble"}


@pytest.mark.parametrize("command", ["neighbors", "predict", "transform"])
def test_loops_answer_alike_in_python_and_compiled(command, nearkin, cases, monkeypatch):
    assert nearkin("fit", "cases.csv", "--target", "kind", "-o", "model").code == 0
    cases[:3].to_csv("few.csv", index=False)
    in_python = nearkin(command, "model", "few.csv").out
    monkeypatch.setattr("nearkin.runtime.jit._PLAIN_STEPS", 0)
    tables = (
        pd.read_csv(io.StringIO(out))
        for out in (in_python, nearkin(command, "model", "few.csv").out)
    )
    pd.testing.assert_frame_equal(*tables)
