import numpy as np
import pytest
from scipy import sparse

from nearkin.numerics.arrays import dense
from nearkin.numerics.outliers import column_bounds, is_extreme
from nearkin.numerics.scaling import SCALINGS, fit_scaler


def test_long_tails_flags_and_distant_groups_have_no_extreme_values(rng):
    n = 2000
    columns = [
        rng.normal(size=n),
        rng.lognormal(sigma=1.5, size=n),
        rng.poisson(0.1, n),
        rng.random(n) < 0.002,
        np.where(rng.random(n) < 0.9, 0, rng.exponential(5000, n)),
        rng.normal(size=n) + 500 * (rng.random(n) < 0.05),
    ]
    assert column_bounds(np.column_stack(columns)) is None


@pytest.mark.parametrize("wrong", [[1e6], [-999] * 80, [-1e20, 1e4, 1e9]])
def test_placeholders_and_slips_are_extreme(wrong, rng):
    values = np.r_[wrong, rng.normal(50, 10, 1000)]
    assert np.flatnonzero(is_extreme(values)).tolist() == list(range(len(wrong)))


@pytest.mark.parametrize(
    ("scaling", "form"),
    [*((name, np.asarray) for name in (*SCALINGS, None)), ("standard", sparse.csr_array)],
)
def test_an_extreme_value_does_not_set_the_scale_and_is_clipped(scaling, form, rng):
    X = rng.normal(size=(1000, 3))
    corrupt = np.vstack([X, [0, 1e30, 0]])
    found = dense(fit_scaler(form(corrupt), scaling)(form(corrupt)))
    np.testing.assert_allclose(found[:-1], dense(fit_scaler(form(X), scaling)(form(X))), atol=0.02)
    assert found[:-1, 1].max() < found[-1, 1] < 10
