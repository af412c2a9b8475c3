import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest
from helpers import blobs, interactions
from sklearn.model_selection import GridSearchCV
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from benchmarks.people import people, true_pairs
from nearkin import (
    KGMML,
    KinIndex,
    MetricClassifier,
    RecordMatcher,
    SimilarityClustering,
    SimilarityRecommender,
)
from nearkin.runtime.threads import thread_budget, thread_count, thread_map

X, y = blobs([200, 200, 200], gap=1)


def blas_threads():
    """Of NumPy and SciPy. Faiss brings its own, which is limited around each call to it."""
    pools = [pool for pool in threadpool_info() if "faiss" not in pool["filepath"]]
    return [pool["num_threads"] for pool in pools if pool["user_api"] == "blas"]


def fit_one_of_each():
    pairs = np.random.default_rng(0).integers(600, size=(900, 2))
    KGMML(n_landmarks=50).fit_pairs(X, pairs, np.equal(*y[pairs.T]))
    MetricClassifier().fit(X, y)
    SimilarityClustering(3).fit(X)
    SimilarityRecommender().fit(interactions())
    KinIndex(exact=False).fit(np.random.default_rng(0).normal(size=(6000, 8))).query()
    table, person = people(200)
    RecordMatcher().fit(table, true_pairs(person)).duplicates(table)


@pytest.mark.skipif(not psutil.LINUX, reason="reads the list of loaded libraries")
def test_every_loaded_openblas_can_be_limited():
    """One that is missed starts its threads inside ours. On busy cores, a fit then crawls."""
    loaded = {Path(each.path).name for each in psutil.Process().memory_maps()}
    seen = {Path(pool["filepath"]).name for pool in threadpool_info()}
    assert {name for name in loaded if "openblas" in name} <= seen


def test_our_threads_and_blas_never_multiply():
    with thread_budget(2):
        inside = thread_map(lambda _: (thread_count(), max(blas_threads())), range(4))
    assert set(inside) == {(1, 1)}
    with threadpool_limits(1), thread_budget(None):
        assert set(thread_map(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}


def test_overlapping_fits_restore_the_users_blas_threads():
    before = blas_threads()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: KGMML(n_jobs=n).fit(X[::4], y[::4]), [1, 2, 1, None] * 2))
    assert blas_threads() == before


def test_a_budget_may_end_in_another_thread_than_it_began():
    before, first, second = blas_threads(), thread_budget(1), thread_budget(1)
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert max(blas_threads()) == 1
        other.submit(second.__exit__, None, None, None).result()
    assert blas_threads() == before


def test_the_number_of_threads_does_not_change_the_result():
    one, two = (KGMML(n_jobs=n).fit_transform(X, y) for n in (1, 2))
    np.testing.assert_allclose(one, two, atol=1e-8)


def test_a_parallel_search_shares_the_cores(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)  # which joblib would pass on

    def threads(*_):
        return thread_count()

    search = GridSearchCV(
        MetricClassifier(), {"n_neighbors": [1, 3]}, scoring=threads, cv=2, n_jobs=2
    )
    assert search.fit(X[::4], y[::4]).best_score_ <= max(joblib.cpu_count() // 2, 1)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fit_after_a_fork_does_not_hang():
    fit_one_of_each()
    child = multiprocessing.get_context("fork").Process(target=fit_one_of_each, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.parametrize(("value", "threads"), [("1", 1), ("1,4", 1), ("", 8), ("0", 8), ("99", 8)])
def test_the_environment_is_obeyed_where_blas_cannot_be_seen(value, threads, monkeypatch):
    unseen = ThreadpoolController().select(user_api="none")
    monkeypatch.setattr("nearkin.runtime.threads._blas", lambda: unseen)
    monkeypatch.setattr("nearkin.runtime.threads._cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    with thread_budget(None):
        assert thread_count() == threads
