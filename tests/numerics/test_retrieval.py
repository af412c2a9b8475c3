import numpy as np
import pytest
from helpers import naive_retrieval
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from nearkin.numerics.linalg.sketch import count_sketch
from nearkin.numerics.neighbors.retrieval import log_ranks, retrieval_scores


@given(st.integers(0, 1000), st.integers(2, 40), st.integers(50, 300))
def test_the_scores_equal_those_from_sorting(seed, n_classes, n):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n)
    Z = rng.normal(size=(n, 3)) + rng.normal(size=(n_classes, 3))[y]
    assert retrieval_scores(Z, y) == pytest.approx(naive_retrieval(Z, y))


def test_a_tie_earns_nothing_and_a_lone_row_has_no_score():
    assert retrieval_scores(np.zeros((6, 2)), np.arange(6) // 3) == (0, 0)
    assert np.isnan(retrieval_scores(np.eye(3), np.arange(3))).all()


def test_ranks_run_from_first_to_last():
    ranks = log_ranks(np.tile([1.0, 2, 3, 4], (3, 1)), np.array([0, 1, 3]))
    assert ranks == pytest.approx([0, 0.5, 1])


def test_a_sketch_keeps_distances_and_its_largest_columns_apart(rng):
    sizes = rng.permutation(3000) + 1.0
    sketch, X = count_sketch(sizes, 1000, rng), rng.normal(size=(20, 3000))
    np.testing.assert_allclose(pdist(X @ sketch), pdist(X), rtol=0.1)
    largest = sketch[np.flatnonzero(sizes > 2000)].toarray()
    np.testing.assert_array_equal(largest @ largest.T, np.eye(1000))
