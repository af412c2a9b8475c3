"""KGMML's and LMNN's speed beside their peers, and KGMML's quality as a distance."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from benchmarks import common
from nearkin import KGMML, LMNN, MetricClassifier
from nearkin.base import with_chosen_parameters
from nearkin.numerics.solvers.margin import MarginLoss


def speed(folder: Path, name: str, peer_python: str | None) -> dict[str, float]:
    X, y = common.labelled_set(folder, name)
    train = common.folds(y)[0][0]
    X, y, scaled = X[train], y[train], scale(X[train])
    models = {
        "SVM search": (common.svm_search(scaled), scaled),
        "KGMML()": (KGMML(), X),
        "MetricClassifier()": (MetricClassifier(), X),
        "KGMML, parameters given": (with_chosen_parameters(KGMML().fit(X, y)), X),
        "LMNN": (LMNN(scaling=None), scaled),
    }
    row = {}
    for label, (model, rows) in models.items():
        model.fit(rows, y)  # compiles, or starts the search's workers
        row[f"{label}, s"] = common.timed(partial(model.fit, rows, y), repeats=5)[0]
    row["KGMML() / SVM search"] = row["KGMML(), s"] / row["SVM search, s"]
    row["MetricClassifier() / SVM search"] = row["MetricClassifier(), s"] / row["SVM search, s"]
    if peer_python:
        peers = common.run_peer(peer_python, "lmnn.py", X=scaled, y=y)
        loss, ours = MarginLoss.of(scaled, y, 3, 0.5), models["LMNN"][0].loss_
        for peer in ("metric_learn", "mlpack"):
            L = peers[f"{peer}_map"]
            row[f"{peer} LMNN, s"] = float(peers[f"{peer}_seconds"])
            row[f"{peer} / our LMNN"] = row[f"{peer} LMNN, s"] / row["LMNN, s"]
            # The peers disagree on which way round the map is; take the better reading.
            row[f"our loss / {peer}'s"] = ours / min(loss(scaled @ M)[0] for M in (L, L.T))
        given = row["KGMML, parameters given, s"]
        row["metric_learn / KGMML, parameters given"] = row["metric_learn LMNN, s"] / given
    return row


def same_digit_share() -> float:
    """Trained on even or odd, how often a new row's nearest neighbour is the same digit."""
    X, y = load_digits(return_X_y=True)
    shares = []
    for train, test in common.folds(y):
        Z = KGMML().fit(X[train], y[train] % 2).transform(X)
        shares.append(KNeighborsClassifier(1).fit(Z[train], y[train]).score(Z[test], y[test]))
    return float(np.mean(shares))


def pair_auc(X: np.ndarray, y: np.ndarray) -> list[float]:
    """Trained on 2,000 random pairs, the AUC on all pairs of unseen rows, in each fold."""
    rng, scores = np.random.default_rng(0), []
    for train, test in common.folds(y):
        pairs = rng.integers(len(train), size=(2000, 2))
        metric = KGMML().fit_pairs(X[train], pairs, np.equal(*y[train][pairs.T]))
        a, b = np.triu_indices(len(test), 1)
        closeness = -metric.pairwise_distances(X[test])[a, b]
        scores.append(round(roc_auc_score(y[test][a] == y[test][b], closeness), 3))
    return scores


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("--peer-python", help="a Python with benchmarks/peers/lmnn.txt installed")
    args = parser.parse_args()
    times = {name: speed(args.data, name, args.peer_python) for name in ("vehicle", "segment")}
    print(common.markdown(pd.DataFrame(times), 3))
    print(f"Same digit after training on even or odd: {same_digit_share():.1%}")
    print("AUC from pairs of vehicle:", pair_auc(*common.labelled_set(args.data, "vehicle")))


if __name__ == "__main__":
    main()
