"""Excel: each sheet is a table of records."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum

from ragpipe.errors import ReadError
from ragpipe.readers.formats import ENCRYPTED
from ragpipe.readers.metadata import access_name
from ragpipe.readers.office.package import is_legacy
from ragpipe.readers.office.sheet_extras import Extras, extras_by_sheet
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.table import Row, records
from ragpipe.records import Document, Failure, Section

_DIGITS = 15


def read(path: Path, options: ReadOptions) -> Iterator[Document | Failure]:
    extras = {} if is_legacy(path) else extras_by_sheet(path)
    try:
        # From an open file the content decides the format; from a path the suffix would.
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise ReadError(ENCRYPTED) from None
    for entry in workbook.sheets_metadata:
        if entry.typ == SheetTypeEnum.WorkSheet:
            try:
                yield from _sheet(workbook.get_sheet_by_name(entry.name), extras.get(entry.name, Extras()), options)
            except ReadError as error:
                yield Failure(f"sheet {entry.name}", str(error))


def _sheet(sheet: CalamineSheet, extras: Extras, options: ReadOptions) -> Iterator[Document | Failure]:
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row, cells in enumerate(grid):
        cells[:] = map(_value, cells)
        for column, text in extras.displayed.get(row, {}).items():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = text
    # Only the first cell of a merged range holds its value, and an acl merged down a column covers every row.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        for cells in grid[top : bottom + 1] if top < len(grid) and left < len(grid[top]) else ():
            for column in range(left, min(right + 1, len(cells))):
                if cells[column] == "":
                    cells[column] = grid[top][left]
    width = max(map(len, grid), default=0)
    rows = (Row(f"sheet {sheet.name}, row {n}", cells + [""] * (width - len(cells))) for n, cells in enumerate(grid, 1))
    restricted = False
    for item in records(rows, options, delimited=False):
        restricted = restricted or (isinstance(item, Document) and any(map(access_name, item.metadata)))
        yield item
    if extras.notes:
        place = f"sheet {sheet.name}, notes"
        if restricted:
            yield Failure(place, "text boxes and comments have no access fields of their own; move them into a row")
        else:
            yield Document("\n".join(extras.notes), sections=(Section(0, (), place),), place=place)


def _value(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float):
        # Excel shows 15 digits, so 0.1 + 0.2 is 0.3.
        number = float(f"{cell:.{_DIGITS}g}")
        return int(cell) if cell.is_integer() and abs(cell) < 2**63 else number
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' if cell < timedelta() else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return cell.value if isinstance(cell, CellError) else cell
