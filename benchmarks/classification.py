"""Cross-validated error and fit time of MetricClassifier() beside its peers."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from benchmarks import common
from benchmarks.tables import Publisher, with_mean
from nearkin import MetricClassifier

PIXEL_SETS = ("mnist", "usps")  # where standardising would handicap the peers


class Scaled:
    """A peer on scaled columns."""

    def __init__(self, scaler: Any, model: Any) -> None:
        self.scaler, self.model = scaler, model

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.model.fit(self.scaler.fit_transform(X), y)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict(self.scaler.transform(X))


def methods(name: str, y: np.ndarray) -> dict[str, Any]:
    scaler = MinMaxScaler if name in PIXEL_SETS else StandardScaler
    nca = NeighborhoodComponentsAnalysis(max_iter=50 if len(y) <= 2000 else 15, random_state=0)
    return {
        "Euclidean": MetricClassifier(StandardScaler()),
        "NCA 5-NN": Scaled(scaler(), make_pipeline(nca, KNeighborsClassifier(5))),
        "extra trees": Scaled(scaler(), ExtraTreesClassifier(300, random_state=0, n_jobs=-1)),
        "tuned SVM": Scaled(scaler(), common.TunedSVM()),
        "nearkin": MetricClassifier(),
    }


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("--sets", nargs="+", help="default: the paper's sets in the folder")
    parser.add_argument("--methods", nargs="+", help="default: all")
    parser.add_argument("--results", type=Path, default=Path("results/classification.jsonl"))
    args = parser.parse_args()

    results, rows = common.Results(args.results), []
    MetricClassifier().fit(np.eye(20), np.arange(20) % 2)  # compile before timing
    for name in args.sets or common.sets_in(args.data):
        X, y = common.labelled_set(args.data, name)
        for method, model in methods(name, y).items():
            if args.methods and method not in args.methods:
                continue
            for number, fold in enumerate(common.folds(y)):
                if (key := (name, method, number)) not in results:
                    results[key] = common.error_and_time(model, X, y, fold)
                rows.append({"set": name, "method": method, **results[key]})
        print(f"{name} done", file=sys.stderr)

    means = pd.DataFrame(rows).pivot_table(index="set", columns="method", sort=False)
    publish, seconds = Publisher(args.write), means["seconds"]
    publish("classification", with_mean(means["error"]))
    slowest = seconds.loc[[seconds[seconds.columns[-1]].idxmax()]]
    publish("classification-times", pd.concat([with_mean(seconds)[-1:], slowest]), 1)


if __name__ == "__main__":
    main()
