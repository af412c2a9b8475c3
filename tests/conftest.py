from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_digits, load_wine
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def _threads(request):
    """The test processes fill the cores already, so only the tests of threaded code get more."""
    is_threaded = request.path.parent.name in ("numerics", "runtime", "scale")
    with nullcontext() if is_threaded else threadpool_limits(1, "blas"):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def wine():
    return load_wine(return_X_y=True)


@pytest.fixture(scope="session")
def digits():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]
