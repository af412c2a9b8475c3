"""The distance on classes, pairs and rows that it was not learned from."""

import numpy as np
import pytest
from helpers import (
    assert_proportional,
    blobs,
    naive_retrieval,
    naive_S_and_D,
    peak_memory,
    things,
    triplets_from,
)
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from nearkin import GMML, KGMML, MetricClassifier
from nearkin.inputs.estimator import with_chosen_parameters

X, y = things(30, 8)
NEW, NEW_Y = things(30, 8, seed=1)
RAW = naive_retrieval(NEW, NEW_Y)


def test_the_open_part_is_the_inverse_of_the_shrunk_scatter():
    S = naive_S_and_D(X, y)[0]
    M = np.linalg.inv(S + 0.3 * S.trace() / 12 * np.eye(12))
    metric = KGMML(balance=0, open_ridge=0.3, open_scaling=None, unit_length=False).fit(X, y)
    assert_proportional(pdist(metric.transform(NEW)), pdist(NEW, "mahalanobis", VI=M))


@pytest.mark.parametrize("unit_length", [False, True])
def test_the_balance_mixes_the_squared_distances_of_the_parts(unit_length):
    def embedded(balance):
        metric = KGMML(balance=balance, open_ridge=1, open_scaling=None, unit_length=unit_length)
        return metric.fit(X, y).transform(NEW)

    classes = normalize(embedded(1)) if unit_length else embedded(1)
    expected = 0.3 * pdist(classes) ** 2 + 0.7 * pdist(embedded(0)) ** 2
    np.testing.assert_allclose(pdist(embedded(0.3)) ** 2, expected, rtol=1e-6)


def test_new_classes_are_found_better_than_without_learning():
    found = naive_retrieval(KGMML().fit(X, y).transform(NEW), NEW_Y)
    assert (found > RAW + 0.1).all()
    assert (found > naive_retrieval(KGMML(balance=1).fit(X, y).transform(NEW), NEW_Y)).all()


@pytest.mark.parametrize("n_known", [2, 5])
def test_new_digits_are_found_as_well_as_without_learning(n_known, digits):
    X, y = digits
    metric, new = KGMML().fit(X[y < n_known], y[y < n_known]), y >= 5
    found = naive_retrieval(metric.transform(X[new]), y[new])
    assert (found > naive_retrieval(X[new], y[new]) - [0.005, 0.02]).all()


@pytest.mark.parametrize("settings", [{}, {"unit_length": True}, {"n_components": 8}])
@pytest.mark.parametrize("n_known", [3, 30])
def test_a_far_outlier_does_not_switch_the_open_part_off(n_known, settings):
    rows, codes = X[y < n_known].copy(), y[y < n_known]
    plain = naive_retrieval(PCA(settings.get("n_components")).fit(rows).transform(NEW), NEW_Y)
    rows[0] = -9999
    metric = KGMML(open_scaling=None, open_ridge=None, **settings).fit(rows, codes)
    assert (naive_retrieval(metric.transform(NEW), NEW_Y) > plain - 0.05).all()


def test_a_given_width_is_the_space_of_the_vote():
    model = MetricClassifier(KGMML(n_components=1), 1).fit(X, y)
    nearest = model.metric_.pairwise_distances(NEW, X).argmin(axis=1)
    np.testing.assert_array_equal(model.predict(NEW), y[nearest])


@pytest.mark.parametrize("seed", range(6))
def test_labels_that_say_nothing_leave_the_distance_as_good_as_it_was(seed):
    metric = KGMML().fit(X, np.random.default_rng(seed).permutation(y))
    assert (naive_retrieval(metric.transform(NEW), NEW_Y) > RAW - 0.03).all()


@pytest.mark.parametrize("learner", [KGMML, GMML])
def test_alike_pairs_and_triplets_carry_over_to_new_classes(learner):
    triplets = triplets_from(y, 500)
    for metric in (learner().fit_pairs(X, triplets[:, :2]), learner().fit_triplets(X, triplets)):
        assert (naive_retrieval(metric.transform(NEW), NEW_Y) > RAW + 0.1).all()


@pytest.mark.parametrize(
    ("triplets", "message"),
    [([[0, 1]], "shape"), ([[0, 1, 240]], "Triplet 0 names row 240"), ([[0.5, 1, 2]], "whole")],
)
def test_bad_triplets_are_named(triplets, message):
    with pytest.raises(ValueError, match=message):
        KGMML().fit_triplets(X, triplets)


@pytest.mark.parametrize("learner", [KGMML, GMML])
def test_one_pair_or_one_triplet_is_enough(learner):
    for metric in (learner().fit_pairs(X, [[0, 1]]), learner().fit_triplets(X, [[0, 1, 99]])):
        near, far = metric.pair_distance(X[[[0, 1], [0, 99]]])
        assert near < far


@pytest.mark.parametrize(
    "settings",
    [{"balance": 2}, {"open_ridge": 0}, {"unit_length": "yes"}, {"open_scaling": "log"},
     {"balance": 0.5, "n_components": None}],
)  # fmt: skip
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} must"):
        KGMML(**settings).fit(X, y)


def test_the_balance_is_readable_and_reproduces_the_fit():
    metric = KGMML().fit(X, y)
    again = with_chosen_parameters(metric).set_params(n_components="auto")
    assert again.balance == metric.balance_ < 1
    np.testing.assert_allclose(again.fit(X, y).transform(NEW), metric.transform(NEW), atol=1e-6)


def test_a_short_vector_beats_as_many_principal_components():
    Z, plain = KGMML(n_components=8).fit(X, y).transform(NEW), PCA(8).fit(X).transform(NEW)
    assert Z.shape[1] == 8
    assert (naive_retrieval(Z, NEW_Y) > naive_retrieval(plain, NEW_Y) + 0.1).all()


def test_an_embeddings_columns_keep_their_sizes(rng):
    rows = normalize(rng.normal(size=(60, 40)) * np.linspace(0.1, 3, 40))
    metric = KGMML(balance=0).fit(rows, np.arange(60) % 2)
    assert_proportional(pdist(metric.transform(rows)), pdist(rows))


@pytest.mark.parametrize(("d", "error"), [(5000, 1e-9), (200_000, 0.05)])
def test_wide_sparse_rows_keep_their_distances(d, error, rng):
    cells = np.arange(40).repeat(100), rng.integers(d, size=4000)
    rows = normalize(sparse.csr_array((rng.random(4000), cells), shape=(40, d)))
    Z = KGMML(balance=0).fit_transform(rows, np.arange(40) % 2)
    assert Z.shape[1] == min(d, 8192)
    assert_proportional(pdist(Z), pdist(rows[:, np.unique(cells[1])].toarray()), error)


@pytest.mark.parametrize("learner", [KGMML(), KGMML(n_components=None), GMML()], ids=repr)
def test_single_precision_goes_in_and_out(learner):
    metric = learner.fit(X.astype(np.float32), y)
    single, double = metric.transform(NEW.astype(np.float32)), metric.transform(NEW)
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    assert_proportional(single, double, 1e-5)


@pytest.mark.parametrize("n_neighbors", ["auto", 5])
def test_the_prediction_is_from_the_class_part_and_the_kin_from_the_whole(n_neighbors):
    X, y = blobs([60, 60], gap=0.7)
    model, plain = (MetricClassifier(m, n_neighbors).fit(X, y) for m in (None, KGMML(balance=1)))
    np.testing.assert_allclose(model.predict_proba(X + 0.1), plain.predict_proba(X + 0.1))
    places = model.metric_.transform(X)
    places[:, 0] = model.places_.rows[:, 0]  # all else owes nothing to a row's label
    expected = KNeighborsClassifier(3).fit(places, y).kneighbors(model.metric_.transform(X + 0.1))
    np.testing.assert_allclose(model.kneighbors(X + 0.1, 3), expected)


def test_thousands_of_classes_need_no_memory_for_their_square():
    rows, codes = things(6000, 3)
    known, model = np.arange(len(codes)) % 3 > 0, MetricClassifier(KGMML(n_landmarks=200))
    assert peak_memory(lambda: model.fit(rows[known], codes[known])) < 8 * 6000**2
    plain = KNeighborsClassifier(1).fit(rows[known], codes[known])
    new, truth = rows[~known][:1000], codes[~known][:1000]
    assert model.score(new, truth) > plain.score(new, truth) + 0.1
