import io
import signal
import sys
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import blobs

from nearkin.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out), dtype=str, keep_default_na=False)


@pytest.fixture
def nearkin(capsys, monkeypatch, tmp_path):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*args, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["nearkin", *map(str, args)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop, warnings.catch_warnings():
            main()
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def cases(tmp_path):
    """cases.csv: three clear classes, sorted, with an id, a category and a gap."""
    X, y = blobs([20, 20, 20], d=3, gap=6)
    frame = pd.DataFrame(X.round(2), columns=["a", "b", "c"])
    frame.insert(0, "id", [f"{i:03d}" for i in range(60)])
    frame["shift"], frame["kind"] = ["day"] * 60, np.array(["NA", "007", "other"])[y]
    frame.loc[3, "a"] = np.nan
    frame.to_csv(tmp_path / "cases.csv", index=False)
    return frame
