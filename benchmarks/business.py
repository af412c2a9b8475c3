"""Business tables with classes or numbers, beside CatBoost's defaults in the same run."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline

from benchmarks import common
from benchmarks.tables import Publisher, with_mean
from nearkin import MetricClassifier, MetricRegressor, TableEncoder

OURS, PEER = "nearkin", "CatBoost"


def catboost(kind: str, table: pd.DataFrame) -> Any:
    """With its own handling of categories, which takes no gaps."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    words = [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]
    model = CatBoostClassifier if kind == "classes" else CatBoostRegressor
    return model(cat_features=words, verbose=0, allow_writing_files=False), table.fillna(
        dict.fromkeys(words, "")
    )


def class_scores(model: Any, new: Any, truth: np.ndarray, known: np.ndarray) -> dict[str, float]:
    chances, shares = model.predict_proba(new), np.bincount(known) / len(known)
    ranked = chances[:, 1] if len(shares) == 2 else chances
    scores = {
        "AUC": roc_auc_score(truth, ranked, multi_class="ovr"),
        "log loss": log_loss(truth, chances),
    }
    if hasattr(model, "steps"):
        best, kin = chances.argmax(axis=1), model[-1].kneighbors(model[0].transform(new), 5)[1]
        scores["constant"] = log_loss(truth, np.tile(shares, (len(truth), 1)))
        scores["kin agree"] = 100 * np.mean(known[kin] == best[:, None])
        scores["truth agrees"] = 100 * np.mean(truth == best)
    return scores


def number_scores(model: Any, new: Any, truth: np.ndarray, known: np.ndarray) -> dict[str, float]:
    scores = {"R2": r2_score(truth, model.predict(new))}
    if hasattr(model, "steps"):
        low, high = model[-1].predict_interval(model[0].transform(new)).T
        scores["coverage"] = np.mean((low <= truth) & (truth <= high))
    return scores


def measure(path: Path, methods: list[str]) -> dict[tuple[str, str], float]:
    kind, table = path.parent.name, pd.read_csv(path)
    y, is_classes = table.pop("target").to_numpy(), kind == "classes"
    y = np.unique(y, return_inverse=True)[1] if is_classes else y
    folds = (StratifiedKFold if is_classes else KFold)(3, shuffle=True, random_state=0)
    found = []
    for train, test in folds.split(table, y):
        ours = make_pipeline(
            TableEncoder(), MetricClassifier() if is_classes else MetricRegressor()
        )
        for method in methods:
            model, rows = (ours, table) if method == OURS else catboost(kind, table)
            seconds = common.timed(partial(model.fit, rows.iloc[train], y[train]))[0]
            score = class_scores if is_classes else number_scores
            scores = score(model, rows.iloc[test], y[test], y[train]) | {"seconds": seconds}
            found += [(name, method, value) for name, value in scores.items()]
    return pd.DataFrame(found).groupby([0, 1], sort=False)[2].mean().to_dict()


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("--sets", nargs="+", help="default: all")
    parser.add_argument("--methods", nargs="+", default=[OURS, PEER])
    args, rows = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    MetricClassifier().fit(np.random.default_rng(0).random((40, 3)), np.arange(40) % 2)  # compile
    for path in sorted(args.data.glob("*/*.csv.gz")):
        name = path.name.removesuffix(".csv.gz")
        if not args.sets or name in args.sets:
            rows[name] = measure(path, args.methods)
    results, publish = pd.DataFrame.from_dict(rows, orient="index"), Publisher(args.write)

    def table(*scores: str) -> pd.DataFrame:
        part = results[[key for score in scores for key in results if key[0] == score]].dropna()
        return with_mean(
            part.set_axis([f"{s}, {m}" if (s, PEER) in part else s for s, m in part], axis=1)
        )

    publish("business-classes", table("AUC", "log loss", "constant"), 3)
    publish("business-kin", table("kin agree", "truth agrees"), 1)
    publish("business-numbers", table("R2", "coverage"), 3)
    publish("business-times", with_mean(results["seconds"]), 1)


if __name__ == "__main__":
    main()
