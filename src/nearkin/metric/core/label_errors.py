"""What a fit's leave-one-out predictions say of its labels."""

import numpy as np

from nearkin.inputs.lazy import take_rows
from nearkin.metric.core.fit import KernelRidgeFit
from nearkin.metric.doubt.ceiling import within_ceiling
from nearkin.metric.doubt.labels import (
    LabelErrors,
    doubts_from_scores,
    label_doubts,
    label_set_doubts,
)
from nearkin.metric.doubt.noise import SLIGHT
from nearkin.metric.doubt.numbers import number_doubts
from nearkin.metric.supervision.classes import Classes
from nearkin.metric.supervision.targets import holds_label_sets
from nearkin.numerics.arrays import Array
from nearkin.numerics.linalg.ridge import indicator_losses
from nearkin.numerics.sampling import sample_rows

_JUDGED_ROWS = 2000
_WORTH_LEARNING = 0.96  # of the loss of guessing: choosing a kernel gains a little even on noise


def label_errors(fit: KernelRidgeFit) -> LabelErrors:
    """Of a fit on classes."""
    classes, scorer = fit.targets, fit.quick_scorer()
    assert isinstance(classes, Classes)
    if scorer is None:
        return doubts_from_scores(fit.leave_one_out, classes)
    errors = label_doubts(scorer, fit.X, classes)
    # The rows of one group share their wrong labels, so that their agreement shows nothing.
    named = fit.kernel.named
    if errors.is_noisy and classes.groups is None and named.name in ("rbf", "laplacian"):
        doubts = within_ceiling(errors.doubts, fit.X, classes, named.scaling)
        return errors._replace(doubts=doubts, is_noisy=bool(doubts.mean() > SLIGHT))
    return errors


def target_doubts(fit: KernelRidgeFit, Y: Array) -> Array:
    """The probability that each target is wrong, where the fit's first ones are these (n, t).

    The result is (n,) for one column, and else (n, t).
    """
    residuals = (fit.targets.targets() - fit.leave_one_out)[:, : Y.shape[1]]
    if holds_label_sets(Y):
        return label_set_doubts(Y - residuals * Y.std(axis=0), Y)
    columns = zip(fit.targets.targets().T, residuals.T, strict=False)
    doubts = np.column_stack([number_doubts(y - misses, y) for y, misses in columns])
    return doubts[:, 0] if Y.shape[1] == 1 else doubts


def beats_guessing(fit: KernelRidgeFit) -> bool:
    """Whether a fit on classes predicts left-out rows clearly better than their shares do."""
    classes, scorer = fit.targets, fit.quick_scorer()
    assert isinstance(classes, Classes)
    rows = sample_rows(len(classes.codes), _JUDGED_ROWS, np.random.default_rng(0))
    Y = np.eye(classes.n_classes)[classes.codes[rows]]
    w = np.ones(len(rows)) if classes.weights is None else classes.weights[rows]
    scores = fit.leave_one_out[rows] if scorer is None else scorer(take_rows(fit.X, rows), Y, w)
    ours, guessed = (w @ indicator_losses(Y - each, Y) for each in (scores, classes.shares))
    return bool(ours < _WORTH_LEARNING * guessed)
