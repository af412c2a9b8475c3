"""Propagation under a distance that is learned from the few labels."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel

from nearkin import SKLM, MetricClassifier, SimilarityPropagation


def few_of(y, each=5):
    is_early = np.array([(y[:row] == label).sum() < each for row, label in enumerate(y)])
    return np.where(is_early, y, -1), is_early


def test_the_distance_stands_in_where_the_graph_follows_other_things(rng):
    y, other = np.arange(900) % 2, rng.integers(12, size=900)
    X = rng.normal(size=(900, 5)) * 0.3 + np.c_[2 * y, 0 * y, 0 * y, 0 * y, 0 * y]
    X = np.c_[X, 30 * rng.normal(size=(12, 10))[other] + rng.normal(size=(900, 10))]
    few, known = few_of(y[:600], 10)
    model = SimilarityPropagation().fit(X[:600], few)
    alone = SimilarityPropagation(learn_metric=False).fit(X[:600], few)
    classifier = MetricClassifier().fit(X[:600][known], few[known])
    assert model.score(X[600:], y[600:]) > classifier.score(X[600:], y[600:]) - 0.03
    assert model.score(X[600:], y[600:]) > alone.score(X[600:], y[600:]) + 0.1


def test_the_graphs_add_to_the_classifier(digits):
    X, y = (each[:900] for each in digits)
    few, known = few_of(y, 3)
    model = SimilarityPropagation().fit(X, few)
    classifier = MetricClassifier().fit(X[known], y[known])
    assert np.mean(model.transduction_ == y) > classifier.score(X, y) + 0.05
    np.testing.assert_array_equal(model.predict(X), model.transduction_)
    np.testing.assert_allclose(model.label_distributions_.sum(axis=1), 1)


@pytest.mark.parametrize("each", [1, 5])
@pytest.mark.parametrize("similarity", [None, SKLM("rbf")])
def test_a_row_that_no_label_reaches_is_not_certain(each, similarity):
    X, y = make_moons(200, noise=0.05, random_state=0)
    island = 0.2 * X[:40] + [6, 0]
    model = SimilarityPropagation(similarity)
    model.fit(np.r_[X, island], np.r_[few_of(y, each)[0], [-1] * 40])
    assert model.label_distributions_[200:].max() <= 0.8
    assert model.predict_proba(island + 0.01).max() <= 0.8
    assert model.predict_proba([[-90, 40]]).max() <= 0.8


def test_a_given_graph_is_used_alone_unless_asked():
    X, y = make_moons(80, noise=0.05, random_state=0)
    few = few_of(y)[0]
    assert SimilarityPropagation(SKLM()).fit(X, few).guide_ is None
    assert SimilarityPropagation(SKLM(), learn_metric=True).fit(X, few).guide_ is not None
    with pytest.raises(ValueError, match="precomputed"):
        SimilarityPropagation(SKLM("precomputed"), learn_metric=True).fit(rbf_kernel(X), few)
