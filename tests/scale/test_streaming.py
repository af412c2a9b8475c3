from unittest.mock import Mock

import numpy as np
import pytest
from helpers import blobs, peak_memory
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from nearkin import GMML, KGMML, SKLM, LowRankGMML
from nearkin.numerics.neighbors import approximate
from nearkin.numerics.neighbors.exact import nearest
from nearkin.similarity import kernel_mix

X, y = blobs([300, 500, 200])
GIVEN = {"t": 0.3, "scaling": "standard", "landmarks": X[::8]}


@pytest.mark.parametrize(
    "metric",
    [
        GMML(0.3, 1e-3, None),
        LowRankGMML(2, 0.3, 1e-3, None),
        KGMML("laplacian", 0.2, ridge=1e-4, **GIVEN),
        KGMML("rbf", 0.2, ridge=1e-4, **GIVEN),
        KGMML("rbf", 0.01, ridge=1e-8, **GIVEN),
        KGMML("rbf", 0.2, ridge=1e-3, n_components=None, **GIVEN),
        KGMML("rbf", 0.2, ridge=1e-4, balance=0.3, open_ridge=0.5, unit_length=True, **GIVEN),
        KGMML("rbf", 0.2, ridge=1e-4, n_components=5, open_ridge=0.5, **GIVEN),
    ],
    ids=range(8),
)
def test_parts_sorted_by_class_equal_one_fit(metric):
    names = np.array(["m", "z", "a"])[y]
    whole = clone(metric).fit(X, names)
    metric.partial_fit(X[:100], names[:100])
    with pytest.raises(NotFittedError):
        metric.transform(X)
    for rows in np.array_split(np.arange(100, 1000), 4):
        metric.partial_fit(X[rows], names[rows])
    np.testing.assert_allclose(
        pdist(metric.transform(X[::40])), pdist(whole.transform(X[::40])), rtol=1e-6
    )


@pytest.mark.parametrize(
    ("gamma", "ridge", "stages"), [(0.2, 1e-3, "sums"), (0.01, 1e-7, "both"), (0.01, 0, "rows")]
)
def test_whitening_in_stages_equals_whitening_each_row(gamma, ridge, stages, monkeypatch):
    metric = KGMML("rbf", gamma, ridge=ridge, **GIVEN).fit(X, y)
    first = metric.checkpoint_.sums[0].summed.weights
    assert stages == ("sums" if first is None else "both" if len(first) < len(first.T) else "rows")
    monkeypatch.setattr("nearkin.metric.supervision.sums.first_stage", lambda space, *_: space)
    direct = clone(metric).fit(X, y)
    np.testing.assert_allclose(
        pdist(metric.transform(X[::40])), pdist(direct.transform(X[::40])), rtol=1e-6
    )


def test_partial_fit_continues_a_fit_or_is_not_offered():
    metric = GMML(0.5, 0.01, None).fit(X[::2], y[::2]).partial_fit(X[1::2], y[1::2])
    np.testing.assert_allclose(metric.components_, GMML(0.5, 0.01, None).fit(X, y).components_)
    assert not hasattr(KGMML().fit(X[::9], y[::9]), "partial_fit")


def test_an_interrupted_part_is_not_counted(monkeypatch):
    metric = GMML(0.5, 0.01, None).partial_fit(X[::2], y[::2])
    with monkeypatch.context() as patch:
        patch.setattr(GMML, "_solve", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            metric.partial_fit(X[1::2], y[1::2])
    metric.partial_fit(X[1::2], y[1::2])
    np.testing.assert_allclose(metric.components_, GMML(0.5, 0.01, None).fit(X, y).components_)


def test_choosing_on_a_first_part_of_one_class_is_refused():
    with pytest.raises(ValueError, match="Shuffle the rows"):
        KGMML().partial_fit(X[:100], y[:100])


def test_a_memory_map_is_not_copied(tmp_path, monkeypatch, rng):
    monkeypatch.setattr("nearkin.numerics.kernels.features.STREAM_BLOCK", 1 << 18)
    rows = rng.random((200_000, 64), np.float32)
    np.save(tmp_path / "rows.npy", rows)
    mapped, labels = np.load(tmp_path / "rows.npy", mmap_mode="r"), rows[:, 0] > 0.5
    metric = KGMML("rbf", 0.01, ridge=1e-4, scaling="range", n_landmarks=100)
    assert peak_memory(lambda: metric.fit(mapped, labels)) < 0.6 * rows.nbytes
    np.testing.assert_array_equal(
        metric.transform(rows[:9]), metric.fit(rows, labels).transform(rows[:9])
    )


def test_the_approximate_search_meets_its_recall(monkeypatch, rng):
    monkeypatch.setattr(approximate, "_EXACT_PAIRS", 0)
    rows = rng.normal(size=(20_000, 8)) * 1e-30
    found, true = approximate.search(rows, None, 5)[1], nearest(rows, None, 5)[1]
    assert 0.95 <= (found[:, :, None] == true[:, None, :]).any(2).mean() < 1


@pytest.mark.parametrize("kernel", ["rbf", "centered_cosine", "squared_cosine"])
def test_candidates_by_vector_search_are_the_kernels_own(kernel, monkeypatch):
    expected = SKLM(kernel, n_candidates=9).fit(X).similarity_
    monkeypatch.setattr(kernel_mix, "_EXACT_ROWS", 0)
    assert abs(SKLM(kernel, n_candidates=9).fit(X).similarity_ - expected).max() < 1e-9


def test_parts_are_summed_directly():
    assert KGMML(n_landmarks=20, solver="iterative").partial_fit(X, y).solver_ == "direct"
