"""One sheet of an .xlsx or .xls workbook. Its cells keep their types."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)

from nearkin.runtime.messages import InputError, Parameter, warn
from nearkin.tables.frames import with_types
from nearkin.tables.limits import LARGEST_WORKBOOK, MOST_SHEET_CELLS, require_within
from nearkin.tables.names import listed
from nearkin.tables.parse.labels import label_of
from nearkin.tables.read.header import HEAD_ROWS, find_header
from nearkin.tables.read.totals import without_totals

_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^<>]*><[^/]')
# An empty value is a result only in a cell of the type "str", whose formula gave empty text.
_FORMULA_WITHOUT_RESULT = re.compile(
    rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"(?![^<>]*t="str")[^<>]*>\s*'
    rb"<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</(?:\w+:)?f>)\s*"
    rb"(?:<(?:\w+:)?v\s*(?:/>|></(?:\w+:)?v>)\s*)?</"
)
_SCAN_BYTES = 1 << 20


def read_sheet(path: Path, name: str | None, header_row: int | None) -> Any:
    """A DataFrame, indexed by its rows' numbers in the sheet."""
    is_archive = zipfile.is_zipfile(path)
    is_xlsx = is_archive and _check_archive(path)
    has_merges = is_xlsx or not is_archive
    try:
        with path.open("rb") as file:
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), name, has_merges)
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise ValueError(f"The workbook cannot be read: {error}") from None
    rows = [[_plain(cell) for cell in row] for row in cells]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1] if top < len(rows) and left < len(rows[top]) else ():
            row[left] = rows[top][left]
    head = [list(map(label_of, row)) for row in rows[: HEAD_ROWS + (header_row or 0)]]
    skip, names = find_header(head, header_row)
    if is_xlsx:
        _warn_of_formulas(path, sheet.name, names, skip)
    filled = {i + 1: row for i, row in enumerate(rows) if i >= skip and row.count("") < len(row)}
    frame = pd.DataFrame(list(filled.values()), list(filled), dtype=object).iloc[:, : len(names)]
    for table in without_totals([frame.set_axis(names, axis=1)] if filled else []):
        return with_types(table)
    return frame


def _choose_sheet(workbook: Any, name: str | None, has_merges: bool) -> Any:
    """The named sheet, or the only visible one that holds a table."""
    if name is not None and name not in workbook.sheet_names:
        raise ValueError(f"There is no sheet {name!r}, only {listed(workbook.sheet_names)}.")
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    wanted = visible or workbook.sheet_names if name is None else [name]
    sheets = [workbook.get_sheet_by_name(each, load_merged_cells=has_merges) for each in wanted]
    tables = [sheet for sheet in sheets if sheet.height > 2 and sheet.width > 1]
    if len(tables) > 1:
        names = listed([sheet.name for sheet in tables])
        raise InputError(
            f"The sheets {names} all hold tables. Choose one with ", Parameter("sheet"), "."
        )
    return max(tables or sheets, key=lambda sheet: sheet.height * sheet.width)


def _warn_of_formulas(path: Path, sheet: str, names: list[str], skip: int) -> None:
    """A formula reads as the result that was saved with it, and openpyxl saves none."""
    found = {column for column, row in _formulas_without_results(path, sheet) if row > skip}
    if columns := [name for number, name in enumerate(names, 1) if number in found]:
        warn(
            f"The formulas in {listed(columns)} have no saved results, so their cells are read as "
            "empty. This happens when a script wrote the workbook. Open it in Excel or LibreOffice "
            "and save it, or let the script write values in place of formulas."
        )


def _formulas_without_results(path: Path, sheet: str) -> Iterator[tuple[int, int]]:
    """The column and the row of each, counted from 1. Calamine does not tell them from blanks."""
    with zipfile.ZipFile(path) as archive:
        if (part := _part_of(archive, sheet)) is None:
            return
        with archive.open(part) as xml:
            rest = b""
            while block := xml.read(_SCAN_BYTES):
                whole_rows, _, rest = (rest + block).rpartition(b"row>")
                if b"<f" in whole_rows or b":f" in whole_rows:
                    for match in _FORMULA_WITHOUT_RESULT.finditer(whole_rows):
                        yield _column_number(match[1]), int(match[2])


def _part_of(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """The name of the file in the archive that holds a sheet's cells."""
    try:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    except (KeyError, ElementTree.ParseError):  # as in .xlsb, whose parts are not XML
        return None
    sheets = (each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
    ids = [value for each in sheets for key, value in each.items() if key.endswith("}id")]
    targets = (link.get("Target", "") for link in links if link.get("Id") in ids)
    parts = (posixpath.join("/xl", target).lstrip("/") for target in targets)
    return next((part for part in parts if part in archive.namelist()), None)


def _check_archive(path: Path) -> bool:
    """Enforce the limits, and tell whether it has Excel's sheets, whose merged cells can be read.

    A sheet's stated extent includes cells that are only formatted, and which take no memory.
    """
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        require_within(sum(p.file_size for p in parts), LARGEST_WORKBOOK, "bytes once unpacked")
        sheets = [part for part in parts if "worksheets/" in part.filename]
        for part in sheets:
            with archive.open(part) as xml:
                if _area(_EXTENT, start := xml.read(4096)) > MOST_SHEET_CELLS:
                    area = _area(_FILLED_CELL, start + xml.read())
                    require_within(area, MOST_SHEET_CELLS, "cells in a sheet")
    return bool(sheets)


def _area(corner: re.Pattern[bytes], xml: bytes) -> int:
    """The cells from A1 to the furthest row and column that `corner` finds."""
    width = height = 0
    for match in corner.finditer(xml):
        width = max(width, _column_number(match[1]))
        height = max(height, int(match[2]))
    return width * height


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return reduce(lambda total, letter: 26 * total + letter - 64, letters, 0)


def _plain(cell: Any) -> Any:
    """An error such as #DIV/0! is text, as in a CSV export. A sheet holds the label 7 as 7.0."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 1e17 else cell
    if isinstance(cell, CellError):
        return cell.value
    return cell.strip() if isinstance(cell, str) else cell
