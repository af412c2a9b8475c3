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
_OVERTAKING_SHARE = 0.25  # more begins to cost the queries whose documents have no clicks
_TRAINING_QUERIES, _CLICKS_A_QUERY = 2000, 3  # ample for 13 parameters
_CALIBRATED_RANKS = 10
_UNANSWERED = 0.1  # the assumed share of queries whose answers are not in the index
_LARGEST_ODDS = 6  # as a logarithm; beyond it, a lead over the other candidates says no more


class Hits(NamedTuple):
    """Each query's best k `documents`, with their `scores`, (n, k, 5) `PARTS` and probabilities.

    `signals` are what the calibration reads.
    """

    documents: Array
    scores: Array
    parts: Array
    probabilities: Array
    signals: Array


@dataclass(frozen=True)
class Ranker:
    """Two sets of weights, each of which gives logits for a softmax over a query's candidates.

    `content` weighs the `CONTENT` alone, and so suits documents without clicks. `joint` weighs all
    `FEATURES`. A hit's probability is logistic in 1, its score, and the log odds of its share of
    the joint softmax. Those three have the weights `calibration`.
    """

    content: Array
    joint: Array
    calibration: Array

    @classmethod
    def untaught(cls, has_vectors: bool) -> "Ranker":
        weights = np.multiply(_FIRST_WEIGHTS, [True, True, has_vectors, True, True, has_vectors])
        return cls(weights[:_N_CONTENT], weights, np.array(_FIRST_CALIBRATION))

    def hits(self, evidence: Evidence, k: int) -> Hits:
        is_real, features = evidence.documents >= 0, evidence.features
        parts = features[..., :_N_CONTENT] * self.content / self.content.sum()
        content, learned = parts.sum(axis=2), features @ self.joint
        by_clicks = features[..., _N_CONTENT:] @ self.joint[_N_CONTENT:] / self.joint.sum()
        general = _without_harm(
            content, learned, evidence.is_clicked, _OVERTAKING_SHARE * by_clicks
        )
        scores = np.where(is_real, general + evidence.repeats, -np.inf)
        order = np.lexsort((-learned, -scores), axis=1)
        best = np.arange(len(order))[:, None], order[:, :k]

        odds = _log_odds_of_shares(learned * is_real)
        signals = np.dstack([np.ones_like(odds), general, odds])
        misses = special.expit(-signals @ self.calibration) * (1 - evidence.repeats)
        # In order, so that a limit on the probability keeps the start of a list.
        probabilities = 1 - np.sort(np.where(is_real, misses, 1), axis=1)[:, :k]
        top = scores[best].clip(0)
        parts = np.dstack([parts[best], top - content[best]])
        return Hits(evidence.documents[best], top, parts, probabilities, signals[best])


def _log_odds_of_shares(logits: Array) -> Array:
    """Of a softmax over each row's best 100.

    Missing rivals count as a logit of 0, so that the last document left is no sure hit.
    """
    rivals = np.zeros((len(logits), DEPTH))
    rivals[:, : logits.shape[1]] = -np.sort(-logits, axis=1)[:, :DEPTH]
    shares = np.exp(logits - rivals[:, :1]) / np.exp(rivals - rivals[:, :1]).sum(axis=1)[:, None]
    return np.asarray(special.logit(shares).clip(-_LARGEST_ODDS, _LARGEST_ODDS))


def _without_harm(content: Array, learned: Array, is_clicked: Array, least: Array) -> Array:
    """Scores under which clicks rarely push down a document that has had none.

    Clicks only ever add to a score, so new documents would sink below all old ones. Instead the
    clicked documents trade places among themselves: in the order of their `learned` scores, they
    take their own group's `content` scores. So that clicks can also bring up a document whose
    words do not match, each has a `least` score, from the regressions alone.
    """
    places = -np.sort(np.where(is_clicked, -content, np.inf), axis=1)
    ranks = np.where(is_clicked, -learned, np.inf).argsort(axis=1, kind="stable").argsort(axis=1)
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
    content, joint = (
        _fit_weights(evidence.features[..., : len(guess)], answers, guess, rng)
        for guess in (ranker.content, ranker.joint)
    )
    ranker = replace(ranker, content=content, joint=joint)
    return replace(ranker, calibration=_fit_calibration(ranker, evidence, answers > 0, rng))


def _fit_weights(features: Array, answers: Array, guess: Array, rng: np.random.Generator) -> Array:
    """Non-negative weights under which a softmax over the candidates best predicts the clicks."""
    draws = rng.exponential(size=answers.shape) / answers.clip(1e-300)  # a weighted sample
    chosen = draws.argsort(axis=1)[:, :_CLICKS_A_QUERY]
    is_click = np.take_along_axis(answers, chosen, 1) > 0
    queries = is_click.nonzero()[0]
    observed = np.arange(answers.shape[1]) == chosen[is_click][:, None]
    least = 0.01 * guess  # what has a weight at first stays as a tie-breaker
    prior, shares = Prior(guess, _WEIGHT_STRENGTH, least), 1 / is_click.sum(axis=1)[queries]
    return fit_logistic(features[queries], observed, prior, weights=shares).shared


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
