"""Scores forward in time: fit on the earlier rows, and judge on the period after them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from nearkin.evaluation.cross_validation import FoldFeatures, HeldOutResult, Split, cross_validate
from nearkin.evaluation.labelled import LabelledTable
from nearkin.evaluation.naive import NaiveForecast
from nearkin.evaluation.tasks import Task
from nearkin.numerics.arrays import Array
from nearkin.numerics.outliers import is_extreme
from nearkin.recommend.usage.times import Clock, read_moments
from nearkin.runtime.messages import InputError, Parameter, logger
from nearkin.tables.encode.column import DATE
from nearkin.tables.names import find_columns

NAIVE = "naive forecast"

_ORIGINS, _AHEAD = (0.55, 0.7, 0.85), 0.15  # shares of the rows
_FEWEST_ROWS = 20  # to fit on
_FILLED = 0.9  # a date that fewer rows have is that of some event, and not of the row


@dataclass(frozen=True)
class Timeline:
    """A column's name, each row's time or NaN, and how to spell a time."""

    name: str
    times: Array
    clock: Clock


@dataclass(frozen=True)
class ForwardScores:
    """Each method's results on the rows that the `splits` hold out."""

    timeline: Timeline
    splits: list[Split]
    results: dict[str, HeldOutResult]

    @property
    def rows(self) -> Array:
        """Those that were judged, in the order of the results."""
        return np.sort(np.concatenate([held for _, held in self.splits]))


def score_forward(
    data: LabelledTable,
    time: str | None,
    models: dict[str, Any],
    task: Task,
    features: FoldFeatures,
) -> ForwardScores | None:
    """Along the column called `time`, or else along the table's date. None if it has none."""
    timeline = _latest_date(data) if time is None else _named(data, time)
    splits = [] if timeline is None else forward_splits(timeline.times, data.y)
    if timeline is None or not splits:
        if time is not None:
            too_few = f" needs {_FEWEST_ROWS} rows to fit on, and more at a later time."
            raise InputError(Parameter("time", time), too_few)
        if any(column.role == DATE for column in data.parsed.columns):
            logger.info(
                "Too few rows have dates to score forward in time. %s scores those that do.",
                Parameter("time"),
            )
        return None
    if time is None:
        logger.info("%r is taken for the time. %s names another.", timeline.name, Parameter("time"))
    models = models | {NAIVE: NaiveForecast()}
    results = cross_validate(models, task, features, data.y, splits, data.fitting_groups)
    return ForwardScores(timeline, splits, results)


def forward_splits(times: Array, y: Array) -> list[Split]:
    """The rows up to each origin, in order of time, and the next ones. One time is never split."""
    known = np.flatnonzero(np.isfinite(times))
    known = known[~is_extreme(times[known])]
    order = known[np.argsort(times[known], kind="stable")]
    if len(order) < _FEWEST_ROWS:
        return []
    times, shares = times[order], np.array([*_ORIGINS, _ORIGINS[-1] + _AHEAD])
    starts = np.r_[np.flatnonzero(np.diff(times)) + 1, len(times)]
    cuts = np.unique(starts[abs(starts[:, None] - shares * len(times)).argmin(axis=0)])
    return [
        (order[:start], order[start:stop])
        for start, stop in pairwise(cuts)
        if start >= _FEWEST_ROWS and (y[order[:start]] != y[order[0]]).any()
    ]


def _latest_date(data: LabelledTable) -> Timeline | None:
    """Of several dates, that of the row itself is usually later than one such as a birthday."""
    dates = [
        Timeline(column.name, days, Clock(True))
        for column, days in zip(data.parsed.columns, data.parsed.values, strict=True)
        # Times of day alone all lie on one day.
        if column.role == DATE and np.mean(abs(days - 0.5) > 0.5) >= _FILLED
    ]
    return max(dates, key=lambda each: np.nanmedian(each.times), default=None)


def _named(data: LabelledTable, time: str) -> Timeline:
    (name,) = find_columns([time], data.frame.columns)
    for column, days in zip(data.parsed.columns, data.parsed.values, strict=True):
        if column.name == name and column.role == DATE:
            return Timeline(name, days, Clock(True))
    order = data.frame.attrs.get("date_order") or data.encoder.date_order
    return Timeline(name, *read_moments(data.frame, name, order))
