"""Clusters with and without their number, beside the peers; what each rule is worth; and speed."""

import warnings
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.cluster import HDBSCAN, KMeans, SpectralClustering
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score, silhouette_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

from benchmarks import common
from benchmarks.clustering import SETS, accuracy, load
from benchmarks.shapes import shapes
from benchmarks.tables import Publisher
from nearkin import SimilarityClustering, TableEncoder
from nearkin.numerics.graph.agreement import best_jaccard
from nearkin.numerics.graph.communities import leiden
from nearkin.similarity.clusters.ensemble import STEADY

TABLES = "heart", "segment", "vehicle", "ionosphere"
OTHERS = "usps", "mnist", "dna", "letter", "glass", "spambase", "pima", "lymphography"
DESIGNED_TABLES = "attrition", "credit_data", "hpc_data", "wa_churn"
EMBEDDINGS = "banking77", "intents"
AS_GIVEN = *SETS, *EMBEDDINGS, "usps", "mnist", "dna", "digits"

_SIMILARITY = "nearkin.similarity"
WITHOUT: dict[str, tuple[str, Any]] = {
    "the communities": ("clusters.consensus.communities_for", lambda *_: []),
    "the rows in the average": ("clusters.consensus.ROWS_WEIGHT", 0.0),
    "the average, for the spectral cut": ("clusters.consensus._is_beyond_doubt", lambda *_: True),
    "merges and splits": ("clusters.consensus.merged_and_split", lambda _, labels, __: labels),
    "groups that lie apart": ("clusters.levels._groups_apart", lambda _: None),
    "the preference for steady levels": ("clusters.levels.STABILITY_POWER", 0),
    "the contrast with the null model": ("clusters.levels.CONTRAST_POWER", 0),
    "the choice of scaling": ("views.unsupervised_scaling", lambda _: "standard"),
    "the choice of kernel": ("sklm.choose_kernel", lambda *_: "rbf"),
    "setting strays aside": ("selection.outliers._large_enough", lambda *_: 0),
    "remote groups": ("selection.partition.remote_groups", lambda *_: []),
}

Sets = dict[str, tuple[np.ndarray, np.ndarray]]


def table(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    X, y = common.labelled_set(folder / "classification", name)
    rows = np.random.default_rng(0).permutation(len(y))[:1500]
    return X[rows], y[rows]


def sixteen(folder: Path) -> Sets:
    found = {
        n: getattr(datasets, f"load_{n}")(return_X_y=True)
        for n in ("wine", "iris", "breast_cancer")
    }
    found |= {name: table(folder, name) for name in TABLES}
    found |= {name: load(folder / "clustering", name) for name in SETS}
    banking = np.load(folder / "retrieval/banking77.npz")
    kept = banking["y"] % 3 == 0
    return found | {"banking77": (banking["X"][kept].astype(float), banking["y"][kept])}


def others(folder: Path) -> Sets:
    found = {
        "intents": load(folder / "clustering", "intents"),
        "digits": datasets.load_digits(return_X_y=True),
    }
    return found | {name: table(folder, name) for name in OTHERS}


def without_k(name: str, X: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The peers get standardised tables, and at most 100 principal components."""
    P = PCA(min(100, *X.shape), random_state=0).fit_transform(X if name in AS_GIVEN else scale(X))
    tried = [
        KMeans(k, n_init=2, random_state=0).fit_predict(P)
        for k in (2, 3, 4, 5, 7, 10, 14, 20, 28, 40, 56)
    ]
    yield "k-means by silhouette", max(tried, key=partial(silhouette_score, P))
    yield "HDBSCAN", HDBSCAN(copy=True).fit_predict(P)
    links = kneighbors_graph(P, 10)
    yield "Leiden", leiden((links + links.T).tocsr(), 1, 0)
    with suppress(ImportError):
        from evoc import EVoC

        if name in EMBEDDINGS:
            yield "EVoC", EVoC(random_state=0).fit_predict(X.astype(np.float32))


def beside_peers(folder: Path, publish: Publisher) -> None:
    for title, sets in {
        "cluster-sixteen": sixteen(folder),
        "cluster-others": others(folder),
    }.items():
        rows = {}
        for name, (X, y) in sets.items():
            k, auto = len(set(y)), SimilarityClustering().fit(X)
            found = {"ours": auto.labels_, **dict(without_k(name, X))}
            plain = KMeans(k, n_init=10, random_state=0).fit_predict(
                X if name in AS_GIVEN else scale(X)
            )
            rows[f"{name} ({k}; {auto.n_clusters_})"] = {
                "with k: ours": accuracy(y, SimilarityClustering(k).fit_predict(X)),
                "k-means": accuracy(y, plain),
                **{
                    f"without: {way}" if way == "ours" else way: 100
                    * adjusted_mutual_info_score(y, each)
                    for way, each in found.items()
                },
            }
        scores = pd.DataFrame(rows).T
        scores.loc["**mean**"] = scores.mean(skipna=False)
        publish(title, scores.rename_axis("set (classes; found)"), 1)


def hard_shapes() -> Sets:
    """With far-off rows, and with a small group far away."""
    X, y = datasets.make_blobs(300, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
    strays = np.r_[X, [[90, 0], [90, 1], [-70, 9]]], np.r_[y, 1, 1, 2]
    remote = datasets.make_blobs(
        [500, 500, 25], centers=[[0, 0], [30, 0], [0, 100]], random_state=0
    )
    return shapes(0) | {"strays": strays, "remote": remote}


def ablation(folder: Path, publish: Publisher) -> None:
    def scores(sets: Sets) -> np.ndarray:
        return np.mean(
            [
                (
                    accuracy(y, SimilarityClustering(len(set(y))).fit_predict(X)),
                    100 * adjusted_mutual_info_score(y, SimilarityClustering().fit_predict(X)),
                )
                for X, y in sets.values()
            ],
            axis=0,
        )

    groups, rows = (sixteen(folder), hard_shapes()), {}
    for rule, change in {"nothing": None, **WITHOUT}.items():
        with patch(f"{_SIMILARITY}.{change[0]}", change[1]) if change else nullcontext():
            rows[rule] = np.concatenate([scores(sets) for sets in groups])
    columns = ["16 sets, with k", "without", "7 shapes, with k", "without "]
    publish("cluster-ablation", pd.DataFrame(rows, columns).T.rename_axis("less"), 1)


def steadiness(folder: Path, publish: Publisher) -> None:
    """Five 80% samples of each business table, compared on the rows that they share."""
    rows = {}
    for path in sorted((folder / "tables/classes").glob("*.csv.gz")):
        frame, runs = pd.read_csv(path).drop(columns="target"), []
        for seed in range(5):
            sample = frame.sample(frac=0.8, random_state=seed)
            model = SimilarityClustering().fit(TableEncoder().fit_transform(sample))
            runs.append((pd.Series(model.labels_, sample.index), model.stability_))
        indices, recurrences = [], []
        for (first, stability), (second, _) in permutations(runs, 2):
            a, b = (each.to_numpy() for each in first.align(second, "inner"))
            indices.append(adjusted_rand_score(a, b))
            recurrences += zip(stability >= STEADY, best_jaccard(a, b), strict=False)
        means = pd.DataFrame(recurrences).groupby(0)[1].mean()
        name, counts = path.name.split(".")[0], [len(stability) for _, stability in runs]
        rows[name + " †" * (name not in DESIGNED_TABLES)] = {
            "ARI": np.mean(indices),
            "steady clusters": means.get(True, np.nan),
            "unsteady clusters": means.get(False, np.nan),
            "clusters": f"{min(counts)} to {max(counts)}",
        }
    scores = pd.DataFrame.from_dict(rows, "index")
    scores.loc["**mean**"] = scores.mean(numeric_only=True)
    publish("cluster-steadiness", scores)


def speed(_: Path, publish: Publisher) -> None:
    X = datasets.load_digits().data
    models = {
        "scikit-learn's spectral, 10": SpectralClustering(10, affinity="nearest_neighbors"),
        "ours, 10": SimilarityClustering(10),
        "ours, auto": SimilarityClustering(),
    }
    seconds = {name: common.timed(partial(model.fit, X), 9)[0] for name, model in models.items()}
    publish("cluster-digits", pd.DataFrame([seconds], ["seconds"]))


def main() -> None:
    warnings.filterwarnings("ignore", "The rows have no clear groups")
    parts = {"peers": beside_peers, "steadiness": steadiness, "ablation": ablation, "speed": speed}
    common.run_parts(__doc__, parts)


if __name__ == "__main__":
    main()
