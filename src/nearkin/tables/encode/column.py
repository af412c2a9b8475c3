"""What is known of one column: its role, how its cells are read, and its encoder."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, SupportsInt

from nearkin.numerics.arrays import Array
from nearkin.tables.distribution import Distribution

NUMBER, BOOLEAN, CATEGORY = "number", "boolean", "category"
DATE, TEXT, VECTOR = "date", "text", "vector"
ID, LEFT_OUT = "id", "left out"
ASKED, EMPTY, NAMED, GUESSED = "asked", "empty", "named", "guessed"


class Oddity(NamedTuple):
    """How many new rows are "missing", "unknown" or "far off", and words that say so.

    Gaps are not new if the training rows had some too.
    """

    kind: str
    rows: SupportsInt
    words: str
    is_new: bool = True


class ColumnEncoder(Protocol):
    """Turns one kind of values into features.

    Many features for one value form rows of length 1, by which the learners know a block.
    """

    @property
    def suffixes(self) -> tuple[str, ...]:
        """What follows the column's name in each feature's."""

    def encode(self, values: Any) -> Array:
        """(n, len(suffixes))."""

    def oddities(self, values: Any) -> Iterator[Oddity]:
        """How new values differ from those of the fit."""

    def comparable(self, values: Any) -> Array:
        """For a `Distribution`: each value as a number or as its level's code, or else NaN."""


@dataclass(frozen=True)
class Column:
    """`note` is for people to read.

    `exclusion` says why a column gives no features: it was "asked" for, it is "empty", it is
    "named" as an id, or it was "guessed" from its values to be of no use. `unit`, `gap_words`,
    `date_order`, `decimal` and `has_thousands` say how its text is read, in new rows too.
    """

    name: str
    role: str
    note: str = ""
    exclusion: str | None = None
    names_subjects: bool = False
    unit: str = ""
    gap_words: tuple[str, ...] = ()
    date_order: str | None = None
    decimal: str | None = None
    has_thousands: bool = False
    encoder: ColumnEncoder | None = None
    distribution: Distribution | None = None

    @property
    def feature_names(self) -> list[str]:
        return [] if self.encoder is None else [self.name + end for end in self.encoder.suffixes]
