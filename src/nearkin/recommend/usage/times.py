"""When things happened: a column of times, and how long ago each was."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.numerics.outliers import is_extreme
from nearkin.recommend.usage.ids import column_of
from nearkin.runtime.messages import InputError
from nearkin.tables.parse.dates import DATE_TYPES, day_text, read_dates

HELD_SHARE = 0.15
"""Of the rows, held out to choose or to test on."""

_PACKED_FORMS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_NEVER = 2_932_896.0  # 9999-12-31, in days since 1970
_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d")


@dataclass(frozen=True)
class Clock:
    """What a column's times are: dates, which we hold as days, or numbers in any unit."""

    has_dates: bool
    date_order: str | None = None

    def moment(self, time: float) -> str:
        return day_text(time) if self.has_dates else f"{time:.12g}"

    def column(self, times: Array) -> Any:
        """Values that `read_times` reads as these."""
        return (times * 86400e6).round().astype("datetime64[us]") if self.has_dates else times

    def span(self, length: float) -> str:
        size = f"{length:,.0f}" if length >= 10 else f"{length:.2g}"
        return f"{size} days" if self.has_dates else f"{size} units of time"


def read_times(
    frame: Any, name: Any, date_order: str | None = None, before: Clock | None = None
) -> tuple[Array, Clock]:
    """A column of dates, of text that spells them, or of numbers. It must suit the one `before`."""
    column = column_of(frame, name, "time")
    column = column.dt.total_seconds() / 86400 if column.dtype.kind == "m" else column
    column = column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column
    numbers = _numbers(column)
    if column.dtype.kind in "iuf" or np.isfinite(numbers).sum() > len(column) / 2:
        days = None if before and not before.has_dates else _packed_dates(numbers)
        times, clock = (numbers, Clock(False)) if days is None else (days, Clock(True))
    else:
        dates = read_dates(column, date_order or (before.date_order if before else None))
        if dates.unclear:
            raise InputError(f"In column {name!r}, ", *dates.doubt(), ".")
        times, clock = dates.values, Clock(True, dates.order)
    for position in np.flatnonzero(~np.isfinite(times))[:1]:
        cell = column.iloc[position]
        found = "" if pd.isna(cell) or cell == "" else f": {str(cell)!r} is no date or number"
        raise ValueError(f"Row {frame.index[position]} has no time in column {name!r}{found}.")
    if before and len(times) and before.has_dates != clock.has_dates:
        kinds = ("dates", "numbers") if before.has_dates else ("numbers", "dates")
        raise ValueError(f"Column {name!r} held {kinds[0]} in the fit, and now holds {kinds[1]}.")
    return times, clock


def read_moments(
    frame: Any, name: Any, date_order: str | None = None, before: Clock | None = None
) -> tuple[Array, Clock]:
    """`read_times`, for ages. Times of day alone would take an old evening for later than today."""
    if lacks_days(column_of(frame, name, "time")):
        raise ValueError(
            f"Column {name!r} holds times of day and no dates. Name a column with the dates."
        )
    return read_times(frame, name, date_order, before)


def lacks_days(column: Any) -> bool:
    """Whether most of the first cells are times of day alone."""
    cells = column.iloc[:100].tolist()
    return sum(bool(_TIME_OF_DAY.match(str(cell))) for cell in cells) > len(cells) / 2


def without_placeholders(times: Array) -> Array:
    """Times such as 9999-12-31, which stand for "unknown", become the median one."""
    is_unknown = is_extreme(times)
    return np.where(is_unknown, np.median(times), times) if is_unknown.any() else times


def ages_of(times: Array) -> Array:
    """How long before the `present` each time was."""
    return np.asarray(np.maximum(present(times) - without_placeholders(times), 0))


def present(times: Array) -> float:
    """The last time, but for a few that a long gap parts from the rest, as after a mistyped year.

    A gap is long if the rows that would be held out took less time.
    """
    times = without_placeholders(times)
    start, high = np.quantile(times, [1 - HELD_SHARE, 0.99], method="nearest")
    earlier, last = times[times < start], np.unique(times[times >= high])
    longest = high - (earlier.max() if len(earlier) else start)
    return float(last[np.argmax(np.r_[np.diff(last) > longest, True])])


def recent_start(times: Array) -> float | None:
    """The time after which the rows to hold out lie. None if all are at one time."""
    times = without_placeholders(times)
    earlier = times[times < present(times)]
    if not len(earlier):
        return None
    return float(min(np.quantile(times, 1 - HELD_SHARE, method="lower"), earlier.max()))


def horizon_of(times: Array) -> float:
    """The time that those last rows took, or 1."""
    start = recent_start(times)
    return 1.0 if start is None else present(times) - start


def _numbers(column: Any) -> Array:
    if column.dtype.kind in "iuf":
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    if column.dtype.kind == "M":
        return np.full(len(column), np.nan)
    codes, cells = pd.factorize(column)
    cells = pd.Series([None if isinstance(c, DATE_TYPES) else c for c in cells], dtype=object)
    return np.asarray(np.r_[pd.to_numeric(cells, errors="coerce").astype(float), np.nan][codes])


def _packed_dates(numbers: Array) -> Array | None:
    """The days that numbers such as 20240131 or 202401311205 spell, if all but placeholders do."""
    if not (np.isfinite(numbers) & (numbers == numbers.round())).all():
        return None
    is_placeholder = is_extreme(numbers)
    for digits, form in _PACKED_FORMS.items():
        years = numbers / 10 ** (digits - 4)
        is_date = (years >= 1900) & (years < 2200)
        if (is_date | is_placeholder).all():
            texts = pd.Series(numbers[is_date].astype(np.int64).astype(str))
            days = np.full(len(numbers), _NEVER)
            days[is_date] = read_dates(pd.to_datetime(texts, format=form, errors="coerce")).values
            return None if np.isnan(days).any() else days
    return None
