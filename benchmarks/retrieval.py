"""Search among classes and queries that were not learned from, beside no learning and two peers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.preprocessing import FunctionTransformer

from benchmarks import common
from benchmarks.peers.adapter import ContrastiveAdapter
from benchmarks.tables import Publisher
from nearkin import GMML, KGMML, PairClassifier
from nearkin.evaluation.comparison import RETRIEVAL
from nearkin.metric.predictors.calibration import best_threshold
from nearkin.numerics.neighbors.retrieval import retrieval_scores

DENSE = ("banking77", "omniglot", "orl", "letter")
SPARSE = "banking77 as TF-IDF"
OTHERS = ("intents", "yale", "coil20", "ba", "warppie10p", "usps", "mnist", "segment", "tr41")
METHODS: dict[str, Callable[[], Any]] = {
    "raw": FunctionTransformer,
    "adapter, 10 steps": lambda: ContrastiveAdapter(10),
    "adapter, 300 steps": lambda: ContrastiveAdapter(300),
    "NCA": lambda: NeighborhoodComponentsAnalysis(max_iter=50, random_state=0),
    "`KGMML(balance=1)`": lambda: KGMML(balance=1),
    "`KGMML()`": KGMML,
}


def load(data: Path, name: str) -> tuple[Any, np.ndarray]:
    if name == SPARSE:
        texts = pd.read_csv(data / "retrieval/banking77.csv.gz").iloc[:, 0]
        return tf_idf(texts), load(data, "banking77")[1]
    if (table := data / f"classification/{name}.csv.gz").exists():
        rows = pd.read_csv(table)
        rows = rows.sample(5000, random_state=0) if len(rows) > 5000 else rows
        X, y = rows.drop(columns="label").to_numpy(float), rows["label"]
    else:
        with np.load(next(data.glob(f"*/{name}.npz"))) as stored:
            X, y = stored["X"].astype(float), stored["y"].ravel()
    return X / 255 if name == "omniglot" else X, np.unique(y, return_inverse=True)[1]


def tf_idf(texts: Any) -> Any:
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
    return sparse.csr_array(vectorizer.fit_transform(texts))


def split(y: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows to learn from, other rows of their classes, and all rows of the other classes."""
    rng, classes = np.random.default_rng(seed), np.unique(y)
    is_known = np.isin(y, rng.permutation(classes)[: len(classes) // 2])
    is_held = rng.random(len(y)) < 1 / 3
    return is_known & ~is_held, is_known & is_held, ~is_known


def scores(fitted: Any, X: Any, y: np.ndarray, seed: int = 0) -> pd.Series:
    found = [retrieval_scores(fitted.transform(X[rows]), y[rows]) for rows in split(y, seed)[1:]]
    return pd.Series(100 * np.ravel(found), RETRIEVAL)


def from_classes(model: Any, X: Any, y: np.ndarray, seed: int = 0) -> pd.Series:
    train = split(y, seed)[0]
    seconds, fitted = common.timed(lambda: model.fit(X[train], y[train]))
    return pd.concat([scores(fitted, X, y, seed), pd.Series({"fit, s": seconds})])


def beside_peers(data: Path, publish: Publisher) -> None:
    rows = {}
    for name in (*DENSE, SPARSE):
        X, y = load(data, name)
        for method, make in METHODS.items():
            if not sparse.issparse(X) or method == "raw" or "KGMML" in method:
                rows[name, method] = from_classes(make(), X, y)
    table = pd.DataFrame(rows).T.rename_axis(["set", "distance"])
    means = table.loc[list(DENSE)].groupby("distance", sort=False).mean()
    publish("retrieval-means", means, 1)
    publish("retrieval", table.reset_index("distance"), 1)


def other_sets(data: Path, publish: Publisher) -> None:
    """Gains over the raw distance, on more sets and on three other draws of the classes."""
    rows = {}
    for name in (*DENSE, *OTHERS):
        X, y = load(data, name)
        gains = pd.DataFrame(
            from_classes(KGMML(), X, y, seed) - from_classes(FunctionTransformer(), X, y, seed)
            for seed in (1, 2, 3)
        )[RETRIEVAL]
        worst = gains[RETRIEVAL[2:]].min().add_prefix("least: ")
        rows[name] = pd.concat([gains.mean(), worst])
    publish("retrieval-gains", pd.DataFrame(rows).T.rename_axis("set"), 1)


def short_vectors(data: Path, publish: Publisher) -> None:
    X, y = load(data, "banking77")
    models = {
        "`PCA(64)`": PCA(64, random_state=0),
        "`KGMML(n_components=64)`": KGMML(n_components=64),
    }
    table = pd.DataFrame({name: from_classes(model, X, y) for name, model in models.items()}).T
    publish("short-vectors", table[RETRIEVAL], 1)


def from_lists(data: Path, publish: Publisher, size: int = 4000) -> None:
    """Pairs and triplets that are drawn from the training rows' classes."""
    rows = {}
    for name in DENSE:
        X, y = load(data, name)
        known, codes, rng = X[split(y)[0]], y[split(y)[0]], np.random.default_rng(0)
        anchors = rng.choice(np.flatnonzero(np.bincount(codes)[codes] > 1), size)
        near = [rng.choice(np.setdiff1d(np.flatnonzero(codes == codes[a]), a)) for a in anchors]
        far = [rng.choice(np.flatnonzero(codes != codes[a])) for a in anchors]
        similar = np.arange(size) % 2 == 0
        fits = {
            "marked pairs": KGMML().fit_pairs(
                known, np.c_[anchors, np.where(similar, near, far)], similar
            ),
            "alike pairs": KGMML().fit_pairs(known, np.c_[anchors, near]),
            "triplets": KGMML().fit_triplets(known, np.c_[anchors, near, far]),
        }
        rows |= {(name, kind): scores(fitted, X, y) for kind, fitted in fits.items()}
    table = pd.DataFrame(rows).T.rename_axis(["set", f"{size:,} of"])
    publish("retrieval-lists", table.reset_index(1), 1)


def queries_and_documents(data: Path, publish: Publisher, size: int = 800) -> None:
    with np.load(data / "retrieval/r_titles.npz") as stored:
        queries, documents = (stored[key].astype(np.float32) for key in ("queries", "documents"))
    rows = {}
    for seed in range(5):
        train, test = np.split(np.random.default_rng(seed).permutation(len(queries)), [size])
        X, pairs = (
            np.vstack([queries[train], documents[train]]),
            np.arange(2 * size).reshape(2, -1).T,
        )
        fits = {
            "raw": FunctionTransformer(),
            "`GMML()`": GMML().fit_pairs(X, pairs),
            "`KGMML()`": KGMML().fit_pairs(X, pairs),
        }
        rows[f"draw {seed}"] = {
            name: 100 * np.mean(first_found(fitted, queries[test], documents) == test)
            for name, fitted in fits.items()
        }
    table = pd.DataFrame(rows).rename_axis("Recall@1")
    publish("queries", table.assign(mean=table.mean(axis=1)), 1)


def first_found(fitted: Any, queries: np.ndarray, documents: np.ndarray) -> np.ndarray:
    return pairwise_distances_argmin(fitted.transform(queries), fitted.transform(documents))


def records(data: Path, publish: Publisher) -> None:
    """From 100 alike and 100 random pairs of some people, all duplicates among the others."""
    table = pd.read_csv(data / "matching/febrl3.csv.gz", dtype=str).fillna("")
    people, rng = table.pop("entity").astype(int).to_numpy(), np.random.default_rng(0)
    X = tf_idf(table.drop(columns="id").agg(" ".join, axis=1)).astype(np.float32)
    known, new = np.flatnonzero(people < 1000), np.flatnonzero(people >= 1000)
    alike = known[np.argwhere(np.triu(people[known, None] == people[known], 1))]
    pairs = np.vstack([rng.choice(alike, 100, replace=False), rng.choice(known, (100, 2))])
    given, similar = X[pairs.ravel()].toarray().reshape(200, 2, -1), np.equal(*people[pairs.T])
    model = PairClassifier().fit(given, similar)
    threshold = best_threshold(np.linalg.norm(given[:, 0] - given[:, 1], axis=1), similar)
    found = {
        "a threshold on the raw distance": euclidean_distances(X[new]) <= threshold,
        "`PairClassifier()`": model.metric_.pairwise_distances(X[new]) <= model.threshold_,
    }
    upper = np.triu_indices(len(new), 1)
    truth = (people[new, None] == people[new])[upper]
    rows = {
        name: [(truth & each[upper]).sum() / total.sum() for total in (each[upper], truth)]
        for name, each in found.items()
    }
    publish("duplicates", pd.DataFrame(rows, ["precision", "recall"]).T, 3)


PARTS = {
    "peers": beside_peers,
    "others": other_sets,
    "short": short_vectors,
    "lists": from_lists,
    "queries": queries_and_documents,
    "records": records,
}


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    KGMML().fit(np.eye(40), np.arange(40) % 5)  # compile before timing
    for part in args.parts:
        PARTS[part](args.data, Publisher(args.write))


if __name__ == "__main__":
    main()
