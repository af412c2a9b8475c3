"""Which row names the columns."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from statistics import median_high

from nearkin.runtime.messages import InputError, Parameter
from nearkin.tables.cells import PLAIN_NUMBER
from nearkin.tables.limits import MOST_COLUMNS, require_within
from nearkin.tables.names import column_names

HEAD_ROWS = 60
"""The header is looked for in this many rows."""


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
        raise InputError(
            Parameter("header_row", header_row), f" is past the end: the file has {len(head)} rows."
        )
    widths = Counter(len(row) for row in head[header_row:] if any(row))
    cells = head[header_row - 1] if header_row else []
    named = max((i + 1 for i, cell in enumerate(cells) if cell), default=0)
    width = max(named, widths.most_common(1)[0][0] if widths else 0)
    require_within(width, MOST_COLUMNS, "columns")
    if not header_row:
        return 0, numbered_columns(width)
    cells = [*cells, *[""] * width][:width]
    return header_row, column_names(cell or f"Unnamed: {i}" for i, cell in enumerate(cells))


def numbered_columns(width: int) -> list[str]:
    """The names in a table that has no header."""
    return [f"column{i + 1}" for i in range(width)]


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
        raise InputError(
            f"Row {row} holds numbers where the columns' names should be. Pass ",
            Parameter("header_row", 0),
            " if the file has no header, or ",
            Parameter("header_row", row),
            " if these are the names.",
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
