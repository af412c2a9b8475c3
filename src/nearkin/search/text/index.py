"""A live collection of documents, searched by text."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nearkin.inputs.validation import check_number
from nearkin.numerics.arrays import Array
from nearkin.numerics.neighbors.approximate import Searcher
from nearkin.runtime.memory import require_memory
from nearkin.runtime.messages import warn
from nearkin.search.store.collection import Collection, Segment
from nearkin.search.store.columns import StoredColumns
from nearkin.search.store.ids import flat_ids, id_column_in, ids_of_rows, refuse_ids
from nearkin.search.store.live import CHANGE_LOCK, ID_LOCK, LiveIndex
from nearkin.search.text.clicks import ClickLog, PastQueries
from nearkin.search.text.corpus import CONTENT, Corpus
from nearkin.search.text.evaluation import cross_validate_search
from nearkin.search.text.evidence import Engine
from nearkin.search.text.ranker import PARTS, Hits, Ranker, fit_ranker
from nearkin.search.text.texts import Texts, document_table, joined_text, query_texts, text_columns
from nearkin.tables.encode.sentences import SentenceEncoder
from nearkin.tables.frames import from_dicts, is_table
from nearkin.tables.names import find_columns, name_list
from nearkin.tables.parse.labels import distinct_text


class SearchIndex(LiveIndex):
    """Finds the documents that answer a text, and learns from clicks to find them better.

    It mixes BM25, character n-grams and, if it has a `text_model`, sentence vectors. Clicks teach
    it that mix, and which documents answered similar queries. Documents come and go with no refit.
    Any number of threads may query it, also while one changes it. `nearkin.save` keeps it.

    Parameters
    ----------
    text_model : str or path, optional
        A sentence encoder, as in `TableEncoder`, which also finds texts with other words.
    texts : column names, optional
        The columns of a table to search. By default those that hold words, except the ids.
    n_jobs : int, optional
        Threads. By default as many as BLAS has.
    verbose : bool
        Show progress on standard error.

    Attributes
    ----------
    ids_ : pandas.Index
        Those of the documents that it holds now, from the oldest.
    id_column_ : str or None
        The column that held the ids at `fit`.
    texts_ : list of str
        The columns that are searched.
    feature_weights_ : Series
        The weight of each part of the score that a document's own content gives. They add up to 1.

    Examples
    --------
    >>> pages = ["Reset your password", "Delivery times", "Returns and refunds"]
    >>> index = SearchIndex().fit(pages, ids=["login", "shipping", "returns"])
    >>> index.query("refund", k=1)[["row", "rank", "id"]]
       row  rank       id
    0    0     1  returns
    >>> index.learn(["where is my parcel"], ["shipping"]).query("my parcel", k=1)["id"].item()
    'shipping'
    """

    clicks_: ClickLog | None
    ranker_: Ranker
    _prepared: Engine | None = None

    def __init__(
        self,
        text_model: Any = None,
        *,
        texts: Sequence[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.text_model = text_model
        self.texts = texts
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, documents: Any, ids: Any = None) -> Self:
        """Index the documents, and forget any earlier ones and their clicks.

        Parameters
        ----------
        documents : sequence of texts, dict from ids to texts, or table
            All columns of a table are kept, for filters.
        ids : sequence or column name, optional
            A different one for each document. By default a pandas index, or else 0, 1, 2...
        """
        with self._fitting():
            frame = document_table(documents)
            if not len(frame):
                raise ValueError("There are no documents.")
            named, self.id_column_ = ids_of_rows(frame, ids), id_column_in(frame, ids)
            asked = find_columns(name_list(() if self.texts is None else self.texts), frame.columns)
            self.texts_ = asked or text_columns(frame, self.id_column_)
            self.encoder_ = None
            if self.text_model is not None:
                self.encoder_ = SentenceEncoder.fit(os.fspath(self.text_model))[0]
            self.collection_ = self._with_rows(Collection(), frame, named)
            self.clicks_, self.ranker_ = None, Ranker.untaught(self.encoder_ is not None)
        return self

    def learn(self, queries: Any, ids: Any, counts: Any = None) -> Self:
        """Add clicks to those that it has, and learn from them all.

        Parameters
        ----------
        queries : sequence of n texts
        ids : sequence of n ids
            For each query, a document that answered it. A query may stand any number of times.
        counts : sequence of n numbers, optional
            How often each was clicked, or a grade of relevance. Rows of 0 are skipped.
        """
        check_is_fitted(self)
        texts, ids = query_texts(queries), flat_ids(ids)
        if len(texts) != len(ids):
            raise ValueError(f"There are {len(texts):,} queries and {len(ids):,} ids.")
        counts = np.ones(len(ids)) if counts is None else np.asarray(counts, float)
        if counts.shape != (len(ids),) or not (np.isfinite(counts) & (counts >= 0)).all():
            raise ValueError(f"counts must be {len(ids):,} numbers of at least 0.")
        with CHANGE_LOCK, self._running():
            with ID_LOCK:
                refuse_ids(ids[~self.collection_.holds(ids)], "not in the index")
            if (new := self._logged(texts, ids, counts)) is not None:
                self._learn_from(new if self.clicks_ is None else self.clicks_.joined(new))
        return self

    def query(self, queries: Any, k: int = 10, where: Any = None, *, why: bool = False) -> Any:
        """Each query's best k documents, or all that pass the filter if there are fewer.

        Parameters
        ----------
        queries : text, or a sequence of texts
        k : int
        where : dict, optional
            List only documents that meet a condition on each named column: a value, a list of
            values, `slice(low, high)` with both ends included, or a function that flags a Series.
        why : bool
            Add the parts that add up to the score: `words` (BM25), `ngrams`, `vectors`, `feedback`
            (the likeness to the query's best documents) and `clicks`.

        Returns
        -------
        DataFrame
            `row` is the query's position from 0. Then come the document's `rank` from 1, its `id`,
            its `score`, and the `probability` that it answers the query.
        """
        check_is_fitted(self)
        check_number("k", k, low=1, whole=True)
        texts, held, ranker = query_texts(queries), self.collection_, self.ranker_
        with self._running():
            flags = self._allowed(held, where)
            engine = self._engine(held, self.clicks_) if len(held) else None
            allowed = None if engine is None else engine.corpus.flags(flags)
            k = min(k, len(held) if allowed is None else int(np.count_nonzero(allowed)))
            require_memory(16 * k * len(texts), f"Listing {k:,} hits a query", "Ask for fewer.")
            nothing, ids = np.empty(0), None
            hits = Hits(nothing, nothing, nothing, nothing, nothing)
            if engine is not None and k and len(texts):
                asked = Texts.of(texts, self.encoder_)
                found = engine.map(lambda _, evidence: ranker.hits(evidence, k), asked, k, allowed)
                hits = Hits(*map(np.concatenate, zip(*found, strict=True)))
                ids = engine.corpus.ids.take(hits.documents.ravel())
        parts = hits.parts.reshape(-1, len(PARTS))
        rows, ranks = np.divmod(np.arange(len(parts)), max(k, 1))
        columns = {
            "row": rows,
            "rank": ranks + 1,
            "id": held.ids()[:0] if ids is None else ids,
            "score": hits.scores.ravel(),
            "probability": hits.probabilities.ravel(),
        }
        return pd.DataFrame(columns | dict(zip(PARTS, parts.T, strict=True) if why else ()))

    def add(self, documents: Any, ids: Any = None, replace: bool = False) -> Self:
        """Index more documents, with `ids` as in `fit`. By default those are in its `id_column_`.

        An id that it holds is an error. With `replace`, the new document takes the old one's place
        and keeps its clicks. `remove` drops a document's clicks too.
        """
        check_is_fitted(self)
        if isinstance(documents, Mapping) and not documents.keys().isdisjoint(self.texts_):
            documents = [documents]  # one row
        if not isinstance(documents, Mapping):
            documents = from_dicts(documents)
        if not is_table(documents) and len(self.texts_) > 1:
            documents = document_table(documents, self.texts_[0])
            documents = documents.reindex(columns=self.texts_, fill_value="")
        return self._add(document_table(documents, self.texts_[0]), ids, replace)

    def documents(self, ids: Any, columns: Sequence[str] | None = None) -> Any:
        """A table of the documents with these ids, such as those of hits, indexed by them."""
        check_is_fitted(self)
        held, ids = self.collection_, flat_ids(ids)
        with ID_LOCK:
            refuse_ids(ids[~held.holds(ids)], "not in the index")
            fields = held.fields(ids)
        if self.id_column_ is not None:
            named = StoredColumns.of(pd.DataFrame({self.id_column_: ids})).columns
            fields = StoredColumns(len(ids), named | fields.columns)
        names = (
            fields.columns if columns is None else find_columns(name_list(columns), fields.columns)
        )
        cells = {name: fields.cells(name) for name in names}
        return pd.DataFrame(cells, pd.RangeIndex(len(ids))).set_axis(ids)

    def evaluate(self) -> Any:
        """Cross-validate on the clicks that it has learned, holding out each distinct query whole.

        Returns
        -------
        DataFrame
            `nDCG@10`, with the clicks as the gains, and `Recall@1`, the share of queries whose
            first hit was clicked. The rows are this index with and without clicks, BM25, character
            TF-IDF and any sentence vectors.
        """
        check_is_fitted(self)
        with CHANGE_LOCK, self._running():
            if self.clicks_ is None:
                raise ValueError("There are no clicks to evaluate on. Give some to learn first.")
            corpus = self._engine(self.collection_, self.clicks_).corpus
            return cross_validate_search(corpus, self.clicks_, np.random.default_rng(0))

    @property
    def feature_weights_(self) -> Any:
        return pd.Series(self.ranker_.content / self.ranker_.content.sum(), CONTENT)

    def _with_rows(self, held: Collection, X: Any, ids: Any) -> Collection:
        words, vectors = Texts.of(joined_text(X, self.texts_), self.encoder_)
        fields = StoredColumns.of(X.drop(columns=self.id_column_ or [], errors="ignore"))
        added = Segment(ids, Searcher(vectors), None, fields, words)
        return held.with_rows(added, exact=True if self.encoder_ is None else "auto")

    def _swap_in(self, changed: Collection, dropped: Any) -> None:
        if len(dropped) and self.clicks_ is not None:
            self.clicks_ = self.clicks_.only(changed.holds(self.clicks_.ids))
        self.collection_ = changed
        self._prepared = None  # which would keep removed documents in memory

    def _logged(self, texts: Any, ids: Any, counts: Array) -> ClickLog | None:
        numbers, distinct = distinct_text(texts)
        asked = Texts.of(distinct, self.encoder_)
        has_words = asked.words.lengths[numbers] > 0
        if not has_words.all():
            warn(f"{np.sum(~has_words):,} clicks are skipped, since their queries have no words.")
        kept = np.flatnonzero(has_words & (counts > 0))
        return ClickLog.of(asked, numbers[kept], ids[kept], counts[kept]) if len(kept) else None

    def _learn_from(self, clicks: ClickLog) -> None:
        ranker = fit_ranker(self._engine(self.collection_, clicks), np.random.default_rng(0))
        self.clicks_, self.ranker_ = clicks, ranker

    def _engine(self, held: Collection, clicks: ClickLog | None) -> Engine:
        """It is prepared at the first query after a change, so that a run of changes is quick."""
        known = self._prepared
        if known is None or known.corpus.held is not held:
            known = Engine(Corpus(held), None)
        if (known.past and known.past.log) is not clicks:
            with ID_LOCK:
                past = None if clicks is None else PastQueries(clicks, known.corpus)
            known = Engine(known.corpus, past)
        self._prepared = known
        return known

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_prepared": None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
