"""From tables to records that can be compared."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.search.records.compare.comparisons import Rarities, Records
from nearkin.search.records.compare.fields import Asked, Fields, choose_fields, read_fields
from nearkin.search.records.marks import Tables
from nearkin.tables.encode.sentences import SentenceEncoder
from nearkin.tables.names import loose
from nearkin.tables.parse.labels import UNSPACED_LETTER, Labels, distinct_text
from nearkin.tables.parse.tokens import Tokens


@dataclass(frozen=True)
class RecordReader:
    """The compared columns' `roles`, and what was learned of their text without any marks.

    `joins_scripts` drops the spaces in scripts that need none, such as Chinese.
    """

    roles: dict[str, str]
    rarities: Rarities
    sentences: SentenceEncoder | None
    joins_scripts: bool

    @classmethod
    def fit(cls, tables: Tables, asked: Asked, text_model: Any) -> tuple["RecordReader", Records]:
        roles = choose_fields(tables.frames, asked)
        roles = {name: roles[name] for name in sorted(roles, key=loose)}  # whatever a file's order
        fields = read_fields(tables.frames, roles)
        tokens, sentences = Tokens.of([*map(_joined, fields.texts)]), None
        if text_model is not None:
            sentences = SentenceEncoder.fit(os.fspath(text_model))[0]
        reader = cls(roles, Rarities.of(tokens), sentences, True)
        return reader, reader._records(fields, tokens)

    def __call__(self, tables: Tables, numbers: Array | None = None) -> Records:
        """All records, or those with these numbers. How a cell reads depends on its column."""
        fields = read_fields(tables.frames, self.roles)
        if numbers is not None and len(numbers):
            fields = Fields([text.take(numbers) for text in fields.texts], fields.amounts[numbers])
        texts = [*map(_joined, fields.texts)] if self.joins_scripts else fields.texts
        return self._records(fields, Tokens.of(texts))

    def _records(self, fields: Fields, tokens: Tokens) -> Records:
        meanings = (
            None
            if self.sentences is None
            else self.sentences.encode(_whole(fields)).astype(np.float32)
        )
        return Records(tokens, self.rarities.weights(), fields.amounts, meanings)


def _joined(text: Any) -> Any:
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    for pattern in rf"({UNSPACED_LETTER})[\s\pZ]+", rf"[\s\pZ]+({UNSPACED_LETTER})":
        text = pc.replace_substring_regex(text, pattern, r"\1")
    return text


def _whole(fields: Fields) -> Labels:
    joined = pc.binary_join_element_wise(*fields.texts, pa.scalar(" ", pa.large_string()))
    codes, texts = distinct_text(joined)
    return Labels(codes, texts.to_pylist())
