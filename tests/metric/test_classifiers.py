import numpy as np
import pandas as pd
import pytest
from helpers import all_pairs, blobs
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import GMML, KGMML, MetricClassifier, PairClassifier
from nearkin.metric.predictors.calibration import best_threshold
from nearkin.metric.predictors.votes import nearness


def test_votes_and_neighbours_equal_scikit_learns(rng):
    X, y = blobs([60, 90], gap=0.5)
    new = rng.normal(size=(200, 4))
    model = MetricClassifier(GMML(), 5).fit(X, y)
    oracle = KNeighborsClassifier(5).fit(model.metric_.transform(X), y)
    Z = model.metric_.transform(new)
    np.testing.assert_array_equal(model.predict(new), oracle.predict(Z))
    np.testing.assert_array_equal(model.predict_proba(new).argmax(1), oracle.predict(Z))
    np.testing.assert_allclose(model.kneighbors(new), oracle.kneighbors(Z))
    np.testing.assert_allclose(model.kneighbors(n_neighbors=2), oracle.kneighbors(n_neighbors=2))


def test_a_metric_that_memorises_noise_does_not_make_it_confident(rng):
    X, y = rng.normal(size=(700, 10)), rng.integers(2, size=700)
    model = MetricClassifier(KGMML("laplacian", ridge=1e-8)).fit(X[:400], y[:400])
    assert model.score(X[:400], y[:400]) > 0.95
    assert log_loss(y[400:], model.predict_proba(X[400:])) < np.log(2) + 0.03


def test_confidence_matches_accuracy():
    X, y = blobs([500, 500, 500], gap=0.8)
    model = MetricClassifier().fit(X[::3], y[::3])
    new, truth = np.delete(X, slice(None, None, 3), 0), np.delete(y, slice(None, None, 3))
    confidence = model.predict_proba(new).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(new, truth), abs=0.04)


def test_noisy_classes_get_more_neighbours_than_fine_ones(rng):
    line = np.arange(600.0)[:, None]
    stripes = MetricClassifier(StandardScaler()).fit(line, line[:, 0] // 5 % 2)
    noisy = MetricClassifier(StandardScaler()).fit(line, rng.random(600) < line[:, 0] / 600)
    assert stripes.n_neighbors_ <= 3
    assert noisy.n_neighbors_ >= 15


def test_nearness_is_the_least_distance_over_that_to_the_class():
    distances, codes = np.array([[1.0, 2, 3, 5], [0, 0, 0, 0]]), np.array([[1, 0, 1, 0], [2] * 4])
    np.testing.assert_allclose(
        nearness(distances, codes, 3), [[0.5, 1, 0.2], [1, 1, 1]], atol=0.002
    )


def test_a_precomputed_kernel_is_split_both_ways():
    X, y = blobs()
    assert cross_val_score(MetricClassifier(KGMML("precomputed")), rbf_kernel(X), y).mean() > 0.85


def test_a_class_of_one_row_can_be_predicted():
    X, y = blobs([1, 20, 20], gap=9)
    assert MetricClassifier(n_neighbors=1).fit(X, y).predict(X[:1]) == [0]


def test_more_neighbours_than_rows_is_refused():
    with pytest.raises(ValueError, match="is 61, and there are only 60"):
        MetricClassifier(n_neighbors=61).fit(*blobs())


@pytest.mark.parametrize("marks", [(-1, 1), (False, True)])
def test_the_threshold_suits_unseen_rows(marks, wine, rng):
    X, y = wine
    pairs = rng.integers(89, size=(400, 2))
    similar = np.equal(*y[::2][pairs.T])
    model = PairClassifier().fit(X[::2][pairs], np.where(similar, marks[1], marks[0]))
    unseen, truth = all_pairs(y[1::2])
    predicted, distances = (
        model.predict(X[1::2][unseen]),
        model.metric_.pair_distance(X[1::2][unseen]),
    )
    best = max(np.mean((distances <= cut) == truth) for cut in distances)
    assert set(predicted) == set(marks)
    assert np.mean((predicted == marks[1]) == truth) > max(best - 0.02, 0.9)


def test_the_probability_of_a_pair_is_true_and_agrees_with_its_mark(rng):
    X, y = blobs([200, 200], gap=1)
    known, new = (
        rng.integers(200, size=(count, 2)) * 2 + odd for odd, count in enumerate((600, 4000))
    )
    model = PairClassifier().fit(X[known], np.equal(*y[known.T]))
    chances, truth = model.predict_proba(X[new]), np.equal(*y[new.T])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(chances.argmax(axis=1), model.predict(X[new]))
    assert chances.max(axis=1).mean() == pytest.approx(model.score(X[new], truth), abs=0.05)


def test_a_few_pairs_find_the_duplicates_among_new_people(rng):
    X = rng.normal(size=(300, 60)).repeat(2, axis=0) + 0.3 * rng.normal(size=(600, 60))
    pairs = np.vstack([np.arange(200).reshape(-1, 2), np.c_[np.arange(100), np.arange(100, 200)]])
    model = PairClassifier().fit(X[pairs], np.arange(200) < 100)
    new, truth = all_pairs(np.arange(200) // 2)
    np.testing.assert_array_equal(model.predict(X[400:][new]), truth)


def test_two_pairs_are_enough():
    pairs = np.array([[[0.0], [0.1]], [[0], [5]]])
    assert PairClassifier(GMML()).fit(pairs, [1, -1]).predict(pairs).tolist() == [1, -1]


def test_the_threshold_lies_in_the_gap():
    assert best_threshold(np.array([1.0, 2, 2, 6, 7]), np.array([1, 1, 1, 0, 0], bool)) == 4


@pytest.mark.parametrize(
    ("pairs", "message"), [(np.ones((2, 3)), "shape"), ([[[1], [np.nan]]] * 2, r"pairs\[0, 1, 0\]")]
)
def test_bad_pairs_are_named(pairs, message):
    with pytest.raises(ValueError, match=message):
        PairClassifier().fit(pairs, [1, -1])


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_the_inner_transformer_judges_gaps(form):
    X, y = blobs(gap=6)
    X[::7, 1] = np.nan
    model = MetricClassifier(make_pipeline(SimpleImputer(), GMML())).fit(form(X), y)
    assert model.score(form(X), y) > 0.95
    assert model.kneighbors(form(X[:1]), 1)[1].tolist() == [[0]]
    with pytest.raises(ValueError, match="StandardScaler gives NaN or infinity at row 0"):
        MetricClassifier(StandardScaler()).fit(form(X), y)


def test_the_inner_transformer_may_take_text():
    texts, y = ["red apple", "green apple", "fast car", "slow car"] * 5, [0, 0, 1, 1] * 5
    model = MetricClassifier(make_pipeline(TfidfVectorizer(), GMML())).fit(texts, y)
    assert model.predict(["an apple", "a car"]).tolist() == [0, 1]
