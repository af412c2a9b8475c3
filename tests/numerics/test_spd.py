import numpy as np
import pytest
from helpers import weighted_mean
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, linalg

from nearkin.numerics.linalg.spd import Geodesic, generalised_axes

seeds, steps = st.integers(0, 1000), st.floats(0, 1)


def two_matrices(seed, d=5):
    return [A @ A.T for A in np.random.default_rng(seed).normal(size=(2, d, 3 * d))]


def mean(S, D, t):
    L = Geodesic.between(S, D).factor(t)
    return L @ L.T


@given(seeds, steps)
def test_equals_the_definition(seed, t):
    S, D = two_matrices(seed)
    np.testing.assert_allclose(mean(S, D, t), weighted_mean(np.linalg.inv(S), D, t), atol=1e-9)


@given(seeds)
def test_midpoint_solves_the_riccati_equation(seed):
    S, D = two_matrices(seed)
    M = mean(S, D, 0.5)
    np.testing.assert_allclose(M @ S @ M, D, atol=1e-9)


@given(seeds, steps)
def test_invariant_under_congruence(seed, t):
    S, D = two_matrices(seed)
    G = np.eye(5) + 0.1 * np.random.default_rng(seed).normal(size=(5, 5))
    inverse = np.linalg.inv(G)
    moved = mean(inverse.T @ S @ inverse, G @ D @ G.T, t)
    np.testing.assert_allclose(moved, G @ mean(S, D, t) @ G.T, atol=1e-8)


@pytest.mark.parametrize("t", [0.05, 0.3, 0.5, 0.9])
def test_equals_the_integral_of_lemma_1(t):
    S, B = two_matrices(0, d=3)
    A = np.linalg.inv(S)
    ratio = np.linalg.solve(B, A)

    def entry(i, j):
        def smooth_part(s):
            return np.linalg.inv((1 - s) * np.eye(3) + (1 + s) * ratio)[i, j]

        return integrate.quad(smooth_part, -1, 1, weight="alg", wvar=(t - 1, -t), limit=200)[0]

    integral = np.array([[entry(i, j) for j in range(3)] for i in range(3)])
    np.testing.assert_allclose(
        mean(S, B, t), 2 * np.sin(np.pi * t) / np.pi * A @ integral, atol=1e-6
    )


def test_generalised_axes_equal_scipys():
    S, D = two_matrices(1, d=12)
    values, vectors = generalised_axes(D, S, 2)
    expected_values, expected = linalg.eigh(D, S)
    np.testing.assert_allclose(values, expected_values[:-3:-1])
    np.testing.assert_allclose(abs(vectors), abs(expected[:, :-3:-1]), atol=1e-10)
