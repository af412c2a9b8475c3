"""Which row names the columns, and which column a name means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import pairwise, zip_longest
from statistics import median_high
from typing import Any

from nearkin.io.limits import MOST_COLUMNS, require_within

HEAD_ROWS = 60
"""The header is looked for in this many rows."""

PLAIN_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def find_header(head: Sequence[Sequence[str]], header_row: int | None) -> tuple[int, list[str]]:
    """How many rows precede the data, and a name for each column.

    `header_row` counts from 1, and 0 means that there is none. Without it, the header is the first
    row that is about as full as the rows below. A title or a note above it is not.
    """
    head = [[cell.strip() for cell in row] for row in head]
    filled = [sum(map(bool, row)) for row in head]
    if not any(filled):
        raise ValueError("The file is empty.")
    if header_row is None:
        header_row = _first_full_row(head, filled) + 1
        _refuse_data_as_header(head[header_row - 1], head[header_row:], header_row)
    if header_row > len(head):
        raise ValueError(f"--header-row is {header_row}, and the file has {len(head)} rows.")
    widths = Counter(len(row) for row in head[header_row:] if any(row))
    cells = head[header_row - 1] if header_row else []
    named = max((i + 1 for i, cell in enumerate(cells) if cell), default=0)
    width = max(named, widths.most_common(1)[0][0] if widths else 0)
    require_within(width, MOST_COLUMNS, "columns")
    if not header_row:
        return 0, [f"column{i + 1}" for i in range(width)]
    cells = [*cells, *[""] * width][:width]
    return header_row, column_names(cell or f"Unnamed: {i}" for i, cell in enumerate(cells))


def column_names(labels: Iterable[Any]) -> list[str]:
    """Labels as stripped text, of which no two may be the same."""
    names = [unicodedata.normalize("NFC", str(label)).strip() for label in labels]
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"{count} columns are called {name!r}. Give each its own name.")
    return names


def _first_full_row(head: list[list[str]], filled: list[int]) -> int:
    usual = median_high([count for count in filled[len(filled) // 2 :] if count] or [max(filled)])
    # One name may be missing, as above a saved index. Two cells are more often "Exported, today".
    enough = min(usual, max(usual - 1 if usual < 8 else 0.75 * usual, 2))
    full = [i for i, count in enumerate(filled) if count >= enough]
    for i, below in pairwise(full):
        is_note = filled[i] < usual <= filled[below] and head[i][0]
        if not is_note or any(map(PLAIN_NUMBER.fullmatch, head[below])):
            return i
    return full[0]


def _refuse_data_as_header(cells: list[str], below: list[list[str]], row: int) -> None:
    """Rising numbers, such as years or wavelengths, do name columns."""
    numbers = [float(cell.replace(",", ".")) for cell in cells if PLAIN_NUMBER.fullmatch(cell)]
    is_series = len(numbers) > 2 and all(a < b for a, b in pairwise(numbers))
    is_like_rows = any(n % 1 for n in numbers) and _is_like_rows(cells, below)
    if (2 * len(numbers) > sum(map(bool, cells)) or is_like_rows) and not is_series:
        raise ValueError(
            f"Row {row} holds numbers where the columns' names should be. Pass --header-row 0 if "
            f"the file has no header, or --header-row {row} if these are the names."
        )


def _is_like_rows(cells: list[str], below: list[list[str]]) -> bool:
    """Whether numbers stand above all numbers, and the words are not foreign to their columns."""
    is_known = []
    for top, rest in zip(cells, zip_longest(*below, fillvalue=""), strict=False):
        if top and any(map(PLAIN_NUMBER.fullmatch, rest)):
            if not PLAIN_NUMBER.fullmatch(top):
                return False
        elif top and 2 * len(set(rest)) <= len(rest):
            is_known.append(top in rest)
    return any(is_known) or not is_known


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
            if not (close or name.isascii()):
                hint += " If these are garbled, pass --encoding."
            raise ValueError(f"There is no column {name!r}. {hint}")
        found.append(matches[0])
    return found


def listed(values: Sequence[Any], most: int = 12) -> str:
    """The first few values, quoted."""
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + rest
