"""Telling what was done with each column, and finding the ids among them."""

from typing import Any

from sklearn.base import clone

from nearkin.runtime.messages import Parameter, logger
from nearkin.tables.encode.columns import GUESSED, ID, NUMBER
from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.names import find_columns, listed, loose

_MOST_NOTES = 25


def fit_and_tell(encoder: TableEncoder | None, frame: Any) -> TableEncoder:
    """A copy of the encoder, or a default one, fitted on the frame. Its decisions are logged."""
    fitted: TableEncoder = (TableEncoder() if encoder is None else clone(encoder)).fit(frame)
    if plain := [c.name for c in fitted.columns_ if c.role == NUMBER and not c.note]:
        logger.info("Numbers: %s.", listed(plain))
    others = sorted((c for c in fitted.columns_ if c.note), key=lambda c: c.exclusion is None)
    for number, column in enumerate(others):
        if number >= _MOST_NOTES and column.exclusion is None:
            logger.info(f"{len(others) - number:,} more columns are categories or have gaps.")
            break
        unused = " Not a feature." if column.exclusion else ""
        logger.info("%r: %s (%s).%s", column.name, column.role, column.note, unused)
    if any(column.exclusion == GUESSED for column in others):
        advice = "%s makes a column a feature, and %s leaves one out."
        logger.info(advice, Parameter("keep"), Parameter("drop"))
    return fitted


def id_columns(frame: Any, encoder: TableEncoder | None, asked: list[str] | None = None) -> Any:
    """The columns asked for, or else those that were ids in the fit and are in this table too."""
    if asked:
        return frame[find_columns(asked, frame.columns)]
    known = {loose(c.name) for c in getattr(encoder, "columns_", []) if c.role == ID}
    return frame[[name for name in frame.columns if loose(name) in known]]
