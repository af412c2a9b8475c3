"""Laws that every kind of supervision obeys, so that no learner need know its kind."""

import numpy as np
import pytest
from helpers import all_pairs, assert_proportional, blobs, naive_scatter, triplets_from
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

from nearkin import GMML, KGMML
from nearkin.metric.supervision.alike_pairs import AlikePairs
from nearkin.metric.supervision.class_pairs import NeighborPairs, RandomPairs
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.pairs import Pairs
from nearkin.metric.supervision.protocol import Supervision
from nearkin.metric.supervision.triplets import Triplets
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.scaling import fit_scaler

X, y = blobs()
SPACE = FeatureMap(fit_scaler(X, None))
COUNTS = np.arange(60) % 3 + 1
PAIRS, SIMILAR = all_pairs(y)
KINDS = {
    "classes": Classes(y),
    "pooled": Classes(y, pooled=True),
    "weighted": Classes(y, weights=COUNTS),
    "neighbors": NeighborPairs(y, count=3),
    "random": RandomPairs(y, count=200),
    "pairs": Pairs(PAIRS, 60, SIMILAR),
    "triplets": Triplets(triplets_from(y, 400), 60),
}
# Alike pairs call no row wrong, so they rank a row's partner and do not score classes.
ALL_KINDS = KINDS | {"alike": AlikePairs(PAIRS[SIMILAR], 60)}


@pytest.fixture(params=ALL_KINDS)
def kind(request):
    return ALL_KINDS[request.param]


@pytest.fixture(params=KINDS)
def two_sided(request):
    return KINDS[request.param]


def seed():
    return np.random.default_rng(0)


class Disguised:
    """Offers the protocol's members and nothing else, not even its type."""

    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        if name not in vars(Supervision):
            raise AttributeError(name)
        return getattr(self._inner, name)

    def subset(self, rows):
        return Disguised(self._inner.subset(rows))


def fitted_on(learner, rows, supervision):
    learner = clone(learner)
    learner._fit(learner._check_training_rows(rows), supervision)
    return pdist(learner.transform(X))


@pytest.mark.parametrize("learner", [KGMML(), KGMML(n_components=None), GMML()], ids=repr)
def test_learners_use_the_protocol_alone(learner, kind):
    if isinstance(learner, KGMML) and isinstance(kind, Classes):  # only those get a learned kernel
        learner = clone(learner).set_params(kernel="rbf", scaling="standard")
    np.testing.assert_array_equal(
        fitted_on(learner, X, Disguised(kind)), fitted_on(learner, X, kind)
    )


def test_one_pass_gives_the_scatter_in_memory(kind):
    streamed = kind.statistics(SPACE, X, X, 0.1, seed()).scatter()
    np.testing.assert_allclose(streamed.means(), kind.scatter(X, seed()).means(), atol=1e-10)


def test_a_sample_still_teaches(kind):
    rows = kind.sample(12, seed())
    assert len(rows) == 12
    assert (np.diff(rows) > 0).all()
    assert kind.subset(rows).is_informative


def test_a_folds_loss_prefers_the_truth_to_noise(two_sided, rng):
    truth, noise = np.eye(3)[y], rng.normal(size=(60, 3))
    folds = two_sided.folds(seed())
    assert folds
    assert all(fold.train.is_informative for fold in folds)
    assert all(fold.loss(truth) == 0 < fold.loss(noise) for fold in folds)


def test_the_objective_prefers_a_telling_kernel(two_sided, rng):
    objective = two_sided.objective(60, seed())
    telling, noise = (
        objective.loss(
            rbf_kernel(rows[objective.rows], gamma=0.1)[:, objective.columns].copy(), 1e-3
        )
        for rows in (X, rng.normal(size=X.shape))
    )
    assert telling < noise / 2


@pytest.mark.parametrize("pooled", [False, True])
def test_a_weight_is_that_many_copies(pooled):
    weighted, copied = Classes(y, pooled, COUNTS), Classes(y.repeat(COUNTS), pooled)
    copies = X.repeat(COUNTS, axis=0)
    np.testing.assert_allclose(
        weighted.scatter(X, None).means(), copied.scatter(copies, None).means()
    )
    given = KGMML("rbf", 0.2, 0.3, 1e-3, 2, None, balance=1)
    for learner in (given, clone(given).set_params(landmarks=X)):
        assert_proportional(fitted_on(learner, X, weighted), fitted_on(learner, copies, copied))


def test_a_pair_weighs_as_the_product_of_its_rows():
    pairs, similar = PAIRS, SIMILAR
    times = COUNTS[pairs].prod(axis=1)
    weighted = Pairs(pairs, 60, similar, weights=COUNTS)
    copied = Pairs(pairs.repeat(times, axis=0), 60, similar.repeat(times))
    np.testing.assert_allclose(weighted.scatter(X, None).means(), copied.scatter(X, None).means())
    auc = roc_auc_score(similar, -pdist(X.round()), sample_weight=times)
    assert weighted.loss(X.round()) == pytest.approx(1 - auc)


def test_alike_pairs_stand_against_all_pairs_of_rows():
    S, D = ALL_KINDS["alike"].scatter(X, None).means()
    np.testing.assert_allclose([S, D], [naive_scatter(X, PAIRS[SIMILAR]), naive_scatter(X, PAIRS)])


def test_alike_pairs_are_scored_by_the_partners_rank(rng):
    alike, noise = AlikePairs(np.arange(200).reshape(-1, 2), 200), rng.normal(size=(200, 3))
    for fold in alike.folds(seed()):
        assert not np.isin(fold.held.entries, fold.train.entries).any()
        assert fold.loss(noise[::2].repeat(2, axis=0)) == 0
        assert fold.loss(noise) > 0.6


def test_triplets_give_a_similar_and_a_dissimilar_pair_each():
    rows = KINDS["triplets"].entries
    expected = [naive_scatter(X, rows[:, [0, side]]) for side in (1, 2)]
    np.testing.assert_allclose(KINDS["triplets"].scatter(X, None).means(), expected)
    line = np.array([[0.0], [1], [-1], [5]])
    assert Triplets(np.array([[0, 1, 3], [0, 3, 1], [0, 1, 2], [1, 0, 3]]), 4).loss(line) == 1.5 / 4


def test_a_trial_learns_nothing_of_a_third_of_the_classes():
    codes, left_out = np.arange(180) % 9, []
    for trial in Classes(codes).trials(seed()):
        left_out += set(codes[trial.rows]) - set(codes[trial.rows[trial.train_rows]])
        np.testing.assert_array_equal(
            trial.merits(trial.distances(np.eye(9)[codes[trial.rows]])), 1
        )
    assert sorted(left_out) == list(range(9))
