"""Headers of several rows, as survey tools, instruments and pandas write them.

Each cell below the names is compared with the rest of its column. To take a record for a header
would lose data, so it is never enough that a row is unusual. A row belongs to the header only if
none of its cells looks like a value of its column, and it also has a known form of header.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

from nearkin.tables.parse.labels import GAPS
from nearkin.tables.parse.numbers import PLAIN_NUMBER

Row = Sequence[str]

# Three levels of column names and a row that names the index, as pandas writes them.
_MOST_HEADER_ROWS = 4
# Digits without letters: a number with any sign or separator, a date or a time.
_QUANTITY = re.compile(r"[\W_]*\d[\W\d_]*(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)
_ANNOTATION = re.compile(r"[(\[].*[)\]]|\S*(yyyy|hh:mm).*", re.IGNORECASE)
_YEAR = re.compile(r"(19|20)\d\d")
_QUALTRICS_ID = re.compile(r"""\{\s*["']ImportId["']\s*:.*""")
_SURVEYMONKEY_LABELS = ("Response", "Open-Ended Response")


class _Cell(Enum):
    """How a cell compares with the cells below it."""

    EMPTY = auto()
    VALUE = auto()  # It recurs below, or it is a number or a code like those below.
    LABEL = auto()  # Text above a column of numbers.
    NOTE = auto()  # Such as "(optional)", or the column's name again. It proves nothing alone.
    UNKNOWN = auto()  # New text in a column of text, or a number far outside the column's range.


@dataclass(frozen=True)
class HeaderRows:
    """How many rows a header has, and the name that they give each column.

    `is_joined` is false if the names are those of the first row. `is_export` is true if the rows
    have a form that a title above a header cannot have.
    """

    count: int
    names: Row
    is_joined: bool = False
    is_export: bool = False


def header_rows(rows: Sequence[Row]) -> HeaderRows:
    """The header that starts in the first of `rows`, none of which is empty."""
    width = max(map(len, rows))
    rows = [[*row, *[""] * (width - len(row))] for row in rows]
    for count in range(min(_MOST_HEADER_ROWS, len(rows) - 1), 1, -1) if width > 1 else ():
        if header := _header_of(rows[:count], rows[count:]):
            return header
    return HeaderRows(1, rows[0])


def has_repeats(names: Row) -> bool:
    """Whether two columns have the same name."""
    filled = list(filter(None, names))
    return len(set(filled)) < len(filled)


def digit_pattern(code: str) -> str:
    """What codes such as "A-17" and "A-230" have in common."""
    return re.sub(r"\d+", "#", code)


def _header_of(header: Sequence[Row], body: Sequence[Row]) -> HeaderRows | None:
    """The header, if all these rows belong to it."""
    top, last = header[0], header[-1]
    if len(header) <= 3 and all(map(_QUALTRICS_ID.fullmatch, filter(None, last))):
        return _named(header[:-1], len(header), is_export=True)
    if len(header) == 2 and _is_surveymonkey(top, last, body):
        options = ["" if cell in _SURVEYMONKEY_LABELS else cell for cell in last]
        return _named([top, options], 2, is_export=True)

    kinds = []
    for level in range(1, len(header)):
        if (row_kinds := _compare_row(header, level, body)) is None:
            return None
        kinds.append(row_kinds)
    if n_index := _count_index_names(header, kinds, body):
        names = [*last[:n_index], *_joined(header[:-1])[n_index:]]
        return HeaderRows(len(header), names, is_joined=True, is_export=True)
    if len(header) > 2 and not _groups(top, last):  # Only levels of names take several rows.
        return None
    if all(map(_describes_columns, [top] * len(kinds), header[1:], kinds)):
        return _named(header, len(header), is_export=False)
    return None


def _compare_row(header: Sequence[Row], level: int, body: Sequence[Row]) -> list[_Cell] | None:
    """The kind of each cell in one row of `header`, or None as soon as one is a value."""
    kinds: list[_Cell] = []
    for i, cell in enumerate(header[level]):
        kind = _compare_cell(cell, header[0][i], [row[i] for row in body])
        if kind is _Cell.VALUE:
            return None
        kinds.append(kind)
    return kinds


def _compare_cell(cell: str, name: str, below: list[str]) -> _Cell:
    values = [each for each in below if each.lower() not in GAPS]
    is_numeric = 2 * sum(bool(_QUANTITY.fullmatch(each)) for each in values) > len(values)
    if not cell.strip("-"):  # Dashes underline the names, unless they mark missing values below.
        return _Cell.LABEL if cell and is_numeric and cell not in below else _Cell.EMPTY
    if cell.lower() in GAPS and is_numeric:
        return _Cell.EMPTY
    if cell in below:
        return _Cell.VALUE
    if _QUANTITY.fullmatch(cell):
        return _Cell.UNKNOWN if _is_out_of_range(cell, values) else _Cell.VALUE
    if digit_pattern(cell) in map(digit_pattern, values):
        return _Cell.VALUE
    if is_numeric:  # Among other words, such as "absent", one more word is no surprise.
        return _Cell.LABEL if all(map(_QUANTITY.fullmatch, values)) else _Cell.NOTE
    return _Cell.NOTE if _ANNOTATION.fullmatch(cell) or _is_same(cell, name) else _Cell.UNKNOWN


def _is_out_of_range(cell: str, values: list[str]) -> bool:
    """Whether a whole number, such as a year, is further from the values than they are apart."""
    numbers = [float(each.replace(",", ".")) for each in values if PLAIN_NUMBER.fullmatch(each)]
    if not (cell.isdecimal() and numbers):
        return False
    low, high = min(numbers), max(numbers)
    return not 2 * low - high <= float(cell) <= 2 * high - low


def _is_same(cell: str, name: str) -> bool:
    """Whether two names differ only as "Start Date" and "StartDate" do."""
    first, second = (re.sub(r"[\W_]", "", text).casefold() for text in (cell, name))
    return bool(first) and first == second


def _describes_columns(top: Row, row: Row, kinds: list[_Cell]) -> bool:
    """Whether a row without values holds units, longer names, or a second level of names."""
    if _Cell.LABEL in kinds and _Cell.UNKNOWN not in kinds:
        return True
    labels = [i for i, kind in enumerate(kinds) if kind is _Cell.LABEL]
    if any(_is_same(row[i], top[i]) for i in labels):
        return True
    # The same names recur under each of several names, as "min" and "max" do.
    below_groups = [tuple(row[i] for i in group) for group in _groups(top, row)]
    return len(below_groups) > 1 and all(
        names == below_groups[0] and all(names) and not has_repeats(names) for names in below_groups
    )


def _is_surveymonkey(top: Row, row: Row, body: Sequence[Row]) -> bool:
    """Its second row is empty above the respondent's id, and has "Response" below each question.

    A question with several columns has its options there instead, and these do recur below.
    """
    if row[0] or not any(label in row for label in _SURVEYMONKEY_LABELS):
        return False
    in_groups = {i for group in _groups(top, row) for i in group}
    return all(
        each[0] and not any(label in each for label in _SURVEYMONKEY_LABELS) for each in body
    ) and all(cell in ("", *_SURVEYMONKEY_LABELS) or i in in_groups for i, cell in enumerate(row))


def _count_index_names(header: Sequence[Row], kinds: list[list[_Cell]], body: Sequence[Row]) -> int:
    """Below several levels of column names, pandas names the index in a row of its own.

    Return the number of index columns, or 0 if the last row of `header` is not such a row.
    """
    top, *levels, last = header
    n = sum(map(bool, last))
    is_alone = levels and n < len(last) and all(last[:n]) and all(any(row[n:]) for row in body)
    if not is_alone or any(map(_QUANTITY.fullmatch, last[:n])):
        return 0
    has_groups = bool(_groups(top, levels[-1]))
    if not has_groups and any(cell for row in header[:-1] for cell in row[:n]):
        return 0
    # A name that is written twice cannot stand alone, so any text below it is a second level.
    is_names = has_repeats(top) or all(
        kind is not _Cell.UNKNOWN or _YEAR.fullmatch(cell)
        for row, row_kinds in zip(levels, kinds, strict=False)
        for cell, kind in zip(row[n:], row_kinds[n:], strict=True)
    )
    return n if is_names else 0


def _groups(top: Row, below: Row) -> list[list[int]]:
    """Runs of columns that share a name, which is repeated or written only above the first."""
    names = [column[0] for column in _spread([top, below])]
    runs = ((name, list(run)) for name, run in groupby(range(len(names)), names.__getitem__))
    return [run for name, run in runs if name and len(run) > 1]


def _spread(header: Sequence[Row]) -> list[list[str]]:
    """Each column's cells. Empty cells above its first name continue those on their left."""
    columns = [list(column) for column in zip(*header, strict=True)]
    for i in range(1, len(columns)):
        first = next((level for level, cell in enumerate(columns[i]) if cell), 0)
        columns[i][:first] = columns[i - 1][:first]
    return columns


def _joined(header: Sequence[Row]) -> list[str]:
    parts = (dict.fromkeys(cell for cell in each if cell.strip("-")) for each in _spread(header))
    return [" ".join(each) for each in parts]


def _named(header: Sequence[Row], count: int, is_export: bool) -> HeaderRows:
    """Join the rows only if the first does not give each column a name of its own."""
    top = header[0]
    if has_repeats(top) or any(_groups(top, row) for row in header[1:]):
        return HeaderRows(count, _joined(header), is_joined=True, is_export=is_export)
    return HeaderRows(count, top, is_export=is_export)
