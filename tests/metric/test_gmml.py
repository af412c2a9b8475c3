import numpy as np
import pytest
from helpers import (
    assert_proportional,
    blobs,
    naive_retrieval,
    naive_S_and_D,
    things,
    weighted_mean,
)
from scipy.spatial.distance import pdist

from nearkin import GMML


def test_the_midpoint_solves_the_riccati_equation_on_raw_data(wine):
    S, D = naive_S_and_D(*wine)
    M = GMML(t=0.5, ridge=0, scaling=None).fit(*wine).get_mahalanobis_matrix()
    np.testing.assert_allclose(M @ S @ M, D, rtol=1e-6)


@pytest.mark.parametrize("t", [0, 0.3, 1])
def test_equals_the_definition_with_a_prior(t):
    X, y = blobs()
    S, D = naive_S_and_D(X, y)
    prior, mu = np.diag([2, 0.5, 4, 0.25]), 0.1 * np.mean(pdist(X) ** 2)
    expected = weighted_mean(np.linalg.inv(S + mu * np.linalg.inv(prior)), D + mu * prior, t)
    metric = GMML(t, 0.1, None, prior=prior).fit(X, y)
    np.testing.assert_allclose(metric.get_mahalanobis_matrix(), expected, atol=1e-9)


def test_a_heavy_prior_wins_in_the_inputs_units(wine):
    prior = np.linalg.inv(np.cov(wine[0].T))
    metric = GMML(0.5, 1e9, "standard", prior=prior).fit(*wine)
    assert_proportional(metric.get_mahalanobis_matrix(), prior)


@pytest.mark.parametrize("prior", [np.eye(3), -np.eye(4), np.ones((4, 4)) * 2 - np.eye(4), "other"])
def test_a_bad_prior_is_refused(prior):
    with pytest.raises(ValueError, match="prior"):
        GMML(prior=prior).fit(*blobs())


@pytest.mark.parametrize("d", [4, 2100])
def test_the_matrix_is_in_the_inputs_units(d):
    X, y = blobs(d=d)
    X *= np.logspace(-2, 2, d)
    metric = GMML().fit(X, y)
    expected = pdist(X[:6], "mahalanobis", VI=metric.get_mahalanobis_matrix())
    np.testing.assert_allclose(pdist(metric.transform(X[:6])), expected, rtol=1e-6)


def test_on_wide_rows_the_search_in_stages_is_as_good_as_the_whole_grid(monkeypatch):
    X, y = things(30, 24, d=210)
    scores = []
    for wide in (200, 1000):
        monkeypatch.setattr("nearkin.metric.learners.linear_closed_form._WIDE", wide)
        scores.append(naive_retrieval(GMML().fit(X[::2], y[::2]).transform(X[1::2]), y[1::2])[1])
    assert scores[0] > scores[1] - 0.02
