import numpy as np
import pytest
from helpers import (
    all_pairs,
    assert_proportional,
    blobs,
    naive_S_and_D,
    peak_memory,
    power,
    weighted_mean,
)
from scipy import linalg
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_circles
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel, sigmoid_kernel
from sklearn.neighbors import KNeighborsClassifier

from nearkin import GMML, KGMML, MetricClassifier
from nearkin.inputs.estimator import with_chosen_parameters
from nearkin.numerics.arrays import unit_rows

GIVEN = {"kernel": "rbf", "gamma": 0.2, "t": 0.3, "ridge": 1e-3, "scaling": None}
NEW = np.random.default_rng(1).normal(size=(15, 4)) * 2


def distances(metric, X=NEW):
    return pdist(metric.transform(X))


@pytest.mark.parametrize("ridge", [0, 0.01])
@pytest.mark.parametrize("t", [0, 0.05, 0.5, 1])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "cosine", "linear"])
def test_equals_theorem_2(kernel, t, ridge, rng):
    X, y = blobs([8, 10, 12])
    pairs, similar = all_pairs(y)
    chosen = rng.choice(len(pairs), 40, replace=False)
    pairs, similar = pairs[chosen], similar[chosen]

    def k(A, B):
        return pairwise_kernels(A, B, kernel, filter_params=True, gamma=0.2, degree=2)

    differences = np.eye(len(X))[pairs[:, 0]] - np.eye(len(X))[pairs[:, 1]]
    P, Q, K = differences[similar], differences[~similar], k(X, X)
    K_PQ, K_QQ = P @ K @ Q.T, Q @ K @ Q.T
    rho = ridge * len(P) * np.mean(np.diag(differences @ K @ differences.T))
    middle = power(K_PQ.T @ K_PQ + rho * K_QQ, t - 1)
    K_iQ = k(NEW, X) @ Q.T
    expected = [(a - b) @ middle @ (a - b) for i, a in enumerate(K_iQ) for b in K_iQ[i + 1 :]]

    metric = KGMML(kernel, 0.2, t, ridge, n_components=None, scaling=None, degree=2)
    assert_proportional(distances(metric.fit_pairs(X, pairs, similar)) ** 2, expected, 1e-5)


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_the_linear_kernel_gives_gmml(ridge):
    X, y = blobs()
    kernel = KGMML("linear", t=0.3, ridge=ridge, n_components=None, scaling="standard").fit(X, y)
    linear = GMML(t=0.3, ridge=ridge, scaling="standard").fit(X, y)
    np.testing.assert_allclose(distances(kernel), distances(linear), rtol=1e-8)


@pytest.mark.parametrize("ridge", [0, 1e-3])
def test_all_pairs_in_closed_form_equal_the_listed_pairs(ridge):
    X, y = blobs()
    metric = KGMML(**GIVEN | {"ridge": ridge, "kernel": "laplacian"}, n_components=None)
    from_labels = distances(metric.fit(X, y))
    np.testing.assert_allclose(
        from_labels, distances(metric.fit_pairs(X, *all_pairs(y))), rtol=1e-6
    )


@pytest.mark.parametrize("ridge", [1e-2, 1e-7])
@pytest.mark.parametrize(("kernel", "gamma"), [("rbf", 0.2), ("rbf", 0.005), ("laplacian", 0.1)])
def test_all_rows_as_landmarks_equal_the_exact_fit(kernel, gamma, ridge):
    X, y = blobs([100, 140, 90])
    settings = GIVEN | {"kernel": kernel, "gamma": gamma, "ridge": ridge}
    exact, summed = KGMML(**settings).fit(X, y), KGMML(**settings, landmarks=X).fit(X, y)
    np.testing.assert_allclose(distances(summed), distances(exact), rtol=1e-4)


@pytest.mark.parametrize("pairs", ["pooled", "all"])
def test_low_rank_form_is_the_mean_in_the_top_generalised_eigenvectors(pairs):
    X, y = blobs([15, 15, 15])
    S, D = naive_S_and_D(X, y)
    S += 0.05 * np.mean(pdist(X) ** 2) * np.eye(4)
    B = np.cov(X.reshape(3, 15, 4).mean(axis=1).T)
    U = linalg.orth(linalg.eigh(D if pairs == "all" else B, S)[1][:, -2:])
    M = U @ weighted_mean(np.linalg.inv(U.T @ S @ U), U.T @ D @ U, 0.3) @ U.T
    metric = KGMML(
        "linear", t=0.3, ridge=0.05, n_components=2, scaling=None, balance=1, pairs=pairs
    )
    metric.fit(X, y)
    assert_proportional(distances(metric), pdist(NEW, "mahalanobis", VI=M))


def test_neighbour_pairs_equal_those_found_by_sorting():
    X, y = blobs()
    pairs = []
    for i, order in enumerate(cdist(X, X).argsort(axis=1)[:, 1:]):
        pairs += [(i, j) for same in (True, False) for j in order[(y[order] == y[i]) == same][:3]]
    pairs = np.array(pairs)
    metric = KGMML(**GIVEN, n_components=None, pairs="neighbors", n_neighbors=3)
    listed = distances(metric.fit_pairs(X, pairs, y[pairs[:, 0]] == y[pairs[:, 1]]))
    np.testing.assert_allclose(distances(metric.fit(X, y)), listed, rtol=1e-6)


@pytest.mark.parametrize("n_landmarks", ["auto", 20])
def test_callable_and_precomputed_kernels_equal_the_named_one(n_landmarks):
    X, y = blobs()
    settings = {"t": 0.3, "ridge": 1e-3, "n_landmarks": n_landmarks, "balance": 1}
    named = distances(KGMML("rbf", 0.2, scaling=None, **settings).fit(X, y))
    function = KGMML(lambda A, B: rbf_kernel(A, B, gamma=0.2), **settings).fit(X, y)
    given = KGMML("precomputed", **settings).fit(rbf_kernel(X, gamma=0.2), y)
    np.testing.assert_allclose(distances(function), named, rtol=1e-6)
    np.testing.assert_allclose(distances(given, rbf_kernel(NEW, X, gamma=0.2)), named, rtol=1e-6)


@pytest.mark.parametrize("n_components", ["auto", None])
@pytest.mark.parametrize("n_landmarks", ["auto", 20])
@pytest.mark.parametrize(
    "kernel",
    [lambda X: sigmoid_kernel(X, gamma=0.5), lambda X: -cdist(X, X), lambda X: X @ X.T,
     lambda X: np.ones((len(X), len(X))), lambda X: np.zeros((len(X), len(X)))],
)  # fmt: skip
def test_indefinite_and_singular_kernels(kernel, n_landmarks, n_components):
    X, y = blobs()
    metric = KGMML("precomputed", n_landmarks=n_landmarks, n_components=n_components)
    embedding = metric.fit_transform(kernel(X), y)
    assert np.isfinite(embedding).all()
    np.testing.assert_array_equal(embedding, metric.transform(kernel(X)))


def test_a_kernel_function_must_return_a_finite_matrix():
    with pytest.raises(ValueError, match="returns their matrix"):
        KGMML(lambda a, b: 1.0).fit(*blobs())
    with pytest.raises(ValueError, match="kernel gave NaN"):
        KGMML(lambda A, B: A @ B.T * np.nan).fit(*blobs())


@pytest.mark.parametrize("settings", [{}, {"n_components": None}, {"pairs": 300}])
def test_the_choices_are_readable_and_reproduce_the_fit(settings, wine):
    metric = KGMML(**settings).fit(*wine)
    again = with_chosen_parameters(metric)
    assert "auto" not in again.get_params().values()
    np.testing.assert_allclose(
        distances(again.fit(*wine), wine[0]), distances(metric, wine[0]), atol=1e-6
    )


def test_separates_what_no_linear_map_can():
    X, y = make_circles(300, noise=0.05, factor=0.5, random_state=0)
    Z = KGMML().fit(X[:200], y[:200]).transform(X)[:, :1]
    assert KNeighborsClassifier().fit(Z[:200], y[:200]).score(Z[200:], y[200:]) == 1


def test_noise_columns_get_the_least_weight(rng):
    X = rng.uniform(-1, 1, (400, 12))
    weights = np.array(KGMML().fit(X, X[:, 0] * X[:, 1] > 0).scaling_.weights)
    assert weights[:2].min() > 2 * weights[2:].max()


@pytest.mark.parametrize(("balance", "width"), [(1, 33), ("auto", 33 + 64)])
def test_keeps_the_detail_within_classes(balance, width, digits):
    X, y = digits
    Z = KGMML(balance=balance).fit(X[:1200], y[:1200] % 2).transform(X)
    assert Z.shape[1] == width
    assert KNeighborsClassifier(1).fit(Z[:1200], y[:1200]).score(Z[1200:], y[1200:]) >= 0.93


def test_pairs_alone_carry_over_to_unseen_rows(wine, rng):
    X, y = wine
    pairs = rng.integers(89, size=(300, 2))
    metric = KGMML().fit_pairs(X[::2], pairs, np.where(np.equal(*y[::2][pairs.T]), 1, -1))
    unseen, similar = all_pairs(y[1::2])
    assert roc_auc_score(similar, metric.pair_score(X[1::2][unseen])) > 0.95


def test_many_pairs_need_no_memory_for_their_square(rng):
    X, y = blobs([40, 40])
    pairs = rng.integers(80, size=(200_000, 2))
    metric = KGMML(**GIVEN, n_components=None)
    assert peak_memory(lambda: metric.fit_pairs(X, pairs, np.equal(*y[pairs.T]))) < 40e6


def test_landmarks_keep_a_class_a_thousand_times_rarer(rng):
    X = np.vstack([rng.normal(size=(12_000, 3)), rng.normal(5, 0.3, (12, 3))])
    metric = KGMML(n_landmarks=50).fit(X, np.arange(len(X)) >= 12_000)
    nearest = metric.pairwise_distances(np.r_[X[-12:], rng.normal(5, 0.3, (20, 3))], X).argmin(1)
    assert (nearest >= 12_000).all()
    assert metric.n_landmarks_ == 50


def test_a_fit_too_large_for_memory_is_refused_with_its_size():
    X = np.zeros((1_000_000, 1))
    with pytest.raises(MemoryError, match=r"1,000,000 landmarks needs about .* TB.*n_landmarks"):
        KGMML(n_landmarks=10**6).fit(X, np.arange(10**6) % 2)


def test_columns_of_noise_beside_a_block_cost_little_with_many_classes(rng):
    y = np.arange(1500) % 50
    block = unit_rows(rng.normal(size=(50, 40))[y] + 1.6 * rng.normal(size=(1500, 40)))
    both = np.column_stack([1000 * rng.normal(size=(1500, 8)), block])
    alone, beside = (
        MetricClassifier().fit(X[:750], y[:750]).score(X[750:], y[750:]) for X in (block, both)
    )
    assert beside > alone - 0.015
