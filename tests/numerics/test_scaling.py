import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

from nearkin.numerics.arrays import unit_rows
from nearkin.numerics.scaling import SCALINGS, fit_scaler
from nearkin.numerics.spheres import find_blocks


def test_blocks_are_found_beside_columns_of_any_size(rng):
    sphere, flags = unit_rows(rng.normal(size=(200, 50))), np.eye(3)[rng.integers(3, size=200)]
    sizes = rng.random((200, 5)) * [1e9, 1e-8, 0, 1, 1e200]
    X = np.hstack([sizes[:, :3], sphere, flags, sizes[:, 3:], sphere[:, ::-1], np.ones((200, 1))])
    assert find_blocks(X) == [slice(3, 53), slice(53, 56), slice(58, 108)]


def test_ordinary_columns_form_no_block(digits, rng):
    for X in (digits[0] / 16, rng.random((99, 3000)) / 10, 1.0 * (rng.random((99, 40)) < 0.3)):
        assert find_blocks(X) == []


@pytest.mark.parametrize("scaling", SCALINGS)
def test_a_block_keeps_its_shape_and_counts_as_one_column(scaling, rng):
    block = unit_rows(rng.normal(size=(200, 30)) * np.geomspace(1, 50, 30))
    X = np.column_stack([1000 * rng.random(200), block])
    scaled = fit_scaler(X, scaling)(X)
    ratios = pdist(scaled[:, 1:]) / pdist(block)
    np.testing.assert_allclose(ratios, ratios[0])
    by_spread = scaling in ("standard", "soft")
    size = scaled[:, 1:].var(axis=0).sum() if by_spread else pdist(scaled[:, 1:]).max()
    assert size == pytest.approx(1, abs=0.05)


def test_a_rare_flag_makes_no_outlier():
    X = 1.0 * np.column_stack([np.arange(100) == 0, np.arange(100) < 50])
    np.testing.assert_allclose(np.ptp(fit_scaler(X, "standard")(X), axis=0), 2)


def test_ranks_go_on_beyond_the_training_values():
    scaler = fit_scaler(np.geomspace(1, 101, 50)[:, None], "quantile")
    found = scaler(np.array([[-99], [1], [101], [201], [1101]])).ravel()
    np.testing.assert_allclose(np.diff(found), [1, 0.98, 1, 9])


@pytest.mark.parametrize("scaling", ["standard", "range"])
def test_sparse_rows_have_the_same_blocks_and_flags(scaling, rng):
    X = np.column_stack(
        [np.eye(4)[rng.integers(4, size=99)], 9 * rng.random(99), np.arange(99) < 3]
    )
    factors = [fit_scaler(rows, scaling).factor for rows in (X, sparse.csr_array(X))]
    np.testing.assert_allclose(*factors)
    assert len(set(factors[0][:4])) == 1
