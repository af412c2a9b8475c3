"""Laws that every kind of supervision obeys, so that no learner need know its kind."""

import numpy as np
import pytest
from helpers import all_pairs, assert_proportional, blobs
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

from nearkin import GMML, KGMML
from nearkin.metric.supervision.class_pairs import NeighborPairs, RandomPairs
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.pairs import Pairs
from nearkin.metric.supervision.protocol import Supervision
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.scaling import fit_scaler

X, y = blobs()
SPACE = FeatureMap(fit_scaler(X, None))
COUNTS = np.arange(60) % 3 + 1
KINDS = {
    "classes": Classes(y),
    "pooled": Classes(y, pooled=True),
    "weighted": Classes(y, weights=COUNTS),
    "neighbors": NeighborPairs(y, count=3),
    "random": RandomPairs(y, count=200),
    "pairs": Pairs(*all_pairs(y), 60),
}


@pytest.fixture(params=KINDS)
def kind(request):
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


def test_a_folds_loss_prefers_the_truth_to_noise(kind, rng):
    truth, noise = np.eye(3)[y], rng.normal(size=(60, 3))
    folds = kind.folds(seed())
    assert folds
    assert all(fold.train.is_informative for fold in folds)
    assert all(fold.loss(truth) == 0 < fold.loss(noise) for fold in folds)


def test_the_objective_prefers_a_telling_kernel(kind, rng):
    objective = kind.objective(60, seed())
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
    given = KGMML("rbf", 0.2, 0.3, 1e-3, 2, None)
    for learner in (given, clone(given).set_params(landmarks=X)):
        assert_proportional(fitted_on(learner, X, weighted), fitted_on(learner, copies, copied))


def test_a_pair_weighs_as_the_product_of_its_rows():
    pairs, similar = all_pairs(y)
    times = COUNTS[pairs].prod(axis=1)
    weighted = Pairs(pairs, similar, 60, COUNTS)
    copied = Pairs(pairs.repeat(times, axis=0), similar.repeat(times), 60)
    np.testing.assert_allclose(weighted.scatter(X, None).means(), copied.scatter(X, None).means())
    auc = roc_auc_score(similar, -pdist(X.round()), sample_weight=times)
    assert weighted.one_minus_auc(X.round()) == pytest.approx(1 - auc)
