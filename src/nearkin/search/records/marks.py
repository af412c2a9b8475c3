"""One table of records or two, and the pairs that users have marked in them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array, turns
from nearkin.numerics.graph.linkage import components, shortest_chain
from nearkin.runtime.messages import warn
from nearkin.search.records.candidates import pair_keys
from nearkin.search.store.ids import flat_ids, refuse_ids
from nearkin.tables.frames import as_frame
from nearkin.tables.parse.tokens import Tokens
from nearkin.tables.read.pairs import read_marks

_FEWEST_MATCHES = 3


@dataclass(frozen=True)
class Tables:
    """The records are numbered through all `frames`, and users know them by their `names`."""

    frames: list[Any]
    names: list[Any]

    @classmethod
    def of(cls, table: Any, other: Any = None) -> "Tables":
        frames = [as_frame(each) for each in (table, other) if each is not None]
        for frame in frames:
            refuse_ids(frame.index[frame.index.duplicated()], "in the table's index twice")
        return cls(frames, [flat_ids(frame.index) for frame in frames])

    def __len__(self) -> int:
        return sum(map(len, self.frames))

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.frames[0]), len(self.frames[-1])

    @property
    def n_left(self) -> int | None:
        """The records of the first table, if there are two."""
        return len(self.frames[0]) if len(self.frames) == 2 else None

    def numbers(self, pairs: Any) -> Array:
        """Of the records in (m, 2) pairs of names."""
        pairs = np.array(pairs, object)
        if pairs.size and pairs.shape[1:] != (2,):
            raise ValueError(f"Expected pairs of shape (m, 2); got {pairs.shape}.")
        sides = []
        for known, column in zip(
            (self.names[0], self.names[-1]), pairs.reshape(-1, 2).T, strict=True
        ):
            sides.append(known.get_indexer(named := flat_ids(column.tolist())))
            refuse_ids(named[sides[-1] < 0], "in the pairs, and not in the table's index")
        return np.column_stack([sides[0], sides[1] + (self.n_left or 0)])

    def rows(self, pairs: Array) -> tuple[Array, Array]:
        """The position of each pair's first record and of its second, in their own tables."""
        return pairs[:, 0], pairs[:, 1] - (self.n_left or 0)

    def named(self, pairs: Array) -> Any:
        first, second = self.rows(pairs)
        return pd.DataFrame({"first": self.names[0][first], "second": self.names[-1][second]})


class Marks(NamedTuple):
    """Pairs of record numbers, the lower first, and whether each is a match."""

    pairs: Array
    same: Array

    @classmethod
    def of(cls, pairs: Array, same: Any, tables: Tables) -> "Marks":
        """A record paired with itself says nothing, and a mark that is given twice counts once."""
        same = np.ones(len(pairs), bool) if same is None else np.asarray(same)
        if same.shape != (len(pairs),):
            raise ValueError(
                f"There are {len(pairs):,} pairs, and the marks have shape {same.shape}."
            )
        same = read_marks(same)
        differs = pairs[:, 0] != pairs[:, 1]
        pairs, same = np.sort(pairs[differs], axis=1), same[differs]
        is_first = ~pd.DataFrame({"key": pair_keys(pairs), "same": same}).duplicated().to_numpy()
        return cls(pairs[is_first], same[is_first])

    def over(self, others: "Marks") -> "Marks":
        """These marks, and the others' for any other pair."""
        kept = ~np.isin(pair_keys(others.pairs), pair_keys(self.pairs))
        return Marks(
            np.vstack([self.pairs, others.pairs[kept]]), np.r_[self.same, others.same[kept]]
        )

    def for_learning(self, tables: Tables) -> "Marks":
        is_torn = self._is_torn
        for a, b in tables.named(self.pairs[is_torn][:1]).to_numpy(object).tolist():
            warn(f"Pairs marked both ways are skipped: {is_torn.sum() // 2:,}, as {a!r} and {b!r}.")
        return self.undisputed()

    def undisputed(self) -> "Marks":
        """Without the pairs that are marked both ways."""
        is_torn = self._is_torn
        return Marks(self.pairs[~is_torn], self.same[~is_torn])

    def require_consistent(self, tables: Tables) -> None:
        """Refuse a "no" between two records that a "yes", or a chain of them, joins."""
        matches = self.pairs[self.same]
        is_joined = np.equal(*components(matches, len(tables))[self.pairs.T])
        if len(torn := self.pairs[is_joined & ~self.same]):
            chain = [
                repr(name) for name in tables.names[0][shortest_chain(matches, *torn[0])].tolist()
            ]
            more = f" {len(torn) - 1:,} more pairs are contradicted too." * (len(torn) > 1)
            raise ValueError(
                f"The marks contradict each other: {chain[0]} and {chain[-1]} are marked no, but "
                f"pairs marked yes give {' = '.join(chain)}. Correct one of those marks.{more}"
            )

    @property
    def _is_torn(self) -> Array:
        return np.asarray(pd.Series(pair_keys(self.pairs)).duplicated(keep=False))

    @property
    def can_teach(self) -> bool:
        return bool(self.same.sum() >= _FEWEST_MATCHES)

    def require_matches(self) -> None:
        if not self.can_teach:
            raise ValueError(
                f"At least {_FEWEST_MATCHES} pairs must be matches; got {self.same.sum()}."
            )


NO_MARKS = Marks(np.empty((0, 2), np.intp), np.empty(0, bool))


@dataclass(frozen=True)
class KnownMarks:
    """Marks that name their records by content, and so hold in any table that has those records."""

    keys: Array
    same: Array

    @classmethod
    def of(cls, marks: Marks, tokens: Tokens) -> "KnownMarks":
        return cls(_record_keys(tokens)[marks.pairs], marks.same)

    def among(self, tokens: Tokens, n_left: int | None) -> Marks:
        pairs = pd.Index(_record_keys(tokens)).get_indexer(self.keys.ravel()).reshape(-1, 2)
        pairs.sort(axis=1)
        kept = pairs[:, 0] >= 0
        if n_left is not None:
            kept &= (pairs[:, 0] < n_left) & (pairs[:, 1] >= n_left)
        return Marks(pairs[kept], self.same[kept])


def _record_keys(tokens: Tokens) -> Array:
    """Copies of a record are told apart by their order."""
    return np.asarray(tokens.hashes + turns(tokens.originals))
