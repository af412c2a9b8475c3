"""Tables whose cells are set apart by runs of spaces, or by several characters such as "::"."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nearkin.numerics.arrays import Array
from nearkin.runtime.memory import STREAM_BLOCK
from nearkin.tables.parse.numbers import PLAIN_NUMBER
from nearkin.tables.read.delimited import UnevenRows
from nearkin.tables.read.header import find_header
from nearkin.tables.read.text_file import TextFile

SPACES = " "

_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')


def separator_of(lines: list[str], delimiter: str | None) -> str | None:
    """ "::", or spaces if there is no `delimiter`, where they cut the lines alike.

    One column of names has spaces too, so two columns must hold numbers, or one if they align.
    """
    lines = [line for line in lines if line.strip()]
    if len(counts := {line.count("::") for line in lines}) == 1 and counts.pop() > 0:
        is_in_cells = delimiter and len({line.count(delimiter) for line in lines}) == 1
        return None if is_in_cells else "::"
    rows = [] if delimiter else [_WORD.findall(line) for line in lines]
    if len(rows) < 2 or len({len(row) for row in rows}) > 1 or len(rows[0]) < 2:
        return None
    columns = zip(*rows[1:], strict=True)
    n_numbers = sum(all(map(PLAIN_NUMBER.fullmatch, each)) for each in columns)
    is_aligned = any("  " in line.strip() for line in lines)
    return SPACES if n_numbers + is_aligned > 1 else None


def separated_blocks(
    file: TextFile, lines: list[str], separator: str, header_row: int | None
) -> Iterator[tuple[Any, Array]]:
    """Arrow tables of text, each with its rows' numbers in the file."""
    split = _WORD.findall if separator == SPACES else lambda line: line.split(separator)
    skip, names = find_header([[c.strip('"') for c in split(line)] for line in lines], header_row)
    width = len(names)
    with file.open_text() as text:
        frames = pd.read_csv(
            text,
            sep=r"\s+" if separator == SPACES else re.escape(separator),
            engine="c" if separator == SPACES else "python",
            names=range(width + 1),  # the spare column catches a cell too many
            skiprows=skip,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            chunksize=STREAM_BLOCK // (8 * width) + 1,
        )
        for frame in frames:
            numbers, is_filled = (
                frame.index.to_numpy() + skip + 1,
                frame.fillna("").ne("").to_numpy(),
            )
            is_there = is_filled if separator == SPACES else frame.notna().to_numpy()
            for row in np.flatnonzero(is_filled.any(axis=1) & (is_there.sum(axis=1) != width))[:1]:
                cells = frame.iloc[row][is_there[row]]
                raise UnevenRows.at(numbers[row], len(cells), width, separator.join(cells))
            columns = [pa.array(frame[i].fillna(""), pa.large_string()) for i in range(width)]
            yield pa.table(columns, names), numbers
