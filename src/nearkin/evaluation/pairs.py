"""How well a distance from pairs finds the partners of rows that it has not seen."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nearkin.metric.predictors.base import for_stored_rows
from nearkin.metric.supervision.pairs import check_pairs
from nearkin.numerics.arrays import Array, indicators
from nearkin.numerics.neighbors.approximate import Searcher
from nearkin.numerics.neighbors.exact import nearest, without_own
from nearkin.numerics.neighbors.retrieval import ndcg_and_first
from nearkin.runtime.progress import track
from nearkin.search.from_file import PairedRows
from nearkin.search.store.collection import Collection, Segment
from nearkin.search.text.corpus import Corpus
from nearkin.search.text.evaluation import (
    LISTED,
    held_out_folds,
    listed_by,
    mean_measures,
    plain_rankers,
)
from nearkin.search.text.evidence import Engine
from nearkin.search.text.ranker import Ranker
from nearkin.search.text.texts import Texts, query_texts
from nearkin.tables.encode.column import TEXT
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.units import plain_scaler

_SEARCHED_ROWS = 20_000
_FEWEST_QUERIES = 5  # one for each fold

Lists = dict[str, Array]


class TooFewPairs(ValueError):
    """There are not enough to hold some out."""


def compare_on_pairs(data: PairedRows, most_folds: int = 5) -> Any:
    """nDCG@10 and Recall@1 of the learned distance, the raw one, and any text's plain searches.

    The first row of an alike pair is a query, and is held out with all of its pairs. It searches
    the other rows, and its answers are those that alike pairs join to it, directly or not.
    """
    rng, X = np.random.default_rng(0), data.rows.X
    is_alike = (
        None if data.similar is None else check_pairs(data.pairs, data.similar, len(X)).similar
    )
    alike = data.pairs if is_alike is None else data.pairs[is_alike]
    alike = alike[alike[:, 0] != alike[:, 1]]
    if len(queries := np.unique(alike[:, 0])) < _FEWEST_QUERIES:
        raise TooFewPairs(
            f"A score needs alike pairs of at least {_FEWEST_QUERIES} different rows."
        )
    links = sparse.csr_array((np.ones(len(alike)), alike.T), (len(X), len(X)))
    groups = connected_components(links, directed=False)[1]
    is_graded = data.similar is not None and data.similar.dtype.kind == "f"
    scores = []
    for is_held, tested in track(
        list(islice(held_out_folds(queries, rng), most_folds)), "Evaluating"
    ):
        rows = _searched_rows(len(X), alike[np.isin(alike[:, 0], queries[tested])], rng)
        asked, some = rows.searchsorted(queries[tested]), X[rows]
        is_used = ~np.isin(data.pairs, queries[is_held]).any(axis=1)
        similar = None if data.similar is None else data.similar[is_used]
        if not (is_used.any() if is_alike is None else is_alike[is_used].any()):
            raise TooFewPairs("A score needs alike pairs that do not all share their rows.")
        metric = for_stored_rows(*X.shape).fit_pairs(X, data.pairs[is_used], similar)
        lists = {
            "learned": _nearest(metric.transform, some, asked),
            "raw distance": _nearest(plain_scaler(some), some, asked),
        }
        if data.rows.whole is not None:
            lists |= _by_words(data.rows.whole.take(rows), asked)
        members = indicators(groups[rows], groups.max() + 1)
        gains = members[asked] @ members.T - indicators(asked, len(rows))
        if is_graded:  # being somewhat alike does not carry over from row to row
            gains = (links + links.T)[queries[tested]][:, rows].sign()
        scores.append(
            {name: ndcg_and_first(without_own(each, asked), gains) for name, each in lists.items()}
        )
    return mean_measures(scores)


def _searched_rows(n: int, needed: Array, rng: np.random.Generator) -> Array:
    """All rows or, of a large table, a sample with the needed ones."""
    return np.union1d(needed, rng.permutation(n)[:_SEARCHED_ROWS])


def _nearest(embed: Callable[[Array], Array], X: Array, asked: Array) -> Array:
    Z = embed(X)
    return nearest(Z[asked], Z, min(LISTED + 1, len(Z)))[1]


def _by_words(table: ParsedTable, asked: Array) -> Lists:
    columns = [v for c, v in zip(table.columns, table.values, strict=True) if c.role == TEXT]
    if not columns:
        return {}
    cells = (np.array(labels.texts, object)[labels.codes] for labels in columns)
    texts = Texts.of(query_texts(map(" ".join, zip(*cells, strict=True))), None)
    segment = Segment(pd.RangeIndex(len(table)), Searcher(texts.vectors), words=texts.words)
    engine, rankers = (
        Engine(Corpus(Collection([segment])), None),
        plain_rankers(Ranker.untaught(False)),
    )
    return listed_by(engine, rankers, texts.take(asked), min(LISTED + 1, len(table)))
