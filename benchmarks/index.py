"""`KinIndex` beside scikit-learn's `NearestNeighbors`, and the shares of useless columns."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, load_wine, make_blobs
from sklearn.neighbors import NearestNeighbors

import nearkin
from benchmarks import common
from benchmarks.tables import Publisher, significant
from nearkin import KGMML, KinIndex

K, QUERIES = 10, 1000


def one_at_a_time(ask: Callable[[np.ndarray], Any], queries: np.ndarray) -> float:
    """The median milliseconds."""
    return 1000 * float(np.median([common.timed(partial(ask, q[None]))[0] for q in queries[:50]]))


def speed(n: int, centres: int, learned: bool = False) -> dict[str, float]:
    X, y = make_blobs(n + QUERIES, 32, centers=centres, cluster_std=3, random_state=0)
    X, queries = X[:n], X[n:]
    model = KGMML().fit(X[:2000], y[:2000]) if learned else None
    build, index = common.timed(lambda: KinIndex(model).fit(X))
    stored, asked = (model.transform(X), model.transform(queries)) if model else (X, queries)
    peer = NearestNeighbors(n_neighbors=K).fit(stored)
    batch, found = common.timed(lambda: index.query(queries, K)["id"].to_numpy().reshape(-1, K), 3)
    peers_batch, (_, true) = common.timed(lambda: peer.kneighbors(asked))
    with tempfile.TemporaryDirectory() as folder:
        nearkin.save(index, path := Path(folder, "index"))
        load = common.timed(lambda: nearkin.load(path).query(queries[:1]))[0]
    return {
        "one, ms": one_at_a_time(partial(index.query, k=K), queries),
        "peer's": one_at_a_time(peer.kneighbors, asked),
        "1,000, ms": 1000 * batch,
        "peer's ": 1000 * peers_batch,
        "recall": (found[:, :, None] == true[:, None, :]).any(axis=2).mean(),
        "build, s": build,
        "load, s": load,
    }


def noise_shares() -> pd.DataFrame:
    """The mean share of one added column of noise, in new rows' distances to their five kin."""
    rng, rows = np.random.default_rng(0), {}
    U = rng.normal(size=(1000, 3))
    sets = {
        "a plane": (U, U.sum(axis=1) > 0),
        "a curve": (U, np.sin(U[:, 0]) + U[:, 1] * U[:, 2]),
        "wine": load_wine(return_X_y=True),
        "diabetes": (lambda X, y: (X, y + 0.5))(*load_diabetes(return_X_y=True)),
    }
    for name, (X, y) in sets.items():
        table = pd.DataFrame(X).assign(noise=rng.normal(size=len(X)))
        is_new = np.arange(len(X)) % 5 == 0
        known, new, rows[name] = table[~is_new], table[is_new], {}
        ways = {
            "plain": (None, None),
            "`KGMML()`": (KGMML(), y[~is_new]),
            "default": (None, y[~is_new]),
        }
        for way, (model, target) in ways.items():
            index = KinIndex(model).fit(known, target)
            rows[name][way] = index.explain(new, index.query(new)["id"])["noise"].mean()
    return pd.DataFrame(rows).T


def main() -> None:
    publish = Publisher(common.arguments(__doc__, data=False).parse_args().write)
    rows = {
        "200,000 in one blob": speed(200_000, 1),
        "200,000 in 10, under `KGMML`": speed(200_000, 10, learned=True),
        "1,000,000 in 100": speed(1_000_000, 100),
    }
    publish("index-speed", pd.DataFrame(rows).T.map(significant))
    publish("index-noise", noise_shares(), 3)


if __name__ == "__main__":
    main()
