"""Excel: each sheet's cells, with what a person sees of them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import product
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from ragpipe.errors import ReadError
from ragpipe.readers.decoding import readable_name
from ragpipe.readers.formats import ENCRYPTED, Item
from ragpipe.readers.metadata import shown
from ragpipe.readers.office import xlsx
from ragpipe.readers.office.layout import Layout, Style
from ragpipe.readers.office.number_formats import is_code, shown_number
from ragpipe.readers.office.package import Package, is_legacy
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.tables.grid import Cell
from ragpipe.readers.tables.sheet import Workbook
from ragpipe.readers.tables.sheet_records import Sheet
from ragpipe.records import Document, Hidden

_DIGITS = 15
_DEFAULT_NAME = re.compile(r"(?:sheet|シート) ?\d*", re.I)
_UNSTYLED = Style()
_INVISIBLE = ";;;"


def read(path: Path, options: ReadOptions) -> Iterator[Item]:
    with ExitStack() as stack:
        package = None if is_legacy(path) else stack.enter_context(Package.checked(path))
        try:
            # From an open file the content decides the format; from a path the suffix would.
            with path.open("rb") as file:
                values = CalamineWorkbook.from_filelike(file)
        except PasswordError:
            raise ReadError(ENCRYPTED) from None
        layout_of = xlsx.Layouts(package).of if package else _legacy_layouts(path)
        workbook = Workbook(options)
        hidden: Counter[str] = Counter()
        for entry in values.sheets_metadata:
            if entry.typ != SheetTypeEnum.WorkSheet:
                continue
            if entry.visible != SheetVisibleEnum.Visible and not options.include_hidden:
                hidden["sheets"] += 1
                continue
            sheet = _sheet(values.get_sheet_by_name(entry.name, load_merged_cells=True), layout_of(entry.name), options)
            hidden["rows"] += len(sheet.hidden_rows and sheet.hidden_rows & {cell.top for cell in sheet.cells})
            hidden["columns"] += len(
                sheet.hidden_columns and sheet.hidden_columns & {cell.left for cell in sheet.cells}
            )
            names = (readable_name(path.stem), "" if _DEFAULT_NAME.fullmatch(entry.name) else entry.name.strip())
            title = " ".join(dict.fromkeys(filter(None, names)))
            for item in workbook.read(sheet):
                # With a title, a row without text would be indexed.
                untitled = isinstance(item, Document) and not item.title and item.text.strip()
                yield replace(item, title=title) if isinstance(item, Document) and untitled else item
        yield from (Hidden(kind, count) for kind, count in hidden.items() if count)


def _legacy_layouts(path: Path) -> Callable[[str], Layout]:
    from ragpipe.readers.office import xls

    return xls.Layouts(path).of


def _sheet(values: CalamineSheet, layout: Layout, options: ReadOptions) -> Sheet:
    stored: dict[tuple[int, int], Any] = {}
    top, left = values.start or (0, 0)
    lines: list[list[Any]] = values.to_python(preserve_errors=True)
    for row, line in enumerate(lines, top):
        stored.update(((row, column), value) for column, value in enumerate(line, left) if value != "")
    sheet = Sheet(values.name, header_rows=layout.header_rows)
    if not options.include_hidden:
        sheet.hidden_rows, sheet.hidden_columns = layout.hidden_rows, layout.hidden_columns
    cells: dict[tuple[int, int], Cell] = {}
    for (row, column), value in (stored | {at: text for at, text in layout.texts.items() if text.strip()}).items():
        style = layout.styles.get(row, {}).get(column, _UNSTYLED)
        value, text = _value(value, style.number_format)
        if text:
            struck = not layout.texts[row, column].strip() if (row, column) in layout.texts else style.struck
            struck = struck or (style.number_format == _INVISIBLE and not options.include_hidden)
            cells[row, column] = Cell(text, row, column, row + 1, column + 1, style.look, value, struck)
    _merge(cells, values.merged_cell_ranges or [], values.end or (0, 0))
    sheet.cells = list(cells.values())
    for row, styles in layout.styles.items():
        if borders := {column: style.borders for column, style in styles.items() if style.borders}:
            sheet.borders[row] = borders
    sheet.notes = layout.text_boxes + [
        text
        for (row, column), text in layout.comments.items()
        if row not in sheet.hidden_rows and column not in sheet.hidden_columns
    ]
    return sheet


def _merge(cells: dict[tuple[int, int], Cell], ranges: list[Any], end: tuple[int, int]) -> None:
    """Give the first cell of each merged range its span. One that keeps a value under it cuts the span short."""
    for (top, left), (bottom, right) in ranges:
        if cell := cells.get((top, left)):
            rows, columns = range(top, min(bottom, end[0]) + 1), range(left, min(right, end[1]) + 1)
            covered = [at for at in product(rows, columns) if at in cells and at != (top, left)]
            for at in covered:
                if cells[at].value == cell.value:
                    del cells[at]
            others = [at for at in covered if at in cells]
            cell.bottom = min((row for row, _ in others if row > top), default=bottom + 1)
            cell.right = min((column for row, column in others if row == top), default=right + 1)


def _value(stored: Any, number_format: str) -> tuple[Any, str]:
    """A cell's value as metadata, and as text."""
    if isinstance(stored, str):
        return stored.strip(), stored.strip()
    value = _plain(stored)
    if number_format and type(value) in (int, float) and (text := shown_number(value, number_format)):
        return text if is_code(number_format) else value, text
    return value, shown(value)


def _plain(cell: Any) -> Any:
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
