"""SimilarityRecommender beside popularity, item-kNN, EASE and LensKit's SLIM."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from benchmarks import common
from benchmarks.tables import Publisher
from nearkin import SimilarityRecommender
from nearkin.base import with_chosen_parameters
from nearkin.numerics.arrays import compact, unit_rows
from nearkin.numerics.neighbors.top_k import largest_in_rows
from nearkin.recommend import evaluate, leave_one_out, random_split
from nearkin.recommend.lists import ItemLists
from nearkin.recommend.usage.interactions import Interactions

EASE_ITEMS = 20_000  # a dense matrix of 1.6 GB


class Peer(ItemLists):
    """A peer's item-to-item weights, ranked and scored by the same code as ours."""

    user, item, n_jobs, verbose = "user", "item", None, False

    def __init__(self, weigh: Callable[[Any], Any]) -> None:
        self.weigh = weigh

    def fit(self, frame: pd.DataFrame) -> "Peer":
        data = Interactions.from_table(frame, "user", "item", None)
        self.users_, self.items_, self.histories_ = data.users, data.items, data.matrix
        self.popular_order_ = np.argsort(-data.matrix.sum(axis=0), kind="stable")
        self.weights_ = self.weigh(data.matrix)
        return self

    def _ranked(self, histories: Any, n: int, is_allowed: np.ndarray) -> Any:
        if sparse.issparse(self.weights_):
            return super()._ranked(histories, n, is_allowed)
        scores = histories @ self.weights_  # EASE's are dense, and some are negative
        scores[histories.nonzero()] = -np.inf
        items = self.items_[np.argsort(-scores, axis=1)[:, :n].ravel()]
        ranks = np.tile(np.arange(1, n + 1), len(scores))
        return np.arange(len(scores)).repeat(n), pd.DataFrame({"item": items, "rank": ranks})


def popularity(X: Any) -> Any:
    return compact(sparse.csr_array((X.shape[1], X.shape[1])))


def item_knn(X: Any) -> Any:
    """Cosines, keeping each item's 200 nearest."""
    columns = unit_rows(X.T.tocsr())
    found, values = largest_in_rows((columns @ columns.T).tocsr(), 201)
    used = values > 0
    return compact(
        sparse.csr_array((values[used], (found[used], used.nonzero()[0])), (len(found),) * 2)
    )


def ease(X: Any, ridge: float) -> np.ndarray:
    """Steck (2019), inverting the smaller of the two Gram matrices."""
    A = X.toarray()
    if len(A) < A.shape[1]:
        inverse = -A.T @ linalg.solve(A @ A.T + ridge * np.eye(len(A), dtype=A.dtype), A)
        inverse[np.diag_indices_from(inverse)] += 1
    else:
        inverse = linalg.inv(A.T @ A + ridge * np.eye(A.shape[1], dtype=A.dtype))
    inverse /= -inverse.diagonal().copy()
    return inverse


class LensKit:
    def __init__(self, python: str, ridge: float) -> None:
        self.python, self.ridge, self.seconds = python, ridge, np.nan

    def __call__(self, X: Any) -> Any:
        user, item = X.nonzero()
        out = common.run_peer(self.python, "slim.py", str(self.ridge), user=user, item=item)
        self.seconds = float(out["seconds"])
        return compact(sparse.csr_array((out["data"], (out["row"], out["col"])), (X.shape[1],) * 2))


def validated(make: Callable[[float], Any], ridges: tuple[float, ...], train: pd.DataFrame) -> Any:
    """The peer with the ridge that does best on a split of the training rows."""
    inner, held = random_split(train, 0.15)
    return make(max(ridges, key=lambda r: evaluate(make(r).fit(inner), held, 20)["ndcg"]))


def standard_split(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The file's own split, or else the fifth of each user's rows with the lowest random draws."""
    if "split" in frame:
        return frame[frame["split"] != "test"], frame[frame["split"] == "test"]
    frame = frame.drop_duplicates(["user", "item"])
    draws = pd.Series(np.random.default_rng(0).random(len(frame)), frame.index).groupby(
        frame["user"]
    )
    is_test = draws.rank() <= draws.transform("size") // 5
    return frame[~is_test], frame[is_test]


def beside_peers(frame: pd.DataFrame, peer_python: str | None) -> pd.DataFrame:
    train, test = standard_split(frame)
    models: dict[str, Any] = {"popularity": Peer(popularity), "item-kNN": Peer(item_knn)}
    is_small = train["item"].nunique() <= EASE_ITEMS
    if is_small:
        models["EASE"] = validated(
            lambda r: Peer(partial(ease, ridge=r)), (30, 100, 300, 1000), train
        )
    if peer_python:

        def slim(ridge: float) -> Peer:
            return Peer(LensKit(peer_python, ridge))

        models["LensKit SLIM"] = validated(slim, (30, 150, 600), train) if is_small else slim(150)
    models["nearkin"] = SimilarityRecommender()
    models["nearkin, settings given"] = with_chosen_parameters(SimilarityRecommender().fit(train))
    rows = {}
    for name, model in models.items():
        seconds, _ = common.timed(partial(model.fit, train))
        scores = evaluate(model, test, 20)
        rows[name] = {
            "Recall@20": scores["recall"],
            "NDCG@20": scores["ndcg"],
            "coverage": scores["coverage"],
            "seconds": getattr(getattr(model, "weigh", None), "seconds", seconds),
        }
    return pd.DataFrame(rows).T


def authors_protocol(frame: pd.DataFrame) -> dict[str, str]:
    """Hit rate / ARHR at 10, with one item of each user held out."""
    train, test = leave_one_out(frame)
    rows = {}
    for kernel in ("linear", "cosine", "tanimoto", "degree", "mix"):
        scores = evaluate(SimilarityRecommender(kernel).fit(train), test, 10)
        rows[kernel] = f"{scores['hit_rate']:.3f} / {scores['arhr']:.3f}"
    return rows


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("--peer-python", help="a Python with benchmarks/peers/slim.txt installed")
    parser.add_argument("--sets", nargs="+", default=["filmtrust", "gowalla", "lastfm"])
    parts = ["peers", "protocol"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    frames = {name: pd.read_csv(args.data / f"{name}.csv.gz") for name in args.sets}
    publish, seconds = Publisher(args.write), {}
    if "peers" in args.parts:
        for name, frame in frames.items():
            table = beside_peers(frame, args.peer_python).rename_axis(name)
            seconds[name] = table.pop("seconds").filter(regex="LensKit|nearkin")
            publish(f"recommendation-{name}", table.drop("nearkin, settings given"), 4)
        publish("recommendation-times", pd.DataFrame(seconds).rename_axis("seconds"), 1)
    if "protocol" in args.parts:
        scores = pd.DataFrame({name: authors_protocol(frame) for name, frame in frames.items()})
        publish("recommendation-protocol", scores)


if __name__ == "__main__":
    main()
