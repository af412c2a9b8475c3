import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from nearkin.numerics.neighbors.exact import class_neighbors, nearest


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_equals_sorting_all_distances(form, rng):
    X, Y = rng.normal(size=(300, 5)), rng.normal(size=(2500, 5))
    distances, found = nearest(form(X), form(Y), 7)
    np.testing.assert_array_equal(found, cdist(X, Y).argsort(axis=1)[:, :7])
    np.testing.assert_allclose(distances, np.sort(cdist(X, Y), axis=1)[:, :7])


def test_a_row_is_never_its_own_neighbour_even_among_copies():
    distances, found = nearest(np.ones((9, 2)), None, 3)
    assert (found != np.arange(9)[:, None]).all()
    assert not distances.any()


def test_class_neighbours_stop_at_the_rows_that_exist():
    X, codes = np.array([[0.0], [1], [3], [7]]), np.array([0, 0, 0, 1])
    assert class_neighbors(X, codes, 1, same=True).tolist() == [[0, 1], [1, 0], [2, 1]]
    assert class_neighbors(X, codes, 2, same=False).tolist() == [
        [0, 3],
        [1, 3],
        [2, 3],
        [3, 2],
        [3, 1],
    ]
