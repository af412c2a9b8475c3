"""Fits with more rows than landmarks."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import leave_one_out
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.neighbors import KNeighborsRegressor

import nearkin
from nearkin import KGMML, MetricClassifier, MetricRegressor
from nearkin.metric.core import nystroem
from nearkin.metric.doubt.ceiling import within_ceiling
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
    metric = KGMML("laplacian", 10.0, ridge=1e-6, scaling="range", n_landmarks=100, robust=False)
    return MetricClassifier(metric).fit(X, y, weights), X, y


def test_kin_know_what_the_landmarks_blur(on_few_landmarks):
    model, (X, y) = on_few_landmarks[0], patches(2000, 1)
    by_scores = np.mean(model.scores_.map(X).argmax(axis=1) == y)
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


def test_neighbours_know_numbers_that_the_landmarks_blur():
    (X, y), (new, truth) = patches(5000, 0), patches(2000, 1)
    X[:1000], y[:1000] = 0.5, np.arange(1000) // 250
    model = MetricRegressor(KGMML(n_landmarks=100)).fit(X, y + 0.5)
    by_kin = KNeighborsRegressor().fit(model.metric_.transform(X), y + 0.5)
    assert model.score(new, truth + 0.5) > by_kin.score(model.metric_.transform(new), truth + 0.5)
    assert model.predict(X[:1]) == pytest.approx(2, abs=0.02)
    low, high = model.predict_interval(new).T
    assert 0.86 < np.mean((low <= truth + 0.5) & (truth + 0.5 <= high)) < 0.96


def test_smooth_numbers_take_nothing_from_their_neighbours(rng):
    X = rng.random((5000, 2))
    metric = KGMML("rbf", 10.0, ridge=1e-6, scaling="range", n_landmarks=100)
    model = MetricRegressor(metric).fit(X, X[:, 0] + rng.normal(size=5000) / 10)
    new = rng.random((500, 2))
    assert abs(model.scores_(new) - model.scores_.map(new)).mean() < 0.002


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_correction_recovers_most_of_what_the_landmarks_lose(form):
    (X, y), (new, truth) = patches(3000, 0), patches(2000, 1)
    X, new, y, truth = form(X), form(new), np.sin(y + 9 * X[:, 0]), np.sin(truth + 9 * new[:, 0])
    exact, few = (MetricRegressor(KGMML(n_landmarks=m)).fit(X, y) for m in (3000, 100))
    best, corrected, plain = (
        np.mean((found.ravel() - truth) ** 2)
        for found in (exact.predict(new), few.predict(new), few.scores_.map(new))
    )
    assert corrected - best < 0.2 * (plain - best)


def test_the_correction_is_a_gaussian_process_on_the_nearest_residuals(on_few_landmarks):
    model, new = on_few_landmarks[0], patches(5, 1)[0]
    correction, scaled = model.scores_.correction, model.scores_.map.scaler(new)
    for row, found in zip(scaled, correction(scaled), strict=True):
        near, anchors = (
            np.linalg.norm(rows - row, axis=1).argsort()[:k]
            for rows, k in ((correction.rows, 32), (correction.landmarks, 16))
        )
        points, L = np.vstack([row, correction.rows[near]]), correction.landmarks[anchors]
        cross, among = (
            laplacian_kernel(L, points, gamma=10),
            laplacian_kernel(L, gamma=10) + 1e-8 * np.eye(16),
        )
        C = laplacian_kernel(points, gamma=10) - cross.T @ np.linalg.solve(among, cross)  # K - Q
        solved = np.linalg.solve(C[1:, 1:] + np.diag(correction.noises[near]), C[0, 1:])
        expected = correction.scale * solved @ correction.residuals[near]
        np.testing.assert_allclose(found, expected, atol=1e-5)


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


def test_probed_leverages_give_nearly_the_left_out_scores(monkeypatch):
    X, y = patches(4000, 0)
    metric = KGMML("laplacian", 8.0, ridge=1e-6, scaling=None, n_landmarks=900, balance=1)
    probed = leave_one_out(metric, X, y)
    monkeypatch.setattr(nystroem, "_MANY_PROBES", 900)
    exact, Y = leave_one_out(metric, X, y), np.eye(4)[y]
    off = np.linalg.norm(probed - exact, axis=1) / np.linalg.norm(Y - exact, axis=1)
    assert 0 < off.mean() < 0.02
    assert off.max() < 0.2
