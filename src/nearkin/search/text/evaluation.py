"""How well an index would answer new queries, beside plainer searches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearkin.numerics.arrays import Array
from nearkin.numerics.neighbors.retrieval import ndcg_and_first
from nearkin.numerics.sampling import deal_folds
from nearkin.runtime.progress import track
from nearkin.search.text.clicks import ClickLog, PastQueries
from nearkin.search.text.corpus import CONTENT, Corpus
from nearkin.search.text.evidence import Engine, Evidence
from nearkin.search.text.ranker import Ranker, fit_ranker
from nearkin.search.text.texts import Texts

LISTED = 10
MEASURES = f"nDCG@{LISTED}", "Recall@1"

_FOLDS = 5
_TESTED_QUERIES = 1000  # which give a standard error of about one point
_PLAIN = {"BM25": "words", "character TF-IDF": "ngrams", "sentence vectors": "vectors"}


def cross_validate_search(corpus: Corpus, log: ClickLog, rng: np.random.Generator) -> Any:
    """Score the clicks of each fold of distinct queries, after learning from the other folds."""
    if (n := len(log.words)) < 2:
        raise ValueError("Evaluation needs clicks of at least two different queries.")
    gains = sparse.csr_array((log.counts, (log.queries, corpus.find(log.ids))), (n, len(corpus)))
    untaught, scores = Ranker.untaught(log.vectors.shape[1] > 0), []
    for is_held, tested in track(list(held_out_folds(np.arange(n), rng)), "Evaluating"):
        rest, queries = log.only(~is_held[log.queries]), log.texts.take(tested)
        assert rest is not None
        engine = Engine(corpus, PastQueries(rest, corpus))
        lists = listed_by(engine, {"learned": fit_ranker(engine, rng)}, queries)
        plain = {"without clicks": untaught} | plain_rankers(untaught)
        lists |= listed_by(Engine(corpus, None), plain, queries)
        scores.append({name: ndcg_and_first(each, gains[tested]) for name, each in lists.items()})
    return mean_measures(scores)


def held_out_folds(groups: Array, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Flags of the queries that are held out, and those of them to test, until enough are."""
    folds, room = deal_folds(np.zeros(len(groups), int), _FOLDS, rng, groups), _TESTED_QUERIES
    for fold in np.unique(folds):
        if room:
            tested = np.sort(rng.permutation(np.flatnonzero(folds == fold))[:room])
            room -= len(tested)
            yield folds == fold, tested


def plain_rankers(untaught: Ranker) -> dict[str, Ranker]:
    """One for each kind of content that this ranker uses, alone."""
    alone = {name: untaught.content * np.equal(CONTENT, own) for name, own in _PLAIN.items()}
    return {name: replace(untaught, content=w) for name, w in alone.items() if w.any()}


def listed_by(
    engine: Engine, rankers: Mapping[str, Ranker], queries: Texts, k: int = LISTED
) -> dict[str, Array]:
    """Each ranker's (n, k) best documents, padded with -1."""

    def lists(_: slice, evidence: Evidence) -> Array:
        return np.array([ranker.hits(evidence, k).documents for ranker in rankers.values()])

    found = np.hstack(engine.map(lists, queries, k, engine.corpus.present))
    return dict(zip(rankers, found, strict=True))


def mean_measures(folds: Sequence[Mapping[str, Array]]) -> Any:
    """A row for each method, from the folds' `ndcg_and_first`. `attrs` counts the queries."""
    scores = {name: np.vstack([fold[name] for fold in folds]) for name in folds[0]}
    table = pd.DataFrame([each.mean(axis=0) for each in scores.values()], list(scores), MEASURES)
    table.attrs["n_queries"] = len(scores["learned"])
    return table
