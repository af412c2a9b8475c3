"""Which row names the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from statistics import median_high

from nearkin.runtime.messages import InputError, Parameter, warn
from nearkin.tables.limits import MOST_COLUMNS, require_within
from nearkin.tables.names import column_names
from nearkin.tables.parse.labels import GAPS
from nearkin.tables.parse.numbers import PLAIN_NUMBER
from nearkin.tables.read.header_rows import HeaderRows, digit_pattern, has_repeats, header_rows

HEAD_ROWS = 60
"""The header is looked for in this many rows."""

_TELLING_ROWS = 4
_LIKE, _UNLIKE, _FOREIGN, _NAME = "like", "an odd number", "a new category", "a word above numbers"


def find_header(head: Sequence[Sequence[str]], header_row: int | None) -> tuple[int, list[str]]:
    """How many rows precede the data, and a name for each column.

    `header_row` is where the header starts. It counts from 1, and 0 means that there is none.
    Without it, the header starts at the first row that is about as full as the rows below. A title
    or a note above it is not the header, and nor is a row that is plainly like those below.
    """
    head = [[cell.strip() for cell in row] for row in head]
    filled = [sum(map(bool, row)) for row in head]
    if not any(filled):
        raise ValueError("The file is empty.")
    if (header_row or 0) > len(head):
        raise InputError(
            Parameter("header_row", header_row), f" is past the end: the file has {len(head)} rows."
        )
    skip, cells = (0, []) if header_row == 0 else _read_header(head, filled, header_row)
    widths = Counter(len(row) for row in head[skip:] if any(row))
    named = max((i + 1 for i, cell in enumerate(cells) if cell), default=0)
    width = max(named, widths.most_common(1)[0][0] if widths else 0)
    require_within(width, MOST_COLUMNS, "columns")
    if not cells:
        return skip, numbered_columns(width)
    cells = [*cells, *[""] * width][:width]
    return skip, column_names(cell or f"Unnamed: {i}" for i, cell in enumerate(cells))


def numbered_columns(width: int) -> list[str]:
    """The names in a table that has no header."""
    return [f"column{i + 1}" for i in range(width)]


def _read_header(
    head: list[list[str]], filled: list[int], header_row: int | None
) -> tuple[int, Sequence[str]]:
    """How many rows precede the data, and the header's names. There are none without a header."""
    if header_row is None:
        start, header = _find_start(head, _first_full_row(head, filled))
    elif any(head[header_row - 1]):
        start, header = header_row - 1, _header_at(head, header_row - 1)
    else:
        return header_row, [""]
    numbers = [i + 1 for i in range(start, len(head)) if filled[i]][: header.count]
    below = [row for row in head[numbers[-1] :] if any(row)]
    if header_row is None and not header.is_export and _is_data(head[start], below, start + 1):
        return start, []
    if header.is_joined:
        example = max(filter(None, header.names), key=lambda name: name not in head[start])
        warn(
            f"Rows {numbers[0]} to {numbers[-1]} are all part of the header. They are joined into "
            f"one name for each column, such as {example!r}."
        )
    else:
        for number in numbers[1:]:
            warn(f"Row {number} holds units or descriptions of the columns, and is skipped.")
    return numbers[-1], header.names


def _header_at(head: list[list[str]], start: int) -> HeaderRows:
    return header_rows([row for row in head[start:] if any(row)])


def _find_start(head: list[list[str]], first_full: int) -> tuple[int, HeaderRows]:
    """The index of the header's first row, and the header.

    A row of names that each span several columns has many empty cells, as a title has. It starts
    the header only in a known export, or if the names in the first full row need it to differ.
    """
    for start in range(first_full):
        if len(head[start]) != len(head[first_full]) or not any(head[start][1:]):
            continue
        header = _header_at(head, start)
        if has_repeats(header.names) or not all(map(any, head[start : start + header.count - 1])):
            continue
        is_needed = has_repeats(head[first_full]) and first_full < start + header.count
        if header.is_export or is_needed:
            return start, header
    return first_full, _header_at(head, first_full)


def _first_full_row(head: list[list[str]], filled: list[int]) -> int:
    usual = median_high([count for count in filled[len(filled) // 2 :] if count] or [max(filled)])
    # One name may be missing, as above a saved index. Two cells are more often "Exported, today".
    enough = min(usual, max(usual - 1 if usual < 8 else 0.75 * usual, 2))
    full = [i for i, count in enumerate(filled) if count >= enough]
    for i, below in pairwise(full):
        is_note = filled[i] < usual <= filled[below] and head[i][0]
        if not is_note or _is_first_record(head[i], head[below], head[below + 1 :]):
            return i
    return full[0]


def _is_first_record(above: list[str], cells: list[str], below: list[list[str]]) -> bool:
    """Whether a full row is data, so that the shorter row above it is the header and not a note.

    A note fills its row from the left, while a header may lack a name anywhere.
    """
    if any(map(PLAIN_NUMBER.fullmatch, cells)):
        return True
    columns = zip_longest(*(row for row in below if row != cells), fillvalue="")
    likes = [_is_like(top, rest) for top, rest in zip(cells, columns, strict=False)]
    has_hole = any(right and not left for left, right in pairwise(above))
    return _NAME not in likes and (has_hole or 2 * likes.count(_LIKE) > len(likes))


def _is_data(cells: list[str], below: list[list[str]], row: int) -> bool:
    """Whether the first full row is plainly like those below. If it may be either, an error."""
    numbers = [_number(cell) for cell in cells if PLAIN_NUMBER.fullmatch(cell)]
    others = zip_longest(*(each for each in below if each != cells), fillvalue="")
    likes, words = [], []
    for top, rest in zip(cells, others, strict=False):
        if top.lower() not in GAPS:
            likes.append(_is_like(top, rest))
            words += [top in rest] * (not PLAIN_NUMBER.fullmatch(top))
        if likes[-1:] == [_NAME] and 2 * len(numbers) <= len(cells):
            return False
    like, unlike = likes.count(_LIKE), likes.count(_UNLIKE) + likes.count(_FOREIGN)
    is_like = like >= min(2, len(cells)) and 3 * unlike <= like and _NAME not in likes
    # A series names columns, unless words beside it recur or it is just a row that rises.
    is_series = _is_series(cells, numbers)
    is_chance = not (words or unlike) and len({b - a for a, b in pairwise(numbers)}) > 1
    is_recurring = any(words) and bool(numbers)
    if is_like and len(below) >= _TELLING_ROWS and (not is_series or is_recurring or is_chance):
        warn(
            f"Row {row} is like the rows below it, so the file is read without a header, as "
            "column1, column2 and so on. If it holds the names, pass ",
            *(Parameter("header_row", row), "."),
        )
        return True
    is_numbers = 2 * len(numbers) > sum(map(bool, cells))
    if (is_numbers or (any(n % 1 for n in numbers) and _FOREIGN not in likes)) and not is_series:
        raise InputError(
            f"Row {row} holds numbers where the columns' names should be. Pass ",
            *(Parameter("header_row", 0), " if the file has no header, or "),
            *(Parameter("header_row", row), " if these are the names."),
        )
    return False


def _is_series(cells: list[str], numbers: list[float]) -> bool:
    """Such as wavelengths, years in any order, or item1, item2 and item3."""
    if not numbers:
        return [re.sub(r"\D", "", cell) for cell in cells] == [
            str(i + 1) for i in range(len(cells))
        ]
    is_years = len(set(numbers)) == len(numbers) > 1 and set(numbers) <= set(range(1900, 2101))
    return is_years or (len(numbers) > 2 and all(a < b for a, b in pairwise(numbers)))


def _is_like(top: str, rest: Sequence[str]) -> str:
    """How the cell at the top of a column stands to the others."""
    rest = [cell for cell in rest if cell.lower() not in GAPS]
    if top in rest:
        return _LIKE
    numbers = [_number(cell) for cell in rest if PLAIN_NUMBER.fullmatch(cell)]
    if 2 * len(numbers) > len(rest):
        if not PLAIN_NUMBER.fullmatch(top):
            return _NAME
        low, high = min(numbers), max(numbers)
        return _LIKE if 2 * low - high <= _number(top) <= 2 * high - low else _UNLIKE
    if top != digit_pattern(top) and digit_pattern(top) in map(digit_pattern, rest):
        return _LIKE
    return _FOREIGN if rest and 2 * len(set(rest)) <= len(rest) else ""


def _number(cell: str) -> float:
    return float(cell.replace(",", "."))
