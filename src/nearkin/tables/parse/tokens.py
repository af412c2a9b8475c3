"""Records as sets of hashed tokens.

Saved models hold these hashes, so the rules must not change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from nearkin.numerics.arrays import Array, Sparse, compact
from nearkin.runtime.jit import compiled
from nearkin.runtime.memory import require_memory
from nearkin.runtime.threads import blocks, thread_map
from nearkin.tables.parse.labels import bytes_and_ends

GRAMS, WORDS, CODES, CODE_GRAMS = KINDS = range(4)
"""The 3- and 4-grams of words; words and pairs of them; words with a digit; and their n-grams."""

HASH_BITS, COLUMN_BITS = 20, 8
N_TOKENS = len(KINDS) << HASH_BITS
COLUMN_MASK = (1 << COLUMN_BITS) - 1

_LONGEST_CELL = 2000
_LETTERS_AT_A_TIME = 300_000
_SPACE, _JOINER, _ZERO, _NINE = b" -09"
_PATTERNS = {r"[\x{300}-\x{36f}]": "", r"[\s\pZ]+": " ", r"[^\pL\pN\pM ]+": "-"}
_ASCII_PATTERNS = {r"\s+": " ", r"[^a-z0-9 ]+": "-"}
_MIX = 0x2545F4914F6CDD1D


@dataclass(frozen=True)
class Tokens:
    """Record i has the ascending `entries[starts[i] : starts[i + 1]]`.

    An entry's bits are its kind, its hash and its column. Pairs of words may span two columns, and
    so have the number `n_columns`, which stands for the whole record.
    """

    starts: Array
    entries: Array
    n_columns: int

    @classmethod
    def of(cls, columns: Sequence[Any]) -> "Tokens":
        """From each column's cells, as Arrow text."""
        size = sum(
            pc.sum(pc.min_element_wise(pc.utf8_length(c), _LONGEST_CELL)).as_py() for c in columns
        )
        require_memory(4 * size, "Comparing these records", "Drop the columns of long text.")
        parts = thread_map(
            lambda rows: _cut([column[rows] for column in columns]),
            blocks(n := len(columns[0]), _LETTERS_AT_A_TIME * n // (size + n)),
            "Reading records",
        )
        counts, entries = map(np.concatenate, zip(*parts, strict=True))
        return cls(np.r_[0, counts.cumsum()], entries, len(columns))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def spread(self) -> Array:
        """In how many records each token stands."""
        return _spread(self.starts, self.entries)

    @cached_property
    def hashes(self) -> Array:
        """One for each record, which records share that have the same tokens."""
        return _record_hashes(self.starts, self.entries)

    @cached_property
    def originals(self) -> Array:
        """For each record, the first that has the same tokens."""
        _, first, numbers = np.unique(self.hashes, return_index=True, return_inverse=True)
        return np.asarray(first[numbers])


def plain_spelling(text: Any) -> Any:
    """Arrow text in lower case and without accents, in which any run of signs is one hyphen."""
    if pc.all(pc.string_is_ascii(text)).as_py():  # compiling Unicode's classes outlasts a search
        text, patterns = pc.ascii_lower(text), _ASCII_PATTERNS
    else:
        text, patterns = pc.utf8_lower(pc.utf8_normalize(text, "NFKD")), _PATTERNS
    for pattern, plain in patterns.items():
        text = pc.replace_substring_regex(text, pattern, plain)
    return text


def ngrams_of_words(words: Any) -> Sparse:
    """The (len(words), 2^20) counts of the hashed 3- and 4-grams of plainly spelled words."""
    starts, entries = _ngram_entries(*bytes_and_ends(words))
    ones, shape = np.ones(len(entries), np.float32), (len(words), 1 << HASH_BITS)
    return compact(sparse.csr_array((ones, entries >> COLUMN_BITS, starts), shape))


def _cut(columns: list[Any]) -> tuple[Array, Array]:
    text = plain_spelling(pc.utf8_slice_codeunits(pa.concat_arrays(columns), 0, _LONGEST_CELL))
    keys = np.sort(_keys(*bytes_and_ends(text), len(columns)))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.bincount(keys >> 32, minlength=len(columns[0])), keys.astype(np.int32)


@compiled
def _keys(data: Array, ends: Array, n_columns: int) -> Array:
    """Entries, with their record in the upper half. The cells lie one column after another."""
    n = (len(ends) - 1) // n_columns
    out, letters = np.empty(7 * (ends[-1] + len(ends)), np.int64), np.empty(ends[-1] + 2, np.int64)
    size = 0
    for i in range(n):
        first, last_word = size, 0
        for column in range(n_columns):
            at, stop = ends[column * n + i], ends[column * n + i + 1]
            while at < stop:
                at, length, size = _read_word(data, at, stop, letters, column, out, size)
                if length > 2:
                    word = _hashed(letters[:length])
                    size = _put_word(letters[:length], word, column, out, size)
                    size = _put(WORDS, word + 31 * last_word, n_columns, out, size)
                    last_word = word
        for position in range(first, size):
            out[position] |= i << 32
    return out[:size]


@compiled
def _read_word(
    data: Array, at: int, stop: int, letters: Array, column: int, out: Array, size: int
) -> tuple[int, int, int]:
    """Fill `letters` with a word between spaces, and put out each part between its joiners."""
    letters[0], length, part, byte = _SPACE, 1, 1, 0
    while byte != _SPACE:
        byte, at = data[at] if at < stop else _SPACE, at + 1
        if byte in (_SPACE, _JOINER):
            if length > part:
                size = _put(WORDS, _hashed(letters[part:length]), column, out, size)
            part = length
        elif byte >> 6 == 2:  # in UTF-8, more of the same letter
            letters[length - 1] = letters[length - 1] << 8 | byte
        else:
            letters[length], length = byte, length + 1
    letters[length] = _SPACE
    return at, length + 1, size


@compiled
def _put_word(letters: Array, word: int, column: int, out: Array, size: int) -> int:
    is_code = False
    for letter in letters:
        is_code |= _ZERO <= letter <= _NINE
    if is_code:
        size = _put(CODES, word, column, out, size)
    return _put_ngrams(letters, is_code, column, out, size)


@compiled
def _put_ngrams(letters: Array, is_code: bool, column: int, out: Array, size: int) -> int:
    for length in (3, 4):
        for start in range(len(letters) - length + 1):
            gram = _hashed(letters[start : start + length])
            size = _put(GRAMS, gram, column, out, size)
            if is_code:
                size = _put(CODE_GRAMS, gram, column, out, size)
    return size


@compiled
def _ngram_entries(data: Array, ends: Array) -> tuple[Array, Array]:
    """Where each word's entries start, and the entries."""
    starts, out = np.zeros(len(ends), np.int64), np.empty(2 * ends[-1] + 1, np.int64)
    letters, unused = np.empty(ends[-1] + 2, np.int64), np.empty(ends[-1] + 1, np.int64)
    for i in range(len(ends) - 1):
        _, length, _ = _read_word(data, ends[i], ends[i + 1], letters, 0, unused, 0)
        starts[i + 1] = _put_ngrams(letters[:length], False, 0, out, starts[i])
    return starts, out[: starts[-1]]


@compiled
def _hashed(letters: Array) -> int:
    value = 0
    for letter in letters:
        value = (value ^ value >> 29 ^ letter) * _MIX
    return value


@compiled
def _put(kind: int, value: int, column: int, out: Array, size: int) -> int:
    token = kind << HASH_BITS | value >> 40 & (1 << HASH_BITS) - 1
    out[size] = token << COLUMN_BITS | column
    return size + 1


@compiled
def _spread(starts: Array, entries: Array) -> Array:
    counts = np.zeros(N_TOKENS, np.int32)
    for i in range(len(starts) - 1):
        last = -1
        for entry in entries[starts[i] : starts[i + 1]]:
            token = entry >> COLUMN_BITS
            counts[token] += token != last
            last = token
    return counts


@compiled
def _record_hashes(starts: Array, entries: Array) -> Array:
    hashes = np.empty(len(starts) - 1, np.int64)
    for i in range(len(hashes)):
        hashes[i] = _hashed(entries[starts[i] : starts[i + 1]])
    return hashes
