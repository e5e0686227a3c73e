"""Files with a header row: CSV, TSV and xlsx."""

import contextlib
import csv
import io
import statistics
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from nooa_tasks import limits
from nooa_tasks.suite import SuiteError
from nooa_tasks.tables.rows import Row, check_distinct, fold, read_text
from nooa_tasks.wording import shown

DELIMITERS = ",;\t|"
HEADER_WITHIN_ROWS = 50

Cells = Sequence[Any]


def read_delimited(path: Path, key: str) -> Iterator[Row]:
    text = read_text(path)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_TASK_BYTES))
    delimiters = "\t" + DELIMITERS if path.suffix.lower() == ".tsv" else DELIMITERS
    delimiter = max(delimiters, key=lambda candidate: _fit(_top(text, candidate), key))
    return _rows(str(path), _parsed(path, text, delimiter), key, semicolons=delimiter == ";")


def read_workbook(path: Path, key: str) -> Iterator[Row]:
    sheets = {name: grid for name, grid in _sheets(path).items() if any(map(_filled, grid))}
    keyed = {name: grid for name, grid in sheets.items() if _fit(grid[:HEADER_WITHIN_ROWS], key)[0]}
    chosen = keyed or dict(islice(sheets.items(), 1))
    for name, grid in chosen.items():
        yield from _rows(f"{path}, sheet {name!r}", grid, key, part=name if len(chosen) > 1 else "")


def _sheets(path: Path) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_bytes(path, sum(member.file_size for member in archive.infolist()))
        with CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            return {name: _grid(book.get_sheet_by_name(name, load_merged_cells=True)) for name in names}
    except (zipfile.BadZipFile, CalamineError) as error:
        raise SuiteError(f"{path} is not a readable workbook ({error}). Save it as .xlsx with no password.") from error


def _grid(sheet: Any) -> list[list[Any]]:
    grid = [[_tidy(cell) for cell in cells] for cells in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:  # a cell merged downwards belongs to each of its rows
        for cells in grid[top + 1 : bottom + 1]:
            if _filled(cells) and left < len(cells):
                cells[left] = grid[top][left]
    return grid


def _tidy(cell: Any) -> Any:
    if isinstance(cell, str):
        # Space around a line is padding. In a cell of several lines it may be the indentation of code.
        return cell.replace("\r\n", "\n") if "\n" in cell.strip() else cell.strip()
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else float(f"{cell:.15g}")  # as the sheet shows it
    return to_jsonable_python(cell)


def _parsed(path: Path, text: str, delimiter: str) -> Iterator[Cells]:
    number = 0
    try:
        for cells in csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True):
            number += 1
            yield [_tidy(cell) for cell in cells]
    except csv.Error as error:
        advice = 'A cell that starts with " must end with one, and each " inside it is written twice.'
        raise SuiteError(f"{path}, row {number + 1}: {error}. {advice}") from error


def _top(text: str, delimiter: str) -> list[Cells]:
    reader = csv.reader(io.StringIO(text[: 1 << 20]), delimiter=delimiter, skipinitialspace=True)
    rows: list[Cells] = []
    with contextlib.suppress(csv.Error):
        rows.extend([cell.strip() for cell in cells] for cells in islice(reader, HEADER_WITHIN_ROWS))
    return rows


def _filled(cells: Cells) -> int:
    return len(cells) - cells.count("")


def _names_key(cells: Cells, key: str) -> bool:
    return _filled(cells) > 1 and any(isinstance(cell, str) and fold(cell) == fold(key) for cell in cells)


def _header_index(top: Sequence[Cells], key: str) -> int | None:
    """The first row that names `key`, or else the first that is as wide as rows usually are."""
    keyed = next((index for index, cells in enumerate(top) if _names_key(cells, key)), None)
    widths = [_filled(cells) for cells in top]
    if keyed is not None or not any(widths):
        return keyed
    usual = statistics.mode(filter(None, widths))
    return next(index for index, width in enumerate(widths) if width >= usual)


def _fit(top: Sequence[Cells], key: str) -> tuple[bool, int]:
    index = _header_index(top, key)
    return (False, 0) if index is None else (_names_key(top[index], key), _filled(top[index]))


def _rows(source: str, grid: Iterable[Cells], key: str, *, part: str = "", semicolons: bool = False) -> Iterator[Row]:
    rest = iter(grid)
    top = list(islice(rest, HEADER_WITHIN_ROWS))
    index = _header_index(top, key)
    if index is None:
        return
    header = top[index]
    columns = {position: str(name) for position, name in enumerate(header) if name != ""}
    check_distinct(f"{source}, row {index + 1}", columns.values(), key)
    width = max(columns) + 1
    for number, cells in enumerate(chain(top[index + 1 :], rest), index + 2):
        if not _filled(cells) or cells == header:  # files joined end to end repeat their header
            continue
        place = f"{source}, row {number}"
        if stray := [cell for cell in cells[width:] if cell != ""]:
            advice = "Name that column, or put quotes around the cell that holds the separator."
            raise SuiteError(f"{place} has {shown(stray[0])} beyond the last column. {advice}")
        yield Row(place, {name: cells[at] if at < len(cells) else "" for at, name in columns.items()}, part, semicolons)
