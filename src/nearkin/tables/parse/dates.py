"""Dates and times, as days since 1970 on the clock that each cell shows. Time zones are ignored."""

import datetime
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import Parameter, warn
from nearkin.tables.parse.labels import distinct_text, is_gap, matches, text_and_typed

DATE_ORDERS = ("dmy", "mdy")
DATE_TYPES = (datetime.date, datetime.time, np.datetime64)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d{4}[-/]\d\d",
    r"\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?",
    r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d",  # but 1.2.10 is a version
    rf"(?:\d\d?(?:st|nd|rd|th|\.)?[- /]?)?{_MONTH}[- ,/]*\d{{4}}|\d\d?[- /]?{_MONTH}[- ,/]*\d\d",
    rf"{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}",
)
_MOMENT = (
    rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>{'|'.join(_DAYS)})?"
    r"(?:(?:^|[ T,]+)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|[a-z]{3,4})? ?(?:[-+]\d\d(?::?\d\d)?)?)?$"
)
_TWO_FIRST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d+)$"
_ABOVE_12 = r"(1[3-9]|[23]\d)"
_IMPOSSIBLE_MONTH = {
    "dmy": rf"^\D*\d\d?[-/.]{_ABOVE_12}[-/.]\d",
    "mdy": rf"^\D*{_ABOVE_12}[-/.]\d\d?[-/.]\d",
}
_EPOCH, _DAY = np.datetime64("1970-01-01", "s"), np.timedelta64(1, "D")


@dataclass(frozen=True)
class Dates:
    """A column read as dates: NaN where a cell is missing or `bad`.

    `order` is that of day and month, where the cells needed one. `unclear` is a cell such as
    "01/02/2024", if nothing tells it.
    """

    values: Array
    bad: Array
    order: str | None = None
    unclear: str | None = None

    def doubt(self) -> tuple[object, ...]:
        """What to say of an unclear column."""
        either = Parameter("date_order", "dmy"), " or ", Parameter("date_order", "mdy")
        return f"{self.unclear!r} could start with the day or the month. Pass ", *either


def read_dates(column: Any, order: str | None = None) -> Dates:
    """Read day and month in this `order`, or else in that which most cells show.

    A cell that is a date only in the other order is read in that one, with a warning.
    """
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype.kind == "M":
        # Through an index, since pandas 2.2 moves an Arrow column to UTC as it drops the zone.
        naive = pd.DatetimeIndex(column).tz_localize(None) if _has_zone(column.dtype) else column
        return Dates(_in_days(naive.to_numpy("datetime64[us]")), np.zeros(len(column), bool))
    text, typed = text_and_typed(column)
    codes, distinct = distinct_text(text)
    days, order, unclear = _parse(distinct, order)
    if order is not None:
        _warn_of_other_order(column, matches(distinct, _IMPOSSIBLE_MONTH[order])[codes], order)
    values, is_filled = days[codes], ~is_gap(distinct)[codes]
    values[typed] = [_typed_days(cell) for cell in column.iloc[typed].tolist()]
    is_filled[typed] = True
    return Dates(values, is_filled & np.isnan(values), order, unclear)


def looks_like_dates(text: Any) -> Array:
    return matches(text, _MOMENT) & matches(text, r"\d")


def day_text(days: float) -> str:
    return str(
        (_EPOCH + np.timedelta64(round(days * 86400), "s")).astype("datetime64[m]")
    ).removesuffix("T00:00")


def _warn_of_other_order(column: Any, is_odd: Array, order: str) -> None:
    if not is_odd.any():
        return
    first, other = ("day", "mdy") if order == "dmy" else ("month", "dmy")
    row, cell = column.index[is_odd.argmax()], column.iloc[is_odd.argmax()]
    more = f" and {is_odd.sum() - 1:,} more" if is_odd.sum() > 1 else ""
    warn(
        f"Row {row}, column {column.name!r}: {cell!r}{more} cannot start with the {first}. All "
        f"other dates are read with the {first} first. If that is wrong, pass ",
        *(Parameter("date_order", other), "."),
    )


def _parse(text: Any, order: str | None) -> tuple[Array, str | None, str | None]:
    """Days and times of day are read apart, since each has few distinct values."""
    with suppress(pa.ArrowInvalid):
        iso = pc.if_else(pc.equal(text, ""), None, text)
        pc.cast(iso[:100], pa.timestamp("us"))  # failing on a long column is slow
        return _in_days(pc.cast(iso, pa.timestamp("us")).to_numpy(False)), None, None
    where = np.flatnonzero(looks_like_dates(text))
    day, hour, minute, second, half = pc.extract_regex(text.take(where), _MOMENT).flatten()
    codes, days = distinct_text(day)

    numeric = days.filter(pa.array(matches(days, _TWO_FIRST)))
    order = (order or _order_shown(numeric)) if len(numeric) else None
    both_ways = [t for t in numeric.to_pylist() if not order and len({*_first_two(t)}) > 1]
    days = pc.replace_substring_regex(
        days, _TWO_FIRST, r"\2/\1/\3" if order == "dmy" else r"\1/\2/\3"
    )
    for century, years in (("20", "[0-3]"), ("19", "[4-9]")):  # the same in whichever year we run
        days = pc.replace_substring_regex(days, rf"^(\d\d?\D.*\D)({years}\d)$", rf"\1{century}\2")
    spelled = [each or "1970-01-01" for each in days.to_pylist()]
    midnights = _in_days(pd.to_datetime(spelled, format="mixed", errors="coerce").to_numpy())

    hours, minutes, seconds = (
        np.asarray(pc.cast(pc.utf8_lpad(part, 1, "0"), "double")) for part in (hour, minute, second)
    )
    hours = np.where(matches(half, "."), hours % 12 + 12 * matches(half, "[pP]"), hours)
    values = np.full(len(text), np.nan)
    values[where] = midnights[codes] + (3600 * hours + 60 * minutes + seconds) / 86400
    return values, order, min(both_ways, default=None)


def _has_zone(dtype: Any) -> bool:
    return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None) is not None


def _first_two(day: str) -> list[int]:
    return [int(part) for part in day.replace("-", "/").replace(".", "/").split("/")[:2]]


def _order_shown(days: Any) -> str | None:
    """A number above 12 is the day. Without one, points are a sign of the day coming first."""
    n_odd = {order: int(matches(days, odd).sum()) for order, odd in _IMPOSSIBLE_MONTH.items()}
    lead = n_odd["mdy"] - n_odd["dmy"]
    if lead:
        return "dmy" if lead > 0 else "mdy"
    return "dmy" if matches(days, r"\.").all() else None


def _typed_days(cell: Any) -> float:
    if not isinstance(cell, DATE_TYPES):
        return np.nan
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date(1970, 1, 1), cell)
    naive = cell.replace(tzinfo=None) if isinstance(cell, datetime.datetime) else cell
    return float(_in_days(np.datetime64(naive, "us")))


def _in_days(moments: Any) -> Array:
    return np.asarray((moments - _EPOCH) / _DAY)
