"""Errors and notes that name a parameter, which the command spells as its flag."""

import json
import logging
import warnings
from dataclasses import dataclass
from typing import Any

logger = logging.getLogger("nearkin")
"""Says at level INFO what was decided about a table. The command prints these notes."""


@dataclass(frozen=True)
class Parameter:
    """A parameter in a message, perhaps with a value to give it."""

    name: str
    value: str | int | None = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else json.dumps(self.value)}"


class _InParts(Exception):
    def __str__(self) -> str:
        return "".join(map(str, self.args))


class InputError(_InParts, ValueError):
    """A message in parts, each of which is text or a `Parameter`."""


class InputWarning(_InParts, UserWarning):
    """A guess or an oddity that could change the result, in the same parts."""


def warn(*parts: object) -> None:
    """Tell the user, in Python and in the command alike."""
    warnings.warn(InputWarning(*parts), stacklevel=2)


def parts_of(error: Exception) -> tuple[Any, ...]:
    """Any error's or warning's message in parts."""
    return error.args if isinstance(error, _InParts) else (str(error),)


class MemoryShortage(MemoryError):
    """A job that was refused for its size, and what to change."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem, remedy)
        self.problem, self.remedy = problem, remedy

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}"
