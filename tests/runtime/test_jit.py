import runpy
import subprocess
import sys

import helpers  # noqa: F401  (numba imports the module that a cached loop says it is from)
import pytest

LOOP = "from nearkin.runtime.jit import compiled\n@compiled\ndef loop(x):\n    return x + 1\n"


@pytest.fixture
def fresh_loop(tmp_path, monkeypatch):
    """The loop as a new process would have it, with its cache in the test's folder."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "loops.py").write_text(LOOP)
    return lambda: runpy.run_path(str(tmp_path / "loops.py"), run_name="helpers")["loop"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("content", [b"", b"\0" * 99])
def test_a_broken_cache_is_compiled_and_written_again(suffix, content, fresh_loop, tmp_path):
    assert fresh_loop()(1) == 2
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(content)
    for hits in (0, 1):
        assert (loop := fresh_loop())(1) == 2
        assert sum(loop._dispatcher.stats.cache_hits.values()) == hits


def test_a_cache_that_cannot_be_written_is_done_without(fresh_loop, tmp_path):
    assert fresh_loop()(1) == 2
    for file in list(tmp_path.rglob("*.nb?")):
        file.unlink()
        file.mkdir()
    assert fresh_loop()(1) == 2


def test_loops_compile_without_a_cache_folder():
    code = "from nearkin.runtime.jit import compiled; print(compiled(lambda x: x + 1)(1))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"2"
