"""Exact search agrees with brute force, for any offsets and outliers and in any batch."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from nearkin import KinIndex
from nearkin.numerics.distances import squared_distances_to
from nearkin.numerics.neighbors.exact import nearest

FORMS = st.sampled_from([np.asarray, sparse.csr_array])


@st.composite
def dirty_rows(draw):
    """Rows with zeros and ties, columns far from the origin, and placeholders in some cells."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n, d = draw(st.sampled_from([12, 300, 4200])), draw(st.integers(1, 12))
    X = rng.normal(size=(n, d)).round(draw(st.sampled_from([0, 2, 15])))
    X *= rng.random((n, d)) < draw(st.sampled_from([0.3, 1]))
    X[:, rng.random(d) < 0.3] += draw(st.sampled_from([0, 1e6, 1.7e9, -1e12]))
    for _ in range(draw(st.integers(0, 2))):
        rows = rng.choice(n, draw(st.sampled_from([1, n // 10, n // 2])))
        X[rows, rng.integers(d)] = draw(st.sampled_from([-999, 999_999_999, 1e13, 3.4e38]))
    return X


@settings(max_examples=120, derandomize=True, deadline=None)
@given(dirty_rows(), FORMS, st.sampled_from([1, 8, 9, 60]), st.sampled_from([1, 5, 12]))
def test_the_nearest_rows_are_those_of_brute_force(Y, form, n_queries, k):
    X = Y[np.r_[abs(Y).max(axis=1).argmax(), np.arange(n_queries - 1) % len(Y)]]
    X[1::2] += 0.25
    true = cdist(X, Y)
    distances, found = nearest(form(X), form(Y), k)
    np.testing.assert_allclose(distances, np.sort(true)[:, :k], rtol=1e-8)
    np.testing.assert_allclose(np.take_along_axis(true, found, 1), distances, rtol=1e-12)
    assert all(len(set(each)) == k for each in found)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(dirty_rows(), FORMS)
def test_all_squared_distances_are_those_of_brute_force(Y, form):
    found = squared_distances_to(form(Y))(form(Y[:40]))
    np.testing.assert_allclose(found, cdist(Y[:40], Y, "sqeuclidean"), rtol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_row_of_an_index_finds_itself_beside_placeholders(dtype, rng):
    X = rng.normal(size=(500, 4)).astype(dtype)
    X[::13, 2] = 999_999_999
    found = KinIndex(exact=True).fit(X).query(X, k=1)
    assert found["id"].tolist() == list(range(500))
    assert not found["distance"].any()


def test_approximate_search_holds_in_the_middle_of_the_data(rng):
    Y, X = rng.normal(size=(30_000, 24)), 0.05 * rng.normal(size=(100, 24))
    found = KinIndex(exact=False).fit(Y).query(X, 10)["id"].to_numpy().reshape(-1, 10, 1)
    true = cdist(X, Y).argsort()[:, None, :10]
    assert (found == true).any(axis=2).mean() > 0.95
