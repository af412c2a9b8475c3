"""Numeric targets: the distances, the regressor and its intervals."""

import numpy as np
import pytest
from helpers import assert_proportional, weighted_mean
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import GMML, KGMML, MetricClassifier, MetricRegressor

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(300, 5)), RNG.normal(size=(2000, 5))
GIVEN = {"kernel": "rbf", "gamma": 0.1, "ridge": 1e-3, "scaling": None}


def signal(rows):
    return np.column_stack([np.sin(2 * rows[:, 0]) + rows[:, 1], 1e6 * rows[:, 2] ** 2 + 1e9])


Y = signal(X) + RNG.normal(size=(300, 2)) * [0.2, 1e5]
y = Y[:, 0]


def test_gmml_takes_s_from_what_a_regression_leaves():
    design = np.c_[Y - Y.mean(axis=0), np.ones(300)]
    left = X - design @ np.linalg.lstsq(design, X, None)[0]
    M = weighted_mean(np.linalg.inv(left.T @ left), np.cov(X.T), 0.3)
    metric = GMML(0.3, 0, None).fit(X, Y)
    assert_proportional(
        pdist(metric.transform(NEW[:20])), pdist(NEW[:20], "mahalanobis", VI=M), 1e-6
    )


@pytest.mark.parametrize("landmarks", [None, X])
def test_the_prediction_is_a_kernel_ridge_regression(landmarks):
    K = rbf_kernel(X, gamma=0.1)
    penalty = 1e-3 * (K.trace() - K.sum() / 300) * 297 / 299
    bordered = np.block([[K + penalty * np.eye(300), np.ones((300, 1))], [np.ones(300), 0]])
    solved = np.linalg.solve(bordered, np.vstack([Y, [0, 0]]))
    expected = rbf_kernel(NEW[:50], X, gamma=0.1) @ solved[:-1] + solved[-1]
    found = MetricRegressor(KGMML(**GIVEN, landmarks=landmarks)).fit(X, Y).predict(NEW[:50])
    np.testing.assert_allclose((found - expected) / Y.std(axis=0), 0, atol=1e-5)


@pytest.mark.parametrize(
    "metric", [GMML(0.3, 1e-3, None), KGMML(**GIVEN, landmarks=X[:40])], ids=repr
)
def test_parts_give_the_whole_fit(metric):
    weights, parts = 1 + np.arange(300) % 3, clone(metric)
    whole = clone(metric).fit(X, Y, weights)
    for rows in np.array_split(np.argsort(y), 4):
        parts.partial_fit(X[rows], Y[rows], sample_weight=weights[rows])
    assert_proportional(*(pdist(m.transform(NEW[:20])) for m in (parts, whole)), 1e-5)
    with pytest.raises(ValueError, match="1 columns, and the first part had 2"):
        parts.partial_fit(X, y)


def test_what_y_is_taken_for():
    prices = (1000 * y).round()
    assert [KGMML().fit(X, each).target_ for each in (y, y.astype(object), Y, y > 0)] == [
        *["numbers"] * 3,
        "classes",
    ]
    assert not hasattr(GMML(target="numbers").fit(X, prices), "classes_")
    for model in (GMML(), MetricClassifier(GMML())):
        with pytest.warns(UserWarning, match=r'taken for \d+ classes.*target="numbers"'):
            model.fit(X, prices)
    assert (
        MetricRegressor(make_pipeline(StandardScaler(), GMML())).fit(X, prices).metric_[-1].target_
        == "numbers"
    )


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (np.ones(300), "one value"),
        (np.r_[y[1:], np.nan], "row 299"),
        (["a"] * 300, "must hold numbers"),
        (y[1:], "shape"),
    ],
)
def test_bad_targets_are_named(target, message):
    with pytest.raises(ValueError, match=message):
        MetricRegressor().fit(X, target)


def test_it_beats_plain_neighbours_and_finds_the_columns_that_matter():
    model, plain = MetricRegressor().fit(X, Y), MetricRegressor(StandardScaler()).fit(X, Y)
    assert model.score(NEW, signal(NEW)) > 0.9 > plain.score(NEW, signal(NEW))
    weights = np.array(model.metric_.scaling_.weights)
    assert weights[:3].min() > 2 * weights[3:].max()


def test_a_given_count_takes_the_mean_of_the_nearest():
    model = MetricRegressor(GMML(), 4).fit(X, y)
    oracle = KNeighborsRegressor(4).fit(model.metric_.transform(X), y)
    np.testing.assert_allclose(model.predict(NEW), oracle.predict(model.metric_.transform(NEW)))


@pytest.mark.parametrize("metric", [None, KGMML(n_landmarks=60), StandardScaler()], ids=repr)
def test_intervals_hold_their_share_and_widen_with_the_noise(metric, rng):
    def outcome(rows):
        return np.exp(rows[:, 0] / 2) * (1 + 0.2 * rng.normal(size=len(rows)))

    model, truth = MetricRegressor(metric).fit(NEW[:900], outcome(NEW[:900])), outcome(NEW[900:])
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(NEW[900:], coverage).T
        assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(coverage, abs=0.05)
    widths = (high - low)[np.argsort(NEW[900:, 0])]
    assert widths[-200:].mean() > 1.5 * widths[:200].mean()


def test_intervals_are_for_new_subjects(rng):
    who = np.arange(300) // 3
    visits = X[who] + 0.01 * rng.normal(size=X.shape)
    low, high = (
        MetricRegressor().fit(visits, rng.normal(size=100)[who], groups=who).predict_interval(NEW).T
    )
    assert np.mean(high - low) > 2.5


def test_shapes_follow_y():
    for target in (y, Y[:, :1], Y):
        model = MetricRegressor().fit(X[:60], target[:60])
        assert model.predict(X).shape == target.shape
        assert model.predict_interval(X).shape == (*target.shape, 2)
    with pytest.raises(ValueError, match="coverage must"):
        model.predict_interval(X, 90)


@pytest.mark.parametrize(("model", "target"), [(MetricRegressor(), y), (MetricClassifier(), y > 0)])
def test_the_default_metric_can_be_searched(model, target):
    search = GridSearchCV(model, {"metric__gamma": [1e3, 0.1]}, cv=2).fit(X[:100], target[:100])
    assert search.best_estimator_.metric_.gamma_ == 0.1


def test_one_heavy_row_does_not_set_the_intervals(rng):
    truth = signal(NEW)[:, 0] + 0.2 * rng.normal(size=2000)
    low, high = MetricRegressor().fit(X, y, np.r_[1e6, np.ones(299)]).predict_interval(NEW).T
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.9, abs=0.04)


def test_intervals_hold_their_share_of_the_busy_rows_where_most_are_idle(rng):
    def with_idle(values):
        return np.concatenate([values, *[np.zeros_like(values)] * 3])

    truth = with_idle(signal(NEW)[:, 0] + 0.2 * rng.normal(size=2000))
    low, high = MetricRegressor().fit(with_idle(X), with_idle(y)).predict_interval(with_idle(NEW)).T
    is_held = (low <= truth) & (truth <= high)
    assert is_held[:2000].mean() == pytest.approx(0.9, abs=0.04)
    assert is_held.mean() > 0.86


def test_amounts_are_not_predicted_below_zero():
    model = MetricRegressor().fit(X, np.c_[np.maximum(y, 0), y])
    for found in (model.predict(NEW), model.predict_interval(NEW)[..., 0]):
        assert found[:, 0].min() == 0 > found[:, 1].min()


def test_a_rare_large_target_that_a_column_explains_is_predicted(rng):
    X = np.column_stack([rng.normal(size=400), np.arange(400) % 20 == 0])
    y = np.where(X[:, 1], 499, 8 + X[:, 0])
    np.testing.assert_allclose(MetricRegressor().fit(X, y).predict([[0, 1], [0, 0]]), [499, 8], 0.1)
