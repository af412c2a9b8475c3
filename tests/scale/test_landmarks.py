"""Fits with more rows than landmarks."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor

import nearkin
from nearkin import KGMML, MetricClassifier, MetricRegressor
from nearkin.metric.doubt.ceiling import within_ceiling
from nearkin.metric.core import nystroem
from nearkin.metric.supervision.classes import Classes


def patches(n, seed):
    """A board of 12 by 12 squares in four colours, which is finer than few landmarks can draw."""
    X = np.random.default_rng(seed).random((n, 2))
    return X, (12 * X).astype(int) @ [1, 2] % 4


@pytest.fixture(scope="module")
def on_few_landmarks():
    X, y = patches(5000, 0)
    weights = 1.0 * (np.arange(5000) >= 400)
    y[:400] = (y[:400] + 1) % 4
    metric = KGMML("rbf", 10.0, ridge=1e-6, scaling="range", n_landmarks=100, robust=False)
    return MetricClassifier(metric).fit(X, y, weights), X, y


def test_kin_know_what_the_landmarks_blur(on_few_landmarks):
    model, (X, y) = on_few_landmarks[0], patches(2000, 1)
    by_scores = np.mean(model.space_(X).argmax(axis=1) == y)
    assert model.score(X, y) > max(by_scores + 0.05, 0.85)


def test_rows_without_weight_are_no_kin(on_few_landmarks):
    model, X, y = on_few_landmarks
    without = clone(model).fit(X[400:], y[400:])
    np.testing.assert_allclose(model.predict_proba(X[:400]), without.predict_proba(X[:400]))


def test_kin_answer_alike_in_blocks_and_after_loading(on_few_landmarks, tmp_path, monkeypatch):
    model, X, _ = on_few_landmarks
    whole = model.predict_proba(X[:300])
    nearkin.save(model, tmp_path / "model")
    monkeypatch.setattr("nearkin.metric.predictors.base.STREAM_BLOCK", 5000)
    np.testing.assert_allclose(nearkin.load(tmp_path / "model").predict_proba(X[:300]), whole)


def test_the_mean_of_the_kin_knows_numbers_that_the_landmarks_blur():
    (X, y), (new, truth) = patches(5000, 0), patches(2000, 1)
    X[:1000], y[:1000] = 0.5, np.arange(1000) // 250
    metric = KGMML("rbf", 10.0, ridge=1e-6, scaling="range", n_landmarks=100)
    model = MetricRegressor(metric).fit(X, y + 0.5)
    by_kin = KNeighborsRegressor().fit(model.metric_.transform(X), y + 0.5)
    assert model.score(new, truth + 0.5) > by_kin.score(model.metric_.transform(new), truth + 0.5)
    assert model.predict(X[:1]) == pytest.approx(2, abs=0.02)
    low, high = model.predict_interval(new).T
    assert 0.86 < np.mean((low <= truth + 0.5) & (truth + 0.5 <= high)) < 0.96


def test_smooth_numbers_take_nothing_from_the_kin(rng):
    X = rng.random((5000, 2))
    metric = KGMML("rbf", 10.0, ridge=1e-6, scaling="range", n_landmarks=100)
    assert MetricRegressor(metric).fit(X, X[:, 0] + rng.normal(size=5000) / 10).kin_ is None


def test_the_nearest_of_many_copies_have_the_shares_of_all(rng):
    codes = rng.choice(3, 5000, p=[0.6, 0.3, 0.1])
    voters = blur(np.zeros(5000, int), codes, 3, rng)
    for query in voters.mean(axis=0) + rng.normal(size=(10, 3)) / 2:
        nearest = np.linalg.norm(voters - query, axis=1).argsort()[:100]
        np.testing.assert_allclose(np.bincount(codes[nearest]), np.bincount(codes) / 50, atol=1.5)


def test_nearness_is_the_least_distance_over_that_to_the_class():
    kin = Kin(np.array([[1.0, 2, 3, 5], [0, 0, 0, 0]]), np.array([[1, 0, 1, 0], [2, 2, 2, 2]]))
    np.testing.assert_allclose(kin.nearness(3), [[0.5, 1, 0.2], [1, 1, 1]], atol=0.002)


def test_few_landmarks_gather_at_a_clear_border(monkeypatch, rng):
    monkeypatch.setattr("nearkin.metric.learners.kgmml.choices._EXACT_ROWS", 100)
    monkeypatch.setattr("nearkin.metric.learners.kgmml.choices._LANDMARKS", 2500)
    X = rng.uniform(-1, 1, (4000, 2))
    metric = KGMML("laplacian", 1.0, scaling=None, balance=1).fit(X, X[:, 0] > 0)
    assert metric.n_landmarks_ == 500
    assert np.mean(abs(metric.map_.landmarks[:, 0]) < 0.05) > 2 * 0.05


def test_many_small_clusters_keep_their_landmarks_and_their_labels(rng):
    centres, cluster = rng.normal(size=(1000, 12)), rng.integers(1000, size=8100)
    X = centres[cluster] + rng.normal(size=(8100, 12)) / 10
    metric = KGMML(balance=1).fit(X, cluster % 4)
    assert not metric.robust_
    assert np.mean(metric.doubt_ > 0.5) < 0.03


@pytest.mark.parametrize("wrong", [0, 0.2])
def test_what_the_landmarks_miss_is_not_taken_for_wrong_labels(wrong, rng):
    X = rng.random((6000, 2))
    is_island = abs(12 * X % 1 - 0.5).max(axis=1) < 0.16
    is_wrong = rng.random(6000) < wrong
    y = (X[:, 0] > 0.5) ^ is_island ^ is_wrong
    metric = KGMML("rbf", 10.0, ridge=1e-4, scaling="range", n_landmarks=30, robust=True).fit(X, y)
    assert metric.robust_ == bool(wrong)
    assert metric.doubt_.mean() == pytest.approx(wrong, abs=0.04)


def test_a_few_copies_among_very_wide_rows_do_not_lift_the_ceiling_on_doubts(rng):
    X = rng.random((4500, 2))
    X[:450] = X[-450:]
    wide = sparse.hstack([X, sparse.csr_array((4500, 20_000))], format="csr")
    classes = Classes((X[:, 0] > 0.5).astype(int))
    assert within_ceiling(np.full(4500, 0.4), wide, classes, None).mean() < 0.02


def test_kin_are_found_for_a_dask_frame_whose_length_is_unknown(on_few_landmarks):
    model, X = on_few_landmarks[0], patches(300, 1)[0]
    lazy = dd.from_pandas(pd.DataFrame(X), npartitions=3)
    np.testing.assert_array_equal(model.predict(lazy), model.predict(X))


def test_probed_pulls_give_nearly_the_left_out_scores(monkeypatch):
    X, y = patches(4000, 0)
    metric = KGMML("laplacian", 8.0, ridge=1e-6, scaling=None, n_landmarks=900, balance=1)
    probed = metric.fit_leaving_out(X, y, None, None)().values
    monkeypatch.setattr(left_out, "_MANY_PROBES", 900)
    exact, Y = metric.fit_leaving_out(X, y, None, None)().values, np.eye(4)[y]
    off = np.linalg.norm(probed - exact, axis=1) / np.linalg.norm(Y - exact, axis=1)
    assert 0 < off.mean() < 0.02
    assert off.max() < 0.2
