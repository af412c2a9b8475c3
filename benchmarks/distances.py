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
from benchmarks.tables import Publisher, significant
from nearkin import KGMML, LMNN, MetricClassifier
from nearkin.inputs.estimator import with_chosen_parameters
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
    seconds = {}
    for label, (model, rows) in models.items():
        model.fit(rows, y)  # compiles, or starts the search's workers
        seconds[label] = common.timed(partial(model.fit, rows, y), repeats=5)[0]
    search = seconds["SVM search"]
    row = {
        "`GridSearchCV` of an SVM, 20 points, 5 folds, both cores, s": search,
        "`KGMML()` with its search, as a share of that": seconds["KGMML()"] / search,
        "`MetricClassifier()`, as a share of that": seconds["MetricClassifier()"] / search,
    }
    if peer_python:
        peers = common.run_peer(peer_python, "lmnn.py", X=scaled, y=y)
        loss, ours = MarginLoss.of(scaled, y, 3, 0.5), models["LMNN"][0].loss_
        for key, peer in {"metric_learn": "metric-learn", "mlpack": "mlpack"}.items():
            L, took = peers[f"{key}_map"], float(peers[f"{key}_seconds"])
            row[f"{peer}'s LMNN, s"] = took
            given = seconds["KGMML, parameters given"]
            row[f"times faster than {peer}: `KGMML` with parameters given"] = took / given
            row[f"times faster than {peer}: our `LMNN`"] = took / seconds["LMNN"]
            # The peers disagree on which way round the map is; take the better reading.
            theirs = min(loss(scaled @ M)[0] for M in (L, L.T))
            row[f"our LMNN's loss over {peer}'s"] = ours / theirs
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
    publish, aucs = Publisher(args.write), pair_auc(*common.labelled_set(args.data, "vehicle"))
    publish("distance-times", pd.DataFrame(times).map(significant))
    quality = {
        "trained on digits labelled only even or odd: a new row's nearest is the same digit": (
            f"{same_digit_share():.1%}"
        ),
        "trained on 2,000 random pairs of vehicle: AUC on pairs of unseen rows": (
            f"{np.mean(aucs):.2f} ({min(aucs):.2f} to {max(aucs):.2f} over the folds)"
        ),
    }
    publish("distance-quality", pd.Series(quality, name="result").rename_axis("task").to_frame())


if __name__ == "__main__":
    main()
