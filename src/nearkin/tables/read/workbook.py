"""One sheet of a spreadsheet, as text cells."""

import io
import re
import zipfile
from functools import reduce
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import InputError, Parameter
from nearkin.tables.limits import LARGEST_WORKBOOK, MOST_SHEET_CELLS, require_within
from nearkin.tables.names import listed
from nearkin.tables.read.header import HEAD_ROWS, find_header

_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c\b[^<>]*\st=)"e"')


def read_sheet(path: Path, sheet: str | None, header_row: int | None) -> tuple[Any, Array]:
    """An Arrow table of text, and its rows' numbers in the sheet."""
    _check_size(path)
    try:
        with _with_errors_as_text(path) as file:
            workbook = CalamineWorkbook.from_filelike(file)
            cells = _choose_sheet(workbook, sheet).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"The workbook cannot be read: {error}") from None
    rows = [[_as_text(cell) for cell in row] for row in cells]
    skip, names = find_header(rows[: HEAD_ROWS + (header_row or 0)], header_row)
    columns = zip(names, zip(*rows[skip:], strict=True), strict=False)
    table = pa.table({name: pa.array(column, pa.large_string()) for name, column in columns})
    return table, np.arange(skip, len(rows)) + 1


def _choose_sheet(workbook: Any, name: str | None) -> Any:
    """The named sheet, or the only one that holds a table."""
    if name is not None and name not in workbook.sheet_names:
        raise ValueError(f"There is no sheet {name!r}, only {listed(workbook.sheet_names)}.")
    wanted = workbook.sheet_names if name is None else [name]
    sheets = [workbook.get_sheet_by_name(each, load_merged_cells=False) for each in wanted]
    tables = [sheet for sheet in sheets if sheet.height > 2 and sheet.width > 1]
    if len(tables) > 1:
        names = listed([sheet.name for sheet in tables])
        raise InputError(
            f"The sheets {names} all hold tables. Choose one with ", Parameter("sheet"), "."
        )
    return max(tables or sheets, key=lambda sheet: sheet.height * sheet.width)


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        require_within(sum(p.file_size for p in parts), LARGEST_WORKBOOK, "bytes once unpacked")
        for part in filter(_is_sheet, parts):
            with archive.open(part) as xml:
                for letters, height in _EXTENT.findall(xml.read(4096)):
                    width = reduce(lambda total, letter: 26 * total + letter - 64, letters, 0)
                    require_within(width * int(height), MOST_SHEET_CELLS, "cells in a sheet")


def _with_errors_as_text(path: Path) -> BinaryIO:
    """Calamine reads #DIV/0! as an empty cell. Typed as text, it reads as in a CSV export."""
    with zipfile.ZipFile(path) as archive:
        if not any(
            b't="e"' in archive.read(part) for part in archive.infolist() if _is_sheet(part)
        ):
            return path.open("rb")
        with zipfile.ZipFile(
            copy := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as out:
            for name in archive.namelist():
                out.writestr(name, _ERROR_CELL.sub(rb'\1"str"', archive.read(name)))
    copy.seek(0)
    return copy


def _is_sheet(part: zipfile.ZipInfo) -> bool:
    return "worksheets/" in part.filename


def _as_text(cell: Any) -> str:
    """A spreadsheet holds the label 7 as 7.0."""
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e17
    return str(int(cell) if is_whole else cell)
