"""What the benchmarks share: data, timing, and results that survive a restart."""

import argparse
import hashlib
import json
import multiprocessing
import re
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

import nearkin
from benchmarks.literal import REPORTED_ERRORS
from benchmarks.tables import Publisher

warnings.filterwarnings("ignore", "The least populated class")


def arguments(description: str | None, data: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/")
    return parser


def run_parts(description: str | None, parts: dict[str, Callable[[Path, Publisher], None]]) -> None:
    """Run those parts of a benchmark that the command line names, or else all."""
    parser = arguments(description)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for part in args.parts:
        parts[part](args.data, Publisher(args.write))


def labelled_set(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """NAME.csv.gz: numeric columns, and a column "label"."""
    table = pd.read_csv(folder / f"{name}.csv.gz")
    y = np.unique(table.pop("label"), return_inverse=True)[1]
    return table.to_numpy(float), y


def sets_in(folder: Path) -> list[str]:
    """The paper's sets that the folder has, or else all of its sets."""
    found = sorted(path.name.removesuffix(".csv.gz") for path in folder.glob("*.csv.gz"))
    return [name for name in REPORTED_ERRORS if name in found] or found


def folds(y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))


def timed(function: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median seconds of some calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def peak_bytes() -> int:
    """Of this process alone, on Linux. `ru_maxrss` starts at the size of the parent."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def alone(function: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def error_and_time(model: Any, X: np.ndarray, y: np.ndarray, fold: Any) -> dict[str, float]:
    train, test = fold
    seconds, _ = timed(lambda: model.fit(X[train], y[train]))
    return {"error": 100 * float(np.mean(model.predict(X[test]) != y[test])), "seconds": seconds}


def svm_search(X: np.ndarray, n_jobs: int | None = -1) -> GridSearchCV:
    """A 5-fold search over 4 widths and 5 values of C, for rows that are already scaled."""
    widths = np.array([0.1, 0.4, 1.5, 5]) / (2 * X.var(axis=0).sum())
    return GridSearchCV(SVC(), {"gamma": widths, "C": [0.1, 1, 10, 100, 1000]}, n_jobs=n_jobs)


class TunedSVM:
    """A Gaussian SVM, searched on at most 1,000 rows and then fitted on all."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "TunedSVM":
        rows = np.random.default_rng(0).permutation(len(y))[:1000]
        search = svm_search(X).set_params(refit=False).fit(X[rows], y[rows])
        self.svm_ = SVC(**search.best_params_).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.svm_.predict(X)


class Results:
    """Measurements by key, appended to a file as they come so that a run can resume.

    Those of other source code are dropped.
    """

    def __init__(self, path: Path) -> None:
        sources = sorted(Path(nearkin.__file__).parent.rglob("*.py"))
        code = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        lines = path.read_text().split("\n")[:-1] if path.exists() else []  # less a cut last line
        lines = lines[1:] if lines[:1] == [code] else []
        path.write_text("".join(f"{line}\n" for line in [code, *lines]))
        self._known = {tuple(key): value for key, value in map(json.loads, lines)}

    def __contains__(self, key: tuple[Any, ...]) -> bool:
        return key in self._known

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        return self._known[key]

    def __setitem__(self, key: tuple[Any, ...], value: Any) -> None:
        self._known[key] = value
        with self._path.open("a") as file:
            file.write(json.dumps([key, value]) + "\n")


def run_peer(python: str, script: str, *args: str, **arrays: Any) -> dict[str, Any]:
    """Run benchmarks/peers/SCRIPT in the peer's own environment. Arrays go both ways as .npz."""
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(given, **arrays)
        path = Path(__file__).parent / "peers" / script
        subprocess.run([python, path, given, made, *args], check=True, stdout=subprocess.DEVNULL)
        with np.load(made) as result:
            return dict(result)
