"""The values that "auto" tries."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

from nearkin.inputs.validation import is_auto
from nearkin.metric.supervision.protocol import Supervision

# The first of each list wins a tie, and is used when there are too few rows to hold any out.
RIDGES = (1e-3, 1e-1, 1e-2, 1e-4, 1e-5, 1e-7)
STEPS = (0.5, 0.3, 0.1, 0.0, 0.7, 0.9)
LOW_RANK_STEPS = (0.05, 0.5)
_WIDTHS = (128, 64, 48, 32, 24, 16, 12, 8, 6, 4, 3, 2, 1)


def options(value: Any, grid: Sequence[Any]) -> Sequence[Any]:
    """The grid if `value` is "auto", and otherwise that value alone."""
    return grid if is_auto(value) else (value,)


def width_options(asked: int | str | None, available: int, most: int | None = None) -> list[int]:
    """The numbers of directions to try, widest first. None is all, and "auto" is up to `most`."""
    if not is_auto(asked):
        return [min(int(asked or available), available)]
    widest = min(available, most or available)
    return [widest, *(width for width in _WIDTHS if width < widest)]


Best = TypeVar("Best", bound=Hashable)


def lowest(losses: dict[Best, float], default: Best) -> Best:
    """The first key of least loss."""
    return min(losses, key=losses.__getitem__, default=default)


def require_choosable(supervision: Supervision) -> None:
    """Refuse to tune on a first part that holds pairs of one kind only."""
    if not supervision.is_informative:
        raise ValueError(
            'Settings left at "auto" are chosen on the first rows given, which hold one class '
            "only or no similar pair. Shuffle the rows, or give every setting a value."
        )
