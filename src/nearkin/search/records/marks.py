"""One table of records or two, and the pairs that users have marked in them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import warn
from nearkin.search.ids import flat_ids, refuse_ids
from nearkin.search.records.candidates import pair_keys
from nearkin.tables.frames import as_frame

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
    """Distinct pairs of record numbers, the lower first, and whether each is a match."""

    pairs: Array
    same: Array

    @classmethod
    def of(cls, pairs: Array, same: Any, tables: Tables) -> "Marks":
        """A record paired with itself says nothing, and a pair that is given twice counts once."""
        same = np.ones(len(pairs), bool) if same is None else np.asarray(same)
        if same.shape != (len(pairs),):
            raise ValueError(
                f"There are {len(pairs):,} pairs, and the marks have shape {same.shape}."
            )
        for odd in same[~pd.Series(same, dtype=object).isin([0, 1, -1]).to_numpy()][:1].tolist():
            raise ValueError(f"A mark is True or False, or 1, 0 or -1; got {odd!r}.")
        differs = pairs[:, 0] != pairs[:, 1]
        pairs, same = np.sort(pairs[differs], axis=1), (same == 1)[differs].astype(bool)
        _, first, copies = np.unique(pair_keys(pairs), return_index=True, return_inverse=True)
        is_torn = np.bincount(copies, same != same[first][copies], len(first)) > 0
        for a, b in tables.named(pairs[first[is_torn][:1]]).to_numpy(object).tolist():
            warn(f"Pairs marked both ways are skipped: {is_torn.sum():,}, as {a!r} and {b!r}.")
        kept = np.sort(first[~is_torn])
        return cls(pairs[kept], same[kept])

    @property
    def can_teach(self) -> bool:
        return bool(self.same.sum() >= _FEWEST_MATCHES)

    def require_matches(self) -> None:
        if not self.can_teach:
            raise ValueError(
                f"At least {_FEWEST_MATCHES} pairs must be matches; got {self.same.sum()}."
            )
