"""Time and memory as the data grows, on one and two threads. Each run is a fresh process."""

import multiprocessing
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from matplotlib.figure import Figure
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearkin
from benchmarks import common
from benchmarks.classification import Scaled
from benchmarks.tables import DOCS, Publisher, markdown, significant
from nearkin.numerics.neighbors.approximate import search
from nearkin.numerics.neighbors.exact import nearest
from nearkin.runtime.threads import blocks

SIZES = {
    "KGMML": (30_000, 100_000, 300_000, 1_000_000),
    "clustering": (10_000, 30_000, 100_000),
    "recommender": (1_000_000, 3_000_000, 10_000_000),
}


def blobs(n: int, spread: float) -> tuple[np.ndarray, np.ndarray]:
    return make_blobs(n, 32, centers=10, cluster_std=spread, random_state=0)


def interactions(n: int) -> pd.DataFrame:
    """About 40 for each user, among n / 200 items with long-tailed popularity and 50 tastes."""
    rng, n_items = np.random.default_rng(0), n // 200
    activity = rng.lognormal(0, 1, n // 40)
    user = rng.choice(len(activity), n, p=activity / activity.sum())
    taste = np.where(rng.random(n) < 0.7, user % 50, rng.integers(50, size=n))
    return pd.DataFrame(
        {"user": user, "item": (n_items // 50 * rng.random(n) ** 2.5).astype(int) * 50 + taste}
    )


def peak_bytes() -> int:
    """Of this process alone, on Linux. `ru_maxrss` starts at the size of the parent."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(job: str, n: int, n_jobs: int | None) -> dict[str, float]:
    def prepare(n: int) -> Callable[[], Any]:
        if job == "KGMML":
            return partial(nearkin.KGMML(n_landmarks=2000, n_jobs=n_jobs).fit, *blobs(n, 12))
        if job == "clustering":
            return partial(nearkin.SimilarityClustering(10, n_jobs=n_jobs).fit, blobs(n, 1)[0])
        return partial(nearkin.SimilarityRecommender(n_jobs=n_jobs).fit, interactions(n))

    prepare(20_000 if job == "recommender" else 500)()  # loads the compiled loops
    fit = prepare(n)
    before = psutil.Process().memory_info().rss
    seconds, _ = common.timed(fit)
    peak = peak_bytes()
    return {
        "seconds": seconds,
        "peak, GB": peak / 1e9,
        "beyond the input, GB": (peak - before) / 1e9,
    }


def alone(function: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def growth(job: str, publish: Publisher) -> pd.DataFrame:
    def median_run(n: int, n_jobs: int) -> pd.Series:
        runs = [alone(measure, job, n, n_jobs) for _ in range(3 if job == "clustering" else 1)]
        return pd.DataFrame(runs).median()

    table = pd.DataFrame({n: median_run(n, 2) for n in SIZES[job]}).T.rename_axis(job)
    print(markdown(table))
    largest = SIZES[job][-1]
    row, seconds = dict(table.loc[largest]), table["seconds"][largest]
    row["times that of a tenth the size"] = seconds / table["seconds"][largest // 10]
    row["two threads over one"] = median_run(largest, 1)["seconds"] / seconds
    if job == "KGMML":
        row["times the bare float64 Gram products"] = seconds / bare_grams(largest)
    if job == "clustering":
        X, y = blobs(largest, 1)
        peer = SpectralClustering(
            10, affinity="nearest_neighbors", eigen_solver="lobpcg", n_jobs=2, random_state=0
        )
        ours, labels = common.timed(partial(nearkin.SimilarityClustering(10).fit_predict, X))
        theirs, peer_labels = common.timed(partial(peer.fit_predict, X))
        row["times faster than scikit-learn"] = theirs / ours
        row["ARI"], row["its ARI"] = (
            adjusted_rand_score(y, each) for each in (labels, peer_labels)
        )
    summary = pd.DataFrame(row, [f"{largest:,}"]).rename_axis("size")
    publish(f"growth-{job}", summary.map(significant))
    return table


def bare_grams(n: int) -> float:
    block = np.random.default_rng(0).random((10_000, 2000))
    return common.timed(lambda: [(block.T @ block).shape for _ in blocks(n, len(block))])[0]


def draw(tables: dict[str, pd.DataFrame], path: Path) -> None:
    figure = Figure((9, 3.6), layout="constrained")
    time, memory = figure.subplots(1, 2)
    for job, table in tables.items():
        time.loglog(table["seconds"], "o-", label=job)
        memory.semilogx(table["peak, GB"], "o-")
    time.set(xlabel="rows or interactions", ylabel="seconds to fit")
    memory.set(xlabel="rows or interactions", ylabel="peak memory of the process, GB", ylim=0)
    time.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


def real_sets(folder: Path, publish: Publisher) -> None:
    rows = {}
    for name in ("letter", "shuttle"):
        X, y = common.labelled_set(folder, name)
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
        "peak, GB": peak_bytes() / 1e9,
    }


def many_classes(publish: Publisher) -> None:
    rows = {f"{count:,}": alone(fit_classes, count) for count in (10, 10_000)}
    publish("many-classes", pd.DataFrame(rows).T.rename_axis("classes"), 1)


def recall(publish: Publisher) -> None:
    """On other rows than those from which the index sets its effort."""
    X = blobs(100_000, 1)[0]
    seconds, (_, found) = common.timed(lambda: search(X, X, 10))
    exact_seconds, (_, true) = common.timed(lambda: nearest(X, X, 10))
    share = (found[:, :, None] == true[:, None, :]).any(axis=2).mean()
    rows = {"approximate": (share, seconds), "exact": (1.0, exact_seconds)}
    publish("search", pd.DataFrame(rows, ["recall", "seconds"]).T.map(significant))


def reading(publish: Publisher) -> None:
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


def wide(publish: Publisher) -> None:
    rng, seconds = np.random.default_rng(0), {}
    for width in (20, 20_000):
        frame = pd.DataFrame(rng.normal(size=(100, width)).round(3)).add_prefix("x")
        with tempfile.TemporaryDirectory() as folder:
            model, row = Path(folder, "model"), Path(folder, "row.csv")
            steps = make_pipeline(nearkin.TableEncoder(), nearkin.MetricClassifier())
            nearkin.save(steps.fit(frame, np.arange(100) % 2), model)
            frame[:1].to_csv(row, index=False)
            command = [sys.executable, "-m", "nearkin", "predict", model, row]
            predict = partial(subprocess.run, command, check=True, capture_output=True)
            seconds[f"{width:,} columns"] = common.timed(predict, 5)[0]
    publish("wide", pd.DataFrame([seconds], ["seconds"]), 1)


def main() -> None:
    parser = common.arguments(__doc__)
    parts = [*SIZES, "real", "classes", "recall", "reading", "wide"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--picture", type=Path, default=Path("results/growth.png"))
    args = parser.parse_args()
    publish = Publisher(args.write)
    if tables := {job: growth(job, publish) for job in SIZES if job in args.parts}:
        draw(tables, DOCS / "images/growth.png" if args.write else args.picture)
    for part, run in {
        "real": partial(real_sets, args.data),
        "classes": many_classes,
        "recall": recall,
        "reading": reading,
        "wide": wide,
    }.items():
        if part in args.parts:
            run(publish)


if __name__ == "__main__":
    main()
