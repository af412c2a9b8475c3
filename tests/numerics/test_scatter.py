import numpy as np
import pytest
from helpers import all_pairs, blobs, naive_S_and_D
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel

from nearkin.metric.supervision.sampling import sample_classes, sample_pairs
from nearkin.numerics.linalg.ridge import fit_ridge
from nearkin.numerics.linalg.scatter import label_sums, pair_scatter
from nearkin.numerics.sampling import deal_folds

class_sizes = st.lists(st.integers(1, 9), min_size=1, max_size=5).map(lambda sizes: [3, *sizes])


@given(class_sizes)
def test_closed_form_and_laplacian_equal_the_listed_pairs(sizes):
    X, y = blobs(sizes)
    for scatter in (label_sums(X, y, pooled=False).scatter(), pair_scatter(X, *all_pairs(y))):
        np.testing.assert_allclose(scatter.means(), naive_S_and_D(X, y), atol=1e-10)


def test_pooling_is_exact_for_classes_of_one_size():
    X, y = blobs([7, 7, 7])
    np.testing.assert_allclose(label_sums(X, y, pooled=True).scatter().means(), naive_S_and_D(X, y))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
def test_leave_one_out_equals_refitting(dtype, tolerance):
    X, y = blobs([6, 9, 7])
    K, Y, n = rbf_kernel(X, gamma=0.1), np.eye(3)[y], len(y)
    residuals = fit_ridge(K.astype(dtype), Y, 0.1).left_out_residuals()
    for i in range(n):
        rest = np.delete(np.arange(n), i)
        system = np.pad(K[np.ix_(rest, rest)] + 0.1 * np.eye(n - 1), (0, 1), constant_values=1)
        system[-1, -1] = 0
        solution = np.linalg.solve(system, np.vstack([Y[rest], np.zeros(3)]))
        np.testing.assert_allclose(
            residuals[i], Y[i] - np.r_[K[i, rest], 1] @ solution, atol=tolerance
        )


@given(class_sizes, st.integers(1, 60))
def test_a_sample_has_its_size_and_keeps_every_class_that_fits(sizes, size):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    rows = sample_classes(codes, size, np.random.default_rng(0))
    assert len(set(rows)) == len(rows) == min(size, len(codes))
    if size >= 2 * len(sizes):
        assert set(codes[rows]) == set(codes)


@given(class_sizes, st.integers(2, 200))
def test_sampled_pairs_are_marked_truly(sizes, n_pairs):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    pairs, similar = sample_pairs(codes, n_pairs, rng)
    assert len(pairs) == n_pairs > similar.sum() > 0
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert (similar == (codes[pairs[:, 0]] == codes[pairs[:, 1]])).all()


@given(class_sizes, st.integers(2, 5))
def test_folds_spread_each_class_and_keep_each_group(sizes, n_folds):
    codes, rng = np.repeat(np.arange(len(sizes)), sizes), np.random.default_rng(0)
    folds = deal_folds(codes.repeat(3), n_folds, rng, groups=np.arange(len(codes)).repeat(3))
    assert (folds.reshape(-1, 3) == folds[::3, None]).all()
    for code in range(len(sizes)):
        assert np.ptp(np.bincount(folds[::3][codes == code], minlength=n_folds)) <= 1
