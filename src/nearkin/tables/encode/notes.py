"""Telling what was done with each column, and how new rows differ from those of the fit."""

from collections import Counter
from collections.abc import Sequence

from nearkin.runtime.messages import Parameter, logger, warn
from nearkin.tables.encode.column import GUESSED, NAMED, NUMBER, Column
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.names import listed

UNCLEAR_DATES = "dates that could start with the day or the month"

_MOST_NOTES, _MOST_WARNED = 25, 12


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


class DriftCounter:
    """Counts what is odd in new rows, over the blocks of a table."""

    def __init__(self) -> None:
        self._n_rows = 0
        self._counts: Counter[tuple[str, str]] = Counter()
        self._words: dict[tuple[str, str], str] = {}

    def add(self, table: ParsedTable, only_new: bool = False) -> "DriftCounter":
        self._n_rows += table.n_rows
        for column, encoder, values in zip(
            table.columns, table.encoders, table.values, strict=True
        ):
            for kind, rows, words, is_new in encoder.oddities(values):
                if is_new or not only_new:
                    self._counts[column.name, kind] += int(rows)
                    self._words.setdefault((column.name, kind), words)
        return self

    def findings(self, most: int | None = None) -> list[tuple[str, str, int, str]]:
        """The column, the kind, the number of rows and a note, with the commonest first."""
        return [
            (
                name,
                kind,
                n,
                f"Column {name!r}: {n:,} of {self._n_rows:,} rows {self._words[name, kind]}.",
            )
            for (name, kind), n in self._counts.most_common(most)
        ]

    def notes(self) -> list[str]:
        """The first few findings in words."""
        rest = len(self._counts) - _MOST_WARNED
        more = [f"There are {rest:,} more such notes, on fewer rows each."] * (rest > 0)
        return [note for *_, note in self.findings(_MOST_WARNED)] + more
