import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.semi_supervised import LabelSpreading

from benchmarks.clustering import accuracy
from benchmarks.shapes import shapes
from nearkin import KGMML, MKLM, SKLM, MetricClassifier, SimilarityClustering, SimilarityPropagation
from nearkin.numerics.graph.diffusion import spread
from nearkin.similarity.selection.partition import partition

SHAPES = shapes(0)
X, y = make_blobs(150, centers=[[10, 10], [20, 10], [10, 20]], random_state=0)


@pytest.mark.parametrize("name", SHAPES)
def test_one_default_solves_every_shape(name):
    X, y = SHAPES[name]
    model = SimilarityClustering(y.max() + 1).fit(X[::2] if name == "blobs" else X)
    assert accuracy(y, model.predict(X + 1e-4)) >= 90


@pytest.mark.parametrize("name", ["blobs", "moons", "subspaces"])
def test_auto_finds_the_number(name):
    X, y = SHAPES[name]
    assert SimilarityClustering().fit(X).n_clusters_ == y.max() + 1


def test_the_default_mix_solves_moons():
    X, y = SHAPES["moons"]
    assert accuracy(y, SimilarityClustering(2, MKLM()).fit_predict(X)) >= 90


def test_raw_wine(wine):
    model = SimilarityClustering(3).fit(wine[0])
    assert accuracy(wine[1], model.labels_) >= 90
    np.testing.assert_array_equal(model.predict(wine[0]), model.labels_)


def test_more_pieces_than_clusters_merge_by_nearness():
    X, y = make_blobs(240, centers=[[x, 0] for x in (0, 15, 30, 200, 215, 230)], random_state=0)
    assert adjusted_rand_score(y // 3, SimilarityClustering(2).fit_predict(X)) == 1


@pytest.mark.parametrize("outliers", [[[500, 500]], [[0, 0]], [[90, 0], [90, 1], [-70, 9]]])
@pytest.mark.parametrize("similarity", [None, SKLM("rbf"), MKLM()], ids=repr)
def test_outliers_take_no_cluster(outliers, similarity):
    labels = SimilarityClustering(3, similarity).fit_predict(np.r_[X, outliers])
    assert adjusted_rand_score(y, labels[:150]) == 1


@pytest.mark.parametrize("size", [12, 25])
def test_a_small_remote_group_is_a_cluster(size):
    X, y = make_blobs([500, 500, size], centers=[[0, 0], [30, 0], [0, 100]], random_state=0)
    assert accuracy(y, SimilarityClustering(3).fit_predict(X)) == 100
    assert accuracy(y[y < 2], SimilarityClustering(2).fit_predict(X)[y < 2]) == 100
    assert SimilarityClustering().fit(X).n_clusters_ == 3


def test_crumbs_of_a_large_graph_take_no_cluster_but_a_remote_piece_does():
    """Two long chains that touch, one of 30 rows beside them, and one of 30 rows far away."""
    x = np.r_[np.arange(20_000), np.arange(30) + 20_003, np.arange(30) + 20_500]
    links = np.ones(len(x) - 1)
    links[[9999, 19_999, 20_029]] = 0.01, 0, 0
    W = sparse.diags_array([links, links], offsets=[1, -1], format="csr")
    labels = partition(W, 2, x[:, None] * 1.0, np.ones(len(x)), 3, 0)
    assert accuracy(np.repeat([0, 1, 2], [10_000, 10_030, 30]), labels) > 99
    assert np.bincount(labels).min() == 30
    assert labels[20_000] == labels[19_999]


def test_many_copies_of_a_remote_row_are_a_cluster():
    labels = SimilarityClustering(4).fit_predict(np.r_[X, [[90, 90]] * 200])
    assert accuracy(np.r_[y, [3] * 200], labels) == 100


def test_a_column_that_is_wide_by_separation_is_not_shrunk():
    X, y = make_blobs(300, centers=np.outer([0, 30], np.eye(48)[0]), random_state=0)
    assert accuracy(y, SimilarityClustering(2).fit_predict(X)) == 100


@pytest.mark.parametrize("similarity", [None, MKLM(views=[range(10), range(10, 20)])], ids=repr)
def test_groups_along_one_direction(similarity):
    X, y = make_blobs(400, centers=np.outer(range(4), np.full(20, 1.2)), random_state=0)
    assert accuracy(y, SimilarityClustering(4, similarity).fit_predict(X)) >= 90


def test_a_category_counts_only_if_it_goes_with_other_columns(rng):
    y, other = np.arange(300) % 3, rng.integers(4, size=300)
    amounts, noise = rng.normal(100 + 35 * y[:, None], 10, (300, 3)), rng.normal(size=(300, 2))
    symptoms = rng.random((300, 12)) < np.where(np.arange(12) % 3 == y[:, None], 0.95, 0.05)
    for X in (np.c_[amounts, np.eye(4)[other], rng.integers(2, size=300)], np.c_[noise, symptoms]):
        assert accuracy(y, SimilarityClustering(3).fit_predict(X)) >= 95


def test_a_column_of_a_few_distant_levels_counts(rng):
    y = np.arange(300) % 3
    assert (
        accuracy(y, SimilarityClustering(3).fit_predict(np.c_[50 * y, rng.normal(size=(300, 2))]))
        > 95
    )


def test_a_long_thin_curve_is_cut_once():
    t = np.linspace(0, 5, 8000)
    labels = SimilarityClustering(2).fit_predict(np.c_[np.cos(t), np.sin(t)])
    assert np.count_nonzero(np.diff(labels)) == 1


def test_an_empty_document_takes_no_cluster(rng):
    words = sparse.block_diag(
        [sparse.csr_array(rng.random((30, 80)) < 0.2)] * 3, format="csr", dtype=float
    )
    labels = SimilarityClustering(3).fit_predict(sparse.vstack([words, sparse.csr_array((1, 240))]))
    assert adjusted_rand_score(np.arange(90) // 30, labels[:90]) == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_negative_and_indefinite_kernels(sign, rng):
    noise = rng.normal(size=(150, 150))
    K = sign * (rbf_kernel(X, gamma=0.05) - 0.3 + 0.05 * (noise + noise.T))
    model = SimilarityClustering(3, SKLM("precomputed")).fit(K)
    assert np.isfinite(model.graph_.similarity_.data).all()
    assert set(model.labels_) == {0, 1, 2}


@pytest.mark.parametrize("precomputed", [False, True])
def test_copies_share_a_cluster_and_stay_in_it(precomputed):
    rows = np.r_[np.arange(150), [7] * 200]
    data = rbf_kernel(X, gamma=0.3)[rows][:, rows] if precomputed else X[rows]
    model = SimilarityClustering(3, SKLM("precomputed") if precomputed else None).fit(data)
    assert adjusted_rand_score(y[rows], model.labels_) == 1
    np.testing.assert_array_equal(model.predict(data), model.labels_)


@pytest.mark.parametrize("k", [1, 2, 5, 8])
def test_gives_exactly_the_clusters_asked_for(k):
    assert set(SimilarityClustering(k).fit_predict(np.tile(X[:8], (3, 1)))) == set(range(k))


def test_more_clusters_than_distinct_rows():
    with pytest.raises(ValueError, match="5 clusters were asked of only 3 distinct rows"):
        SimilarityClustering(5).fit(np.tile(X[:3], (9, 1)))


def test_a_far_new_row_joins_the_nearest_cluster():
    model = SimilarityClustering(3).fit(X)
    assert model.predict([[900, 10]]) == model.labels_[y == 1][0]


def test_spreading_equals_its_closed_form(rng):
    W = rng.random((20, 20))
    W, seeds = W + W.T, np.eye(20)[:, :3]
    N = W / np.sqrt(np.outer(W.sum(1), W.sum(1)))
    expected = np.linalg.solve(np.eye(20) - 0.9 * N, seeds)
    np.testing.assert_allclose(spread(sparse.csr_array(W), seeds, 0.9), expected, atol=1e-8)


@pytest.mark.parametrize("missing", [-1, None, np.nan])
@pytest.mark.parametrize("names", [[0, 1, 2], ["a", "b", "c"]])
def test_propagation_takes_any_labels(missing, names):
    truth = np.array(names, object)[y]
    few = [label if i < 9 else missing for i, label in enumerate(truth)]
    model = SimilarityPropagation().fit(X, few)
    assert model.transduction_.tolist() == model.predict(X + 0.01).tolist() == truth.tolist()


def test_propagation_keeps_given_labels_and_reaches_every_piece():
    few = np.full(150, -1)
    few[np.flatnonzero(y == 0)[:5]], few[np.flatnonzero(y == 1)[0]] = [0, 0, 0, 0, 1], 1
    model = SimilarityPropagation().fit(X, few)
    np.testing.assert_array_equal(model.transduction_[few >= 0], few[few >= 0])
    np.testing.assert_allclose(model.label_distributions_.sum(axis=1), 1)


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical])
def test_minus_one_among_text_is_no_label(form):
    few = [str(label) if i < 9 else "-1" for i, label in enumerate(y)]
    assert SimilarityPropagation().fit(X, form(few)).transduction_.tolist() == list(map(str, y))


def test_labels_with_gaps_keep_their_type():
    few = pd.Series(y, dtype="Int64").where(np.arange(150) < 9)
    assert SimilarityPropagation().fit(X, few).transduction_.dtype.kind == "i"


def test_copies_with_different_labels_predict_their_shares():
    model = SimilarityPropagation().fit(np.r_[X, X[[0, 0, 0]]], [0, *[-1] * 149, 1, 1, 1])
    np.testing.assert_allclose(model.predict_proba(X[:1]), [[0.25, 0.75]])


def test_propagation_needs_a_label():
    with pytest.raises(ValueError, match="No row has a label"):
        SimilarityPropagation().fit(X, np.full(150, -1))


def test_propagation_is_no_worse_than_label_spreading(digits):
    X, y = digits[0][:800], digits[1][:800]
    draws = [np.where(np.arange(800) // 40 == draw, y, -1) for draw in range(5)]
    ours, peer = (
        np.mean([model.fit(X, few).transduction_ == y for few in draws])
        for model in (SimilarityPropagation(), LabelSpreading("knn"))
    )
    assert ours >= peer


@pytest.mark.parametrize("blank", ["", " ", None])
def test_a_blank_is_no_label(blank):
    X, y = blobs([20, 20], gap=8)
    few = np.where(np.arange(40) % 10 == 0, np.array(["a", "b"], object)[y], blank)
    assert (SimilarityPropagation().fit(X, few).transduction_ == np.array(["a", "b"])[y]).all()
    with pytest.raises(ValueError, match="no label at row 1"):
        MetricClassifier().fit(X, few)


def test_minus_one_beside_blanks_is_ambiguous():
    X, y = blobs([20, 20, 20], gap=8)
    with pytest.raises(ValueError, match="both -1 and blanks"):
        SimilarityPropagation().fit(X, np.where(np.arange(60) % 10 == 0, y - 1, np.nan))


def test_distances_are_not_taken_for_a_kernel():
    X, y = blobs([20, 20])
    D = np.linalg.norm(X - X[:, None], axis=2)
    for model in (
        SKLM("precomputed"),
        SimilarityClustering(2, SKLM("precomputed")),
        KGMML("precomputed"),
    ):
        with pytest.raises(ValueError, match="looks like distances"):
            model.fit(D, y)
