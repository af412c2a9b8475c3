"""Clusters of unknown number, the average of candidates, and clusters in words."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    jaccard_score,
    normalized_mutual_info_score,
)
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.clustering import accuracy
from nearkin import MKLM, SKLM, SimilarityClustering, TableEncoder, describe_clusters
from nearkin.numerics.graph.agreement import best_jaccard, normalised_mutual_information
from nearkin.numerics.graph.communities import Dendrogram, cut_and_chance, leiden
from nearkin.numerics.graph.cuts import merged_and_split
from nearkin.similarity.clusters.null_model import NullModel


@pytest.mark.parametrize("draw", ["normal", "random", "lognormal"])
@pytest.mark.parametrize("shape", [(100, 3), (600, 2), (600, 10), (3000, 5)], ids=str)
def test_a_cloud_without_groups_is_said_to_have_none(draw, shape, rng):
    with pytest.warns(UserWarning, match="no clear groups"):
        model = SimilarityClustering().fit(getattr(rng, draw)(size=shape))
    assert model.n_clusters_ == 1
    assert not model.labels_.any()


@pytest.mark.parametrize("n", [8, 20, 40, 600])
@pytest.mark.parametrize(
    "centres", [[[0, 0], [19, 19]], [[0, 0], [500, 400]], [[0], [19]]], ids=str
)
def test_distant_groups_are_found_among_few_rows_and_along_a_line(n, centres):
    X, y = make_blobs(n, centers=centres, random_state=0)
    assert adjusted_rand_score(y, SimilarityClustering().fit_predict(X)) == 1


def test_a_category_that_goes_with_nothing_makes_no_groups(rng):
    table = pd.DataFrame(rng.normal(size=(600, 3))).assign(shop=rng.choice([*"abc"], 600))
    with pytest.warns(UserWarning, match="no clear groups"):
        SimilarityClustering().fit(TableEncoder().fit_transform(table))


def test_overlapping_classes_are_found_without_their_number(digits):
    model = SimilarityClustering().fit(digits[0])
    assert 9 <= model.n_clusters_ <= 14
    assert adjusted_mutual_info_score(digits[1], model.labels_) > 0.85


def test_another_level_needs_no_refit(rng):
    centres = 6 * np.eye(12)[[0, 1, 2]].repeat(3, axis=0) + 3.3 * np.eye(12)[3:]
    X, y = make_blobs(900, centers=centres, cluster_std=0.9, random_state=0)
    model = SimilarityClustering().fit(X)
    before = model.labels_.copy()
    for k, truth in ((3, y // 3), (9, y)):
        level = model.at_level(k)
        assert accuracy(truth, level.labels_) > 90
        assert accuracy(truth, level.predict(X + 0.01)) > 90
    np.testing.assert_array_equal(model.labels_, before)
    assert list(model.levels_) == sorted(model.levels_)
    with pytest.raises(ValueError, match="No level has 99"):
        model.at_level(99)


@pytest.mark.parametrize("k", ["auto", 10])
@pytest.mark.parametrize("form", ["dense", "sparse", "views", "kernel"])
def test_the_order_of_the_rows_plays_no_part(k, form, digits, rng):
    X = digits[0][np.r_[: 1100 if form == "dense" else 300, :20]]
    graph = {"views": MKLM(views=[range(32), range(32, 64)]), "kernel": SKLM("precomputed")}.get(
        form
    )
    shaped = {
        "sparse": sparse.csr_array,
        "kernel": lambda A: np.exp(((A @ A.T) * 2 - (A**2).sum(1) - (A**2).sum(1)[:, None]) / 900),
    }.get(form, np.asarray)
    order = rng.permutation(len(X))
    first, second = (SimilarityClustering(k, graph).fit(shaped(rows)) for rows in (X, X[order]))
    np.testing.assert_array_equal(first.labels_[order], second.labels_)
    np.testing.assert_allclose(first.strengths()[order], second.strengths(), atol=1e-9)


@pytest.mark.parametrize("precomputed", [False, True])
def test_the_graph_keeps_the_order_of_the_rows(precomputed, rng):
    X = rng.normal(size=(40, 3))
    X, graph = (rbf_kernel(X), SKLM("precomputed")) if precomputed else (X, SKLM("rbf"))
    own = SimilarityClustering(2, graph).fit(X).graph_
    assert abs(own.similarity_ - graph.fit(X).similarity_).max() < 1e-4
    assert abs(own.transform(X[:5]) - graph.transform(X[:5])).max() < 1e-4


@pytest.mark.parametrize(("k", "d", "spread"), [(3, 100, 45), (30, 40, 11), (4, 2, 3)])
def test_round_groups_that_overlap_are_found_as_well_as_by_k_means(k, d, spread):
    X, y = make_blobs(1200, d, centers=k, cluster_std=spread / 2, random_state=1)
    plain = accuracy(y, KMeans(k, n_init=10, random_state=0).fit_predict(X))
    assert accuracy(y, SimilarityClustering(k).fit_predict(X)) >= plain - 4


def test_strength_is_low_on_a_border(rng):
    X, _ = make_blobs(600, centers=[[0, 0], [4.5, 0]], random_state=0)
    model = SimilarityClustering(2).fit(X)
    strengths, from_border = model.strengths(), abs(X[:, 0] - 2.25)
    assert strengths[from_border < 0.3].mean() < 0.85 < 0.98 < strengths[from_border > 1.5].mean()
    np.testing.assert_allclose(model.strengths(X), strengths)


def test_a_remote_row_has_no_strength():
    X, _ = make_blobs(300, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    remote = 80 + np.random.default_rng(0).normal(size=(8, 2))
    model = SimilarityClustering(3).fit(np.r_[X, remote])
    assert model.strengths()[300:].max() == 0 < 0.9 < np.median(model.strengths()[:300])
    assert model.strengths([[0.5, 0], [-40, 0]]).round(1).tolist() == [1, 0]


@pytest.mark.parametrize("k", ["auto", 5])
def test_fillers_stand_apart_from_the_topics(k, rng):
    topics = [
        "wages bonus raise pension overtime salary",
        "laptop printer network password software wifi",
        "canteen lunch coffee menu snacks kitchen",
        "manager feedback trust meetings leadership supervisor",
    ]
    y = np.r_[np.arange(240) % 4, [4] * 120]
    answers = [" and ".join(rng.choice(topics[each].split(), 4, False)) for each in y[:240]]
    table = pd.DataFrame({"answer": [*answers, *["No comment", "", "N/A", "nothing"] * 30]})
    labels = SimilarityClustering(k).fit_predict(TableEncoder().fit_transform(table))
    assert adjusted_rand_score(y, labels) == 1


def test_groups_that_show_only_in_many_flags_at_once_are_groups(rng):
    y = np.arange(900) % 3
    X = rng.random((900, 120)) < np.where(np.arange(120) % 3 == y[:, None], 0.4, 0.2)
    assert adjusted_mutual_info_score(y, SimilarityClustering().fit_predict(X)) > 0.4


def test_the_null_model_fills_valleys_and_keeps_the_rest(rng):
    z = rng.normal(size=1000)
    X = np.c_[
        np.exp(z), z + rng.normal(size=1000), rng.choice([0, 20], 1000) + rng.random(1000), z > 0
    ]
    cloud = NullModel(X).draw(5000, rng)
    np.testing.assert_allclose(
        np.quantile(cloud[:, 0], [0.1, 0.5, 0.9]), np.quantile(X[:, 0], [0.1, 0.5, 0.9]), rtol=0.15
    )
    assert np.mean((cloud[:, 2] > 2) & (cloud[:, 2] < 19)) > 0.3
    correlations = spearmanr(cloud).statistic[0]
    assert correlations[1] == pytest.approx(spearmanr(X).statistic[0, 1], abs=0.05)
    assert abs(correlations[3]) < 0.1


def test_stability_is_low_where_one_round_group_is_cut(rng):
    X = np.r_[rng.normal(size=(600, 8)), rng.normal(size=(200, 8)) + 20]
    model = SimilarityClustering(5).fit(X)
    (apart,) = set(model.labels_[600:])
    assert model.stability_[apart] > 0.95 > 0.7 > np.delete(model.stability_, apart).mean()
    model = SimilarityClustering().fit(X)
    assert (model.stability_ > 0.95).tolist() == [True, True]
    assert [len(model.at_level(k).stability_) for k in model.levels_] == list(model.levels_)


def test_agreement_is_as_defined(rng):
    a, b = rng.integers(4, size=200), rng.integers(6, size=200)
    assert normalised_mutual_information(a, b) == pytest.approx(normalized_mutual_info_score(a, b))
    plain = [max(jaccard_score(a == i, b == j) for j in range(6)) for i in range(4)]
    np.testing.assert_allclose(best_jaccard(a, b), plain)


def test_classes_that_only_one_view_tells_apart_stay_apart(rng):
    y = np.arange(600) % 6
    coarse = [4 * np.eye(3)[y // 2] + rng.normal(size=(600, 3)) for _ in range(3)]
    X = np.hstack([*coarse, 1.2 * rng.normal(size=(6, 20))[y] + rng.normal(size=(600, 20))])
    views = np.split(np.arange(29), [3, 6, 9])
    assert accuracy(y, SimilarityClustering(6, MKLM(views=views)).fit_predict(X)) > 97


def test_outcomes_are_profiled_and_repeated_facts_told_once():
    table = pd.DataFrame(
        {
            "net": ["none", "none", "dsl", "dsl"],
            "tv": ["no net", "no net", "on", "on"],
            "churn": ["Yes", "No", "", "No"],
            "spend": ["$10", "$20", "$30", ""],
        }
    )
    found = describe_clusters(table, [0, 0, 1, 1], profile=["churn", "spend"])
    assert found["description"][0] == "net: none (100% against 50%)"
    assert found[["churn", "spend"]].to_numpy().tolist() == [[0.5, 15], [0, 30]]


def test_a_dendrogram_nests_and_knows_its_cuts(rng):
    W = sparse.random_array((80, 80), density=0.05, rng=rng, format="csr")
    W = W + W.T
    W.setdiag(0)
    tree = Dendrogram.of(W, leiden(W, 4, 0))
    levels = [tree.at(k) for k in range(1, len(tree) + 1)]
    np.testing.assert_allclose(
        [cut_and_chance(W, each) for each in levels], np.c_[tree.cuts, tree.chances], atol=1e-9
    )
    for k, (coarse, fine) in enumerate(pairwise(levels), 2):
        assert len(set(zip(coarse, fine, strict=True))) == len(set(fine)) == k


def test_a_merge_and_a_split_mend_what_k_means_cannot():
    X, y = make_blobs(300, centers=[[0, 0], [20, 0], [30, 0]], random_state=0)
    stuck = np.where(y == 0, X[:, 1] > 0, 2)
    assert adjusted_rand_score(y, merged_and_split(X, stuck, [y])) == 1
    np.testing.assert_array_equal(merged_and_split(X, y, [stuck]), y)


def test_clusters_are_described_against_the_whole_table(rng):
    y = np.arange(90) // 30
    table = pd.DataFrame(
        {
            "spend": np.where(y == 0, 900, 100) + 7 * np.arange(90) % 30,
            "plan": np.where(y == 1, "", "basic"),
            "joined": pd.to_datetime(np.where(y == 2, None, "2020-01-01")),
            "note": [
                f"the parcel {['was late', 'came broken', 'is fine'][k]} again {i}"
                for i, k in enumerate(y)
            ],
        },
        index=[f"c{i}" for i in range(90)],
    )
    found = describe_clusters(table, np.array([*"abc"])[y])
    assert found["description"]["a"].startswith("spend high (914 against 122)")
    assert found["description"]["b"].startswith("plan missing (100% against 33%)")
    assert found["description"]["c"].startswith("joined missing (100% against 33%)")
    assert found["words"]["b"][:2] == ["broken", "came"]
    assert set(found["typical"]["a"]) <= set(table.index[:30])
    assert found["rows"].tolist() == [30] * 3


@pytest.mark.parametrize("k", ["auto", 25])
def test_the_threads_play_no_part(k, digits):
    one, two = (SimilarityClustering(k, n_jobs=n).fit_predict(digits[0][:500]) for n in (1, 2))
    np.testing.assert_array_equal(one, two)
