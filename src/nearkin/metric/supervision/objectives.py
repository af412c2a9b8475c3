"""Scores on supervision that a fit has not seen, from which each kind builds its objective."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from nearkin.metric.supervision.protocol import N_FOLDS, Fold, Loss, Objective, Supervision
from nearkin.numerics.arrays import Array, capped
from nearkin.numerics.kernels.features import inverse_root
from nearkin.numerics.linalg.metrics import Candidates, Key, low_rank_maps
from nearkin.numerics.linalg.ridge import fit_ridge, total_scatter
from nearkin.numerics.linalg.scatter import Scatter
from nearkin.numerics.sampling import deal_folds
from nearkin.runtime.threads import thread_map

VOTERS = 5

_HELD_OUT_LANDMARKS = 200
_ENOUGH_HELD_OUT = 1000

Kind = TypeVar("Kind", bound=Supervision)


def objective_size(n_total: int, n_classes: int) -> int:
    """The rows on which kernels are scored: more of a larger table, and enough of each class."""
    share = min(n_total // 6, max(1400, n_total // 14), 2000)
    return max(600, share, min(25 * n_classes, 1000))


def dealt_folds(
    fold: Callable[[Array], Fold[Kind]],
    strata: Array,
    groups: Array | None,
    rng: np.random.Generator,
) -> list[Fold[Kind]]:
    """Enough folds of whole groups. `fold` takes flags of the rows that are held out."""
    fold_of = deal_folds(strata, N_FOLDS, rng, groups)
    folds = [fold(fold_of == number) for number in np.unique(fold_of)]
    usable = [each for each in folds if len(each.train_rows) and each.train.is_informative]
    return usable[: -(-_ENOUGH_HELD_OUT // len(folds[0].held_rows))]


def held_out_losses(
    F: Array,
    supervision: Supervision,
    candidates: Candidates[Key],
    rng: np.random.Generator,
    most_folds: int | None = None,
) -> dict[Key, float]:
    """Each candidate map's mean loss over the folds. Empty if no fold can be made."""

    def score(trial: tuple[Scatter, Loss]) -> dict[Key, float]:
        scatter, loss = trial
        return {key: loss(F @ L) for key, L in candidates(scatter)}

    dealt = supervision.folds(rng)[:most_folds]
    trials = [(fold.train.scatter(F[fold.train_rows], rng), fold.loss) for fold in dealt]
    folds = thread_map(score, trials, "Validating")
    return {key: float(np.mean([fold[key] for fold in folds])) for key in folds[0]} if folds else {}


def held_out_objective(
    rows: Array, supervision: Supervision, rng: np.random.Generator
) -> Objective:
    """The held-out loss of `rows`' supervision at the best of a few ranks, on a few landmarks."""
    columns, seed = supervision.sample(_HELD_OUT_LANDMARKS, rng), rng.integers(2**31)

    def loss(K: Array, ridge: float) -> float:
        maps = low_rank_maps([ridge], [1, 3, 8, 24], [0.5])
        F = K @ inverse_root(K[columns])
        losses = held_out_losses(F, supervision, maps, np.random.default_rng(seed))
        return min(losses.values(), default=1.0)

    return Objective(loss, rows, columns)


def leave_one_out_objective(
    rows: Array,
    Y: Array,
    weights: Array | None,
    groups: Array | None,
    row_losses: Callable[[Array, Array], Array],
) -> Objective:
    """The mean of `row_losses(residuals, Y)` in a kernel ridge regression onto `rows`' targets."""
    weights = None if weights is None else capped(weights)

    def loss(K: Array, ridge: float) -> float:
        try:
            residuals = fit_ridge(
                K, Y, ridge * total_scatter(K, weights), weights
            ).left_out_residuals(groups)
        except np.linalg.LinAlgError:  # an indefinite kernel, which needs a larger ridge
            return np.inf
        return float(np.average(row_losses(residuals, Y), weights=weights))

    return Objective(loss, rows, np.arange(len(Y)))
