"""The ways in which two records are compared, and the vectors under which matches are near."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearkin.numerics.arrays import Array, Sparse
from nearkin.runtime.jit import compiled
from nearkin.runtime.threads import blocks, thread_map
from nearkin.tables.parse.tokens import (
    COLUMN_BITS,
    COLUMN_MASK,
    HASH_BITS,
    KINDS,
    N_TOKENS,
    Tokens,
)

N_KINDS, N_MEASURES = len(KINDS), 5
_FALL = 3  # of the nearness of amounts, with the logarithm of their ratio
_RECORDS_AT_A_TIME, _PAIRS_AT_A_TIME = 5000, 2000


@dataclass(frozen=True)
class Rarities:
    """In how many of `n_records` records the `tokens` stand. Any other counts as in one."""

    tokens: Array
    counts: Array
    n_records: int

    @classmethod
    def of(cls, records: Tokens) -> "Rarities":
        tokens = np.flatnonzero(records.spread > 1).astype(np.int32)
        return cls(tokens, records.spread[tokens], len(records))

    def weights(self) -> Array:
        """Each token's squared inverse document frequency, which is 1 for the rarest."""
        rarest, *rest = 1 + np.log((1 + self.n_records) / (1 + np.r_[1, self.counts]))
        weights = np.ones(N_TOKENS, np.float32)
        weights[self.tokens] = (np.array(rest) / rarest) ** 2
        return weights


@dataclass(frozen=True)
class Records:
    """Tokens with their `weights`, `amounts` and, perhaps, sentence vectors for `meanings`."""

    tokens: Tokens
    weights: Array
    amounts: Array
    meanings: Array | None

    def __len__(self) -> int:
        return len(self.tokens)

    def compare(self, pairs: Array) -> Array:
        """(m, c) numbers in float32, which are the same for either order of a pair.

        For each column and the whole record, and each kind of token, there are five: the cosine;
        how much of each side the other record has in any column, the lesser first; and how much
        of each side is unmatched. Then come the nearness of each amount, and that of the meanings.
        """
        tokens, (first, second) = self.tokens, pairs.T
        if pairs.size and not 0 <= pairs.min() <= pairs.max() < len(self):
            raise ValueError("A pair names a record that is not there.")
        out = np.zeros((len(pairs), tokens.n_columns + 1, N_KINDS, N_MEASURES), np.float32)
        _compare(tokens.starts, tokens.entries, self.weights, np.ascontiguousarray(pairs), out)
        gaps = abs(self.amounts[first] - self.amounts[second])
        parts = [
            out.reshape(len(pairs), np.prod(out.shape[1:])),
            np.nan_to_num(np.exp(-_FALL * gaps)),
        ]
        if self.meanings is not None:
            parts.append(
                np.einsum("ij,ij->i", self.meanings[first], self.meanings[second])[:, None]
            )
        return np.hstack(parts, dtype=np.float32)

    def scores(self, pairs: Array, score: Callable[[Array], Array]) -> Array:
        """The `score` of each pair's comparisons, of which only a block is held at a time."""
        parts = blocks(len(pairs), _PAIRS_AT_A_TIME)
        found = thread_map(
            lambda part: score(self.compare(pairs[part])), parts, "Comparing records"
        )
        return np.concatenate([np.empty(0), *found])

    def cosines(self, compared: Array) -> Array:
        """Those among the comparisons: for each column and kind, and then the whole record's."""
        return compared[:, : (self.tokens.n_columns + 1) * N_KINDS * N_MEASURES : N_MEASURES]

    def vectors(self, importance: Array, is_wanted: Array) -> Sparse:
        """Sparse rows whose product is about the sum of the `cosines`, by their `importance`.

        Each has length 1 with the tokens that no other record has, which are left out. A token has
        one coordinate in whichever column it stands, so that swapped columns do no harm. The rows
        of records that are not wanted are empty.
        """
        starts, entries = self.tokens.starts, self.tokens.entries
        importance = importance.reshape(self.tokens.n_columns + 1, N_KINDS)
        is_shared = self.tokens.spread > 1

        def some(rows: slice) -> Sparse:
            own = starts[rows.start : rows.stop + 1]
            parts = _vectors(own, entries, self.weights, importance, is_shared, is_wanted[rows])
            return sparse.csr_array(parts, (len(own) - 1, N_TOKENS))

        return sparse.vstack(thread_map(some, blocks(len(self), _RECORDS_AT_A_TIME)), "csr")


@compiled
def _compare(starts: Array, entries: Array, weights: Array, pairs: Array, out: Array) -> None:
    """Merge the two sorted lists, a token at a time."""
    whole = out.shape[1] - 1
    total, found = np.empty((2, whole + 1, N_KINDS)), np.empty((2, whole + 1, N_KINDS))
    shared, seen = np.empty((whole + 1, N_KINDS)), np.full(whole + 1, -1)
    own_weights = np.empty((2, 0), np.float32)
    for p in range(len(pairs)):
        # The weights are fetched first, since the merge would wait for each from main memory.
        for side in range(2):
            own = entries[starts[pairs[p, side]] : starts[pairs[p, side] + 1]]
            if len(own) > own_weights.shape[1]:
                own_weights = np.hstack((own_weights, np.empty((2, len(own)), np.float32)))
            for k in range(len(own)):
                own_weights[side, k] = weights[own[k] >> COLUMN_BITS]
        total[:], found[:], shared[:], seen[:] = 0, 0, 0, -1
        i, i_stop = starts[pairs[p, 0]], starts[pairs[p, 0] + 1]
        j, j_stop = starts[pairs[p, 1]], starts[pairs[p, 1] + 1]
        i_start, j_start = i, j
        while i < i_stop or j < j_stop:
            a = entries[i] >> COLUMN_BITS if i < i_stop else N_TOKENS
            b = entries[j] >> COLUMN_BITS if j < j_stop else N_TOKENS
            token = min(a, b)
            kind = token >> HASH_BITS
            weight = own_weights[0, i - i_start] if a == token else own_weights[1, j - j_start]
            both = weight * (a == b)
            total[0, whole, kind] += weight * (a == token)
            total[1, whole, kind] += weight * (b == token)
            shared[whole, kind] += both
            while i < i_stop and entries[i] >> COLUMN_BITS == token:
                column = entries[i] & COLUMN_MASK
                if column < whole:
                    total[0, column, kind] += weight
                    found[0, column, kind] += both
                    seen[column] = token
                i += 1
            while j < j_stop and entries[j] >> COLUMN_BITS == token:
                column = entries[j] & COLUMN_MASK
                if column < whole:
                    total[1, column, kind] += weight
                    found[1, column, kind] += both
                    shared[column, kind] += weight * (seen[column] == token)
                j += 1
        found[0, whole], found[1, whole] = shared[whole], shared[whole]
        _measure(total, found, shared, out[p])


@compiled
def _measure(total: Array, found: Array, shared: Array, out: Array) -> None:
    for column in range(len(out)):
        for kind in range(N_KINDS):
            a, b, both = total[0, column, kind], total[1, column, kind], shared[column, kind]
            if a or b:
                x, y = found[0, column, kind] / max(a, 1e-9), found[1, column, kind] / max(b, 1e-9)
                out[column, kind, 0] = both / max(np.sqrt(a * b), 1e-9)
                out[column, kind, 1], out[column, kind, 2] = min(x, y), max(x, y)
                out[column, kind, 3] = 1 - 1 / np.sqrt(1 + min(a, b) - both)
                out[column, kind, 4] = 1 - 1 / np.sqrt(1 + max(a, b) - both)


@compiled
def _vectors(
    starts: Array,
    entries: Array,
    weights: Array,
    importance: Array,
    is_shared: Array,
    is_wanted: Array,
) -> tuple[Array, Array, Array]:
    whole, totals = len(importance) - 1, np.empty(importance.shape)
    ends, size = np.zeros(len(starts), np.int32), 0
    tokens = np.empty(starts[-1] - starts[0], np.int32)
    values = np.empty(len(tokens), np.float32)
    for i in range(len(starts) - 1):
        own, first, last = entries[starts[i] : starts[i + is_wanted[i]]], size, -1
        totals[:] = 0
        for entry in own:
            token, column = entry >> COLUMN_BITS, entry & COLUMN_MASK
            totals[column, token >> HASH_BITS] += weights[token] * (column < whole)
            totals[whole, token >> HASH_BITS] += weights[token] * (token != last)
            last = token
        parts = importance / np.maximum(totals, 1e-9) / max((importance * (totals > 0)).sum(), 1e-9)
        for entry in own:
            token, column = entry >> COLUMN_BITS, entry & COLUMN_MASK
            if is_shared[token]:
                if size == first or tokens[size - 1] != token:
                    tokens[size], values[size] = (
                        token,
                        weights[token] * parts[whole, token >> HASH_BITS],
                    )
                    size += 1
                values[size - 1] += (
                    weights[token] * parts[column, token >> HASH_BITS] * (column < whole)
                )
        ends[i + 1] = size
    return np.sqrt(values[:size]), tokens[:size].copy(), ends
