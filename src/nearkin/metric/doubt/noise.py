"""A model of wrong labels, fitted to what is said of each row without that row's label.

A row is of class k with the probability q_k = softmax(evidence @ weights), and gets the label j
with the probability sum_k q_k T_kj (Patrini et al. 2017). The transition matrix T has two parts.
Labels are drawn anew at one rate, which puts a floor under each. And some classes are taken for a
particular other one, each at a rate of its own.

So noise shows as mistakes that do not die out however strong the evidence grows. An outcome that is
merely uncertain has weak evidence instead.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import optimize, special

from nearkin.numerics.arrays import Array
from nearkin.runtime.threads import serial_blas

SLIGHT = 0.03  # a share of wrong labels that is not worth a second fit
_MOST_RATE = 0.9  # the rate is the share of labels that were drawn anew, rightly or not
_MOST_CONFUSED = 0.45  # of a class's rows; with more, the two classes would trade names
_CLEAR_GAIN = 2.0  # in the log likelihood, over a slight share
_PAIR_GAIN = 1.0  # the same for one more pair of classes, plus the log of the number of pairs
_MOST_PAIRS, _PATIENCE = 12, 2  # the pairs that are tried, and the failures that end the search
_LEAST_FOUND = 0.25  # of a label's rows; the rest may be mistakes from a larger class
_MOST_AUC = 0.55  # mistakes have 0.5, and classes that overlap have 0.6 to 0.8
_RATE_PRIOR, _WEIGHT_PRIOR = 5.0, 1e-3
_LEAST_SLOPE = 0.1
_LEAST_TRUST = 1e-3


@dataclass(frozen=True)
class Noise:
    """`pairs` is (m, 2): a class, and the label that it gets by mistake at its one of the `rates`.

    `is_clear` says that the labels hold more than a slight noise, beyond chance.
    """

    weights: Array
    floors: Array
    pairs: Array
    rates: Array
    is_clear: bool = False

    def doubts(self, evidence: Array, codes: Array) -> Array:
        """The probability that each label is wrong."""
        q = special.softmax(evidence @ self.weights, axis=1)
        joint = q * self._to_labels(codes)
        return np.asarray(
            1 - (joint[np.arange(len(q)), codes] + 1e-300) / (joint.sum(axis=1) + 1e-300)
        )

    def wrong_shares(self, shares: Array) -> tuple[float, float]:
        """Of all labels, if the classes have these shares: those drawn anew, and those confused."""
        return float(self.floors @ (1 - shares)), float(self.rates @ shares[self.pairs[:, 0]])

    def _to_labels(self, codes: Array) -> Array:
        """(n, c): the probability of each row's label, were the row of each class."""
        c = len(self.floors)
        confusions = np.zeros((c, c))
        confusions[*self.pairs.T] = self.rates
        kept = np.diag((1 - confusions.sum(axis=1)).clip(0))
        return np.asarray((self.floors + (1 - self.floors.sum()) * (confusions + kept)).T[codes])

    def sparing(self, doubts: Array, codes: Array, weights: Array | None) -> Array:
        """A class that is rare or scattered is not wrong as a whole.

        It loses at most twice what the noise would put into it, and a tenth of its rows.
        """
        sizes = np.bincount(codes, weights, len(self.floors))
        lost = np.bincount(codes, doubts if weights is None else doubts * weights, len(sizes))
        confused = np.bincount(self.pairs[:, 1], self.rates * sizes[self.pairs[:, 0]], len(sizes))
        most = 2 * (self.floors * sizes.sum() + confused) + sizes / 10
        return np.asarray(
            doubts * (most / np.maximum(lost, most + 1e-300)).astype(doubts.dtype)[codes]
        )


def _floor_shape(shares: Array) -> Array:
    """Floors at a rate of 1: wrong labels fall evenly, but on a rare class only by its share."""
    return np.asarray(np.minimum(shares, 1 / len(shares)))


def floors_for(wrong: float, shares: Array) -> Array:
    """The floors under which this share of the labels is wrong, if the classes have `shares`."""
    shape = _floor_shape(shares)
    return np.asarray(min(wrong / (shape @ (1 - shares)), _MOST_RATE) * shape)


def fit_noise(
    evidence: Array,
    codes: Array,
    shares: Array,
    weights: Array | None,
    groups: Array | None,
    seeks_pairs: bool = True,
) -> Noise:
    """The likeliest model for (n, c, f) evidence, where the labels have these `shares`.

    The last kind of evidence may count either way. Rows of one group tell no more than one row.
    Pairs of classes are added one at a time, each only if it clearly raises the likelihood.
    """
    n, c, _ = evidence.shape
    w = np.ones(n) if weights is None else weights * weights.sum() / (weights @ weights)
    w = w if groups is None else w * len(np.unique(groups)) / n
    likeliest = partial(_likeliest, evidence, codes, w, _floor_shape(shares))
    no_pairs = np.empty((0, 2), np.intp)
    noise, value = likeliest(no_pairs, _MOST_RATE)
    failures = 0
    for pair in _suspects(evidence @ noise.weights, codes, w) if seeks_pairs else ():
        other, higher = likeliest(np.vstack([noise.pairs, pair]), _MOST_RATE)
        if higher - value > _PAIR_GAIN + np.log(c * (c - 1)):
            noise, value = other, higher
        elif (failures := failures + 1) == _PATIENCE:
            break
    slight = floors_for(SLIGHT, shares).sum() / _floor_shape(shares).sum()
    wrong = sum(noise.wrong_shares(shares))
    is_clear = wrong > SLIGHT and value - likeliest(no_pairs, slight)[1] > _CLEAR_GAIN
    return replace(noise, is_clear=bool(is_clear))


def _suspects(logits: Array, codes: Array, w: Array) -> Iterator[tuple[int, int]]:
    """Pairs of a predicted class and another label, from the most surprising in all.

    Where two classes overlap, the other label gets rarer as the prediction gets surer. Mistakes do
    not, so a pair is passed over if the margin tells its two labels apart. So is a label that is
    hardly ever predicted, as a rare outcome may be, or all its rows would be called mistakes.
    """
    c, rows = logits.shape[1], np.arange(len(codes))
    best = logits.argmax(axis=1)
    surprise = np.bincount(best * c + codes, w * (logits[rows, best] - logits[rows, codes]))
    for key in np.argsort(-surprise, kind="stable")[: min(_MOST_PAIRS, np.count_nonzero(surprise))]:
        source, label = divmod(int(key), c)
        margins = logits[:, source] - logits[:, label]
        right, wrong = (margins[(best == source) & (codes == each)] for each in (source, label))
        if len(right) and np.mean(best[codes == label] == label) >= _LEAST_FOUND:
            auc = 1 - np.sort(right).searchsorted(wrong).mean() / len(right)
            if auc <= _MOST_AUC + np.sqrt(1 / (12 * len(wrong))):  # one standard error
                yield source, label


def _likeliest(
    evidence: Array, codes: Array, w: Array, shape: Array, pairs: Array, most_rate: float
) -> tuple[Noise, float]:
    """The model with these pairs of classes, and its log likelihood."""
    (n, c, f), (sources, labels) = evidence.shape, pairs.T
    flat, rows = evidence.reshape(-1, f), np.arange(n)
    moves = 1.0 * (codes[:, None] == labels) - (codes[:, None] == sources)

    def model(point: Array) -> Noise:
        return Noise(point[:f], np.exp(point[f]) * shape, pairs, point[f + 1 :])

    def log_likelihood(point: Array) -> tuple[float, Array]:
        noise, q = model(point), special.softmax((flat @ point[:f]).reshape(n, c), axis=1)
        kept, by_pair = 1 - noise.floors.sum(), q[:, sources] * moves
        own = (q[rows, codes] + by_pair @ noise.rates).clip(0)
        chances = kept * own + noise.floors[codes] + 1e-300
        pulls = w * kept / chances
        by_logits = -q * (pulls * own)[:, None]
        by_logits[rows, codes] += pulls * q[rows, codes]
        np.add.at(by_logits.T, sources, (by_pair * noise.rates).T * pulls)
        by_log_rate = w @ ((noise.floors[codes] - noise.floors.sum() * own) / chances)
        gradient = np.r_[by_logits.ravel() @ flat, by_log_rate, pulls @ by_pair]
        return float(w @ np.log(chances)), gradient

    def loss(point: Array) -> tuple[float, Array]:
        (value, gradient), slopes, rate = log_likelihood(point), point[:f], float(np.exp(point[f]))
        value += float(point[f] - _RATE_PRIOR * rate - _WEIGHT_PRIOR * slopes @ slopes)
        gradient[: f + 1] += np.r_[-2 * _WEIGHT_PRIOR * slopes, 1 - _RATE_PRIOR * rate]
        return -value / w.sum(), -gradient / w.sum()

    start = np.r_[np.full(f - 1, 5.0), 0, np.log(most_rate / 8), np.full(len(pairs), 0.1)]
    bounds = [*[(_LEAST_SLOPE, None)] * (f - 1), (None, None), (-20, np.log(most_rate))]
    bounds += [(0, _MOST_CONFUSED)] * len(pairs)
    with serial_blas():
        point = optimize.minimize(loss, start, jac=True, bounds=bounds, tol=1e-8).x
    return model(point), log_likelihood(point)[0]


def trusted(weights: Array | None, doubts: Array) -> Array:
    """Each weight times the chance that its label is right. None falls quite to 0."""
    trust = np.maximum(1 - doubts.astype(np.float64), _LEAST_TRUST)
    return np.asarray(trust if weights is None else weights * trust)
