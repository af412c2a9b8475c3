"""The predictors with no parameters set, on all tables, beside TabArena's figures and release 0.2.

DATA holds the folders arena, tables and classification. Release 0.2 is measured in the same run,
behind a `TableEncoder`, from the source that `git archive b7c1d1c src` gives.
"""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline

from benchmarks import common
from benchmarks.tables import Publisher
from nearkin import KGMML, MetricClassifier, MetricRegressor, TableEncoder

MOST_ROWS = 9000  # of a table that has no split of its own
SMALL_ROWS = 3000  # up to which all three folds are tested, and not only the first
REFERENCE = "CatBoost tuned"
SIZES = (2900, 3100, 3300, 3700, 4200, 7900, 8100, 12_000)

# The defaults were designed on these. The others were first scored when the design was finished.
DESIGNED_ON = {
    "Amazon_employee_access", "anneal", "attrition", "blood-transfusion-service-center",
    "computers", "credit_data", "diamonds", "dna", "Fitness_Club", "glass", "heart", "heloc",
    "hpc_data", "HR_Analytics_Job_Change_of_Data_Scientists", "letter", "lymphography",
    "maternal_health_risk", "mlc_churn", "physiochemical_protein", "pima", "qsar-biodeg",
    "shuttle", "usps", "wa_churn",
}  # fmt: skip


def paths_in(data: Path) -> dict[str, Path]:
    patterns = "arena/*/*.csv.gz", "tables/*/*.csv.gz", "classification/*.csv.gz"
    paths = (path for pattern in patterns for path in sorted(data.glob(pattern)))
    return {path.name.removesuffix(".csv.gz"): path for path in paths}


def splits(path: Path) -> Iterator[tuple[Any, np.ndarray, Any, np.ndarray]]:
    """The training rows and their targets, and the test rows and theirs."""
    table = pd.read_csv(path)
    if "fold" not in table and len(table) > MOST_ROWS:
        table = table.iloc[np.sort(np.random.default_rng(0).permutation(len(table))[:MOST_ROWS])]
    y = table.pop("target" if "target" in table else "label").to_numpy()
    if "fold" in table:
        is_test = table.pop("fold").to_numpy() == 0
        folds = [(np.flatnonzero(~is_test), np.flatnonzero(is_test))]
    else:
        kind = KFold if path.parent.name == "numbers" else StratifiedKFold
        folds = list(kind(3, shuffle=True, random_state=0).split(table, y))
    for train, test in folds[: 3 if len(table) <= SMALL_ROWS else 1]:
        yield table.iloc[train], y[train], table.iloc[test], y[test]


def scored(model: Any, X: Any, y: np.ndarray, new: Any, truth: np.ndarray) -> dict[str, float]:
    """The loss is log loss or RMSE. TabArena's error is the same, but 1 - AUC for two classes."""
    seconds = common.timed(partial(model.fit, X, y))[0]
    if not hasattr(model, "predict_proba"):
        loss = float(np.sqrt(np.mean((model.predict(new) - truth) ** 2)))
        return {"loss": loss, "error": loss, "seconds": seconds}
    chances, is_own = model.predict_proba(new), truth[:, None] == model.classes_
    loss = float(-np.log((chances * is_own).sum(axis=1).clip(1e-6)).mean())
    error = 1 - roc_auc_score(is_own[:, 1], chances[:, 1]) if chances.shape[1] == 2 else loss
    return {"loss": loss, "error": error, "seconds": seconds}


def warm_up() -> None:
    """Load the compiled loops of both solvers before anything is timed."""
    warnings.simplefilter("ignore")
    rows = pd.DataFrame({"x": np.arange(90.0) ** 2 % 17, "kind": list("abc") * 30})
    for metric in (None, KGMML(n_landmarks=9)):
        make_pipeline(TableEncoder(), MetricClassifier(metric)).fit(rows, np.arange(90) % 5)


def measure(paths: dict[str, Path], with_encoder: bool) -> dict[str, dict[str, float]]:
    warm_up()
    results = {}
    for name, path in paths.items():
        model = MetricRegressor() if path.parent.name == "numbers" else MetricClassifier()
        if with_encoder and path.parent.name != "classification":
            model = make_pipeline(TableEncoder(), model)
        results[name] = pd.DataFrame(scored(model, *each) for each in splits(path)).mean().to_dict()
        print(name, "done", file=sys.stderr)
    return results


def of_release(source: Path, data: Path, names: list[str]) -> dict[str, dict[str, float]]:
    command = [
        sys.executable,
        "-m",
        "benchmarks.arena",
        str(data),
        "--as-release",
        "--sets",
        *names,
    ]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)})
    return json.loads(output)


def with_geometric_means(ratios: pd.DataFrame) -> pd.DataFrame:
    is_seen = ratios.index.isin(DESIGNED_ON)
    parts = {
        "**mean, designed on**": ratios[is_seen],
        "**mean, set aside**": ratios[~is_seen],
        "**mean**": ratios,
    }
    means = pd.DataFrame({name: np.exp(np.log(part).mean()) for name, part in parts.items()}).T
    marked = ratios.rename(lambda name: name if name in DESIGNED_ON else f"{name} †")
    return pd.concat([marked, means])


def compare(args: Any, paths: dict[str, Path], publish: Publisher) -> None:
    runs = {"nearkin": measure(paths, with_encoder=False)}
    if args.release:
        runs["release 0.2"] = of_release(args.release, args.data, list(paths))
    loss, error, seconds = (
        pd.DataFrame(
            {run: {name: found[name][key] for name in paths} for run, found in runs.items()}
        )
        for key in ("loss", "error", "seconds")
    )
    published = pd.read_csv(args.data / "arena/published.csv", index_col=0)
    errors = error.join(published.drop(columns="linear"), how="inner")
    ratios = errors.div(errors.pop(REFERENCE), axis=0)
    publish("arena", with_geometric_means(ratios), 3)
    totals = {
        "TabArena's sets": seconds.loc[ratios.index].sum(),
        "the others": seconds.drop(ratios.index).sum(),
    }
    publish("arena-times", pd.DataFrame(totals).T.rename_axis("seconds to fit"), 0)
    if args.release:
        ratio = (loss["nearkin"] / loss["release 0.2"]).to_frame("loss over 0.2's")
        publish("all-tables", with_geometric_means(ratio), 3)


def sizes(path: Path, publish: Publisher) -> None:
    """The same table cut to sizes on both sides of each change in the plan."""
    warm_up()
    X, y, new, truth = next(splits(path))
    order = np.random.default_rng(0).permutation(len(y))
    found = {
        f"{n:,}": scored(MetricRegressor(), X.iloc[order[:n]], y[order[:n]], new, truth)
        for n in SIZES
    }
    table = pd.DataFrame(found).loc[["loss", "seconds"]].rename({"loss": "RMSE"})
    publish("plan-sizes", table.rename_axis("rows"), 2)


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("--sets", nargs="+", help="default: all")
    parser.add_argument("--release", type=Path, help="the folder src of release 0.2")
    parser.add_argument(
        "--parts", nargs="+", choices=["tables", "sizes"], default=["tables", "sizes"]
    )
    parser.add_argument(
        "--as-release", action="store_true", help="print one side's results as JSON"
    )
    args = parser.parse_args()
    paths = {
        name: path for name, path in paths_in(args.data).items() if name in (args.sets or [name])
    }
    if args.as_release:
        print(json.dumps(measure(paths, with_encoder=True)))
        return
    if "tables" in args.parts:
        compare(args, paths, Publisher(args.write))
    if "sizes" in args.parts:
        sizes(paths_in(args.data)["physiochemical_protein"], Publisher(args.write))


if __name__ == "__main__":
    main()
