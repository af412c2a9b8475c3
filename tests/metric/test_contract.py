"""What every distance learner promises, hard inputs included."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_proportional, blobs, peak_memory
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from nearkin import DMLMJ, GBLMNN, GMML, KGMML, LMNN, LowRankGMML

FROM_PAIRS = [KGMML(), KGMML(n_components=None), KGMML(n_landmarks=25), GMML(), LowRankGMML()]
LEARNERS = [*FROM_PAIRS, KGMML(pairs="neighbors"), DMLMJ(), LMNN(), GBLMNN(n_estimators=3)]
X, y = blobs()


@pytest.fixture(params=LEARNERS, ids=repr)
def learner(request):
    return clone(request.param)


@pytest.fixture(params=LEARNERS, ids=repr, scope="module")
def fitted(request):
    return clone(request.param).fit(X, y)


def assert_usable(learner, X, y):
    Z = learner.fit_transform(X, y)
    assert Z.dtype == (np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64)
    assert np.isfinite(Z).all()
    assert Z.var(axis=0).sum() > 0
    np.testing.assert_array_equal(Z, learner.transform(X))
    return Z


@given(arrays(float, (5, 4), elements=st.floats(-10, 10)), st.permutations(range(5)))
def test_a_distance_depends_on_its_two_rows_alone(fitted, rows, order):
    """This is what makes it one metric. Any single embedding obeys the axioms."""
    together = fitted.pairwise_distances(np.vstack([rows[order], X]))[:5, :5]
    alone = cdist(rows[order], rows[order], fitted.get_metric())
    np.testing.assert_allclose(together, alone, atol=1e-7)


def test_it_tells_rows_apart_and_draws_classes_together(learner, rng):
    """Beside columns of noise, which not learning would count in full."""
    rows, labels = blobs([60, 60, 60], d=2, gap=4, seed=3)
    rows = scale(np.c_[rows, rng.normal(size=(180, 8))])
    learned = pdist(learner.fit(rows[::2], labels[::2]).transform(rows[1::2]))
    differ = pdist(labels[1::2, None]) > 0
    assert learned.min() > 0
    assert roc_auc_score(differ, learned) > roc_auc_score(differ, pdist(rows[1::2])) + 0.05


def test_every_view_of_the_distance_agrees(fitted):
    A, B = X[:7], X[-7:]
    expected = cdist(fitted.transform(A), fitted.transform(B))
    np.testing.assert_allclose(fitted.pairwise_distances(A, B), expected)
    np.testing.assert_allclose(fitted.pair_distance(np.stack([A, B], 1)), expected.diagonal())
    np.testing.assert_allclose(fitted.pair_score(np.stack([A, B], 1)), -expected.diagonal())
    function = pickle.loads(pickle.dumps(fitted.get_metric()))
    np.testing.assert_allclose(cdist(A, B, function), expected)
    assert function(A[0], B[0], squared=True) == pytest.approx(expected[0, 0] ** 2)


def test_two_fits_and_a_pickle_give_the_same_output(fitted):
    for other in (clone(fitted).fit(X, y), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(other.transform(X), fitted.transform(X))


def test_any_labels_are_ordinary_classes(learner):
    expected = learner.fit_transform(X, y > 0)
    for names in (["a", "b"], [-1, 1], np.array(["NA", "z"], object), np.array([3, 7], object)):
        labels = np.asarray(names)[(y > 0).astype(int)]
        np.testing.assert_array_equal(learner.fit_transform(X, labels), expected)


AWKWARD = {
    "a class of one row": blobs([1, 20, 20]),
    "tiny classes": blobs([2, 3, 2]),
    "three rows": blobs([2, 1]),
    "far classes": blobs(gap=1e4),
    "constant column": (np.c_[X, np.full(60, 0.1)], y),
    "repeated column": (np.c_[X, X[:, 0]], y),
    "one-hot columns": (np.c_[X, np.eye(3)[np.arange(60) % 3]], y),
    "the label as a column": (np.c_[X, y], y),
    "one column": (X[:, :1], y),
    "more columns than rows": blobs([8, 8], d=60),
    "repeated rows with other labels": (np.r_[X, X], np.r_[y, np.roll(y, 9)]),
    "each class one point": (X[y * 20], y),
    "float32": (X.astype(np.float32), y),
    "integers": ((X * 10).astype(np.int8), y),
    "booleans": (X > 0, y),
    "read-only": (np.broadcast_to(X, X.shape), y),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_fits(learner, case):
    assert_usable(learner, *AWKWARD[case])


def test_identical_rows_are_at_distance_zero(learner):
    assert (
        not learner.fit(np.ones((12, 3)), np.arange(12) % 2)
        .pairwise_distances(np.ones((2, 3)))
        .any()
    )


TIDY = (X * 4).round()


@pytest.mark.parametrize(
    "messy", [TIDY * [1e-6, 1, 1e3, 1e7], TIDY + 1e9, TIDY * 1e-8, TIDY * 1e8, TIDY * 1e200]
)
def test_units_do_not_matter(learner, messy):
    expected = learner.fit(TIDY, y).pairwise_distances(TIDY)
    assert_proportional(learner.fit(messy, y).pairwise_distances(messy), expected, 1e-3)


def test_sparse_rows_stay_sparse(learner, rng):
    labels = np.arange(60) % 2
    words = rng.integers(20, size=(60, 8)) * 9000 + labels[:, None] * rng.integers(2, size=(60, 8))
    rows = sparse.csr_matrix((rng.random(480), words.ravel(), np.arange(61) * 8), (60, 300_000))
    assert peak_memory(lambda: assert_usable(learner, rows, labels)) < 60 * 300_000 * 8 / 2


def test_sparse_and_dense_rows_agree(learner):
    rows = np.maximum(X, 0)
    expected = learner.set_params(scaling="range").fit(rows, y).pairwise_distances(rows)
    for fit_on, apply_to in [(sparse.csc_array, np.asarray), (np.asarray, sparse.coo_matrix)]:
        actual = learner.fit(fit_on(rows), y).pairwise_distances(apply_to(rows))
        assert_proportional(actual, expected, 1e-3)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.zeros(60), "only one class"),
        (X[:, 0], "continuous"),
        (X[:, 0].astype(object), "continuous"),
        (np.arange(60), "no similar pair"),
        (np.r_[np.nan, y[1:]], "no label at row 0"),
        (["a", None] * 30, "no label at row 1"),
        (np.array(["a", 1] * 30, object), "mixes text and numbers"),
        (y[1:], "60 and 59"),
    ],
)
def test_unusable_labels_are_named(learner, labels, message):
    if hasattr(learner, "target"):
        learner.set_params(target="classes")
    with pytest.raises(ValueError, match=message):
        learner.fit(X, labels)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_missing_values_are_located(learner, value, word):
    bad = X.copy()
    bad[7, 2] = value
    for rows in (bad, sparse.csr_array(bad)):
        with pytest.raises(ValueError, match=f"{word} at row 7, column 2"):
            learner.fit(rows, y)
    table = pd.DataFrame(bad, columns=list("abcd"))
    if isinstance(learner, KGMML) and word == "NaN":  # which takes a table's missing values
        assert np.isfinite(learner.fit(table, y).transform(table)).all()
        return
    with pytest.raises(ValueError, match=f"{word} at row 7, column 'c'"):
        learner.fit(table, y)


def test_a_failed_fit_leaves_the_old_model(fitted):
    before = fitted.transform(X)
    with pytest.raises(ValueError, match="one class"):
        fitted.fit(X[:, :2], np.zeros(60))
    np.testing.assert_array_equal(fitted.transform(X), before)


def test_frames_keep_their_columns_and_index(learner):
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(60) * 2)
    out = learner.set_output(transform="pandas").fit_transform(frame, y)
    assert out.index.equals(frame.index)
    assert learner.pairwise_distances(frame).shape == (60, 60)
    with pytest.raises(ValueError, match="same order"):
        learner.transform(frame[list("bacd")])


def test_works_in_a_grid_search(learner):
    model = make_pipeline(learner, KNeighborsClassifier(3))
    grid = {f"{model.steps[0][0]}__scaling": ["standard", "range"]}
    assert GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, y).best_score_ > 0.8


@pytest.mark.parametrize("learner", FROM_PAIRS, ids=repr, indirect=True)
class TestClosedForm:
    @pytest.mark.parametrize(("t", "ridge"), [(0, 0), (1, 0), (0, 1e6), (1, 1e6)])
    def test_the_ends_of_each_range_work(self, learner, t, ridge):
        assert_usable(learner.set_params(t=t, ridge=ridge), X, y)

    def test_pairs_of_identical_rows_fit(self, learner):
        pairs = [[0, 0], [1, 2], [3, 3], [0, 59], [1, 40]]
        assert np.isfinite(learner.fit_pairs(X, pairs, [1, 1, -1, -1, -1]).transform(X)).all()

    @pytest.mark.parametrize(
        ("pairs", "similar", "message"),
        [
            ([[0, 1], [2, 3]], [True, True], "no dissimilar pair"),
            ([[0, 1], [2, 3]], [-1, -1], "no similar pair"),
            ([[0, 1], [2, 60]], [1, -1], "Pair 1 names row 60"),
            ([[0, -1], [2, 3]], [1, -1], "Pair 0 names row -1"),
            ([[0, 1], [2, 3]], [1, 2], "booleans"),
            ([[0, 1], [2, 3]], [1], "2 pairs"),
            ([[0.5, 1], [2, 3]], [1, -1], "whole row numbers"),
        ],
    )
    def test_unusable_pairs_are_named(self, learner, pairs, similar, message):
        with pytest.raises(ValueError, match=message):
            learner.fit_pairs(X, pairs, similar)

    @pytest.mark.parametrize("bad", [{"t": 1.5}, {"ridge": -1}, {"scaling": "z"}, {"n_jobs": 0}])
    def test_bad_parameters_are_named(self, learner, bad):
        with pytest.raises(ValueError, match=f"{next(iter(bad))} must"):
            learner.set_params(**bad).fit(X, y)
