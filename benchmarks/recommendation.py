"""SimilarityRecommender beside popularity, item-kNN, EASE and LensKit's SLIM."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from benchmarks import common
from benchmarks.tables import Publisher
from nearkin import SimilarityRecommender
from nearkin.inputs.estimator import with_chosen_parameters
from nearkin.numerics.arrays import compact, unit_rows
from nearkin.numerics.neighbors.ranking import Scoring, top_items
from nearkin.numerics.neighbors.top_k import largest_in_rows
from nearkin.recommend import compare, evaluate, leave_one_out, random_split
from nearkin.recommend.usage.histories import by_popularity, rows_of
from nearkin.recommend.usage.interactions import Interactions

EASE_ITEMS = 20_000  # a dense matrix of 1.6 GB


class Peer:
    """A peer's item-to-item weights, scored by the same code as ours."""

    user, item, repeats = "user", "item", False
    weight = dislike = dislike_ = unrated_ = None

    def __init__(self, weigh: Callable[[Any], Any]) -> None:
        self.weigh = weigh

    def fit(self, frame: pd.DataFrame) -> "Peer":
        rows = Interactions.of(frame, "user", "item")
        self.users_, self.items_, self.histories_ = rows.users, rows.items, rows.totals()
        self.weights_ = self.weigh(self.histories_)
        return self

    def recommend(self, users: Any, n: int) -> pd.DataFrame:
        histories = rows_of(self.histories_, self.users_.get_indexer(users))
        if sparse.issparse(self.weights_):
            scoring, popular = Scoring.of_unseen(histories), by_popularity(self.histories_)
            items = top_items(scoring, self.weights_, n, popular >= 0, popular)[0]
        else:  # EASE's are dense, and some are negative
            scores = histories @ self.weights_
            scores[histories.nonzero()] = -np.inf
            items = np.argsort(-scores, axis=1)[:, :n]
        ranks = np.tile(np.arange(1, n + 1), len(items))
        return pd.DataFrame(
            {"user": users.repeat(n), "item": self.items_[items.ravel()], "rank": ranks}
        )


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
    models["nearkin, onward=0"] = SimilarityRecommender(onward=0)
    models["nearkin"] = SimilarityRecommender()
    models["nearkin, settings given"] = with_chosen_parameters(SimilarityRecommender().fit(train))
    rows = {}
    for name, model in models.items():
        seconds, _ = common.timed(partial(model.fit, train), 3 if "given" in name else 1)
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


def in_time(frame: pd.DataFrame) -> pd.DataFrame:
    """Recall@10 on the last 28 days, over the users seen before."""
    is_test = frame["time"] > frame["time"].max().normalize() - pd.Timedelta(days=27, seconds=1)
    rows: dict[str, dict[str, float]] = {}
    for time, repeats in [("time", False), ("time", True), (None, False), (None, True)]:
        model = SimilarityRecommender(time=time, repeats=repeats)
        items = "all" if repeats else "new"
        recall = compare(model, frame[~is_test], 10, frame[is_test])["recall"][items]
        recall = recall if time else recall[["nearkin"]].add_suffix(" without time")
        rows.setdefault(f"{items} items", {}).update(recall)
    order = ["popular", "recently popular", "buy again", "nearkin without time", "nearkin"]
    return pd.DataFrame(rows).T[order]


def updates(frame: pd.DataFrame) -> pd.DataFrame:
    """Some of the training rows come later, in one `partial_fit`."""
    train, test = standard_split(frame)
    seconds, model = common.timed(partial(SimilarityRecommender().fit, train))
    rows = {"none": {"Recall@20": evaluate(model, test, 20)["recall"], "share of a fit's time": ""}}
    draws = np.random.default_rng(0).random(len(train))
    parts = {"the last 1%": np.arange(len(train)) >= 0.99 * len(train)}
    for name, is_late in (parts | {f"a random {s}%": draws < s / 100 for s in (1, 5, 20)}).items():
        before = SimilarityRecommender().fit(train[~is_late])
        taken, model = common.timed(partial(_updated, before, train[is_late]), 3)
        rows[name] = {
            "Recall@20": evaluate(model, test, 20)["recall"],
            "share of a fit's time": f"{taken / seconds:.2f}",
        }
    return pd.DataFrame(rows).T.rename_axis("rows added later")


def _updated(model: Any, rows: pd.DataFrame) -> Any:
    return copy.copy(model).partial_fit(rows)


def dislikes(frame: pd.DataFrame) -> dict[str, float]:
    """The shares of the held-out liked and disliked items that the lists of 10 hold."""
    train, test = standard_split(frame)
    is_liked, found = test["rating"] > test["rating"].max() / 2, {}
    for name, dislike in (("as counts", None), ("with dislikes", "auto")):
        lists = SimilarityRecommender(weight="rating", dislike=dislike).fit(train).recommend()
        is_listed = test.merge(lists, how="left")["rank"].notna().to_numpy()
        found[f"liked, {name}"] = is_listed[is_liked].mean()
        found[f"disliked, {name}"] = is_listed[~is_liked].mean()
    return dict(sorted(found.items(), reverse=True))


def _present(folder: Path, *names: str) -> dict[str, Path]:
    return {name: path for name in names if (path := folder / f"{name}.csv.gz").exists()}


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("--peer-python", help="a Python with benchmarks/peers/slim.txt installed")
    parser.add_argument("--sets", nargs="+", default=["filmtrust", "gowalla", "lastfm"])
    parts = ["peers", "protocol", "time", "updates", "dislikes"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    frames = {name: pd.read_csv(args.data / f"{name}.csv.gz") for name in args.sets}
    publish, seconds = Publisher(args.write), {}
    if "peers" in args.parts:
        for name, frame in frames.items():
            table = beside_peers(frame, args.peer_python).rename_axis(name)
            seconds[name] = table.pop("seconds").filter(regex="LensKit|nearkin$|given")
            publish(f"recommendation-{name}", table.drop("nearkin, settings given"), 4)
        publish("recommendation-times", pd.DataFrame(seconds).rename_axis("seconds"), 1)
    if "protocol" in args.parts:
        scores = pd.DataFrame({name: authors_protocol(frame) for name, frame in frames.items()})
        publish("recommendation-protocol", scores)
    if "time" in args.parts:
        paths = _present(args.data, "online_retail", "complete_journey").items()
        tables = {name: in_time(pd.read_csv(path, parse_dates=["time"])) for name, path in paths}
        table = pd.concat(tables)
        publish("recommendation-in-time", table.set_axis(table.index.map(", ".join)), 3)
    if "updates" in args.parts:
        publish("recommendation-updates", updates(frames["gowalla"]), 4)
    if "dislikes" in args.parts:
        paths = _present(args.data, "filmtrust", "movielens").items()
        table = pd.DataFrame({name: dislikes(pd.read_csv(path)) for name, path in paths})
        publish("recommendation-dislikes", table.T, 3)


if __name__ == "__main__":
    main()
