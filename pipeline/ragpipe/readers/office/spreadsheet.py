"""Excel: each sheet's cells, with what a person sees of them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import chain, product
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from ragpipe.readers.access_fields import access_name
from ragpipe.readers.decoding import readable_name
from ragpipe.readers.embedded import Embedded
from ragpipe.readers.formats import Encrypted, Item
from ragpipe.readers.metadata import shown
from ragpipe.readers.office import notation, xlsx
from ragpipe.readers.office.drawings import Figures
from ragpipe.readers.office.layout import UNSTYLED, Layout
from ragpipe.readers.office.number_formats import in_place_of, is_code, shown_number, shown_text
from ragpipe.readers.office.package import Package, is_legacy
from ragpipe.readers.options import ReadOptions
from ragpipe.readers.outline import Outline
from ragpipe.readers.outline.blocks import Block
from ragpipe.readers.tables.grid import Cell, typed_indent
from ragpipe.readers.tables.sheet import Workbook
from ragpipe.readers.tables.sheet_records import Sheet
from ragpipe.records import Document, Hidden, Unread

_DIGITS = 15
_DEFAULT_NAME = re.compile(r"(?:sheet|シート) ?\d*", re.I)
_KINDS = (SheetTypeEnum.WorkSheet, SheetTypeEnum.ChartSheet)
_ONE_CHOICE = re.compile(r"(?:\w[.．] ?)?\w{1,8}")


def read(path: Path, options: ReadOptions) -> Iterator[Item]:
    with ExitStack() as stack:
        package = None if is_legacy(path) else stack.enter_context(Package.checked(path))
        try:
            # From an open file the content decides the format; from a path the suffix would.
            with path.open("rb") as file:
                values = CalamineWorkbook.from_filelike(file)
        except PasswordError:
            raise Encrypted from None
        entries = [entry for entry in values.sheets_metadata if entry.typ in _KINDS[: 2 if package else 1]]
        names = [e.name for e in entries if e.visible == SheetVisibleEnum.Visible or options.include_hidden]
        layout_of = xlsx.Layouts(package, names, options.include_hidden).of if package else _legacy_layouts(path)
        workbook, embedded = Workbook(options), Embedded(options)
        figures = Figures(package, embedded) if package else None
        hidden: Counter[str] = Counter(sheets=len(entries) - len(names))
        for entry in (entry for entry in entries if entry.name in names):
            layout = layout_of(entry.name)
            if layout.values is None and entry.typ == SheetTypeEnum.WorkSheet:
                _load(values.get_sheet_by_name(entry.name, load_merged_cells=True), layout)
            sheet = _sheet(entry.name, layout, options)
            hidden["rows"] += len(sheet.hidden_rows and sheet.hidden_rows & {cell.top for cell in sheet.cells})
            hidden["columns"] += len(
                sheet.hidden_columns and sheet.hidden_columns & {cell.left for cell in sheet.cells}
            )
            hidden["passages"] += layout.hidden_shapes
            parts = (readable_name(path.stem), "" if _DEFAULT_NAME.fullmatch(entry.name) else entry.name.strip())
            title = " ".join(dict.fromkeys(filter(None, parts)))
            items: Iterable[Item] = workbook.read(sheet)
            for item in chain(items, _drawn(entry.name, layout, figures, workbook)):
                # With a title, a row without text would be indexed.
                untitled = isinstance(item, Document) and not item.title and item.text.strip()
                yield replace(item, title=title) if isinstance(item, Document) and untitled else item
        yield from embedded.items()
        yield from (Hidden(kind, count) for kind, count in hidden.items() if count)


def _legacy_layouts(path: Path) -> Callable[[str], Layout]:
    from ragpipe.readers.office import xls

    return xls.Layouts(path).of


def _drawn(name: str, layout: Layout, figures: Figures | None, workbook: Workbook) -> Iterator[Item]:
    """A sheet's charts and pictures, once its cells are read. Beside access columns they would be open to all."""
    if workbook.restricts:
        if count := len(layout.figures) + bool(layout.chart_lines):
            yield Unread("figures beside access columns", count)
        return
    outline = Outline()
    outline.location = place = f"sheet {name}, figures"
    outline.extend(Block(text, literal=True) for text in layout.chart_lines)
    for part, figure in layout.figures:
        outline.extend(figures.read(part, figure, f"sheet {name}") if figures else ())
    yield from (replace(document, title="", place=place) for document in outline.finish())


def _load(values: CalamineSheet, layout: Layout) -> None:
    top, left = values.start or (0, 0)
    lines: list[list[Any]] = values.to_python(preserve_errors=True)
    layout.merged = values.merged_cell_ranges or []
    layout.values = {
        (row, column): value
        for row, line in enumerate(lines, top)
        for column, value in enumerate(line, left)
        if value != ""
    }


def _sheet(name: str, layout: Layout, options: ReadOptions) -> Sheet:
    sheet = Sheet(name, header_rows=layout.header_rows)
    cells: dict[tuple[int, int], Cell] = {}
    texts = {at: text for at, text in layout.texts.items() if text.strip()}
    for (row, column), stored in ((layout.values or {}) | texts).items():
        style = layout.styles.get(row, {}).get(column, UNSTYLED)
        if style.face and (row, column) not in texts and isinstance(stored, str):
            stored = notation.in_font(stored, style.face)
        value, text = _value(stored, style.number_format)
        if text:
            struck = not layout.texts[row, column].strip() if (row, column) in layout.texts else style.struck
            instead = _shown_instead(stored, style.number_format, layout.shows_zeros)
            concealed = instead == "" and not options.include_hidden and not struck
            text = instead if instead and not access_name(text, options.acl_field) else text
            indent = style.indent + typed_indent(stored) if isinstance(stored, str) and not style.centred else 0
            cell = cells[row, column] = Cell(text, row, column, row + 1, column + 1, style.look, value, indent=indent)
            cell.struck, cell.concealed = struck or concealed, concealed
    if not options.include_hidden:
        sheet.hidden_rows, sheet.hidden_columns = _hidden_by_hand(layout, cells), layout.hidden_columns
    _annotate(cells, layout)
    _merge(cells, layout)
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


def _hidden_by_hand(layout: Layout, cells: dict[tuple[int, int], Cell]) -> set[int]:
    """The file marks a row that a filter hides in the same way. One that the filter lets through was hidden by hand."""

    def is_filtered(row: int) -> bool:
        return any(
            allowed is None or not _is_listed(cells.get((row, column)), allowed)
            for switch in layout.filters
            if row in switch.rows
            for column, allowed in switch.allowed.items()
        )

    return {row for row in layout.hidden_rows if not is_filtered(row)}


def _is_listed(cell: Cell | None, allowed: set[str]) -> bool:
    wanted = (cell.text if cell else "").replace(",", "").casefold()
    return any(text.strip().replace(",", "").casefold() == wanted for text in allowed)


def _annotate(cells: dict[tuple[int, int], Cell], layout: Layout) -> None:
    """Add to a cell's text, and not to its value, what is drawn on it and where it leads."""
    for at in layout.circled & cells.keys():
        # Which of 有・無 a ring is around cannot be told without laying the text out.
        if _ONE_CHOICE.fullmatch(cells[at].text):
            cells[at].text = notation.circled(cells[at].text)
    for at in layout.links.keys() & cells.keys():
        cells[at].text = notation.linked(cells[at].text, layout.links[at])
    for at, text in layout.boxes.items():
        row, column = next((start for start, end in layout.merged if _holds(start, end, at)), at)
        cell = cells.setdefault((row, column), Cell("", row, column, row + 1, column + 1, value=text))
        # A box's linked cell holds only TRUE or FALSE, and a box without words stands before the cell's own.
        own = "" if isinstance(cell.value, bool) else cell.text
        own, cell.struck = "" if cell.concealed else own, cell.struck and not cell.concealed
        cell.text = text + own if len(text) == 1 else f"{own} {text}".strip()


def _holds(start: tuple[int, int], end: tuple[int, int], at: tuple[int, int]) -> bool:
    return start[0] <= at[0] <= end[0] and start[1] <= at[1] <= end[1]


def _merge(cells: dict[tuple[int, int], Cell], layout: Layout) -> None:
    """Give the first cell of each merged range its span. One that keeps a value under it cuts the span short."""
    for (top, left), (bottom, right) in layout.merged:
        if cell := cells.get((top, left)):
            rows, columns = range(top, bottom + 1), range(left, right + 1)
            inside = product(rows, columns) if len(rows) * len(columns) < len(cells) else list(cells)
            covered = [at for at in inside if at in cells and at != (top, left) and at[0] in rows and at[1] in columns]
            for at in covered:
                if cells[at].value == cell.value:
                    del cells[at]
            others = [at for at in covered if at in cells]
            cell.bottom = min((row for row, _ in others if row > top), default=bottom + 1)
            cell.right = min((column for row, column in others if row == top), default=right + 1)
    across = {
        (row, at) for row, styles in layout.styles.items() for at, style in styles.items() if style.centred_across
    }
    blank = across - cells.keys()
    for cell in (cells[at] for at in across - blank):
        while (cell.top, cell.right) in blank:
            cell.right += 1


def _shown_instead(stored: Any, number_format: str, shows_zeros: bool) -> str | None:
    """What a cell's format shows in place of its value, which may be nothing. None where it shows the value."""
    if not number_format and shows_zeros:
        return None
    if isinstance(stored, str):
        return shown_text(stored.strip(), number_format)
    if isinstance(stored, bool):
        return None if shown_text("TRUE", number_format) else ""
    if isinstance(stored, int | float):
        return in_place_of(stored, number_format, shows_zeros)
    return in_place_of(0, number_format, shows_zeros) if stored in (time(), timedelta()) else None


def _value(stored: Any, number_format: str) -> tuple[Any, str]:
    """A cell's value as metadata, and as text."""
    if isinstance(stored, str):
        return stored.strip(), stored.strip()
    if isinstance(stored, date) and stored.year == 1900 and re.match(r"dd?(?![a-z])(?!.*[my])", number_format):
        # A calendar's days are typed as 1, 2, 3 and formatted as dates.
        return stored.day, str(stored.day)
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
