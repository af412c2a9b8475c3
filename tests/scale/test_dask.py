import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from helpers import blobs, interactions
from scipy.spatial.distance import pdist
from sklearn.base import clone

from nearkin import (
    GMML,
    KGMML,
    SKLM,
    KinIndex,
    MetricClassifier,
    SimilarityClustering,
    SimilarityPropagation,
    SimilarityRecommender,
)

X, y = blobs([300, 500, 200])
LAZY = da.from_array(X, chunks=(130, 2))


@pytest.fixture(scope="module", autouse=True)
def client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(processes=True, **settings) as cluster, Client(cluster) as client:
        yield client


def assert_same_distances(metric, other):
    np.testing.assert_allclose(
        pdist(metric.transform(X[::40])), pdist(other.transform(X[::40])), rtol=1e-6
    )


@pytest.mark.parametrize(
    "make", [GMML, lambda: KGMML(n_landmarks=100), lambda: KGMML(pairs=900, n_landmarks=100)]
)
def test_a_dask_array_gives_the_in_memory_fit(make):
    metric = make().fit(LAZY, da.from_array(y, chunks=400))
    assert_same_distances(metric, make().fit(X, y))
    mapped = metric.transform(LAZY)
    assert isinstance(mapped, da.Array)
    np.testing.assert_allclose(mapped.compute(), metric.transform(X), atol=1e-9)


@pytest.mark.parametrize(
    ("method", "given"),
    [
        ("fit", np.arange(1000) // 125),
        ("fit_pairs", np.arange(1000).reshape(-1, 2)),
        ("fit_triplets", (np.arange(0, 1000, 2)[:, None] + [0, 1, 500]) % 1000),
    ],
)
def test_the_open_part_is_summed_on_dask_and_keeps_float32(method, given):
    lazy, rows = LAZY.astype(np.float32), X.astype(np.float32)
    metric, other = (
        getattr(KGMML(n_landmarks=60, open_ridge=1), method)(each, given) for each in (lazy, rows)
    )
    mapped = metric.transform(lazy)
    assert mapped.dtype == mapped.compute().dtype == np.float32
    np.testing.assert_allclose(mapped.compute(), other.transform(rows), atol=1e-5)


def test_a_dask_frame_keeps_its_names_and_its_missing_values_are_located():
    frame = pd.DataFrame(X.copy(), columns=list("abcd"))
    lazy = dd.from_pandas(frame.assign(label=y.astype(str)), npartitions=5)
    metric = GMML().fit(lazy.drop(columns="label"), lazy["label"])
    np.testing.assert_allclose(
        metric.transform(lazy[list("abcd")]).compute(), GMML().fit_transform(frame, y)
    )
    with pytest.raises(ValueError, match="same order"):
        metric.transform(lazy[list("bacd")])
    frame.loc[700, "c"] = np.nan
    with pytest.raises(ValueError, match="NaN at row 700, column 'c'"):
        metric.fit(dd.from_pandas(frame, npartitions=5), y)


def test_the_rows_are_not_collected(monkeypatch):
    compute, heights = da.Array.compute, []
    monkeypatch.setattr(
        da.Array, "compute", lambda self: heights.append(len(self)) or compute(self)
    )
    rows = da.random.default_rng(0).random((60_000, 3), chunks=(10_000, 3))
    GMML().fit(rows, np.arange(60_000) % 2)
    assert heights == [10_000]


@pytest.mark.parametrize("count", ["auto", 20])
def test_the_solver_runs_on_the_workers(count):
    with get_task_stream() as stream:
        graph = SKLM("rbf", n_candidates=count).fit(LAZY)
    assert any("apply" in str(task["key"]) for task in stream.data)
    assert abs(graph.similarity_ - clone(graph).fit(X).similarity_).max() < 1e-9


def test_clusters_and_lists_equal_those_from_memory():
    clustering = SimilarityClustering(3, SKLM(n_candidates=20))
    np.testing.assert_array_equal(clustering.fit_predict(LAZY), clustering.fit_predict(X))
    frame = interactions()
    lists = SimilarityRecommender().fit(dd.from_pandas(frame, npartitions=3)).recommend()
    pd.testing.assert_frame_equal(lists, SimilarityRecommender().fit(frame).recommend())


def test_estimators_that_gather_take_a_dask_frame():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=np.where(np.arange(1000) % 9, -1, y))
    lazy = dd.from_pandas(frame, npartitions=3)
    for model in (SimilarityPropagation(), MetricClassifier(GMML())):
        expected = clone(model).fit(frame[list("abcd")], frame["y"]).predict(frame[list("abcd")])
        model.fit(lazy[list("abcd")], lazy["y"])
        np.testing.assert_array_equal(model.predict(lazy[list("abcd")]), expected)
        with pytest.raises(ValueError, match="same order"):
            model.predict(lazy[list("bacd")])


def test_a_dask_frame_can_be_added_to_an_index():
    table = pd.DataFrame(X).add_prefix("x")
    index = KinIndex().fit(table[:500]).add(dd.from_pandas(table[500:], npartitions=3))
    assert index.query(table[700:703], k=1)["id"].tolist() == [700, 701, 702]


def test_a_fit_survives_the_loss_of_a_worker(tmp_path):
    home, lost = os.getpid(), tmp_path / "lost"

    def kernel(A, B):
        """Ends the first worker that sums the last, short block."""
        if os.getpid() != home and len(A) == 90 and not lost.exists():
            lost.touch()
            os._exit(1)
        return (A @ B.T / 20 + 1) ** 2

    metric = KGMML(kernel, ridge=1e-3, landmarks=X[::20])
    in_memory = clone(metric).fit(X, y)
    assert_same_distances(metric.fit(LAZY, y), in_memory)
    assert lost.exists()


@pytest.mark.parametrize("make", [GMML, lambda: KGMML(n_landmarks=100)])
def test_numbers_and_weights_on_dask_give_the_fit_in_parts(make):
    Y, weights = np.c_[X[:, 0] ** 2, np.sin(X[:, 1])], 1.0 + np.arange(1000) % 2
    metric = make().fit(LAZY, da.from_array(Y, chunks=400), weights)
    assert_same_distances(metric, make().partial_fit(X, Y, sample_weight=weights))


@pytest.mark.parametrize("target", [y, np.sin(X[:, 1])], ids=["classes", "numbers"])
def test_the_iterative_solve_runs_on_the_workers(target):
    metric = KGMML("rbf", 0.1, ridge=1e-3, n_landmarks=20, solver="iterative")
    ours, in_memory = metric.fit(LAZY, target), clone(metric).fit(X, target)
    assert ours.solver_ == in_memory.solver_ == "iterative"
    np.testing.assert_allclose(ours.transform(X), in_memory.transform(X), atol=1e-3)


@pytest.mark.parametrize("solver", ["direct", "iterative"])
def test_empty_blocks_change_nothing(solver):
    metric = KGMML("rbf", 0.1, ridge=1e-3, n_landmarks=20, solver=solver)
    gappy = da.from_array(X, chunks=((0, 400, 0, 600, 0), X.shape[1]))
    ours, plain = metric.fit(gappy, y), clone(metric).fit(gappy.rechunk({0: (400, 600)}), y)
    assert ours.solver_ == solver
    np.testing.assert_allclose(ours.transform(gappy).compute(), plain.transform(X), atol=1e-9)
