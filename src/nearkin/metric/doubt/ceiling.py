"""How many labels can be wrong, given how often a row's nearest has its label.

If a share w is wrong at random, two rows agree at most with the chance (1 - w)^2 + w^2. Scores on
landmarks miss what lies between those, and can take it for more noise than that allows.
"""

import numpy as np

from nearkin.inputs.lazy import take_rows
from nearkin.metric.supervision.classes import Classes
from nearkin.numerics.arrays import Array, Rows, distinct_rows, evenly_spaced
from nearkin.numerics.neighbors.exact import all_but_own, nearest
from nearkin.numerics.sampling import sample_rows
from nearkin.numerics.scaling import Scaling, fit_scaler

_ASKED, _MOST_ROWS, _MOST_CELLS = 2000, 100_000, 1 << 24


def within_ceiling(doubts: Array, X: Rows, classes: Classes, scaling: Scaling) -> Array:
    """The doubts, scaled down if their mean is more than the nearest rows allow."""
    size = min(_MOST_ROWS, max(_MOST_CELLS // X.shape[1], 2 * _ASKED))  # some may be copies
    rows = sample_rows(X.shape[0], size, np.random.default_rng(0))
    first = distinct_rows(sample := take_rows(X, rows))[0]
    if len(first) < _ASKED:
        return doubts
    Z, codes = fit_scaler(sample, scaling)(sample[first]), classes.codes[rows[first]]
    asked = evenly_spaced(np.arange(len(first)), _ASKED)
    found = nearest(Z[asked], Z, 2)[1]
    other = found[all_but_own(found == asked[:, None])]
    agreement = np.mean(codes[other] == codes[asked])
    most = (1 - np.sqrt(2 * agreement - 1)) / 2 if agreement > 0.5 else 1.0
    return np.asarray(doubts * float(min(most / (doubts[rows[first]].mean() or 1), 1)))
