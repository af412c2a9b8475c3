"""The regression at the centre: its plan, its ensemble, and rows that have duplicates."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, leave_one_out
from scipy.spatial.distance import pdist
from sklearn.metrics import log_loss

from nearkin import KGMML, MetricClassifier, MetricRegressor
from nearkin.metric.core.plan import plan_fit
from nearkin.metric.core.settings import Settings
from nearkin.metric.supervision.numbers import Numbers

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(300, 6)), RNG.normal(size=(2000, 6))


def stepped(rows, rng):
    return (rows[:, 0] > 0.5) + np.sin(2 * rows[:, 1]) / 2 + rng.normal(size=len(rows)) / 10


def plan_for(n):
    rows, targets = np.broadcast_to(0.0, (n, 10)), Numbers(np.broadcast_to(0.0, (n, 1)))
    return plan_fit(rows, targets, Settings(), is_regression=True, in_parts=False)


def test_the_planned_work_has_no_step():
    def work(plan):
        """In multiplications: the Cholesky factor and its inverse, or the landmarks' sums."""
        n, m, members = plan.n_rows, plan.n_landmarks, plan.n_kernels + plan.has_plain_kernel
        return members * n**3 / 3 if plan.solver == "exact" else n * m * m + 3.5 * m**3

    sizes = np.unique(np.geomspace(100, 60_000, 600).astype(int))
    ratios = np.exp(np.diff(np.log([work(plan_for(n)) for n in sizes])))
    assert ratios.min() > 0.5
    assert ratios.max() < 1.2


def test_verbose_prints_the_plan(capsys):
    MetricRegressor(verbose=True).fit(X, X[:, 0])
    assert "kernel: 4 learned, cross-fitted, and a plain one" in capsys.readouterr().err
    KGMML(n_landmarks=20, verbose=True).fit(X, X[:, 0])
    assert "solve: direct, on 20 Nyström landmarks" in capsys.readouterr().err
    MetricRegressor().fit(X, X[:, 0])
    assert not capsys.readouterr().err


def test_the_scores_are_the_average_of_one_regression_on_each_kernel(rng):
    y = stepped(X, rng)
    y = (y - y.mean()) / y.std()
    metric = KGMML()
    scores, expected = metric.fit_regression(X, y).regression.fit.scores, 0
    noises = [member.kernel.noise for member in metric.blend_]
    for member in metric.blend_:
        K = member.kernel.to(X)(X)
        ridge = metric.ridge_ * member.kernel.noise / np.mean(noises)
        penalty = ridge * (K.trace() - K.sum() / 300) * 298 / 299
        assert penalty == pytest.approx(member.kernel.noise, rel=0.1)
        bordered = np.block([[K + penalty * np.eye(300), np.ones((300, 1))], [np.ones(300), 0]])
        solved = np.linalg.solve(bordered, np.r_[y, 0])
        expected += member.share * (member.kernel.to(X)(NEW) @ solved[:-1] + solved[-1])
    assert len(metric.blend_) == 5
    assert sum(member.share for member in metric.blend_) == pytest.approx(1)
    np.testing.assert_allclose(scores(NEW).ravel(), expected, atol=1e-6)


@pytest.mark.parametrize("n_landmarks", ["auto", 40])
def test_the_blend_and_the_ridge_repeat_a_fit(n_landmarks):
    rows, labels = blobs([40] * 5, gap=1.5)
    first = KGMML(n_landmarks=n_landmarks).fit(rows, labels)
    again = KGMML(n_landmarks=n_landmarks, blend=first.blend_, ridge=first.ridge_).fit(rows, labels)
    np.testing.assert_allclose(*(pdist(m.transform(NEW[:20, :4])) for m in (first, again)), 1e-6)
    with pytest.raises(ValueError, match="learned on 4 features, and X has 3"):
        again.fit(rows[:, :3], labels)


def test_warps_find_a_step_that_a_smooth_kernel_blurs(rng):
    y, truth = stepped(X, rng), stepped(NEW, rng)
    learned, smooth = (MetricRegressor(metric).fit(X, y) for metric in (KGMML(), KGMML("rbf")))
    assert 1 - learned.score(NEW, truth) < 0.8 * (1 - smooth.score(NEW, truth))


def test_cross_fitting_keeps_the_leave_one_out_error_honest_on_noise():
    errors = []
    for rng in map(np.random.default_rng, range(4)):
        rows, y = rng.normal(size=(80, 25)), rng.normal(size=80)
        y = (y - y.mean()) / y.std()
        errors.append(np.mean((leave_one_out(KGMML(), rows, y).ravel() - y) ** 2))
    assert np.mean(errors) > 0.95


def test_embeddings_and_sparse_rows_get_one_kernel_with_few_parameters(rng):
    rows = rng.normal(size=(100, 40))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    (member,) = KGMML().fit(rows, rows[:, 0] > 0).blend_
    assert member.kernel.columns.is_one_vector


def test_pasting_every_row_three_times_does_not_make_it_sure_of_new_rows(rng):
    labels, truth = (rng.random(len(r)) < 1 / (1 + np.exp(-2 * r[:, 0])) for r in (X, NEW))
    once = MetricClassifier().fit(X, labels)
    thrice = MetricClassifier().fit(np.tile(X, (3, 1)), np.tile(labels, 3))
    losses = [log_loss(truth, model.predict_proba(NEW)) for model in (once, thrice)]
    assert losses[1] < losses[0] + 0.01
    assert thrice.score(X, labels) == 1


def test_pasting_a_table_of_codes_does_not_make_its_duplicates_seem_to_agree(rng):
    codes = rng.integers(3, size=(2600, 6))
    y = codes[:, 0] + codes[:, 1] * codes[:, 2] / 2 + rng.normal(size=2600)
    model = MetricRegressor().fit(np.tile(codes[:600], (2, 1)), np.tile(y[:600], 2))
    low, high = model.predict_interval(codes[600:]).T
    assert np.mean((low <= y[600:]) & (y[600:] <= high)) == pytest.approx(0.9, abs=0.04)
    once = MetricRegressor().fit(codes[:600], y[:600])
    assert model.score(codes[600:], y[600:]) > once.score(codes[600:], y[600:]) - 0.02


@pytest.mark.parametrize("placeholder", [-9999, 1e20, 3e38])
def test_placeholders_do_not_wipe_out_a_column(placeholder, rng):
    rows = X.copy()
    rows[::50, 0] = placeholder
    assert MetricRegressor().fit(rows, X[:, 0] + X[:, 1]).score(NEW, NEW[:, 0] + NEW[:, 1]) > 0.9


@pytest.mark.parametrize("agreement", [0.5, 0.75, 0.95])
def test_a_duplicate_counts_as_much_as_duplicates_agree(agreement, rng):
    """Each distinct row has a label of its own, which its duplicates have with this probability."""
    usual, which = rng.integers(2, size=300), rng.integers(300, size=5000)
    labels = np.where(rng.random(5000) < agreement, usual[which], 1 - usual[which])
    model = MetricClassifier().fit(X[which[:1200]], labels[:1200])
    counts = pd.crosstab(which[:1200], labels[:1200]).reindex(range(300), fill_value=0)
    odds = (agreement / (1 - agreement)) ** (counts[1] - counts[0]).to_numpy()
    by_bayes = ((odds * agreement + 1 - agreement) / (odds + 1))[which[1200:]]
    found = model.predict_proba(X[which[1200:]])
    assert log_loss(labels[1200:], found) < log_loss(labels[1200:], by_bayes) + 0.03
    assert abs(model.predict_proba(NEW)[:, 1] - 0.5).mean() < 0.1


def test_rows_with_and_without_duplicates_each_get_true_intervals(rng):
    effects, which = rng.normal(size=300), rng.integers(300, size=3000)
    y = effects[which] + rng.normal(size=3000) / 10
    model = MetricRegressor().fit(X[which[:1500]], y[:1500])
    for rows, truth in ((X[which[1500:]], y[1500:]), (NEW, rng.normal(size=2000))):
        low, high = model.predict_interval(rows).T
        assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.9, abs=0.045)
    assert model.score(X[which[1500:]], y[1500:]) > 0.97


@pytest.mark.parametrize("kind", ["equal", "random"])
def test_whole_weights_do_not_make_duplicates_seem_to_agree(kind, rng):
    codes = rng.integers(5, size=(3600, 4))
    labels = rng.random(3600) < 1 / (1 + np.exp(2 - codes[:, 0]))
    weights = np.full(600, 10) if kind == "equal" else rng.integers(1, 6, 600)
    plain, weighted = (
        MetricClassifier().fit(codes[:600], labels[:600], w) for w in (None, weights)
    )
    losses = [log_loss(labels[600:], m.predict_proba(codes[600:])) for m in (plain, weighted)]
    assert losses[1] < losses[0] + 0.03


@pytest.mark.parametrize("seed", range(4))
def test_a_few_rows_of_noise_do_not_turn_the_scores_upside_down(seed):
    rows, labels = np.random.default_rng(seed).normal(size=(15, 20)), np.arange(15) % 3
    assert MetricClassifier().fit(rows, labels).score(rows, labels) > 0.6


def test_the_left_out_accuracy_counts_rows_by_their_weight(rng):
    labels = rng.random(300) < 0.5
    model = MetricClassifier().fit(X, labels, np.where(labels, 20, 1))
    assert model.left_out_accuracy_ > 0.9


def test_one_row_on_an_axis_does_not_make_an_embedding_a_category(digits):
    rows, labels = digits[0] / np.linalg.norm(digits[0], axis=1, keepdims=True), digits[1]
    rows[0] = np.eye(64)[0]
    assert MetricClassifier().fit(rows[:400], labels[:400]).score(rows[400:], labels[400:]) > 0.9


def test_the_blend_and_the_ridge_repeat_the_probabilities(rng):
    labels = rng.random(300) < 0.5
    first = MetricClassifier().fit(X, labels)
    again = MetricClassifier(KGMML(blend=first.metric_.blend_, ridge=first.metric_.ridge_))
    np.testing.assert_allclose(again.fit(X, labels).predict_proba(NEW), first.predict_proba(NEW))


def test_a_class_weight_is_no_evidence_of_duplicates(rng):
    labels = rng.random(300) < 0.2
    assert MetricClassifier(class_weight={True: 4}).fit(X, labels).duplicates_ is None
