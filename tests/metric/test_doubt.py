"""Wrong labels, wrong pairs and candidate sets."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from helpers import things
from scipy import sparse, special
from scipy.stats import spearmanr
from sklearn.metrics import log_loss, roc_auc_score

from nearkin import KGMML, MetricClassifier, MetricRegressor, PairClassifier
from nearkin.metric.core import nystroem
from nearkin.metric.doubt import marks
from nearkin.metric.doubt.noise import fit_noise
from nearkin.metric.supervision.pairs import Pairs


def groups_of(n, c=4, gap=2.6, d=10, seed=0):
    y = np.arange(n) % c
    return gap * np.eye(d)[y] + np.random.default_rng(seed).normal(size=(n, d)), y


def moved(y, share, seed=0):
    rng, c = np.random.default_rng(seed), y.max() + 1
    return np.where(rng.random(len(y)) < share, (y + rng.integers(1, c, len(y))) % c, y)


def balanced_pairs(y, m, seed=0):
    drawn = np.random.default_rng(seed).integers(len(y), size=(400 * m, 2))
    drawn = drawn[drawn[:, 0] != drawn[:, 1]]
    is_alike = np.equal(*y[drawn.T])
    return np.vstack([drawn[is_alike][: m // 2], drawn[~is_alike][: m // 2]]), np.arange(m) < m // 2


(X, y), (NEW, TRUTH) = groups_of(800, gap=3.5), groups_of(2000, gap=3.5, seed=1)
NOISY = moved(y, 0.3)


@pytest.fixture(scope="module")
def noisy_model():
    return MetricClassifier().fit(X, NOISY)


@pytest.mark.parametrize("share", [0, 0.1, 0.3])
def test_the_model_of_noise_finds_the_rate_that_made_the_labels(share, rng):
    evidence = rng.normal(size=(20_000, 3, 2))
    chances = special.softmax(evidence @ [4, 0], axis=1)
    truth = (rng.random((20_000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    given = moved(truth, share)
    noise = fit_noise(evidence, given, np.full(3, 1 / 3), None, None)
    assert noise.is_clear == (share > 0)
    np.testing.assert_allclose(noise.floors, share / 2, atol=0.006)
    joint = chances * np.where(given[:, None] == np.arange(3), 1 - share, share / 2)
    by_bayes = 1 - joint[np.arange(20_000), given] / joint.sum(axis=1)
    assert abs(noise.doubts(evidence, given) - by_bayes).mean() < 0.01


def test_doubts_find_the_wrong_labels_and_are_true_chances(noisy_model):
    doubts, is_wrong = noisy_model.doubt_, y != NOISY
    assert roc_auc_score(is_wrong, doubts) > 0.99
    assert doubts.mean() == pytest.approx(is_wrong.mean(), abs=0.03)
    np.testing.assert_allclose(KGMML().fit(X, NOISY).doubt_, doubts)


def test_wrong_labels_are_weighed_down(digits):
    rows, labels = digits
    given = moved(labels[::2], 0.3)
    robust, trusting = (
        1 - MetricClassifier(metric).fit(rows[::2], given).score(rows[1::2], labels[1::2])
        for metric in (None, KGMML(robust=False))
    )
    assert robust < 0.85 * trusting


@pytest.mark.parametrize("n_neighbors", ["auto", 9])
def test_probabilities_hold_for_labels_as_they_are_given(n_neighbors):
    model = MetricClassifier(n_neighbors=n_neighbors).fit(X, NOISY)
    is_right = model.predict(NEW) == moved(TRUTH, 0.3, seed=1)
    assert model.predict_proba(NEW).max(axis=1).mean() == pytest.approx(is_right.mean(), abs=0.04)
    assert model.score(NEW, TRUTH) > 0.95


def test_the_model_of_noise_finds_the_rate_of_each_confused_pair(rng):
    evidence = rng.normal(size=(20_000, 4, 2))
    truth = (30 * evidence[..., 0] + rng.gumbel(size=(20_000, 4))).argmax(axis=1)
    transitions = np.eye(4) + np.outer([1, 0, 0, 0], [-0.2, 0.2, 0, 0])
    transitions[3] = 0, 0.1, 0, 0.9
    given = (rng.random((20_000, 1)) > transitions[truth].cumsum(axis=1)).sum(axis=1)
    noise = fit_noise(evidence, given, np.bincount(given) / 20_000, None, None)
    assert noise.pairs.tolist() == [[0, 1], [3, 1]]
    np.testing.assert_allclose(noise.rates, [0.2, 0.1], atol=0.02)
    assert noise.floors.sum() < 0.005


@pytest.mark.parametrize(("c", "count"), [(3, 10), (3, 40), (2, 40)])
def test_mistakes_that_run_one_way_are_found(c, count):
    rows, labels = groups_of(200 * c, c, gap=8)
    labels[wrong := np.arange(count) * c] = 1
    model = MetricClassifier().fit(rows, labels)
    assert np.flatnonzero(model.doubt_ > 0.5).tolist() == wrong.tolist()
    new, truth = groups_of(600, c, gap=8, seed=1)
    assert model.score(new, truth) == 1
    assert model.predict_proba(new[truth == 0])[:, 1].mean() == pytest.approx(count / 200, abs=0.06)


def test_two_classes_that_overlap_among_clear_ones_are_not_confused(rng):
    rows, labels = groups_of(1200, gap=7)
    rows[labels == 1] += np.eye(10)[0] * 6 - np.eye(10)[1] * 6.5
    assert np.mean(MetricClassifier().fit(rows, labels).doubt_ > 0.1) < 0.02


@pytest.mark.parametrize("kind", [KGMML, MetricRegressor])
def test_wrong_numbers_are_doubted_and_heavy_tails_are_not(kind, rng):
    rows = rng.uniform(1, 10, (600, 2))
    prices = 100 * rows[:, 0] * (1 + 0.03 * rng.standard_t(4, 600))
    assert np.mean(kind().fit(rows, prices).doubt_ > 0.5) < 0.005
    prices[[3, 70, 200]] *= 3, 0.1, 2.5
    assert np.flatnonzero(kind().fit(rows, prices).doubt_ > 0.5).tolist() == [3, 70, 200]


def test_a_wild_number_is_doubted_and_a_row_without_weight_is_not_judged(rng):
    amounts = X[:200, 0] + 0.1 * rng.normal(size=200)
    amounts[5] = 1e6
    with pytest.warns(UserWarning, match="far beyond"):
        doubts = MetricRegressor().fit(X[:200], amounts, np.arange(200) != 9).doubt_
    assert doubts[5] == 1
    assert np.flatnonzero(np.isnan(doubts)).tolist() == [9]


def test_graded_pairs_teach_a_distance_whatever_their_scale(rng):
    rows, pairs = rng.normal(size=(300, 8)), rng.integers(300, size=(3000, 2))
    scores = -np.linalg.norm(rows[pairs[:, 0], :2] - rows[pairs[:, 1], :2], axis=1)
    metric = KGMML().fit_pairs(rows, pairs[:1500], scores[:1500])
    found = metric.pair_score(rows[pairs[1500:]])
    assert spearmanr(found, scores[1500:]).statistic > 0.9
    again = KGMML().fit_pairs(rows, pairs[:1500], 5 * np.exp(scores[:1500]))
    np.testing.assert_allclose(again.pair_score(rows[pairs[1500:]]), found)


def test_clean_labels_are_fitted_as_they_are():
    metric = KGMML().fit(X, y)
    assert not metric.robust_
    assert metric.doubt_.mean() < 0.01
    np.testing.assert_array_equal(
        metric.transform(NEW), KGMML(robust=False).fit(X, y).transform(NEW)
    )


def test_one_wrong_label_among_clean_ones_stands_out():
    rows, labels = groups_of(400, gap=6)
    labels[17] = 3
    doubts = KGMML().fit(rows, labels).doubt_
    assert np.flatnonzero(doubts > 0.5).tolist() == [17]


def test_a_given_ridge_is_left_alone_unless_asked():
    asked, left = (KGMML(ridge=1e-3, robust=each).fit(X, NOISY) for each in (True, "auto"))
    assert (asked.robust_, left.robust_) == (True, False)
    assert not hasattr(KGMML(robust=False).fit(X, NOISY), "doubt_")
    with pytest.raises(ValueError, match="robust must be"):
        KGMML(robust="yes").fit(X, y)


@pytest.mark.parametrize("offset", [0, -3])
def test_an_uncertain_outcome_is_not_noise(offset, rng):
    rows = rng.normal(size=(6000, 4))
    chances = special.expit(1.2 * rows[:, 0] + offset)
    labels = rng.random(6000) < chances
    model = MetricClassifier().fit(rows[:1500], labels[:1500])
    assert not model.metric_.robust_
    assert np.mean(model.doubt_ > 0.5) < 0.01
    trusting = MetricClassifier(KGMML(robust=False)).fit(rows[:1500], labels[:1500])
    np.testing.assert_allclose(
        model.predict_proba(rows[1500:]), trusting.predict_proba(rows[1500:])
    )


def test_an_outcome_that_looks_like_noise_keeps_true_probabilities(rng):
    rows = rng.normal(size=(4000, 3))
    chances = np.where(rows[:, 0] > 0, 0.8, 0.2)
    labels = rng.random(4000) < chances
    model = MetricClassifier().fit(rows[:1500], labels[:1500])
    found = model.predict_proba(rows[1500:])[:, 1]
    assert log_loss(labels[1500:], found) < log_loss(labels[1500:], chances[1500:]) + 0.02
    assert found.max() < 0.86


@pytest.mark.parametrize("share", [0, 0.3])
def test_a_rare_class_is_not_noise(share, rng):
    tight, scattered = -4 * np.eye(10)[9] + 0.5 * rng.normal(size=(108, 10)), X[:20] + 0.1
    labels = np.r_[moved(y, share), [4] * 8, [5] * 19, 6]
    model = MetricClassifier().fit(np.vstack([X, tight[:8], scattered]), labels)
    assert np.mean(model.predict(tight[8:]) == 4) > 0.9
    assert model.doubt_[labels == 4].max() < 0.2
    # Each of these rows has a near twin in another class, and is spared all the same.
    assert max(model.doubt_[labels == rare].mean() for rare in (5, 6)) < max(0.25, 0.15 + 3 * share)


def test_random_labels_give_no_cause_to_act(rng):
    assert not KGMML().fit(X, rng.permutation(y)).robust_


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda A: da.from_array(A, 999)])
def test_doubts_on_landmarks(form):
    rows, labels = groups_of(12_000, gap=3.5)
    given = moved(labels, 0.2)
    metric = KGMML("rbf", 0.05, ridge=1e-4, scaling=None, n_landmarks=150, balance=1, robust=True)
    metric.fit(form(rows), given)
    assert metric.robust_
    assert roc_auc_score(given != labels, metric.doubt_) > 0.99


def test_many_probes_give_the_exact_doubts(monkeypatch):
    monkeypatch.setattr(nystroem, "_PROBES", 20_000)
    metric, weights = KGMML("rbf", 0.05, ridge=1e-3, n_landmarks=400), 1 + np.arange(800) % 2
    probed = metric.fit(X, NOISY, weights).doubt_
    monkeypatch.setattr(nystroem.NystroemFit, "quick_scorer", lambda _: None)
    exact = metric.fit(X, NOISY, weights).doubt_
    np.testing.assert_allclose(probed, exact, atol=0.03)


@pytest.mark.parametrize("n_landmarks", ["auto", 300])
def test_a_subjects_rows_do_not_vouch_for_each_other(n_landmarks, rng):
    who = np.arange(800) // 4
    rows = X[who] + 0.05 * rng.normal(size=X.shape)
    doubts = KGMML(n_landmarks=n_landmarks).fit(rows, NOISY[who], groups=who).doubt_
    assert roc_auc_score((y != NOISY)[who], doubts) > 0.95


@pytest.mark.parametrize("kind", [KGMML, MetricClassifier])
def test_doubts_follow_the_rows_through_copies_and_weights(kind):
    order, weights = np.r_[0:400, 0:50], np.r_[np.ones(60), 0, np.ones(389)]
    doubts = kind().fit(X[order], NOISY[order], weights).doubt_
    assert np.flatnonzero(np.isnan(doubts)).tolist() == [60]
    np.testing.assert_array_equal(doubts[:50], doubts[400:])
    assert roc_auc_score((y != NOISY)[order][61:], doubts[61:]) > 0.97


def test_more_rows_end_the_doubts():
    metric = KGMML(n_landmarks=50).fit(X, y)
    assert not hasattr(metric.partial_fit(X, y), "doubt_")


def test_a_pairs_trust_is_as_many_repeats(rng):
    entries, similar = balanced_pairs(y[:40], 30)
    times = rng.integers(1, 4, 30)
    weighed = Pairs(entries, 40, similar, 1.0 * times).scatter(X[:40], rng)
    repeated = Pairs(entries.repeat(times, 0), 40, similar.repeat(times)).scatter(X[:40], rng)
    np.testing.assert_allclose(weighed.means(), repeated.means())


def flipped(similar, share=0.2):
    return similar ^ (np.random.default_rng(5).random(len(similar)) < share)


def test_wrong_pairs_of_a_few_classes_are_doubted_and_leave_the_fit_alone():
    rows, labels = groups_of(400, d=30)
    pairs, similar = balanced_pairs(labels, 1000)
    judged, trusting = (
        KGMML(robust=r).fit_pairs(rows, pairs, flipped(similar)) for r in ("auto", False)
    )
    assert roc_auc_score(similar != flipped(similar), judged.doubt_) > 0.8
    np.testing.assert_array_equal(judged.transform(rows), trusting.transform(rows))


@pytest.mark.parametrize("part", [10_000, 400])
def test_wrong_pairs_of_many_classes(part, monkeypatch):
    monkeypatch.setattr(marks, "_PART", part)
    rows, labels = things(100, 4)
    pairs, similar = balanced_pairs(labels, 1000)
    metric = KGMML().fit_pairs(rows, pairs, flipped(similar))
    assert roc_auc_score(similar != flipped(similar), metric.doubt_) > 0.95


def test_wrong_pairs_among_those_that_are_all_alike(rng):
    rows, _ = things(300, 2)
    pairs = np.arange(600).reshape(-1, 2)
    pairs[:30, 1] = np.roll(pairs[:30, 1], 1)
    assert roc_auc_score(np.arange(300) < 30, KGMML().fit_pairs(rows, pairs).doubt_) > 0.95


def test_a_pair_classifier_outgrows_its_wrong_marks():
    (pairs, similar), (asked, answers) = balanced_pairs(y[:300], 800), balanced_pairs(TRUTH, 2000)
    assert PairClassifier().fit(X[pairs], flipped(similar)).score(NEW[asked], answers) > 0.9


def candidates_for(labels, share=0.7):
    flags = np.eye(labels.max() + 1, dtype=bool)
    return flags[labels] | flags[moved(labels, share)]


def test_candidates_are_nearly_as_good_as_labels():
    model = MetricClassifier().fit_candidates(X, candidates_for(y))
    assert model.score(NEW, TRUTH) > MetricClassifier().fit(X, y).score(NEW, TRUTH) - 0.01
    assert np.mean(model.codes_ == y) > 0.98
    assert roc_auc_score(model.codes_ != y, model.doubt_) > 0.9
    sure = model.predict_proba(NEW).max(axis=1).mean()
    assert sure == pytest.approx(model.score(NEW, TRUTH), abs=0.02)


@pytest.mark.parametrize("kind", [KGMML, MetricClassifier])
def test_single_candidates_are_labels(kind):
    named = (
        pd.get_dummies(np.array(["d", "c", "b", "a"])[y[:200]]).iloc[:, ::-1].assign(never=False)
    )
    ours = kind().fit_candidates(X[:200], named)
    plain = kind().fit(X[:200], np.array(["d", "c", "b", "a"])[y[:200]])
    assert ours.classes_.tolist() == ["a", "b", "c", "d"]
    answer = "transform" if kind is KGMML else "predict_proba"
    np.testing.assert_allclose(getattr(ours, answer)(NEW), getattr(plain, answer)(NEW), atol=1e-6)


def test_rows_with_all_candidates_and_a_class_that_is_never_alone():
    flags = np.c_[candidates_for(y[:200]), np.arange(200) % 9 == 0]
    flags[100:] = True
    model = MetricClassifier().fit_candidates(X[:200], flags)
    assert model.predict_proba(NEW).shape == (2000, 5)
    assert model.score(NEW, TRUTH) > 0.93
    assert np.mean(model.codes_[100:] == y[100:200]) > 0.9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (np.ones((3, 2)), r"shape \(4, classes\); got \(3, 2\)"),
        ([0, 1, 0, 1], "shape"),
        ([[1, 0], [0, 1], [0, 0], [1, 1]], "Row 2 has no candidate"),
        ([[1, 0], [0, 1], [0.5, 0], [1, 1]], "row 2 has 0.5"),
        ([[1, 0], [0, None], [1, 0], [1, 1]], "row 1 has None"),
        (np.ones((4, 2)), "same candidates"),
    ],
)
def test_bad_candidates_are_refused_and_lose_nothing(flags, message, noisy_model):
    with pytest.raises(ValueError, match=message):
        noisy_model.fit_candidates(X[:4], flags)
    assert len(noisy_model.doubt_) == 800
