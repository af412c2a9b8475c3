"""From tables to records that can be compared."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.search.records.comparisons import Rarities, Records
from nearkin.search.records.fields import Asked, Fields, choose_fields, read_fields
from nearkin.search.records.marks import Tables
from nearkin.search.records.tokens import Tokens
from nearkin.tables.encode.sentences import SentenceEncoder
from nearkin.tables.names import loose
from nearkin.tables.parse.labels import Labels, distinct_text


@dataclass(frozen=True)
class RecordReader:
    """The compared columns' `roles`, and what was learned of their text without any marks."""

    roles: dict[str, str]
    rarities: Rarities
    sentences: SentenceEncoder | None

    @classmethod
    def fit(cls, tables: Tables, asked: Asked, text_model: Any) -> tuple["RecordReader", Records]:
        roles = choose_fields(tables.frames, asked)
        roles = {name: roles[name] for name in sorted(roles, key=loose)}  # whatever a file's order
        fields = read_fields(tables.frames, roles)
        tokens, sentences = Tokens.of(fields.texts), None
        if text_model is not None:
            sentences = SentenceEncoder.fit(os.fspath(text_model))[0]
        reader = cls(roles, Rarities.of(tokens), sentences)
        return reader, reader._records(fields, tokens)

    def __call__(self, tables: Tables, numbers: Array | None = None) -> Records:
        """All records, or those with these numbers. How a cell reads depends on its column."""
        fields = read_fields(tables.frames, self.roles)
        if numbers is not None and len(numbers):
            fields = Fields([text.take(numbers) for text in fields.texts], fields.amounts[numbers])
        return self._records(fields, Tokens.of(fields.texts))

    def _records(self, fields: Fields, tokens: Tokens) -> Records:
        meanings = (
            None
            if self.sentences is None
            else self.sentences.encode(_whole(fields)).astype(np.float32)
        )
        return Records(tokens, self.rarities.weights(), fields.amounts, meanings)


def _whole(fields: Fields) -> Labels:
    joined = pc.binary_join_element_wise(*fields.texts, pa.scalar(" ", pa.large_string()))
    codes, texts = distinct_text(joined)
    return Labels(codes, texts.to_pylist())
