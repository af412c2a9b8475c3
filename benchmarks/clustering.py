"""Clustering, kernel weighting, propagation and the solver, each beside its peers."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.linear_model import enet_path
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import normalize, scale
from sklearn.semi_supervised import LabelSpreading

from benchmarks import common
from benchmarks.shapes import shapes
from benchmarks.tables import Publisher, with_mean
from nearkin import MKLM, SKLM, SimilarityClustering, SimilarityPropagation, papers

SETS = ("yale", "orl", "coil20", "ba", "tr11", "tr41", "tr45", "warppie10p")
ALPHAS = 0.5, 1, 1.5, 2, 2.5, 3
SEEDS = range(10)

warnings.filterwarnings("ignore", "Graph is not fully connected")


def load(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Prepared as by Du et al. (2015)."""
    data = np.load(folder / f"{name}.npz")
    X = data["X"].astype(float)
    return normalize(scale(X)) if name in ("yale", "orl") else X, data["y"].ravel().astype(int)


def accuracy(y: np.ndarray, labels: np.ndarray) -> float:
    counts = contingency_matrix(y, labels)
    return 100 * counts[linear_sum_assignment(-counts)].sum() / len(y)


def methods(c: int) -> dict[str, Any]:
    spectral = SpectralClustering(c, affinity="nearest_neighbors", n_neighbors=10, random_state=0)
    return {
        "k-means": KMeans(c, n_init=10, random_state=0),
        "scikit-learn spectral": spectral,
        "published SKLM": papers.sklm_clustering(c),
        "published MKLM": papers.mklm_clustering(c),
        "MKLM, authors' bank": SimilarityClustering(c, MKLM("paper")),
        "MKLM()": SimilarityClustering(c, MKLM()),
        "default": SimilarityClustering(c),
    }


def real_sets(folder: Path, publish: Publisher) -> None:
    rows = []
    for name in SETS:
        X, y = load(folder, name)
        for method, model in methods(y.max() + 1).items():
            seconds, labels = common.timed(lambda m=model, X=X: m.fit_predict(X))
            nmi = 100 * normalized_mutual_info_score(y, labels, average_method="max")
            purity = 100 * contingency_matrix(y, labels).max(axis=0).sum() / len(y)
            rows.append((method, name, accuracy(y, labels), nmi, purity, seconds))
    table = pd.DataFrame(rows, columns=["method", "set", "accuracy", "NMI", "purity", "seconds"])
    for measure in ("accuracy", "NMI", "purity"):
        wide = table.pivot_table(measure, "set", "method", sort=False)
        publish(f"clustering-{measure}", with_mean(wide).T.rename_axis(f"{measure}, %"), 1)
    publish("clustering-times", table.groupby("method", sort=False)[["seconds"]].mean().T, 1)


def chosen_by_labels(folder: Path, publish: Publisher) -> None:
    """The authors' protocol: the best of six values of alpha, by the true labels."""
    rows: dict[str, dict[str, float]] = {name: {} for name in SETS}
    for name in SETS:
        X, y = load(folder, name)
        for method, make in (("SKLM", papers.sklm_clustering), ("MKLM", papers.mklm_clustering)):
            found = {a: accuracy(y, make(y.max() + 1, a).fit_predict(X)) for a in ALPHAS}
            rows[name][f"{method}, alpha = 1"] = found[1]
            rows[name][f"{method}, alpha by the true labels"] = max(found.values())
    publish("published-clustering", with_mean(pd.DataFrame(rows).T).T, 1)


def synthetic_sets(_: Path, publish: Publisher) -> None:
    rows = []
    for seed in range(10):
        for name, (X, y) in (shapes(seed) | {"raw wine": load_wine(return_X_y=True)}).items():
            found = accuracy(y, SimilarityClustering(y.max() + 1, random_state=seed).fit_predict(X))
            rows.append((name, found, SimilarityClustering().fit(X).n_clusters_ == y.max() + 1))
    table = pd.DataFrame(rows, columns=["", "accuracy", "auto"]).groupby("", sort=False)
    summary = {"mean": table["accuracy"].mean(), "worst": table["accuracy"].min()}
    publish("shapes", pd.DataFrame(summary | {"auto is right, of 10": table["auto"].sum()}), 1)


def views(folder: Path, publish: Publisher) -> None:
    data = np.load(folder / "msrc_v1.npz")
    given, y, rows = [scale(data[f"X{i}"].astype(float)) for i in range(5)], data["y"].ravel(), []
    for seed in SEEDS:
        extras = {
            "five views": [],
            "and noise": [np.random.default_rng(seed).normal(size=(len(y), 100))],
            "and coarse features": [given[0][:, 2 * seed : 2 * seed + 3].round()],
        }
        for case, extra in extras.items():
            X, ends = np.hstack(given + extra), np.cumsum([view.shape[1] for view in given + extra])
            columns = np.split(np.arange(ends[-1]), ends[:-1])
            for weighting in ("agreement", "equal", "published"):
                graph = MKLM(views=columns, weighting=weighting)
                model = SimilarityClustering(7, graph, random_state=seed).fit(X)
                share = 100 * model.graph_.view_weights_[-1] if extra else np.nan
                rows.append((case, weighting, accuracy(y, model.labels_), share))
    table = pd.DataFrame(rows, columns=["case", "weighting", "accuracy", "added view's weight, %"])
    for name, measure in zip(("views-accuracy", "views-weight"), table.columns[2:], strict=True):
        wide = table.pivot_table(measure, "weighting", "case", sort=False)
        publish(name, wide.rename_axis(measure), 1)


def sets_with_views(data: Path) -> Iterator[tuple[str, list[np.ndarray], np.ndarray]]:
    """Six views of 2,000 digits, as in the UCI set of multiple features, and two real sets."""
    for name in ("usps", "mnist"):
        X, y = common.labelled_set(data / "classification", name)
        halves = np.random.default_rng(0).permutation(len(y))[:4000].reshape(2, -1)
        for half, some in enumerate(halves, 1):
            yield f"{name} {half}", [scale(view) for view in views_of_images(X[some])], y[some]
    for name, prepare in (("bbcsport", np.asarray), ("100leaves", scale)):
        arrays = dict(np.load(data / "views" / f"{name}.npz"))
        y = arrays.pop("y").ravel()
        yield name, [prepare(view.astype(float)) for view in arrays.values()], y


def digit_views(folder: Path, publish: Publisher) -> None:
    rows: dict[str, dict[str, float]] = {}
    for name, parts, y in sets_with_views(folder.parent):
        joined, ends = np.hstack(parts), np.cumsum([part.shape[1] for part in parts])
        graphs = {
            "MKLM on the views": MKLM(views=np.split(np.arange(ends[-1]), ends[:-1])),
            "SKLM on all columns": None,
        }
        rows[name] = {}
        for way, graph in graphs.items():
            models = (SimilarityClustering(len(set(y)), graph, random_state=s) for s in range(2))
            rows[name][way] = np.mean([accuracy(y, each.fit_predict(joined)) for each in models])
    publish("digit-views", with_mean(pd.DataFrame(rows).T).T, 1)


def views_of_images(X: np.ndarray) -> list[np.ndarray]:
    """Coarse pixels, principal components, Fourier sizes, profiles, edges and a few moments."""
    side = round(X.shape[1] ** 0.5)
    images = (X - X.min()).reshape(-1, side, side)

    def pooled(A: np.ndarray, size: int) -> np.ndarray:
        return A.reshape(len(A), size, side // size, size, -1).mean(axis=(2, 4)).reshape(len(A), -1)

    slopes = np.gradient(images, axis=1) + 1j * np.gradient(images, axis=2)
    edges = [pooled((slopes * 1j ** (turn / 2)).real.clip(0), 4) for turn in range(8)]
    v, h = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    return [
        pooled(images, side // 2),
        PCA(40, random_state=0).fit_transform(X),
        abs(np.fft.rfft2(images))[:, np.r_[:4, -3:0], :4].reshape(len(X), -1),
        np.hstack([images.sum(axis=1), images.sum(axis=2)]),
        np.hstack(edges),
        np.einsum("nij,mij->nm", images, np.array([h**0, h, v, h * h, v * v, h * v])),
    ]


def propagation(folder: Path, publish: Publisher) -> None:
    """With 5% of each class labelled, and at least one row, the accuracy on the other rows."""
    rows = []
    for name in SETS:
        X, y = load(folder, name)
        for seed in SEEDS[:3]:
            draws = pd.Series(np.random.default_rng(seed).random(len(y))).groupby(y)
            known = (draws.rank() <= (0.05 * draws.transform("size")).round().clip(1)).to_numpy()
            for model in (LabelSpreading(kernel="knn"), SimilarityPropagation()):
                found = model.fit(X, np.where(known, y, -1)).transduction_
                rows.append((name, type(model).__name__, 100 * np.mean((found == y)[~known])))
    table = pd.DataFrame(rows, columns=["set", "method", "%"]).pivot_table(
        "%", "set", "method", sort=False
    )
    publish("propagation", with_mean(table).T, 1)


def solver(folder: Path, publish: Publisher) -> None:
    """The same problems on coil20, with scikit-learn's solver taking one column at a time."""
    X = load(folder, "coil20")[0]
    X = normalize(X - X.mean(axis=0))
    K, (n, d), rows = X @ X.T, X.shape, {}
    auto = SKLM("precomputed").fit(K)
    for l1, l2 in ((auto.l1_, auto.l2_), (auto.l1_, auto.l2_ / 5)):

        def by_column(l1: float = l1, l2: float = l2) -> np.ndarray:
            weights, gram, design = np.zeros((n, n)), K.copy(), np.asfortranarray(X.T)
            for j in range(n):
                gram[j] = gram[:, j] = 0  # bars the row itself, without copying the matrix
                weights[j] = enet_path(
                    design, X[j], l1_ratio=l1 / (l1 + l2), alphas=[(l1 + l2) / d], precompute=gram,
                    Xy=K[j] * (np.arange(n) != j), positive=True, check_input=False,
                    max_iter=10_000,
                )[1][:, 0]  # fmt: skip
                gram[j] = gram[:, j] = K[j]
            return weights

        def objective(A: np.ndarray, l1: float = l1, l2: float = l2) -> float:
            return (((X - A @ X) ** 2).sum() + l2 * (A**2).sum()) / 2 + l1 * A.sum()

        ours, graph = common.timed(lambda l1=l1, l2=l2: SKLM("precomputed", l1, l2).fit(K), 3)
        theirs, weights = common.timed(by_column)
        rows[f"l1 = {l1:.3f}, l2 = {l2:.2f}"] = {
            "ours, s": f"{ours:.2f}",
            "`enet_path`, s": f"{theirs:.1f}",
            "times faster": round(theirs / ours),
            "our objective": objective(graph.similarity_.toarray()),
            "its objective": objective(weights),
        }
    publish("solver", pd.DataFrame(rows).T.rename_axis("penalties"), 4)


def main() -> None:
    parts = {
        "real": real_sets,
        "published": chosen_by_labels,
        "shapes": synthetic_sets,
        "views": views,
        "digits": digit_views,
        "propagation": propagation,
        "solver": solver,
    }
    common.run_parts(__doc__, parts)


if __name__ == "__main__":
    main()
