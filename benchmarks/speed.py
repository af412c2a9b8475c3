"""Seconds at middle sizes, on wide rows, to read a file and to start a command."""

import compileall
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearkin
from benchmarks import common
from benchmarks.classification import Scaled
from benchmarks.tables import Publisher


def real_sets(folder: Path, publish: Publisher) -> None:
    rows = {}
    for name in ("letter", "shuttle"):
        X, y = common.labelled_set(folder, name)
        nearkin.MetricClassifier().fit(X[:500], y[:500])  # loads the compiled loops
        models = {
            "nearkin": nearkin.MetricClassifier(),
            "tuned SVM": Scaled(StandardScaler(), common.TunedSVM()),
        }
        for method, model in models.items():
            runs = [common.error_and_time(model, X, y, fold) for fold in common.folds(y)]
            mean = pd.DataFrame(runs).mean()
            rows.setdefault(method, {})[name] = f"{mean['error']:.3g}% in {mean['seconds']:.1f} s"
    publish("large-sets", pd.DataFrame(rows))


def fit_classes(n_classes: int) -> dict[str, float]:
    """20,000 rows of 16 columns lie in pairs, and a third row near each pair is predicted."""
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(10_000, 16)), np.arange(10_000) % n_classes
    first, second, new = centres + 0.35 * rng.normal(size=(3, *centres.shape))
    X, labels = np.vstack([first, second]), np.tile(y, 2)
    nearkin.MetricClassifier().fit(X[::100], np.arange(200) % 5)  # loads the compiled loops
    alone_seconds = common.timed(partial(nearkin.KGMML().fit, X, labels))[0]
    seconds, model = common.timed(partial(nearkin.MetricClassifier().fit, X, labels))
    return {
        "`KGMML()`, s": alone_seconds,
        "`MetricClassifier()`, s": seconds,
        "its accuracy, %": 100 * model.score(new, y),
        "Euclidean 1-NN's": 100 * KNeighborsClassifier(1).fit(X, labels).score(new, y),
        "peak, GB": common.peak_bytes() / 1e9,
    }


def many_classes(_: Path, publish: Publisher) -> None:
    rows = {f"{count:,}": common.alone(fit_classes, count) for count in (10, 10_000)}
    publish("many-classes", pd.DataFrame(rows).T.rename_axis("classes"), 1)


def reading(_: Path, publish: Publisher) -> None:
    rng, rows = np.random.default_rng(0), {}
    for n in (100_000, 1_000_000):
        frame = pd.DataFrame(rng.normal(size=(n, 10)).round(5)).add_prefix("x")
        frame["colour"], frame["label"] = rng.choice(["red", "green", "blue"], (2, n))
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(path := Path(folder, "table.csv"), index=False)
            ways = {
                "pandas.read_csv": partial(pd.read_csv, path),
                "read_table": partial(nearkin.read_table, path),
                "and TableEncoder": lambda p=path: nearkin.TableEncoder().fit_transform(
                    nearkin.read_table(p)
                ),
            }
            rows[f"{n:,}"] = {name: common.timed(read, 7)[0] for name, read in ways.items()}
    publish("reading", pd.DataFrame(rows).T.rename_axis("rows"), 3)


def wide_rows(folder: Path, publish: Publisher) -> None:
    with np.load(folder.parent / "retrieval/banking77.npz") as data:
        X, y = data["X"].astype(float), data["y"]
    rows = np.concatenate([np.flatnonzero(y == label)[:20] for label in np.unique(y)])
    seconds: dict[str, dict[str, float]] = {}
    for learner in (nearkin.KGMML, nearkin.GMML, nearkin.LowRankGMML):
        for name, threads in {"one thread": 1, "two threads": 2}.items():
            fit = partial(learner(n_jobs=threads).fit, X[rows], y[rows])
            seconds.setdefault(f"`{learner.__name__}()`", {})[name] = common.timed(fit, 5)[0]
    publish("wide-rows", pd.DataFrame(seconds))


def commands(_: Path, publish: Publisher) -> None:
    """The processes take turns, so that a busy host slows all alike."""
    compileall.compile_dir(Path(nearkin.__file__).parent, quiet=1)  # as pip does
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 20_000)).round(3)).add_prefix(
        "x"
    )
    steps = make_pipeline(nearkin.TableEncoder(), nearkin.MetricClassifier())
    imports = "import pandas, sklearn.base, scipy.linalg"
    runs = {f"`{imports}`": ["-c", imports]}
    for job, words in {
        "`nearkin neighbors` for a row of wine": "neighbors wine one.csv",
        "`nearkin predict` for that row": "predict wine one.csv",
        "`nearkin predict` for a row of 20,000 columns": "predict wide wide.csv",
    }.items():
        runs[job] = ["-m", "nearkin", *words.split()]
    with tempfile.TemporaryDirectory() as name:
        folder, wine = Path(name), load_wine(as_frame=True).frame
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        wine.to_csv(folder / "wine.csv", index=False)
        wine[:1].to_csv(folder / "one.csv", index=False)
        wide[:1].to_csv(folder / "wide.csv", index=False)
        fit = "-m nearkin fit wine.csv --target target -o wine"
        run([sys.executable, *fit.split()])
        nearkin.save(steps.fit(wide, np.arange(100) % 2), folder / "wide")
        turns = [
            {
                job: common.timed(partial(run, [sys.executable, *words]))[0]
                for job, words in runs.items()
            }
            for _ in range(9)
        ]
    seconds = pd.DataFrame(turns).median()
    publish(
        "commands", pd.DataFrame({"seconds": seconds, "times the first": seconds / seconds.iloc[0]})
    )


if __name__ == "__main__":
    parts = {"real": real_sets, "classes": many_classes, "wide": wide_rows}
    common.run_parts(__doc__, parts | {"reading": reading, "commands": commands})
