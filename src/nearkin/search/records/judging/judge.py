"""What the marked pairs teach: which comparisons count, and the odds of a match."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from sklearn.ensemble import GradientBoostingClassifier

from nearkin.numerics.arrays import Array
from nearkin.numerics.sampling import deal_folds
from nearkin.numerics.solvers.logistic import Prior, fit_logistic
from nearkin.numerics.trees import Forest, Tree
from nearkin.runtime.threads import thread_map

_N_FOLDS = 3
_PENALTY = 0.3
_BOOSTING = {"n_estimators": 150, "max_depth": 4, "min_samples_leaf": 5, "max_features": "sqrt"}
_TREES_SHARE = 2 / 3


@dataclass(frozen=True)
class PairJudge:
    """The log odds of a match: a blend of a logistic regression and boosted trees.

    The trees find what is not linear, such as two codes that differ in like titles. The regression
    rises smoothly between easy matches and random pairs, where the trees have nothing to go by.
    """

    slopes: Array
    intercept: float
    forest: Forest

    @classmethod
    def fit(cls, compared: Array, same: Array, seed: int) -> "PairJudge":
        slopes, intercept = logistic(compared, same)
        boosted = GradientBoostingClassifier(random_state=seed, **_BOOSTING).fit(compared, same)
        trees = [Tree.of(each.tree_) for each in boosted.estimators_[:, 0]]
        forest = Forest.of(trees, _TREES_SHARE * boosted.learning_rate)
        intercept = (1 - _TREES_SHARE) * intercept + _TREES_SHARE * special.logit(same.mean())
        return cls((1 - _TREES_SHARE) * slopes, float(intercept), forest)

    def __call__(self, compared: Array) -> Array:
        return np.asarray(compared @ self.slopes + self.intercept + self.forest(compared))


def fit_with_out_of_fold(
    compared: Array, same: Array, rng: np.random.Generator
) -> tuple[PairJudge, Array]:
    """The judge of all pairs, and each pair's log odds from a judge that has not seen its fold."""
    folds, seed = deal_folds(same, _N_FOLDS, rng), int(rng.integers(2**31))
    held = [folds == fold for fold in np.unique(folds)]
    judge, *others = thread_map(
        lambda out: PairJudge.fit(compared[~out], same[~out], seed),
        [np.zeros(len(same), bool), *held],
        "Learning to judge pairs",
    )
    scores = np.empty(len(same))
    for out, other in zip(held, others, strict=True):
        scores[out] = other(compared[out])
    return judge, scores


def logistic(X: Array, y: Array, least: float | None = None) -> tuple[Array, float]:
    """The slopes, of at least `least`, and the intercept of a slightly penalised regression."""
    centre = X.mean(axis=0, dtype=float)
    evidence = np.zeros((len(X), 2, 1 + X.shape[1]))
    evidence[:, 1, 0], evidence[:, 1, 1:] = 1, X - centre
    is_slope = np.arange(evidence.shape[2]) > 0
    floor = np.where(is_slope, -np.inf if least is None else least, -np.inf)
    prior = Prior(np.zeros(len(is_slope)), _PENALTY / 2 * is_slope, floor)
    point = fit_logistic(evidence, np.column_stack([1 - y, y]), prior).shared
    return point[1:], float(point[0] - centre @ point[1:])
