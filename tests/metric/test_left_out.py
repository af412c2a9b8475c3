"""Probabilities and kin from what a fit says of each row without it; weights; and the blend."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, leave_one_out
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.preprocessing import StandardScaler

from nearkin import GMML, KGMML, MetricClassifier, MetricRegressor
from nearkin.numerics.kernels.blend import BlendedKernel, Member
from nearkin.numerics.scaling import fit_scaler

RNG = np.random.default_rng(1)


def uncertain(n, offset=0.0):
    X = RNG.normal(size=(n, 6))
    return X, RNG.random(n) < 1 / (1 + np.exp(-(X[:, 0] + X[:, 1] + offset)))


(X, y), (NEW, TRUTH) = uncertain(600), uncertain(3000)
(RARE_X, RARE_Y), (RARE_NEW, RARE_TRUTH) = uncertain(1500, -4.7), uncertain(5000, -4.7)


@pytest.mark.parametrize("groups", [None, np.arange(60) % 25])
@pytest.mark.parametrize("n_landmarks", [60, 20])
def test_left_out_scores_equal_those_of_fits_without_the_rows(n_landmarks, groups):
    rows, w, Y = X[:60], 1.0 + np.arange(60) % 3, np.eye(2)[1 * y[:60]]
    metric = KGMML("linear", ridge=0.1, scaling=None, n_landmarks=n_landmarks)
    found = leave_one_out(metric, rows, y[:60], w, groups)
    penalty = 0.1 * (np.cov(rows.T, fweights=w.astype(int))).trace() * (w.sum() - 2)
    names = np.arange(60) if groups is None else groups
    for held in (names == name for name in set(names)):
        oracle = Ridge(penalty).fit(rows[~held], Y[~held], w[~held])
        np.testing.assert_allclose(found[held], oracle.predict(rows[held]), atol=1e-6)


@pytest.mark.parametrize("n_landmarks", ["auto", 300])
def test_kin_agree_no_more_than_outcomes_do(n_landmarks):
    model = MetricClassifier(KGMML(n_landmarks=n_landmarks)).fit(X, y)
    best, kin = model.predict(NEW), y[model.kneighbors(NEW, 5)[1]]
    assert np.mean(kin == best[:, None]) < np.mean(best == TRUTH) + 0.025
    model.set_params(metric__kernel="laplacian", metric__ridge=1e-7).fit(X, y)  # which memorises
    assert np.mean(np.ptp(1 * y[model.kneighbors(NEW, 5)[1]], axis=1) == 0) < 0.4
    distances, found = model.kneighbors(X[::-1], 1)
    assert found.ravel().tolist() == list(range(600))[::-1]
    assert distances.max() < 1e-6


def test_a_stored_rows_label_does_not_place_it():
    metric = KGMML("rbf", 1.0, ridge=1e-6, scaling=None, balance=1)
    models = [MetricClassifier(metric).fit(X, np.r_[label, y[1:]]) for label in (False, True)]
    places = [abs(model.places_.rows[0] - model.places_.rows.mean(axis=0)) for model in models]
    np.testing.assert_allclose(*places, atol=0.05)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_rows_of_a_few_codes_give_true_probabilities(n_classes, rng):
    codes = rng.integers(3, size=900)
    labels = rng.binomial(n_classes - 1, np.array([0.2, 0.5, 0.7])[codes])
    shares = pd.crosstab(codes, labels, normalize="index")
    chances = MetricClassifier().fit(codes[:, None], labels).predict_proba([[0], [1], [2]])
    np.testing.assert_allclose(chances, shares, atol=0.05)


@pytest.mark.parametrize("gamma", ["auto", 1e3])
def test_noise_gives_the_classes_shares(gamma, rng):
    model = MetricClassifier(KGMML(gamma=gamma)).fit(X, rng.random(600) < 0.3)
    assert np.quantile(abs(model.predict_proba(NEW)[:, 1] - 0.3), 0.9) < 0.12


@pytest.mark.parametrize("metric", [None, StandardScaler()], ids=repr)
def test_a_rare_class_beats_a_constant(metric):
    model = MetricClassifier(metric).fit(RARE_X, RARE_Y)
    chances = model.predict_proba(RARE_NEW)
    assert log_loss(RARE_TRUTH, chances) < log_loss(RARE_TRUTH, np.full(5000, RARE_Y.mean()))
    np.testing.assert_array_equal(model.predict(RARE_NEW), chances.argmax(axis=1))


def test_a_rare_class_is_found_by_its_weight_or_by_a_threshold():
    tuned = TunedThresholdClassifierCV(MetricClassifier(), cv=2)
    for model in (MetricClassifier(class_weight="balanced"), tuned):
        assert (
            balanced_accuracy_score(RARE_TRUTH, model.fit(RARE_X, RARE_Y).predict(RARE_NEW)) > 0.7
        )


@pytest.mark.parametrize(
    "model",
    [KGMML(), KGMML("rbf", 0.1, ridge=0.01, scaling="quantile", n_landmarks=30), GMML(),
     MetricClassifier(), MetricClassifier(GMML(), 5), MetricRegressor(), MetricRegressor(GMML())],
    ids=repr,
)  # fmt: skip
def test_a_weight_equals_repeating_the_row(model, rng):
    rows, target = X[:300], X[:300, 0] + y[:300] if "Regr" in repr(model) else y[:300]
    weights = rng.integers(4, size=300)
    repeated = rng.permutation(np.arange(300).repeat(weights))
    fits = (
        clone(model).fit(rows, target, weights),
        clone(model).fit(rows[repeated], target[repeated]),
    )
    method = next(
        m for m in ("predict_proba", "predict_interval", "transform") if hasattr(model, m)
    )
    np.testing.assert_allclose(*(getattr(fit, method)(NEW[:20]) for fit in fits), atol=1e-9)


def test_weighted_rows_keep_their_numbers_as_kin():
    model = MetricClassifier().fit(X, y, np.arange(600) % 3)
    assert model.kneighbors(X, 1)[1].ravel().tolist() == list(range(600))


@pytest.mark.parametrize(
    ("weights", "message"), [([1, 2], "shape"), (np.r_[-1, y[1:]], "row 0"), (0, "zero for all")]
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        MetricClassifier().fit(X, y, weights)


def test_a_blend_of_named_kernels_is_the_average_of_its_kernels():
    rows, labels = blobs([650, 650], gap=1)
    blend = Member("rbf", 0.2, "soft", 0.6), Member("laplacian", 1.0, "range", 0.4)
    metric = KGMML(balance=1, blend=blend, ridge=1e-3).fit(rows, labels)

    def kernel(A, B):
        scalers = BlendedKernel.fitted(metric.blend_, rows).scalers
        return sum(
            m.share * pairwise_kernels(scaler(A), scaler(B), m.kernel, gamma=m.gamma)
            for m, scaler in zip(metric.blend_, scalers, strict=True)
        )

    oracle = KGMML(kernel, ridge=metric.ridge_).fit(rows, labels)
    np.testing.assert_allclose(
        *(pdist(m.transform(NEW[:20, :4])) for m in (metric, oracle)), rtol=1e-5
    )
    assert KGMML(blend=None).fit(rows[::9], labels[::9]).blend_ is None


def test_soft_scaling_follows_its_formula():
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    np.testing.assert_allclose(fit_scaler(X, "soft")(X), z / np.sqrt(1 + z**2 / 9), atol=0.02)


@pytest.mark.parametrize("n_classes", [2, 4, 5, 20])
@pytest.mark.parametrize("is_flags", [False, True])
def test_classes_that_are_one_row_each_many_times(is_flags, n_classes, rng):
    rows = np.eye(n_classes) if is_flags else rng.normal(size=(n_classes, 5))
    codes = np.arange(150) % n_classes
    assert MetricClassifier().fit(rows[codes], codes).predict(rows).tolist() == list(
        range(n_classes)
    )


def test_one_heavy_row_does_not_make_it_confident():
    model = MetricClassifier().fit(X, y, np.r_[200, np.ones(599)])
    assert log_loss(TRUTH, model.predict_proba(NEW)) < np.log(2) - 0.05
