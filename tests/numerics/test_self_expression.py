import numpy as np
import pytest
from scipy import linalg, optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from nearkin.numerics.graph.spectral import spectrum
from nearkin.numerics.neighbors.top_k import largest_in_rows
from nearkin.numerics.solvers.self_expression import Penalty, SparseGrams, solve_all, solve_listed


def by_nnls(K, j, others, l1, l2):
    upper = linalg.cholesky(K[np.ix_(others, others)] + l2 * np.eye(len(others)))
    weights = np.zeros(len(K))
    weights[others] = optimize.nnls(upper, linalg.solve(upper.T, K[others, j] - l1))[0]
    return weights


@pytest.mark.parametrize("n", [60, 320], ids=["whole", "working set"])
@pytest.mark.parametrize(("l1", "l2"), [(0.01, 0.5), (0.001, 0.001), (0, 0.05), (0.01, 0)])
def test_agrees_with_nnls_on_the_cholesky_factor(n, l1, l2, rng):
    K = rbf_kernel(rng.normal(size=(n, 6)), gamma=0.1)
    weights = solve_all(K, None, Penalty(l1, l2)).checked(1e-6).toarray()
    for j in range(0, n, n // 15):
        np.testing.assert_allclose(
            weights[j], by_nnls(K, j, np.delete(np.arange(n), j), l1, l2), atol=2e-3
        )


def test_a_singular_kernel_without_ridge_reaches_the_same_objective(rng):
    X = rng.normal(size=(300, 4)) + 2
    K = X @ X.T
    weights = solve_all(K, None, Penalty(0.05, 0)).checked(1e-6).toarray()
    for j in range(0, 300, 30):
        expected = by_nnls(K, j, np.delete(np.arange(300), j), 0.05, 1e-8)
        values = [((X[j] - a @ X) ** 2).sum() / 2 + 0.05 * a.sum() for a in (weights[j], expected)]
        assert values[0] == pytest.approx(values[1], rel=1e-4)


@pytest.mark.parametrize("length", [12, 70], ids=["full lists", "mostly padding"])
def test_candidates_from_a_sparse_kernel_agree_with_nnls(length, rng):
    X = sparse.random_array((80, 60), density=0.05, rng=rng, format="csr")
    K = (X @ X.T).tocsr()
    lists, values = largest_in_rows(K, length)
    values[lists == np.arange(80)[:, None]] = -np.inf
    first = solve_listed(SparseGrams(K), lists, values, 80, Penalty(0.01, 0.1), block=16)
    again = solve_listed(SparseGrams(K), lists, values, 80, Penalty(0.01, 0.1), first.weights)
    assert again.most_sweeps == 1 < first.most_sweeps
    for j in np.flatnonzero((values > 0).any(axis=1)):
        expected = by_nnls(K.toarray(), j, lists[j, values[j] > 0], 0.01, 0.1)
        np.testing.assert_allclose(first.weights[[j]].toarray()[0], expected, atol=1e-5)


def test_a_warm_start_reaches_the_same_solution(rng):
    K = rbf_kernel(rng.normal(size=(300, 3)))
    start = sparse.random_array((300, 300), density=0.02, rng=rng, format="csr") + sparse.eye_array(
        300
    )
    cold, warm = (solve_all(K, None, Penalty(0.01, 0.1), s).weights for s in (None, start))
    assert abs(cold - warm).max() < 1e-4


def test_a_nearly_flat_kernel_converges_from_a_dense_start(rng):
    X = rng.normal(size=(200, 400)) * rng.lognormal(size=(200, 1))
    K = rbf_kernel(X, gamma=1e-9)
    start = sparse.csr_array(np.full(K.shape, 1 / 200))
    weights = solve_all(K, None, Penalty(1e-3, 0, 1e-9, 500), start).checked(1e-9).toarray()
    for j in range(0, 200, 40):
        expected = by_nnls(K, j, np.delete(np.arange(200), j), 1e-3, 0)
        np.testing.assert_allclose(weights[j], expected, atol=2e-3)


def test_running_out_of_sweeps_warns(rng):
    solution = solve_all(rbf_kernel(rng.normal(size=(50, 3))), None, Penalty(0, 0.01, max_sweeps=1))
    with pytest.warns(ConvergenceWarning, match="rows did not converge"):
        solution.checked(1e-6)


def test_largest_in_rows_equals_sorting(rng):
    A = sparse.csr_array(rng.integers(4, size=(30, 25)).astype(float))
    expected = np.argsort(-A.toarray(), axis=1, kind="stable")[:, :6]
    np.testing.assert_array_equal(np.sort(largest_in_rows(A, 6)[0]), np.sort(expected))


def test_the_spectrum_of_a_graph_in_pieces_equals_the_dense_one(rng):
    components = [sparse.random_array((n, n), density=8 / n, rng=rng) for n in (400, 350, 20)]
    W = sparse.block_diag([component + component.T for component in components], format="csr")
    laplacian = sparse.csgraph.laplacian(W.toarray() - np.diag(W.diagonal()), normed=True)
    found = spectrum(W - sparse.diags_array(W.diagonal()), 8)
    np.testing.assert_allclose(found.values, np.linalg.eigvalsh(laplacian)[:8], atol=1e-6)
    np.testing.assert_allclose(laplacian @ found.vectors, found.vectors * found.values, atol=1e-5)
