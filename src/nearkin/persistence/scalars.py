"""The single values that JSON lacks, and that an id or a class label can be."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd


class _Scalar(NamedTuple):
    """`store` turns a value of the type into simpler values, and `build` is its inverse."""

    type: Any
    store: Callable[[Any], Any]
    build: Callable[[Any], Any]


def _numpy_parts(value: Any) -> list[Any]:
    """A date or a duration is stored as a count of its unit, which the dtype names."""
    number = value.astype(np.int64) if value.dtype.kind in "Mm" else value
    return [number.item(), value.dtype.name]


# The first match is used, so a subclass stands before its base: a Timestamp is a datetime, and a
# datetime is a date.
_SCALARS = {
    "scalar": _Scalar(
        np.bool_ | np.number | np.datetime64, _numpy_parts, lambda parts: np.array(*parts)[()]
    ),
    "uuid": _Scalar(UUID, str, UUID),
    "decimal": _Scalar(Decimal, str, Decimal),
    "fraction": _Scalar(Fraction, lambda v: [v.numerator, v.denominator], lambda p: Fraction(*p)),
    "complex": _Scalar(complex, str, complex),
    "bytes": _Scalar(bytes, bytes.hex, bytes.fromhex),
    "path": _Scalar(PurePath, PurePath.as_posix, Path),
    "na": _Scalar(type(pd.NA), lambda _: None, lambda _: pd.NA),
    "timestamp": _Scalar(pd.Timestamp | type(pd.NaT), lambda v: v.isoformat(), pd.Timestamp),
    "datetime": _Scalar(
        datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat
    ),
    "date": _Scalar(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": _Scalar(datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "pandas_timedelta": _Scalar(pd.Timedelta, pd.Timedelta.to_timedelta64, pd.Timedelta),
    "timedelta": _Scalar(
        datetime.timedelta,
        lambda v: [v.days, v.seconds, v.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "period": _Scalar(
        pd.Period,
        lambda v: [v.ordinal, v.freqstr],
        lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
    ),
    "interval": _Scalar(
        pd.Interval, lambda v: [v.left, v.right, v.closed], lambda parts: pd.Interval(*parts)
    ),
}

SCALAR_BUILDERS: dict[str, Callable[[Any], Any]] = {
    **{kind: scalar.build for kind, scalar in _SCALARS.items()},
    "zoned": lambda parts: parts[0].astimezone(ZoneInfo(parts[1])),
}


def scalar_parts(value: Any) -> tuple[str, Any] | None:
    """The value's key in a model file and its content, or None if it is not such a scalar."""
    if isinstance(value, datetime.datetime) and (zone := _zone_name(value.tzinfo)):
        return "zoned", [value.astimezone(datetime.UTC), zone]  # ISO 8601 has only the offset
    for kind, scalar in _SCALARS.items():
        if isinstance(value, scalar.type):
            return kind, scalar.store(value)
    return None


def _zone_name(zone: datetime.tzinfo | None) -> str | None:
    """A name such as Europe/Paris, from zoneinfo or from pytz, which pandas 2 uses."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)
