"""Telling what was done with each column, and how new rows differ from those of the fit."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import Parameter, logger, warn
from nearkin.tables.encode.categories import CategoryEncoder
from nearkin.tables.encode.column import GUESSED, NAMED, NUMBER, Column
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.names import listed

UNCLEAR_DATES = "dates that could start with the day or the month"

_MOST_NOTES, _MOST_WARNED = 25, 12
_FEWEST_COMPARED = 5  # fewer rows can show no shift


def tell_roles(columns: Sequence[Column]) -> None:
    """Log each role. Leaving a column out for its values alone is a guess, and gets a warning."""
    if plain := [c.name for c in columns if c.role == NUMBER and not c.note]:
        logger.info("Numbers: %s.", listed(plain))
    others = [c for c in columns if c.note and c.exclusion != GUESSED]
    for column in sorted(others, key=lambda c: c.exclusion is None)[:_MOST_NOTES]:
        logger.info("%s.%s", _line(column), " Not a feature." if column.exclusion else "")
    if len(others) > _MOST_NOTES:
        logger.info(f"{len(others) - _MOST_NOTES:,} more columns are not plain numbers.")
    advice = (
        Parameter("keep"),
        " makes a column a feature, and ",
        Parameter("drop"),
        " leaves one out.",
    )
    if guessed := [c for c in columns if c.exclusion == GUESSED]:
        rest = f"; and {len(guessed) - _MOST_WARNED:,} more" * (len(guessed) > _MOST_WARNED)
        either = (
            " Pass ",
            Parameter("date_order", "dmy"),
            " or ",
            Parameter("date_order", "mdy"),
            " for the dates.",
        )
        dates = either if any(c.note == UNCLEAR_DATES for c in guessed) else ()
        warn(
            f"Not used as features: {'; '.join(map(_line, guessed[:_MOST_WARNED]))}{rest}. ",
            *advice,
            *dates,
        )
    elif any(column.exclusion == NAMED for column in columns):
        logger.info("%s%s%s%s", *advice)


def _line(column: Column) -> str:
    return f"{column.name!r}: {column.role} ({column.note})"


class Finding(NamedTuple):
    """`is_unusual` says that it is more than an ordinary batch of this size would have."""

    column: str
    kind: str
    rows: int
    note: str
    is_unusual: bool


class DriftCounter:
    """Counts what is odd in new rows, and how their values fall, over the blocks of a table."""

    def __init__(self) -> None:
        self._n_rows = 0
        self._columns: dict[str, Column] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._words: dict[tuple[str, str], str] = {}
        self._events: dict[str, Array] = {}

    def add(self, table: ParsedTable, only_new: bool = False) -> "DriftCounter":
        self._n_rows += table.n_rows
        for column, encoder, values in zip(
            table.columns, table.encoders, table.values, strict=True
        ):
            self._columns[column.name] = column
            for kind, rows, words, is_new in encoder.oddities(values):
                if is_new or not only_new:
                    self._counts[column.name, kind] += int(rows)
                    self._words.setdefault((column.name, kind), words)
            if column.distribution is not None and self._n_rows >= _FEWEST_COMPARED:
                counts = column.distribution.count(encoder.comparable(values))
                self._events[column.name] = counts + self._events.get(column.name, 0)
        return self

    def findings(self) -> list[Finding]:
        """With the most rows first."""
        found = [self._odd_rows(*key, count) for key, count in self._counts.items()]
        found += filter(None, map(self._shift, self._events))
        return sorted(found, key=lambda finding: -finding.rows)

    def notes(self) -> list[str]:
        """The first few findings in words."""
        rest = len(findings := self.findings()) - _MOST_WARNED
        more = [f"There are {rest:,} more such notes, on fewer rows each."] * (rest > 0)
        return [finding.note for finding in findings[:_MOST_WARNED]] + more

    def _odd_rows(self, name: str, kind: str, count: int) -> Finding:
        note = f"Column {name!r}: {count:,} of {self._n_rows:,} rows {self._words[name, kind]}."
        usual = self._columns[name].distribution
        is_unusual = usual is None or usual.is_unusual(kind, count, self._n_rows)
        return Finding(name, kind, count, note, is_unusual)

    def _shift(self, name: str) -> Finding | None:
        """None also if the values that are far off or unknown have said it already."""
        column, counts = self._columns[name], self._events[name]
        if (usual := column.distribution) is None or (
            event := usual.largest_change(counts)
        ) is None:
            return None
        new, old = counts[event] / counts[-1], usual.shares[event]
        rows = round(abs(new - old) * self._n_rows)
        if 2 * (self._counts[name, "far off"] + self._counts[name, "unknown"]) >= rows:
            return None
        note = (
            f"Column {name!r} has shifted: {new:.0%} of the rows are {_event_text(column, event)}, "
            f"against {old:.0%} of the training rows. Check that it holds what it held then."
        )
        return Finding(name, "shifted", rows, note, True)


def _event_text(column: Column, event: int) -> str:
    assert column.distribution is not None
    point = column.distribution.points[event]
    if isinstance(column.encoder, CategoryEncoder):
        return repr(column.encoder.categories[int(point)][:60]) if point >= 0 else "rare values"
    return f"at most {point:g}" if column.role == NUMBER else "true" if point else "false"
