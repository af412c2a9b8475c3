"""The iterative solve, held to the direct one."""

import numpy as np
import pytest
from helpers import blobs, peak_memory
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.base import clone

import nearkin
from nearkin import KGMML, MetricClassifier, MetricRegressor
from nearkin.numerics.kernels.blend import Member
from nearkin.numerics.solvers.refinement import Preconditioner, orthonormal_span, refined

X, y = blobs([3000, 5000, 3900, 100], d=6, gap=1)
NUMBERS = np.c_[np.sin(X[:, 0]), X[:, 1] * X[:, 2]] + np.random.default_rng(0).normal(
    size=(12000, 2)
)
GIVEN = {"ridge": 1e-4, "scaling": "standard", "n_landmarks": 80, "balance": 1}


def both(metric, *data):
    return [clone(metric).set_params(solver=way).fit(*data) for way in ("iterative", "direct")]


def gap(ours, direct, rows=X[::60]):
    """The root mean square difference of their distances, as a share of the distances'."""
    a, b = pdist(ours.transform(rows)), pdist(direct.transform(rows))
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("target", [y, y == 3, NUMBERS, 1e9 + 1e5 * NUMBERS[:, 0]], ids=range(4))
@pytest.mark.parametrize("weights", [None, 1e6 * (1.0 + np.arange(12000) % 5)], ids=range(2))
def test_it_gives_the_direct_distances(kernel, target, weights):
    ours, direct = both(KGMML(kernel, 0.15, **GIVEN), X, target, weights)
    assert (ours.solver_, direct.solver_) == ("iterative", "direct")
    assert gap(ours, direct) < 0.02


@pytest.mark.parametrize("is_learned", [True, False])
def test_it_gives_the_direct_distances_and_doubts_under_a_blend_far_from_the_origin(is_learned):
    rows = X + 1e7
    blend = Member("rbf", 0.1, "soft", 0.6), Member("laplacian", 0.5, "range", 0.4)
    if is_learned:
        blend = KGMML().fit(rows[::30], y[::30]).blend_
    ours, direct = both(KGMML(blend=blend, ridge=1e-4, n_landmarks=80, open_ridge=1), rows, y)
    assert ours.solver_ == "iterative"
    assert gap(ours, direct, rows[::60]) < 0.02
    assert np.corrcoef(ours.doubt_, direct.doubt_)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("metric", "rows"),
    [
        (KGMML("rbf", 1e-4, **GIVEN | {"ridge": 1e-13}), X),
        (KGMML("polynomial", 0.1, **GIVEN), X),
        (KGMML("rbf", 0.1, **GIVEN | {"scaling": None}), sparse.csr_array(X)),
        (KGMML("rbf", 0.1, n_components=None, **GIVEN), X),
    ],
    ids=["too fine for float32", "not radial", "sparse", "full rank"],
)
def test_what_it_cannot_do_is_done_directly(metric, rows):
    ours, direct = both(metric, rows, y)
    assert ours.solver_ == "direct"
    np.testing.assert_array_equal(ours.transform(rows[:9]), direct.transform(rows[:9]))


def test_it_is_chosen_where_rows_and_landmarks_are_many_and_keeps_no_sums(tmp_path):
    rows, labels = blobs([30_000, 30_000], gap=1)
    metric = KGMML("laplacian", 0.2, **GIVEN | {"n_landmarks": 800})
    assert metric.fit(rows[::12], labels[::12]).solver_ == "direct"
    assert hasattr(metric, "partial_fit")
    assert metric.fit(rows, labels).solver_ == "iterative"
    with pytest.raises(AttributeError) as raised:
        metric.partial_fit(rows, labels)
    assert 'solver="direct"' in str(raised.value.__cause__)
    nearkin.save(metric, tmp_path / "model")
    loaded = nearkin.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.transform(rows[:9]), metric.transform(rows[:9]))


def test_a_memory_map_is_not_copied(tmp_path, rng, monkeypatch):
    monkeypatch.setattr("nearkin.numerics.kernels.features.STREAM_BLOCK", 1 << 18)
    rows = rng.random((200_000, 96), np.float32)
    np.save(tmp_path / "rows.npy", rows)
    mapped, labels = np.load(tmp_path / "rows.npy", mmap_mode="r"), rows[:, 0] > 0.5
    metric = KGMML("rbf", 0.01, solver="iterative", **GIVEN)
    assert peak_memory(lambda: metric.fit(mapped, labels)) < 0.5 * rows.nbytes
    assert metric.solver_ == "iterative"


@pytest.mark.parametrize(
    ("predictor", "target"), [(MetricClassifier, y), (MetricRegressor, NUMBERS[:, 1])]
)
def test_the_predictors_lose_nothing_by_it(predictor, target):
    ours, direct = (
        predictor(KGMML("rbf", 0.15, ridge=1e-4, n_landmarks=80, solver=way)).fit(
            X[::2], target[::2]
        )
        for way in ("iterative", "direct")
    )
    assert ours.metric_.solver_ == "iterative"
    assert ours.score(X[1::2], target[1::2]) > direct.score(X[1::2], target[1::2]) - 0.004


@pytest.mark.parametrize(("tol", "most", "is_reached"), [(1e-6, 30, True), (1e-6, 2, False)])
def test_the_mended_estimate_solves_as_the_matrix_does(tol, most, is_reached, rng):
    F, B = rng.normal(size=(3000, 60)) * np.geomspace(1, 1e-4, 60), rng.normal(size=(60, 3))
    A, start = F.T @ F, Preconditioner.of(10 * F[:300].T @ F[:300])
    P = start.directions(orthonormal_span(start.whitened(B)))
    mended = refined(start, B, (P, A @ P), A.__matmul__, tol, most)
    assert (mended is not None) == is_reached
    if is_reached:
        exact = F @ np.linalg.solve(A, B)
        assert abs(F @ np.linalg.solve(mended, B) - exact).max() < 1e-5 * abs(exact).max()
