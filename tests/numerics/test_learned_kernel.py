"""The learned kernel, held to its formula, and its gradient to finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, special
from scipy.spatial.distance import cdist

from nearkin.numerics.arrays import row_hashes, unit_rows
from nearkin.numerics.learned.columns import BINS, TypedColumns
from nearkin.numerics.learned.descent import Examples, Schedule, descend, loss_and_gradient
from nearkin.numerics.learned.kernel import LearnedKernel
from nearkin.numerics.learned.parameters import Parameters, starting_heights
from nearkin.runtime.threads import serial_blas

RNG = np.random.default_rng(0)
N = 40
LEVELS = np.r_[np.arange(15), RNG.integers(4, size=N - 15)]
NUMBERS = np.c_[RNG.normal(size=N) * 5, RNG.lognormal(size=N) * 9, 7 * RNG.integers(2, size=N)]
MIXED = np.c_[NUMBERS, np.eye(15)[LEVELS], np.full(N, 3), unit_rows(RNG.normal(size=(N, 14)))]
SPARSE = sparse.csr_array(RNG.random((N, 30)) * (RNG.random((N, 30)) < 0.3))
INPUTS = {
    "mixed": (MIXED, TypedColumns.fit(MIXED)),
    "sparse": (SPARSE, TypedColumns.one_vector(SPARSE, None)),
}


def parameters_for(X, columns):
    return Parameters(starting_heights(columns, columns.encode(X)), 0.8)


def random_kernel(name, seed=0):
    X, columns = INPUTS[name]
    parameters = parameters_for(X, columns)
    values = parameters.values(np.random.default_rng(seed).normal(size=len(parameters.precisions)))
    return X, LearnedKernel(columns, values.heights, values.amplitudes, values.noise)


def test_columns_are_typed_by_their_blocks():
    columns = INPUTS["mixed"][1]
    assert columns.spans == [slice(0, 1), slice(1, 2), slice(2, 3), slice(3, 18), slice(19, 33)]
    assert (len(columns.numbers), len(columns.categories), len(columns.vectors)) == (3, 1, 1)


def test_it_equals_its_formula_on_explicit_features():
    X, kernel = random_kernel("mixed")
    columns = kernel.columns
    z = columns.standard(NUMBERS)
    z /= np.sqrt(1 + z**2 / 9)
    ranks = columns.encode(X).bins[3]

    def features(heights):
        knots = np.c_[np.zeros(3), heights[:3].cumsum(axis=1)] - heights[:3].sum(1)[:, None] / 2
        numbers = [np.interp(z[:, c], columns.edges[c], knots[c]) for c in range(3)]
        one_hot = np.eye(15)[LEVELS] * heights[3, ranks, None]
        return np.column_stack(
            [*numbers, one_hot, heights[4, 0] * columns.vectors[0][1](X[:, 19:])]
        )

    u, v, w = map(features, kernel.heights)
    l1, r, (a1, a2, a3) = cdist(u, u, "cityblock"), np.sqrt(5) * cdist(v, v), kernel.amplitudes
    expected = a1 * np.exp(-l1) + a2 * np.exp(-8 * l1) + a3 * (1 + r + r**2 / 3) * np.exp(-r)
    np.testing.assert_allclose(kernel.to(X)(X), expected + w @ w.T, atol=1e-9)
    assert (np.bincount(ranks)[: BINS - 1] == np.sort(np.bincount(LEVELS))[::-1][: BINS - 1]).all()


@pytest.mark.parametrize("name", INPUTS)
@given(seed=st.integers(0, 1000))
def test_it_is_positive_and_the_same_in_blocks_lists_and_either_precision(name, seed):
    X, kernel = random_kernel(name, seed)
    K = kernel.to(X)(X)
    assert np.linalg.eigvalsh(K).min() > -1e-9 * K.max()
    np.testing.assert_allclose(kernel.to(X[5:9])(X[[2]]), K[[2], 5:9], atol=1e-10 * K.max())
    np.testing.assert_allclose(kernel.to(X, np.float32)(X), K, atol=1e-4 * K.max())
    a, b = np.random.default_rng(seed).integers(N, size=(2, 3, 6))
    expected = K[a[:, :, None], b[:, None, :4]]
    np.testing.assert_allclose(kernel.batched(X, a, X, b[:, :4]), expected, atol=1e-10 * K.max())


def test_a_warp_is_monotone_and_bounded_far_outside_the_training_range():
    X, kernel = random_kernel("mixed")
    rows = np.tile(X[0], (401, 1))
    rows[:, 0] = rows[:, 1] = np.sinh(np.linspace(-600, 600, 401)) / 1e3
    warped = kernel.features(rows).numbers[:, :2]
    assert (np.diff(warped) >= 0).all()
    assert (np.ptp(warped, axis=2) <= 3 * kernel.heights[:, :2].sum(axis=2)).all()


def examples_for(name, is_classes, groups):
    X, columns = INPUTS[name]
    Y = np.eye(3)[np.arange(N) % 3] if is_classes else np.sin(NUMBERS[:, :2])
    return Examples(columns.encode(X), Y, 1.0 + np.arange(N) % 3, groups, is_classes)


@pytest.mark.parametrize("groups", [np.arange(N), np.arange(N) % 17], ids=["rows", "groups"])
@pytest.mark.parametrize("is_classes", [True, False])
@pytest.mark.parametrize("name", INPUTS)
def test_the_gradient_equals_finite_differences(name, is_classes, groups, rng):
    parameters, batch = parameters_for(*INPUTS[name]), examples_for(name, is_classes, groups)

    def loss(theta):
        return loss_and_gradient(batch, parameters.values(theta), 0.02, np.float64)

    theta = rng.normal(size=len(parameters.precisions)) / 2
    slopes = optimize.approx_fprime(theta, lambda point: loss(point)[0], 1e-7)
    assert abs(slopes).max() > 0.1
    np.testing.assert_allclose(parameters.gradient(loss(theta)[1]), slopes, atol=1e-5)


@pytest.mark.parametrize("groups", [np.arange(N), np.arange(N) % 17], ids=["rows", "groups"])
@pytest.mark.parametrize("is_classes", [True, False])
def test_the_loss_is_that_of_fits_without_each_group(is_classes, groups):
    (X, columns), batch = INPUTS["mixed"], examples_for("mixed", is_classes, groups)
    parameters = parameters_for(X, columns)
    values = parameters.values(np.zeros(len(parameters.precisions)))
    K = LearnedKernel(columns, values.heights, values.amplitudes, 0).to(X)(X)
    Y, w, left_out = batch.targets, batch.weights, np.empty_like(batch.targets)
    for held in (groups == group for group in set(groups)):
        A = K[~held][:, ~held] + np.diag(values.noise / w[~held])
        bordered = np.block([[A, np.ones((len(A), 1))], [np.ones(len(A)), 0]])
        solved = np.linalg.solve(bordered, np.vstack([Y[~held], 0 * Y[0]]))
        left_out[held] = K[held][:, ~held] @ solved[:-1] + solved[-1]
    if is_classes:
        expected = -w @ (Y * special.log_softmax(values.softmax_scale * left_out, 1)).sum(axis=1)
    else:
        expected = w.sum() / 1.5 * np.log(w @ abs(Y - left_out) ** 1.5 / w.sum()).mean()
    assert loss_and_gradient(batch, values, 0, np.float64)[0] == pytest.approx(expected, abs=1e-3)


def test_a_long_descent_on_a_linear_target_does_not_run_away(rng):
    X = rng.normal(size=(3000, 4))
    y = X @ [1, 2, 0, 0] + rng.normal(size=3000) / 10
    columns = TypedColumns.fit(X)
    examples = Examples(
        columns.encode(X), y[:, None] / y.std(), np.ones(3000), np.arange(3000), False
    )
    with serial_blas():
        kernel = descend(columns, examples, Schedule(400, 100, 1.0), rng)
    K = kernel.to(X[:300])(X[:600])
    found = K[300:] @ np.linalg.solve(K[:300] + kernel.noise * np.eye(300), y[:300])
    assert np.std(found - y[300:600]) < 0.15


def test_equal_rows_have_equal_hashes_in_any_format():
    X = SPARSE.toarray().astype(np.float32)
    X[3], X[4] = X[5], 0
    expected = row_hashes(X)
    assert len(set(expected.tolist())) == N - 1
    for same in (X.astype(float), np.where(X == 0, -0.0, X), sparse.csr_array(X)):
        np.testing.assert_array_equal(row_hashes(same), expected)
    assert (
        row_hashes(np.array([[1, 2], [2, 1]])).tolist() == row_hashes(np.eye(2)[::-1] + 1).tolist()
    )
    assert len(set(row_hashes(np.array([[1, 2], [2, 1]])).tolist())) == 2
