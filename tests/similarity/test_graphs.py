import numpy as np
import pandas as pd
import pytest
from helpers import blobs, peak_memory
from scipy import sparse
from sklearn.linear_model import Lasso
from sklearn.metrics.pairwise import cosine_similarity, pairwise_kernels, rbf_kernel

from nearkin import MKLM, SKLM
from nearkin.inputs.estimator import with_chosen_parameters

X, y = blobs(d=6)
PENALTIES = {"l1": 0.01, "l2": 0.3}


def weights(graph, rows=X):
    return graph.fit(rows).similarity_.toarray()


def test_the_linear_kernel_gives_equation_3():
    rows, lam = blobs([8, 8], d=30)[0], 0.6
    found = weights(SKLM("linear", lam / 2, 0), rows)
    for j in range(16):
        lasso = Lasso(lam / (2 * 30), fit_intercept=False, positive=True, tol=1e-10, max_iter=10**5)
        expected = np.insert(lasso.fit(np.delete(rows, j, 0).T, rows[j]).coef_, j, 0)
        np.testing.assert_allclose(found[j], expected, atol=1e-4)


def reference_kernel(name, A, B):
    if "centered" in name:
        A, B = A - B.mean(axis=0), B - B.mean(axis=0)
    if "cosine" in name:
        return cosine_similarity(A, B) ** (2 if "squared" in name else 1)
    return pairwise_kernels(A, B, name, filter_params=True, gamma=0.1)


@pytest.mark.parametrize("n_candidates", [None, 12])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "name",
    [
        "rbf",
        "laplacian",
        "linear",
        "poly",
        "cosine",
        "centered_cosine",
        "squared_cosine",
        "centered_squared_cosine",
    ],
)
def test_each_kernel_equals_its_matrix(name, form, n_candidates):
    named = SKLM(name, **PENALTIES, gamma=0.1, scaling=None, n_candidates=n_candidates)
    given = SKLM("precomputed", **PENALTIES, n_candidates=n_candidates)
    K, new = reference_kernel(name, X, X), X[:5] + 0.3
    np.testing.assert_allclose(weights(named, form(X)), weights(given, form(K)), atol=1e-4)
    expected = given.transform(reference_kernel(name, new, X)).toarray()
    np.testing.assert_allclose(named.transform(form(new)).toarray(), expected, atol=1e-4)


def test_a_kernel_function_and_enough_candidates_change_nothing():
    expected = weights(SKLM("rbf", gamma=0.1))
    np.testing.assert_allclose(
        weights(SKLM(lambda A, B: rbf_kernel(A, B, 0.1))), expected, atol=1e-5
    )
    np.testing.assert_allclose(
        weights(SKLM("rbf", gamma=0.1, n_candidates=99)), expected, atol=1e-5
    )
    assert expected.min() == 0 == expected.trace()


def test_a_new_row_is_one_more_column():
    graph = SKLM("rbf", **PENALTIES, gamma=0.1)
    expected = weights(graph)[-1:, :-1]
    np.testing.assert_allclose(graph.fit(X[:-1]).transform(X[-1:]).toarray(), expected, atol=1e-5)


@pytest.mark.parametrize("graph", [SKLM("rbf"), MKLM(max_rounds=1)], ids=repr)
def test_many_rows_need_no_square_array(graph, rng):
    rows = rng.normal(size=(9000, 3))
    assert peak_memory(lambda: graph.fit(rows).transform(rows[:9])) < 9000**2 * 4
    assert graph.similarity_.shape == (9000, 9000)


def test_a_square_array_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"500,000 x 500,000 kernel matrix needs about .* TB"):
        SKLM("linear", n_candidates=None).fit(np.zeros((500_000, 1)))


def test_the_published_objective_never_rises_and_is_the_stated_one():
    graph = MKLM([("rbf", {"gamma": 0.3}), "linear"], weighting="published", **PENALTIES).fit(X)
    w, A = graph.kernel_weights_, graph.similarity_.toarray().T
    K = w[0] * rbf_kernel(X, gamma=0.3) + w[1] * cosine_similarity(X)
    objective = np.trace(K - 2 * K @ A + A.T @ K @ A) / 2 + 0.01 * A.sum() + 0.3 * (A**2).sum() / 2
    assert graph.objective_history_[-1] == pytest.approx(objective)
    for fitted in (graph, MKLM("paper", weighting="published", l2=0).fit(X)):
        assert len(fitted.objective_history_) > 1
        assert (np.diff(fitted.objective_history_) <= 1e-9).all()
        assert np.sqrt(fitted.kernel_weights_).sum() == pytest.approx(1)


def test_the_published_weights_are_the_closed_form():
    kernels = [rbf_kernel(X, gamma=0.3), cosine_similarity(X)]
    A = weights(SKLM("precomputed", **PENALTIES), sum(kernels) / 4).T
    h = np.array([np.trace(K - 2 * K @ A + A.T @ K @ A) for K in kernels])
    graph = MKLM(
        [("rbf", {"gamma": 0.3}), "linear"], weighting="published", max_rounds=2, **PENALTIES
    )
    np.testing.assert_allclose(graph.fit(X).kernel_weights_, (h * (1 / h).sum()) ** -2, rtol=1e-4)


def test_the_default_weights_avoid_flat_and_narrow_kernels(digits):
    graph = MKLM("paper").fit(digits[0][:300])
    shares = graph.kernel_weights_ / graph.kernel_weights_.sum()
    assert len(shares) == len(graph.kernel_names_) == 12
    assert shares[[0, 4, 5, 6]].sum() < 0.02


@pytest.mark.parametrize("n_good", [1, 2])
@pytest.mark.parametrize("width", [3, 30, 200])
def test_a_view_of_noise_gets_the_least_weight(n_good, width, digits, rng):
    rows = np.hstack([digits[0][:300], rng.normal(size=(300, width))])
    views = [*np.split(np.arange(64), n_good), slice(64, None)]
    shares = MKLM(views=views).fit(rows).view_weights_
    assert shares[-1] < shares[:-1].min() / 2


@pytest.mark.parametrize("graph", [SKLM(), MKLM(), MKLM("paper")], ids=repr)
def test_the_choices_are_readable_and_reproduce_the_graph(graph, wine):
    expected = weights(graph, wine[0])
    again = with_chosen_parameters(graph)
    assert "auto" not in again.get_params().values()
    np.testing.assert_allclose(weights(again, wine[0]), expected, atol=5e-3)


def test_views_can_name_columns():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    by_name = weights(MKLM(views=[["a", "b"], list("cdef")]), frame)
    np.testing.assert_array_equal(by_name, weights(MKLM(views=[[0, 1], [2, 3, 4, 5]])))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"views": [[0], [6]]}, "View 1 names 6"),
        ({"views": [[0], []]}, "View 1 has no columns"),
        ({"views": [0, 1]}, "list of column lists"),
        ({"kernels": ["sigmoid"]}, "kernel must be"),
        ({"kernels": [("rbf", {"width": 1})]}, "cannot hold"),
    ],
)
def test_bad_views_and_kernels_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        MKLM(**settings).fit(X)
