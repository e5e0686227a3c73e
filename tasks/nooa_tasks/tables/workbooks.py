"""Workbooks in the xlsx format."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from nooa_tasks import limits
from nooa_tasks.suite import SuiteError
from nooa_tasks.tables.grids import HEADER_WITHIN_ROWS, filled, fit, rows_of, tidy
from nooa_tasks.tables.number_formats import as_shown, padded_cells
from nooa_tasks.tables.rows import Row

Grid = list[list[Any]]

_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read_workbook(path: Path, key: str) -> Iterator[Row]:
    """The sheets that have the column `key`. If none has, it is those that hold a table, and not mere notes."""
    sheets = {name: grid for name, grid in _sheets(path).items() if sum(map(bool, map(filled, grid))) > 1}
    fits = {name: fit(grid[:HEADER_WITHIN_ROWS], key) for name, grid in sheets.items()}
    keyed = [name for name, (named, _) in fits.items() if named]
    chosen = keyed or [name for name, (_, width) in fits.items() if width > 1] or list(sheets)
    for name in chosen:
        yield from rows_of(f"{path}, sheet {name!r}", sheets[name], key, part=name if len(chosen) > 1 else "")


def _sheets(path: Path) -> dict[str, Grid]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_bytes(path, sum(member.file_size for member in archive.infolist()))
            _refuse_uncalculated(path, archive)
            padded = list(padded_cells(archive))
        with CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
            grids = {
                name: sheet.to_python(skip_empty_area=False, preserve_errors=True) for name, sheet in sheets.items()
            }
    except (zipfile.BadZipFile, CalamineError, ElementTree.ParseError, KeyError) as error:
        raise SuiteError(f"{path} is not a readable workbook ({error}). Save it as .xlsx with no password.") from error
    for name, row, column, form in padded:
        with suppress(LookupError):  # a hidden sheet, or an empty cell past the last that is filled
            if type(number := tidy(grids[name][row][column])) is int and number >= 0:
                grids[name][row][column] = as_shown(number, form)
    return {name: _tidied(grids[name], sheet.merged_cell_ranges or []) for name, sheet in sheets.items()}


def _tidied(raw: Grid, merged: list[tuple[tuple[int, int], tuple[int, int]]]) -> Grid:
    from python_calamine import CellError

    grid = [[cell.value if isinstance(cell, CellError) else tidy(cell) for cell in cells] for cells in raw]
    for (top, left), (bottom, _) in merged:  # a cell merged downwards belongs to each of its rows
        for cells in grid[top + 1 : bottom + 1]:
            if filled(cells) and left < len(cells):
                cells[left] = grid[top][left]
    return grid


def _refuse_uncalculated(path: Path, archive: zipfile.ZipFile) -> None:
    """A program such as pandas writes a formula without its result, which would read as an empty cell."""
    for member in archive.namelist():
        if member.startswith("xl/worksheets/") and (found := _UNCALCULATED.search(archive.read(member))):
            advice = "Open the workbook in a spreadsheet program and save it, or store the cell as text."
            raise SuiteError(f"{path}: cell {found[1].decode()} is a formula that was never calculated. {advice}")
