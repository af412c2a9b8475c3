import numpy as np
import pytest
from helpers import (
    assert_proportional,
    blobs,
    naive_S_and_D,
    naive_scatter,
    peak_memory,
    weighted_mean,
)
from scipy import linalg, optimize
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from nearkin import DMLMJ, GBLMNN, GMML, LMNN, LowRankGMML
from nearkin.numerics.solvers.grassmann import subspace_cost
from nearkin.numerics.solvers.margin import MarginLoss

X, y = blobs([2, 13, 15], d=3, gap=0.8)


def neighbour_pairs(X, y, k, same):
    order = cdist(X, X).argsort(axis=1)[:, 1:]
    return [(i, j) for i, row in enumerate(order) for j in row[(y[row] == y[i]) == same][:k]]


def naive_lmnn_loss(Z, y, targets, mu=0.5):
    d2 = cdist(Z, Z, "sqeuclidean")
    hinges = sum(np.maximum(1 + d2[i, j] - d2[i, y != y[i]], 0).sum() for i, j in targets)
    return mu * sum(d2[i, j] for i, j in targets) + (1 - mu) * hinges


def finite_differences(function, point, step=1e-6):
    bumps = step * np.eye(point.size).reshape(-1, *point.shape)
    slopes = [(function(point + bump) - function(point - bump)) / (2 * step) for bump in bumps]
    return np.reshape(slopes, point.shape)


@pytest.mark.parametrize("sizes", [(1, 2, 20, 9), (300, 700, 450)])
def test_margin_loss_equals_its_definition(sizes, rng):
    X, y = blobs(sizes, gap=1)
    order = rng.permutation(len(y))
    X, y, Z = X[order], y[order], X[order] @ rng.normal(size=(4, 2))
    expected = naive_lmnn_loss(Z, y, neighbour_pairs(X, y, 3, True), mu=0.3)
    assert MarginLoss.of(X, y, 3, 0.3)(Z)[0] == pytest.approx(expected)


def test_margin_gradient(rng):
    loss, Z = MarginLoss.of(X, rng.permutation(y), 3, 0.3), rng.normal(size=(30, 2))
    np.testing.assert_allclose(loss(Z)[1], finite_differences(lambda Z: loss(Z)[0], Z), atol=1e-5)


def test_lmnn_reaches_the_minimum_that_a_derivative_free_search_finds():
    targets = neighbour_pairs(X[:, :2], y, 3, True)

    def loss(L):
        return naive_lmnn_loss(X[:, :2] @ L.reshape(2, 2), y, targets)

    best = optimize.minimize(loss, np.eye(2).ravel(), method="Nelder-Mead").fun
    metric = LMNN(scaling=None).fit(X[:, :2], y)
    assert metric.loss_ == pytest.approx(loss(metric.components_.T))
    assert metric.loss_ == pytest.approx(best, rel=2e-3)


def test_lmnn_holds_no_square_array():
    X, y = blobs([3000, 3000], d=2, gap=5)
    LMNN(tol=1).fit(X[::100], y[::100])
    assert peak_memory(lambda: LMNN(tol=1).fit(X, y)) < 6000**2


def test_gblmnn_adds_trees_fitted_to_the_negative_gradient():
    targets = neighbour_pairs(X, y, 3, True)
    # A few steps of LMNN only: at its minimum the loss has corners, where slopes are undefined.
    with pytest.warns(ConvergenceWarning):
        Z = LMNN(scaling=None, max_iter=2).fit_transform(X, y)
    for _ in range(2):
        gradient = finite_differences(lambda Z: naive_lmnn_loss(Z, y, targets), Z)
        Z = Z + 0.002 * DecisionTreeRegressor(max_depth=2).fit(X, -gradient).predict(X)
    metric = GBLMNN(scaling=None, max_iter=2, n_estimators=2, max_depth=2, learning_rate=0.002)
    with pytest.warns(ConvergenceWarning):
        metric.fit(X, y)
    np.testing.assert_allclose(pdist(metric.transform(X)), pdist(Z), atol=1e-6)


def test_gblmnn_bends_where_a_linear_map_cannot():
    X, y = make_circles(400, noise=0.1, factor=0.6, random_state=0)
    boosted = GBLMNN().fit(X, y)
    assert 0 < boosted.n_estimators_ <= 200
    assert boosted.loss_ < 0.9 * LMNN().fit(X, y).loss_


def test_dmlmj_equals_its_definition():
    S, D = (naive_scatter(X, neighbour_pairs(X, y, 5, same)) for same in (True, False))
    values, vectors = linalg.eig(D, S)
    vectors = vectors[:, np.argsort(-(values + 1 / values).real)[:2]]
    vectors /= np.sqrt(np.diag(vectors.T @ S @ vectors))
    M = DMLMJ(n_components=2, ridge=0, scaling=None).fit(X, y).get_mahalanobis_matrix()
    np.testing.assert_allclose(M, vectors @ vectors.T, atol=1e-7)


def published_cost(Y, S, D):
    U = linalg.orth(Y)
    return (np.log(np.linalg.eigvals(U.T @ S @ U @ U.T @ D @ U).real) ** 2).sum()


def test_grassmann_cost_and_gradient(rng):
    S, D = naive_S_and_D(*blobs(d=5))
    Y = rng.normal(size=(5, 2))
    cost, gradient = subspace_cost(Y, S, D)
    assert cost == pytest.approx(published_cost(Y, S, D))
    np.testing.assert_allclose(
        gradient, finite_differences(lambda Y: published_cost(Y, S, D), Y), atol=1e-6
    )


@pytest.mark.parametrize("objective", ["discriminant", "grassmann"])
def test_low_rank_gmml_equals_its_definition(objective, rng):
    S, D = naive_S_and_D(X, y)
    metric = LowRankGMML(2, 0.3, 0, None, objective=objective, tol=1e-9).fit(X, y)
    U = linalg.orth(linalg.eigh(D, S)[1][:, -2:])
    if objective == "grassmann":
        U = linalg.orth(metric.components_.T)
        others = (published_cost(Y, S, D) for Y in rng.normal(size=(300, 3, 2)))
        assert published_cost(U, S, D) <= min(others)
    expected = U @ weighted_mean(np.linalg.inv(U.T @ S @ U), U.T @ D @ U, 0.3) @ U.T
    assert_proportional(metric.get_mahalanobis_matrix(), expected)


@pytest.mark.parametrize("learner", [LMNN(), LowRankGMML(2, objective="grassmann")], ids=repr)
def test_progress_and_non_convergence_are_reported(learner, wine, capsys):
    with pytest.warns(ConvergenceWarning, match="did not converge in 2 steps"):
        clone(learner).set_params(max_iter=2, verbose=True).fit(*wine)
    assert type(learner).__name__ in capsys.readouterr().err


@pytest.mark.parametrize("learner", [GMML(), LowRankGMML(), DMLMJ(), LMNN(), GBLMNN()], ids=repr)
def test_good_on_raw_data(learner, wine):
    assert cross_val_score(make_pipeline(learner, KNeighborsClassifier()), *wine).mean() > 0.94
