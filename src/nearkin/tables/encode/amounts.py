"""Numbers, dates and vectors. Where the training rows have gaps, a gap is a feature."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from nearkin.numerics.arrays import Array, evenly_spaced, rms_radius
from nearkin.numerics.outliers import is_extreme, without_outliers
from nearkin.numerics.spheres import lifted
from nearkin.tables.encode.column import Oddity
from nearkin.tables.parse.dates import day_text

GAP_SUFFIX = " is missing"

_TYPICAL_ROWS = 100_000
_CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}
_REST = " (block)"


@dataclass(frozen=True)
class NumberEncoder:
    """The number itself, with the median for a gap."""

    fill: float
    span: tuple[float, float]
    flags_gaps: bool

    @classmethod
    def fit(cls, values: Array) -> tuple["NumberEncoder", str]:
        known, gaps = _known(values)
        fill = float(np.median(evenly_spaced(known, _TYPICAL_ROWS)))
        note = f"{gaps:,} missing, flagged and filled with {fill:g}" if gaps else ""
        return cls(fill, _usual_range(known), bool(gaps)), note

    @property
    def suffixes(self) -> tuple[str, ...]:
        return ("", GAP_SUFFIX)[: 1 + self.flags_gaps]

    def encode(self, values: Array) -> Array:
        is_gap = np.isnan(values)
        filled = np.where(is_gap, self.fill, values)
        return np.column_stack([filled, is_gap]) if self.flags_gaps else filled[:, None]

    def oddities(self, values: Array) -> Iterator[Oddity]:
        if gaps := np.count_nonzero(np.isnan(values)):
            yield Oddity(
                "missing", gaps, f"have no number, and get {self.fill:g}", not self.flags_gaps
            )
        yield from _far_off(values, self.span, "{:g}".format, ". Check the unit")

    def comparable(self, values: Array) -> Array:
        return values


@dataclass(frozen=True)
class DateEncoder:
    """A trend, and a point on a circle for each of the `cycles` that the training rows go round.

    The `strays` are training dates far from all others, such as 9999-12-31 or a mistyped year. They
    count as missing, or they would bias the predictions for all dates beyond the `span`.
    """

    centre: float
    scale: float
    cycles: tuple[str, ...]
    span: tuple[float, float]
    flags_gaps: bool
    strays: tuple[float, ...]

    @classmethod
    def fit(cls, days: Array) -> tuple["DateEncoder", str]:
        known, gaps = _known(days)
        span = _usual_range(known)
        is_usual = (span[0] <= known) & (known <= span[1])
        strays = tuple(np.unique(known[~is_usual]).tolist())
        known = evenly_spaced(known[is_usual], _TYPICAL_ROWS)
        low, centre, high = np.quantile(known, [0.1, 0.5, 0.9]).tolist()
        cycles = tuple(
            name
            for name, period in _CYCLES.items()
            if span[1] - span[0] > period / 2 and _circle(known, period).var(axis=0).sum() > 0.01
        )
        scale = (high - low) / 2.56 or float(known.std()) or 1.0
        note = f"{day_text(span[0])} to {day_text(span[1])}, as a trend"
        note += f" and by {', '.join(cycles)}" * bool(cycles) + f"; {gaps:,} missing" * bool(gaps)
        if strays:
            note += f"; far-off dates such as {day_text(strays[-1])} count as missing"
        return cls(centre, scale, cycles, span, bool(gaps or strays), strays), note

    @property
    def suffixes(self) -> tuple[str, ...]:
        circles = (f" {cycle} {axis}" for cycle in self.cycles for axis in ("cos", "sin"))
        return " trend", *circles, *[GAP_SUFFIX] * self.flags_gaps, _REST

    def encode(self, days: Array) -> Array:
        days = np.where(np.isin(days, self.strays), np.nan, days) if self.strays else days
        parts = [
            (days - self.centre) / self.scale,
            *(_circle(days, _CYCLES[c]) for c in self.cycles),
        ]
        return _as_block(np.column_stack(parts) / np.sqrt(len(parts)), self.flags_gaps)

    def oddities(self, days: Array) -> Iterator[Oddity]:
        if gaps := np.count_nonzero(np.isnan(days)):
            yield Oddity("missing", gaps, "have no date that can be read", not self.flags_gaps)
        yield from _far_off(days, self.span, day_text)

    def comparable(self, days: Array) -> Array:
        """New rows are expected to have new dates."""
        return np.full(len(days), np.nan)


@dataclass(frozen=True)
class VectorEncoder:
    """The vector about the training rows' mean, with one scale for all of its numbers."""

    centre: Array
    scale: float
    flags_gaps: bool

    @classmethod
    def fit(cls, vectors: Array) -> tuple["VectorEncoder", str]:
        is_whole = ~np.isnan(vectors).any(axis=1)
        known = vectors[is_whole] if is_whole.any() else np.zeros((1, vectors.shape[1]))
        typical, gaps = (
            without_outliers(evenly_spaced(known, _TYPICAL_ROWS)),
            int((~is_whole).sum()),
        )
        note = f"{vectors.shape[1]:,} numbers" + f"; {gaps:,} missing" * bool(gaps)
        return cls(typical.mean(axis=0), rms_radius(typical), bool(gaps)), note

    @property
    def suffixes(self) -> tuple[str, ...]:
        return *(f"[{i}]" for i in range(len(self.centre))), *[GAP_SUFFIX] * self.flags_gaps, _REST

    def encode(self, vectors: Array) -> Array:
        return _as_block((vectors - self.centre) / self.scale, self.flags_gaps)

    def oddities(self, vectors: Array) -> Iterator[Oddity]:
        if gaps := np.count_nonzero(np.isnan(vectors).any(axis=1)):
            yield Oddity("missing", gaps, "have no vector, and get the mean", not self.flags_gaps)
        lengths = np.linalg.norm(vectors - self.centre, axis=1)
        if far := np.count_nonzero(lengths > 10 * self.scale):
            yield Oddity("far off", far, "lie over ten times as far out as the training vectors")

    def comparable(self, vectors: Array) -> Array:
        return np.full(len(vectors), np.nan)


def _known(values: Array) -> tuple[Array, int]:
    """The values that are there, or a 0 if a fold has none, and the number of gaps."""
    known = values[~np.isnan(values)]
    return known if len(known) else np.zeros(1), len(values) - len(known)


def _usual_range(values: Array) -> tuple[float, float]:
    """The lowest and the highest value, apart from placeholders such as -999 or 9999-12-31."""
    usual = values[~is_extreme(values)]
    return float(usual.min()), float(usual.max())


def _circle(days: Array, period: float) -> Array:
    angles = 2 * np.pi * (days % period) / period
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _as_block(V: Array, flags_gaps: bool) -> Array:
    """A gap lies at the centre, and if it is flagged a usual length away from all other rows."""
    flags = [np.isnan(V).any(axis=1)] * flags_gaps
    return lifted(np.column_stack([np.nan_to_num(V), *flags]))


def _far_off(
    values: Array, span: tuple[float, float], spell: Callable[[float], str], advice: str = ""
) -> Iterator[Oddity]:
    """Further outside the training range than that is wide."""
    low, high = span
    if count := np.count_nonzero((values < 2 * low - high) | (values > 2 * high - low)):
        words = f"lie far outside the training range, {spell(low)} to {spell(high)}{advice}"
        yield Oddity("far off", count, words)
