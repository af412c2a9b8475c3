"""Whether one method's cross-validated error is really lower than another's."""

import numpy as np
from scipy import stats

from nearkin.numerics.arrays import Array


def corrected_p_value(differences: Array, n_folds: int) -> float:
    """The two-sided p-value that the folds' paired differences have mean 0.

    Training folds overlap, so the plain t-test finds too many differences. Nadeau and Bengio
    (2003) inflate the variance by the ratio of test to training rows.
    """
    n, mean = len(differences), float(np.mean(differences))
    variance = np.var(differences, ddof=1) * (1 / n + 1 / (n_folds - 1))
    if variance == 0:
        return float(mean == 0)
    return float(2 * stats.t.sf(abs(mean) / np.sqrt(variance), n - 1))


def verdict(errors: Array, other_errors: Array, n_folds: int) -> str:
    """At the 5% level: "win" if `errors` are lower, "loss" if they are higher, or else "tie"."""
    differences = np.subtract(errors, other_errors)
    if corrected_p_value(differences, n_folds) >= 0.05:
        return "tie"
    return "win" if differences.mean() < 0 else "loss"


def is_positive(gains: Array, subjects: Array) -> bool:
    """Whether the rows' mean gain is over two standard errors, in which a subject counts once."""
    totals = np.bincount(subjects, gains - gains.mean())
    return bool(gains.sum() > 2 * np.sqrt((totals**2).sum()))
