"""Which column a name means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

from nearkin.runtime.messages import InputError, Parameter


def column_names(labels: Iterable[Any]) -> list[str]:
    """Labels as stripped text, of which no two may be the same."""
    names = [unicodedata.normalize("NFC", str(label)).strip() for label in labels]
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"{count} columns are called {name!r}. Give each its own name.")
    return names


def name_list(given: Any) -> list[str]:
    """One column's name, or several."""
    return [given] if isinstance(given, str) else list(map(str, given))


def loose(name: str) -> str:
    """A name without its case, and with all gaps between words alike."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def find_columns(wanted: Iterable[str], names: Iterable[str]) -> list[str]:
    """The column that each wanted name means: itself, or the only one equal to it loosely."""
    names, wanted = list(names), list(wanted)
    exact, taken, found = set(names), set(wanted), []
    similar: dict[str, list[str]] = {}
    for name in names:
        if name not in taken:
            similar.setdefault(loose(name), []).append(name)
    for name in wanted:
        matches = [name] if name in exact else similar.get(loose(name), [])
        if len(matches) > 1:
            raise ValueError(f"{name!r} could mean any of {listed(matches)}. Use the exact name.")
        if not matches:
            close = get_close_matches(name, [n for n in names if n not in taken], n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listed(names)}."
            garbled = " If these are garbled, pass ", Parameter("encoding"), "."
            raise InputError(
                f"There is no column {name!r}. {hint}",
                *(() if close or name.isascii() else garbled),
            )
        found.append(matches[0])
    return found


def listed(values: Sequence[Any], most: int = 12) -> str:
    """The first few values, quoted."""
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + rest
