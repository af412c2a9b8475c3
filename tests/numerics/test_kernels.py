import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import minmax_scale, scale

from nearkin.numerics.distances import l1_distances_to
from nearkin.numerics.kernels.features import kernel_values, nystroem
from nearkin.numerics.kernels.functions import Kernel
from nearkin.numerics.scaling import fit_scaler


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "linear", "poly", "cosine"])
def test_kernels_equal_scikit_learns(name, form, rng):
    X, Y = (rng.normal(size=(n, 7)) * (rng.random((n, 7)) < 0.4) for n in (701, 300))
    expected = pairwise_kernels(X, Y, name, filter_params=True, gamma=0.3, degree=2, coef0=0.5)
    actual = Kernel(name, 0.3, 2, 0.5)(form(X), form(Y))
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 6, 3), (5, 5, 9)])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "poly"])
def test_batches_are_parts_of_the_whole_matrix(name, shape, rng):
    p, q, d = shape
    A, B = rng.normal(size=(2, 20, d))
    a, b, kernel = rng.integers(20, size=(4, p)), rng.integers(20, size=(4, q)), Kernel(name, 0.3)
    expected = kernel(A, B)[a[:, :, None], b[:, None, :]]
    np.testing.assert_allclose(kernel.batched(A, a, B, b), expected, atol=1e-12)


@given(st.integers(1, 5), st.integers(1, 300), st.integers(1, 9))
def test_l1_distance_at_every_remainder_of_its_tiles(n, m, d):
    X, Y = (np.random.default_rng(k).normal(size=(k, d)) for k in (n, m))
    np.testing.assert_allclose(l1_distances_to(Y)(X), cdist(X, Y, "cityblock"), atol=1e-12)


def test_gaussian_kernel_does_not_cancel_far_from_the_origin(rng):
    X = rng.integers(5, size=(30, 3)).astype(float)
    np.testing.assert_allclose(Kernel("rbf")(X + 1e9, X + 1e9), Kernel("rbf")(X, X), atol=1e-9)


@pytest.mark.parametrize("name", ["rbf", "linear"])
def test_features_reproduce_the_kernel(name, rng):
    X = rng.normal(size=(40, 3))
    values = kernel_values(fit_scaler(X, None), Kernel(name), X, np.arange(40))
    F = nystroem(values, values(X))(X)
    np.testing.assert_allclose(F @ F.T, Kernel(name)(X, X), atol=1e-10)


def test_scalings_equal_their_definitions(rng):
    X = rng.integers(20, size=(50, 3)) * [1.0, 1e5, 1e-5]
    np.testing.assert_allclose(fit_scaler(X, "standard")(X), scale(X), atol=1e-12)
    np.testing.assert_allclose(fit_scaler(X, "range")(X), minmax_scale(X), atol=1e-12)
    np.testing.assert_allclose(fit_scaler(X, "quantile")(X), (stats.rankdata(X, axis=0) - 0.5) / 50)
