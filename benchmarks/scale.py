"""Time and memory as the data grows, on one and two threads. Each run is a fresh process."""

import tempfile
from collections.abc import Callable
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
from sklearn.neighbors import NearestCentroid

import nearkin
from benchmarks import common
from benchmarks.tables import DOCS, Publisher, markdown, significant
from nearkin.numerics.neighbors.approximate import search
from nearkin.numerics.neighbors.exact import nearest
from nearkin.runtime.threads import blocks

TEST_ROWS = 50_000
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
    peak = common.peak_bytes()
    return {
        "seconds": seconds,
        "peak, GB": peak / 1e9,
        "beyond the input, GB": (peak - before) / 1e9,
    }


def growth(job: str, publish: Publisher) -> pd.DataFrame:
    def median_run(n: int, n_jobs: int) -> pd.Series:
        runs = [
            common.alone(measure, job, n, n_jobs) for _ in range(3 if job == "clustering" else 1)
        ]
        return pd.DataFrame(runs).median()

    table = pd.DataFrame({n: median_run(n, 2) for n in SIZES[job]}).T.rename_axis(job)
    print(markdown(table))
    largest = SIZES[job][-1]
    seconds = table["seconds"][largest]
    row = {} if job == "KGMML" else dict(table.loc[largest])  # `solvers` has those figures
    row["times that of a tenth the size"] = seconds / table["seconds"][largest // 10]
    row["two threads over one"] = median_run(largest, 1)["seconds"] / seconds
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


def fit_from(folder: Path, mode: Any, solver: str) -> dict[str, Any]:
    """The error is that of the nearest class centre, on 50,000 other rows."""
    X, y = np.load(folder / "X.npy", mode), np.load(folder / "y.npy")
    nearkin.KGMML(n_landmarks=20, solver="iterative").fit(X[:2000], y[:2000])  # loads the loops
    before = psutil.Process().memory_info().rss + X.nbytes * (mode is not None)
    metric = nearkin.KGMML(n_landmarks=2000, solver=solver)
    seconds, _ = common.timed(partial(metric.fit, X[:-TEST_ROWS], y[:-TEST_ROWS]))
    beyond = common.peak_bytes() - before
    centres = NearestCentroid().fit(metric.transform(X[:TEST_ROWS]), y[:TEST_ROWS])
    return {
        "seconds": seconds,
        "beyond the input, GB": beyond / 1e9,
        "test error, %": 100
        - 100 * centres.score(metric.transform(X[-TEST_ROWS:]), y[-TEST_ROWS:]),
    }


def solvers(publish: Publisher) -> None:
    runs = {
        "1,000,000 rows": (1_000_000, None, "auto"),
        'the same with `solver="direct"`': (1_000_000, None, "direct"),
        "10,000,000 rows in a memory map": (10_000_000, "r", "auto"),
    }
    rows, bare = {}, bare_grams(1_000_000)
    for name, (n, mode, solver) in runs.items():
        with tempfile.TemporaryDirectory() as folder:
            for file, array in zip("Xy", blobs(n + TEST_ROWS, 12), strict=True):
                np.save(Path(folder, file), array)
            rows[name] = common.alone(fit_from, Path(folder), mode, solver)
        rows[name]["times the bare float64 Gram products"] = (
            rows[name]["seconds"] / bare / (n / 1e6)
        )
    publish("solvers", pd.DataFrame(rows).T)


def recall(publish: Publisher) -> None:
    """On other rows than those from which the index sets its effort."""
    X = blobs(100_000, 1)[0]
    seconds, (_, found) = common.timed(lambda: search(X, X, 10))
    exact_seconds, (_, true) = common.timed(lambda: nearest(X, X, 10))
    share = (found[:, :, None] == true[:, None, :]).any(axis=2).mean()
    rows = {"approximate": (share, seconds), "exact": (1.0, exact_seconds)}
    publish("search", pd.DataFrame(rows, ["recall", "seconds"]).T.map(significant))


def main() -> None:
    parser = common.arguments(__doc__, data=False)
    parts = ["growth", "solvers", "recall"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    publish = Publisher(args.write)
    if "growth" in args.parts:
        picture = DOCS / "images/growth.png" if args.write else Path("results/growth.png")
        draw({job: growth(job, publish) for job in SIZES}, picture)
    if "solvers" in args.parts:
        solvers(publish)
    if "recall" in args.parts:
        recall(publish)


if __name__ == "__main__":
    main()
