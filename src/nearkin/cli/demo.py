"""`nearkin demo`: a tour of the jobs, on data that comes with scikit-learn."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_wine

from nearkin.cli.shared.console import print_table
from nearkin.evaluation.comparison import compare_distances
from nearkin.evaluation.labelled import labelled_table
from nearkin.evaluation.plain import PlainDistance
from nearkin.evaluation.text import score_tables
from nearkin.metric.learners.kgmml.estimator import KGMML
from nearkin.numerics.arrays import Array
from nearkin.recommend.recommender import SimilarityRecommender
from nearkin.report.figures import as_png, before_and_after
from nearkin.runtime.files import replacing
from nearkin.runtime.progress import show_progress
from nearkin.search.index import KinIndex
from nearkin.similarity.clustering import SimilarityClustering
from nearkin.similarity.clusters.description import describe_clusters

_BASKETS = (
    "tea milk scones",
    "tea scones jam",
    "tea milk",
    "coffee milk sugar",
    "coffee sugar",
    "scones jam butter",
)


def run(picture: Path) -> None:
    digits, wine = load_digits(as_frame=True), load_wine(as_frame=True)
    X, y = digits.data.to_numpy(), digits.target.to_numpy()
    with replacing(picture) as file:
        _predict(digits.frame)
        _audit(X, y)
        _find_kin(wine.data, wine.target)
        _cluster(wine.data)
        _recommend()
        file.write(_drawn(X, y))
    print(f"Saved a picture of the digits before and after learning: {picture}")


def _heading(job: str, command: str) -> None:
    print(f"{job}\nOn your own file: nearkin {command}\n")


def _predict(digits: pd.DataFrame) -> None:
    _heading("Predict handwritten digits, in five folds.", "evaluate FILE --target COLUMN")
    with show_progress():
        errors, *_ = score_tables(compare_distances(labelled_table(digits, "target", "classes"), 5))
    print_table(errors.header, errors.rows)
    print()


def _audit(X: Array, y: Array) -> None:
    _heading("Find wrong labels.", "audit FILE --target COLUMN")
    is_changed = np.arange(len(y)) % 20 == 0
    is_doubted = KGMML().fit(X, (y + is_changed) % 10).doubt_ > 0.5
    found, needless = (is_doubted & is_changed).sum(), (is_doubted & ~is_changed).sum()
    print(
        f"Of {len(y):,} labels, {is_changed.sum()} were changed. "
        f"nearkin doubts {found} of those, and {needless} of the others.\n"
    )


def _find_kin(wines: pd.DataFrame, kinds: pd.Series) -> None:
    _heading("Find a new wine's kin, with reasons.", "neighbors MODEL FILE --why")
    _print_frame(KinIndex().fit(wines[1:], kinds[1:]).query(wines[:1], 3, why=1).iloc[:, 2:])


def _cluster(wines: pd.DataFrame) -> None:
    _heading("Group the wines without labels.", "cluster FILE")
    for row in describe_clusters(wines, SimilarityClustering().fit_predict(wines)).itertuples():
        print(f"{row.rows} wines: {row.description}.")
    print()


def _recommend() -> None:
    _heading("Suggest what goes with tea, from six made-up baskets.", "recommend FILE --why")
    rows = [(user, item) for user, basket in enumerate(_BASKETS) for item in basket.split()]
    model = SimilarityRecommender().fit(pd.DataFrame(rows, columns=["user", "item"]))
    _print_frame(model.recommend_from_history(["tea"], 3, why=True))


def _print_frame(frame: pd.DataFrame) -> None:
    print_table(list(frame), frame.round(2).astype(str).to_numpy())
    print()


def _drawn(X: Array, y: Array) -> bytes:
    train, unseen = X[::2], X[1::2]
    before = PlainDistance().fit(train).transform(unseen)
    figure = before_and_after(before, KGMML().fit(train, y[::2]).transform(unseen), y[1::2])
    figure.suptitle("Handwritten digits that the model has not seen")
    return as_png(figure)
