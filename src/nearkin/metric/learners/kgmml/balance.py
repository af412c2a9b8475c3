"""Choosing the linear embedding and its balance, by search on validation splits."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from nearkin.inputs.validation import is_auto
from nearkin.metric.learners.kgmml.joined import (
    SCALE_ROWS,
    Joining,
    open_columns,
    open_width,
    side_by_side,
)
from nearkin.metric.supervision.protocol import Merits, Supervision, Trial
from nearkin.metric.tuning.grids import options
from nearkin.numerics.arrays import (
    Array,
    Rows,
    evenly_spaced,
    rms_radius,
    unit_rows,
)
from nearkin.numerics.kernels.features import FeatureMap
from nearkin.numerics.linalg.spd import principal_directions, shrunk_whitener
from nearkin.numerics.outliers import without_outliers
from nearkin.numerics.scaling import LARGEST_UNSCALED, Scaling, Weighted
from nearkin.runtime.threads import serial_blas, thread_map
from nearkin.tables.units import shares_a_unit

_RIDGES = (None, 10.0, 1.0, 0.1)
_BALANCES = (0.0, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9)
_CAUTIOUS_BALANCES = _BALANCES[:-2]  # for trials that cannot show the cost to new classes
_UNTRIED_BALANCE = 0.5
_SEEN_WEIGHT = 0.5
_CLEAR_GAIN = 0.003
_NOISE = 0.003
_PROJECTION_ROWS = 4000
_KEPT_FOR_SHORT = 4  # times n_components: the directions of each part that can reach a short vector

FitClassPart = Callable[[Rows, Supervision], FeatureMap]


@dataclass(frozen=True)
class OpenParameters:
    """`KGMML`'s `open_scaling`, `open_ridge`, `unit_length` and `balance`, which may be "auto"."""

    scaling: Any
    ridge: Any = None
    unit_length: Any = False
    balance: Any = 0.0


def joining_for(chosen: OpenParameters, rows: Rows, n_components: int | None) -> Joining:
    """The linear embedding under the chosen parameters, with its columns scaled on these rows."""
    typical = evenly_spaced(rows, SCALE_ROWS if n_components is None else _PROJECTION_ROWS)
    width = open_width(rows.shape[1], chosen.ridge, n_components)
    columns, unit_length = open_columns(rows, chosen.scaling, width), bool(chosen.unit_length)
    return Joining(columns, chosen.ridge, unit_length, chosen.balance, n_components, typical.copy())


def tune_balance(
    asked: OpenParameters,
    X: Rows,
    trials: Sequence[Trial[Supervision]],
    fit_class_part: FitClassPart,
    n_components: int | None,
    weighted: Weighted | None = None,
) -> OpenParameters:
    """Choose what is "auto" on validation splits of X. Without any, nothing is whitened.

    No choice is taken that does worse on the unseen than the rows as they are, and none that is
    not clearly better. A `weighted` scaling is preferred to the plain ones.
    """
    scalings = _scalings(X) if is_auto(asked.scaling) else (asked.scaling,)
    if weighted is not None:
        scalings = (weighted, *scalings)
    ridges, units = options(asked.ridge, _RIDGES), options(asked.unit_length, (False, True))
    if not trials or not any(map(is_auto, vars(asked).values())):
        balance = options(asked.balance, (_UNTRIED_BALANCE,))[0]
        return OpenParameters(scalings[0], ridges[0], units[0], balance)

    columns = cache(partial(open_columns, X))
    rehearsals = [_Rehearsal(X, trial, columns, fit_class_part, n_components) for trial in trials]
    merits: dict[OpenParameters, Merits] = {}

    def best(candidates: list[OpenParameters], floor: Array | float = 0) -> OpenParameters:
        new = [each for each in candidates if each not in merits]
        found = thread_map(lambda r: [r.merits(each) for each in new], rehearsals, "Balancing")
        merits.update(zip(new, map(Merits._make, np.mean(found, axis=0)), strict=True))
        safe = [each for each in candidates if (merits[each].unseen >= floor - _NOISE).all()]
        return _plainest_best({each: merits[each] for each in safe or candidates})

    with serial_blas():
        raw = [OpenParameters(scaling) for scaling in scalings]
        scaling = best(raw).scaling
        floor = np.max([merits[each].unseen for each in raw], axis=0)
        opened = [best([OpenParameters(scaling, r, unit) for r in ridges], floor) for unit in units]
        plain = OpenParameters(scaling, ridges[0], units[0])
        grid = _BALANCES if trials[0].holds_out_classes else _CAUTIOUS_BALANCES
        balances = options(asked.balance, grid)
        mixed = [replace(each, balance=b) for each in opened for b in balances]
        if not trials[0].holds_out_classes:
            # These splits cannot show harm to new classes, so a tie goes to the lower balance.
            mixed.sort(key=lambda each: balances.index(each.balance))
        return best([replace(plain, balance=balances[0]), *mixed], floor)


def _scalings(X: Rows) -> tuple[Scaling, ...]:
    if shares_a_unit(X):
        return (None,)
    return ("standard", None) if float(abs(X).max()) <= LARGEST_UNSCALED else ("standard",)


def _plainest_best(merits: dict[OpenParameters, Merits]) -> OpenParameters:
    """The first candidate that no other clearly beats."""
    values = {each: m.unseen.mean() + _SEEN_WEIGHT * m.seen.mean() for each, m in merits.items()}
    return next(each for each in values if values[each] >= max(values.values()) - _CLEAR_GAIN)


class _Rehearsal:
    """One trial, keeping each part's embedding and distances for the candidates that share it."""

    def __init__(
        self,
        X: Rows,
        trial: Trial[Supervision],
        columns: Callable[[Scaling, int], FeatureMap],
        fit_class_part: FitClassPart,
        n_components: int | None,
    ) -> None:
        self._X, self._trial, self._columns = X[trial.rows], trial, columns
        self._fit_class_part, self._n_components = fit_class_part, n_components
        self._known: dict[Hashable, Any] = {}

    def merits(self, candidate: OpenParameters) -> Merits:
        b, unit = candidate.balance, candidate.unit_length
        F = self._once(replace(candidate, balance=0), lambda: self._open_part(candidate))
        C = self._once(unit, lambda: self._summary(self._class_part(), unit)) if b else F
        if self._n_components is None:
            return self._trial.merits(b * C + (1 - b) * F)
        Z = self._shortened(side_by_side(C, F, b), self._n_components)
        return self._trial.merits(self._trial.distances(unit_rows(Z) if unit else Z))

    def _once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    def _class_part(self) -> Array:
        fit = partial(self._fit_class_part, self._X[self._trial.train_rows], self._trial.train)
        return np.asarray(self._once("classes", lambda: fit()(self._X)))

    def _open_part(self, candidate: OpenParameters) -> Array:
        width = open_width(self._X.shape[1], candidate.ridge, self._n_components)
        columns = self._columns(candidate.scaling, width)
        if candidate.ridge is None:
            F = self._centred(columns)
        else:
            F, S = self._once(("span", candidate.scaling), lambda: self._in_span(columns))
            F = F @ shrunk_whitener(S, candidate.ridge, columns.n_outputs)
        scale = rms_radius(without_outliers(F[self._trial.train_rows]))
        return self._summary(F / scale, candidate.unit_length)

    def _centred(self, columns: FeatureMap) -> Array:
        F = columns(self._X)
        F -= without_outliers(F[self._trial.train_rows]).mean(axis=0)
        return F

    def _in_span(self, columns: FeatureMap) -> tuple[Array, Array]:
        """The rows in no more coordinates than there are rows, and their S."""
        F, trial = self._centred(columns), self._trial
        F = F if F.shape[1] <= len(F) else np.transpose(np.linalg.qr(F.T, mode="r"))
        return F, trial.train.scatter(F[trial.train_rows], np.random.default_rng(0)).means()[0]

    def _summary(self, part: Array, unit_length: bool) -> Array:
        """A part's distances or, for a short vector, its leading directions."""
        part = unit_rows(part) if unit_length else part
        if self._n_components is None:
            return self._trial.distances(part)
        return self._shortened(part, _KEPT_FOR_SHORT * self._n_components)

    def _shortened(self, Z: Array, width: int) -> Array:
        if Z.shape[1] <= width:
            return Z
        train = without_outliers(Z[self._trial.train_rows])
        return np.asarray((Z - train.mean(axis=0)) @ principal_directions(train, width))
