"""From users' queries and documents to words and sentence vectors."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array, evenly_spaced
from nearkin.runtime.messages import InputError, Parameter
from nearkin.runtime.threads import blocks
from nearkin.search.store.columns import as_text
from nearkin.tables.encode.column import BOOLEAN, DATE, VECTOR
from nearkin.tables.encode.roles import role_of_type
from nearkin.tables.encode.sentences import SentenceEncoder
from nearkin.tables.frames import as_frame, from_dicts, is_table
from nearkin.tables.names import find_columns, listed
from nearkin.tables.parse.dates import looks_like_dates
from nearkin.tables.parse.labels import Labels, is_gap, matches
from nearkin.tables.parse.words import WordCounts

TEXT_COLUMN = "text"
"""The name of the one column of documents that were given as plain texts."""

_JUDGED_CELLS = 10_000
_ENCODED_LETTERS = 4000  # more than the 512 tokens that sentence encoders read
_ENCODED_AT_A_TIME = 20_000  # bounds the vectors that are held in double precision


class Texts(NamedTuple):
    """The words of n texts, and their (n, d) unit `vectors`. Without an encoder, d is 0."""

    words: WordCounts
    vectors: Array

    @classmethod
    def of(cls, texts: Any, encoder: SentenceEncoder | None) -> "Texts":
        """From Arrow text."""
        vectors = np.empty((len(texts), 0 if encoder is None else len(encoder.probe)), np.float32)
        if encoder is not None:
            for rows in blocks(len(texts), _ENCODED_AT_A_TIME):
                some = pc.utf8_slice_codeunits(texts[rows], 0, _ENCODED_LETTERS).to_pylist()
                vectors[rows] = encoder.encode(Labels(np.arange(len(some)), some))
        return cls(WordCounts.of(texts), vectors)

    def take(self, rows: Array) -> "Texts":
        return Texts(self.words.take(rows), self.vectors[rows])


def query_texts(queries: Any) -> Any:
    """One text or a sequence of them, as Arrow text. A missing one is empty."""
    if isinstance(queries, str):
        return pa.array([queries], pa.large_string())
    if is_table(queries) or isinstance(queries, Mapping) or not np.iterable(queries):
        raise ValueError(f"Give a text or a sequence of texts; got a {type(queries).__name__}.")
    if not isinstance(queries, pd.Series):
        queries = pd.Series(getattr(queries, "to_pylist", partial(list, queries))(), dtype=object)
    if role_of_type(queries) == VECTOR:
        raise ValueError("Give texts, and not lists or vectors. KinIndex searches vectors.")
    return as_text(queries)


def document_table(documents: Any, column: str = TEXT_COLUMN) -> Any:
    """A table as a DataFrame, or texts as one with this column. Keys become the index."""
    if isinstance(documents, Mapping):
        documents = pd.Series(documents, dtype=object)
    if is_table(documents := from_dicts(documents)):
        return as_frame(documents) if len(documents) else pd.DataFrame()
    cells = pd.StringDtype("pyarrow").__from_arrow__(query_texts(documents))
    index = documents.index if isinstance(documents, pd.Series) else None
    return pd.DataFrame({column: cells}, index)


def text_columns(frame: Any, id_column: str | None) -> list[str]:
    """The columns, other than the ids, in which most of the filled cells have a letter."""

    def holds_words(cells: Any) -> bool:
        if cells.dtype.kind in "biufMm" or role_of_type(cells) in (BOOLEAN, DATE, VECTOR):
            return False
        text = as_text(cells)
        text = text.take(evenly_spaced(np.flatnonzero(~is_gap(text)), _JUDGED_CELLS))
        is_word = matches(text, r"\pL") & ~matches(text, "(?i)^(true|false|yes|no)$")
        return bool(2 * np.sum(is_word & ~looks_like_dates(text)) > len(text))

    others = [name for name in frame.columns if name != id_column]
    found = others if len(others) == 1 else [name for name in others if holds_words(frame[name])]
    if not found:
        problem = f"None of {listed(list(frame.columns))} holds text to search. Name one with "
        raise InputError(problem, Parameter("texts"), ".")
    return found


def joined_text(frame: Any, columns: Sequence[str]) -> Any:
    """Each row's cells in these columns, as one text."""
    texts = [as_text(frame[name]) for name in find_columns(columns, frame.columns)]
    space = pa.scalar(" ", pa.large_string())
    return texts[0] if len(texts) == 1 else pc.binary_join_element_wise(*texts, space)
