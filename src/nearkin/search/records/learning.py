"""From marked pairs to a distance, a judge and the odds in the whole table."""

import numpy as np

from nearkin.numerics.arrays import Array
from nearkin.numerics.graph.linkage import components
from nearkin.numerics.sampling import sample_rows
from nearkin.search.records.candidates import (
    candidate_pairs,
    pairs_besides,
    plain_importance,
    random_pairs,
)
from nearkin.search.records.compare.comparisons import Records
from nearkin.search.records.judging.judge import PairJudge, fit_with_out_of_fold, logistic
from nearkin.search.records.judging.odds import Odds
from nearkin.search.records.marks import Marks
from nearkin.search.records.resolving import EVEN_CHANCE

_MOST_MARKS, _SURVEYED_RECORDS = 50_000, 20_000
_RANDOM_PAIRS, _NEAR_MISSES = 1000, 300
_HARDEST_MATCHES = 0.1  # the share of them that a random pair may be as alike as
_NEAR, _FEWEST_NEAR_MISSES = 0.99, 20  # a near miss is more alike than this share of random pairs
_SURE_MISS = 0.01
_PLAIN_SHARE = 0.2  # of the distance, for the matches that are unlike all marked ones


def learn_from_marks(
    records: Records, marks: Marks, n_left: int | None, rng: np.random.Generator
) -> tuple[Array, PairJudge, Odds]:
    """The importance of each cosine in the distance, and the rest.

    Pairs that were picked for their likeness, as suggestions are, and marked afterwards give the
    right odds as they are. Known matches with random non-matches, or with none, do not. They are
    joined by near pairs that a first judge is sure of, such as two people at one address, and their
    odds are fitted to the table.
    """
    n, kept = len(records), sample_rows(len(marks.same), _MOST_MARKS, rng)
    marks = Marks(marks.pairs[kept], marks.same[kept])
    drawn = pairs_besides(random_pairs(n, n_left, min(n, _RANDOM_PAIRS), rng), marks.pairs)
    compared, m = records.compare(np.vstack([marks.pairs, drawn])), len(kept)
    likeness = records.cosines(compared) @ plain_importance(records.tokens.n_columns)
    # Where an entity is large, some random pairs lie within it.
    is_unlike = likeness[m:] < np.quantile(likeness[:m][marks.same], _HARDEST_MATCHES)
    compared = compared[np.r_[np.ones(m, bool), is_unlike]]
    same = np.r_[marks.same, np.zeros(is_unlike.sum(), bool)]
    importance = _importance(records.cosines(compared), same, records.tokens.n_columns)
    if _has_near_misses(likeness[:m][~marks.same], likeness[m:][is_unlike]):
        judge, out_of_fold = fit_with_out_of_fold(compared, same, rng)
        return importance, judge, Odds.of_marks(out_of_fold[:m], marks.same, n)

    asked = sample_rows(n, _SURVEYED_RECORDS, rng)
    near = pairs_besides(candidate_pairs(records, importance, n_left, asked), marks.pairs)
    surveyed = 1 - (1 - len(asked) / n) ** 2  # the chance that either end of a pair was asked

    def learn(compared: Array, same: Array) -> tuple[PairJudge, Odds, Array]:
        judge, out_of_fold = fit_with_out_of_fold(compared, same, rng)
        scores = records.scores(near, judge)
        odds = Odds.fit(out_of_fold[:m], marks.same, scores, 1 / surveyed, n)
        return judge, odds, scores

    _, odds, scores = learn(compared, same)
    chances = odds(scores, n)
    joined = components(np.vstack([marks.pairs[marks.same], near[chances >= EVEN_CHANCE]]), n)
    misses = near[(chances < _SURE_MISS) & np.not_equal(*joined[near.T])]
    misses = misses[sample_rows(len(misses), _NEAR_MISSES, rng)]
    compared = np.vstack([compared, records.compare(misses)])
    return importance, *learn(compared, np.r_[same, np.zeros(len(misses), bool)])[:2]


def _has_near_misses(of_non_matches: Array, of_random_pairs: Array) -> bool:
    """Whether enough marked non-matches, by their likeness, were plainly not drawn at random."""
    n_near = np.sum(of_non_matches > np.quantile(np.r_[0, of_random_pairs], _NEAR))
    return bool(n_near >= max(_FEWEST_NEAR_MISSES, len(of_non_matches) / 4))


def _importance(cosines: Array, same: Array, n_columns: int) -> Array:
    """No weight is negative, so that they make a true distance."""
    learned, plain = logistic(cosines, same, least=0)[0], plain_importance(n_columns)
    learned = learned / learned.sum() if learned.any() else plain
    return np.asarray(_PLAIN_SHARE * plain + (1 - _PLAIN_SHARE) * learned)
