"""From evidence to scores and probabilities, and how clicks teach both."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from nearkin.numerics.arrays import Array, dense
from nearkin.numerics.sampling import sample_rows
from nearkin.numerics.solvers.logistic import Prior, fit_logistic
from nearkin.search.text.corpus import CONTENT
from nearkin.search.text.evidence import DEPTH, Engine, Evidence

PARTS = (*CONTENT, "clicks")
"""What a score is the sum of."""

_N_CONTENT = len(CONTENT)
# Before any clicks: equal weights, and no feedback, which helps on topics but hurts on products.
_FIRST_WEIGHTS = 8.0, 8.0, 8.0, 0.0, 8.0, 8.0
_WEIGHT_STRENGTH = 0.1  # a normal prior with a standard deviation of about 2
# Fitted on the training queries of three public collections together, and rounded.
_FIRST_CALIBRATION = -1.5, 4.5, 0.4
_CALIBRATION_STRENGTH = 0.5
_OVERTAKING_SHARE = 0.25  # at 0.5, queries whose documents had no clicks began to lose
_TRAINING_QUERIES, _CLICKS_A_QUERY = 2000, 3  # ample for nine parameters
_CALIBRATED_RANKS = 10
_UNANSWERED = 0.1  # the assumed share of queries whose answers are not in the index
_LARGEST_ODDS = 6  # as a logarithm; beyond it, a lead over the other candidates says no more


class Hits(NamedTuple):
    """Each query's best k `documents`, their (n, k, 5) `PARTS`, and what calibration reads."""

    documents: Array
    parts: Array
    signals: Array


@dataclass(frozen=True)
class Ranker:
    """The `weights` of the `FEATURES`, as logits of a softmax over a query's candidates.

    A hit's probability is logistic in 1, its score, and the log odds of its share of that softmax.
    Those three have the weights `calibration`.
    """

    weights: Array
    calibration: Array

    @classmethod
    def untaught(cls, has_vectors: bool) -> "Ranker":
        is_used = [True, True, has_vectors, True, True, has_vectors]
        return cls(np.multiply(_FIRST_WEIGHTS, is_used), np.array(_FIRST_CALIBRATION))

    @property
    def scale(self) -> float:
        """The logits in a score of 1."""
        return float(self.weights[:_N_CONTENT].sum())

    def hits(self, evidence: Evidence, k: int) -> Hits:
        scale = self.scale
        parts = evidence.features * self.weights / scale
        content, learned = parts[..., :_N_CONTENT].sum(axis=2), parts.sum(axis=2)
        scores = _without_harm(content, learned, evidence.is_clicked)
        scores = np.where(evidence.documents < 0, -np.inf, scores + evidence.repeats)
        order = np.lexsort((-learned, -scores), axis=1)
        best = np.arange(len(order))[:, None], order[:, :k]

        # Missing rivals count as a score of 0, so that the last document left is no sure hit.
        rivals = np.zeros((len(order), DEPTH))
        rivals[:, : order.shape[1]] = np.take_along_axis(scores, order[:, :DEPTH], 1).clip(0)
        top = scores[best].clip(0)
        shares = np.exp(scale * top - special.logsumexp(scale * rivals, axis=1, keepdims=True))
        odds = special.logit(shares.clip(0, 1)).clip(-_LARGEST_ODDS, _LARGEST_ODDS)
        parts = np.dstack([parts[best][..., :_N_CONTENT], top - content[best]])
        return Hits(evidence.documents[best], parts, np.dstack([np.ones_like(top), top, odds]))

    def probabilities(self, hits: Hits) -> Array:
        return np.asarray(special.expit(hits.signals @ self.calibration))


def _without_harm(content: Array, learned: Array, is_clicked: Array) -> Array:
    """Scores under which clicks rarely push down a document that has had none.

    Clicks only ever add to a score, so new documents would sink below all old ones. Instead the
    clicked documents trade places among themselves: in the order of their `learned` scores, they
    take their own group's `content` scores. So that clicks can also bring up a document whose
    words do not match, each scores at least a share of what the regressions alone give it.
    """
    places = -np.sort(np.where(is_clicked, -content, np.inf), axis=1)
    ranks = np.where(is_clicked, -learned, np.inf).argsort(axis=1, kind="stable").argsort(axis=1)
    least = _OVERTAKING_SHARE * (learned - content)
    traded = np.maximum(np.take_along_axis(places, ranks, 1), least)
    return np.where(is_clicked, traded, content)


def fit_ranker(engine: Engine, rng: np.random.Generator) -> Ranker:
    """Learn from a sample of the past queries, each scored without its own clicks."""
    past = engine.past
    assert past is not None
    own = sample_rows(len(past.log.words), _TRAINING_QUERIES, rng)

    def with_answers(rows: slice, evidence: Evidence) -> tuple[Array, ...]:
        columns = past.documents[:-1].searchsorted(evidence.documents)
        targets = np.take_along_axis(dense(past.targets[own[rows]]), columns, 1)
        return *evidence, targets * (past.documents[columns] == evidence.documents)

    parts = engine.map(
        with_answers, past.log.texts.take(own), allowed=engine.corpus.present, own=own
    )
    *found, answers = map(np.concatenate, zip(*parts, strict=True))
    evidence, ranker = Evidence(*found), Ranker.untaught(past.log.vectors.shape[1] > 0)
    if not answers.any():
        return ranker
    ranker = replace(ranker, weights=_fit_weights(evidence, answers, ranker.weights, rng))
    return replace(ranker, calibration=_fit_calibration(ranker, evidence, answers > 0, rng))


def _fit_weights(
    evidence: Evidence, answers: Array, guess: Array, rng: np.random.Generator
) -> Array:
    """Non-negative weights under which a softmax over the candidates best predicts the clicks."""
    draws = rng.exponential(size=answers.shape) / answers.clip(1e-300)  # a weighted sample
    chosen = draws.argsort(axis=1)[:, :_CLICKS_A_QUERY]
    is_click = np.take_along_axis(answers, chosen, 1) > 0
    queries = is_click.nonzero()[0]
    observed = np.arange(answers.shape[1]) == chosen[is_click][:, None]
    least = 0.01 * guess  # what has a weight at first stays as a tie-breaker
    prior, shares = Prior(guess, _WEIGHT_STRENGTH, least), 1 / is_click.sum(axis=1)[queries]
    return fit_logistic(evidence.features[queries], observed, prior, weights=shares).shared


def _fit_calibration(
    ranker: Ranker, evidence: Evidence, is_answer: Array, rng: np.random.Generator
) -> Array:
    """A log has only queries that were answered, so some are repeated without their answers."""
    again = np.flatnonzero(rng.random(len(is_answer)) < _UNANSWERED)
    unanswered = Evidence(*(each[again] for each in evidence))._replace(
        documents=np.where(is_answer[again], -1, evidence.documents[again]),
        is_clicked=evidence.is_clicked[again] & ~is_answer[again],
    )
    signals, truths = [], []
    for some, rows in ((evidence, slice(None)), (unanswered, again)):
        hits = ranker.hits(some, _CALIBRATED_RANKS)
        answers = np.where(is_answer[rows], evidence.documents[rows], -1)
        signals.append(hits.signals[hits.documents >= 0])
        truths.append((hits.documents[..., None] == answers[:, None]).any(2)[hits.documents >= 0])
    X, y = np.concatenate(signals), np.concatenate(truths)
    prior = Prior(ranker.calibration, _CALIBRATION_STRENGTH, np.array([-100, 0, 0]))
    return fit_logistic(np.stack([0 * X, X], axis=1), np.column_stack([~y, y]), prior).shared
